//! TensorFlow's generator, Philox-4x32-10 (Salmon et al.), and how its CPU kernels make numbers of the bits.

use std::f64::consts::TAU;

use wootz_ir::ElementType::{self, F32, F64, U32, U64};
use wootz_ir::{ElementKind, Literal, Tensor};

use crate::Result;
use crate::ops::formulas::{Formulas, count, stack};

/// The four `u32` words that one value of the counter gives.
pub(super) type Block<'b> = [Tensor<'b>; 4];

/// A key and a counter, in `u64` scalars.
#[derive(Clone, Copy)]
pub(super) struct Stream<'b> {
    pub(super) key: Tensor<'b>,
    pub(super) low: Tensor<'b>,
    pub(super) high: Tensor<'b>,
}

impl<'b> Stream<'b> {
    pub(super) fn new(key: Tensor<'b>, counter: Tensor<'b>) -> Result<Self> {
        let has = |x: Tensor, least| x.element() == U64 && matches!(x.dims()[..], [size] if size >= least);
        ensure!(has(key, 1) && key.ty().count() == 1, "the key must be one ui64, but is a {}", key.ty());
        ensure!(has(counter, 2), "the counter must be two ui64, but is a {}", counter.ty());
        Ok(Self { key: key.at(0, 0), low: counter.at(0, 0), high: counter.at(0, 1) })
    }

    /// Scrambles a user's seed, by one block of a stream with a fixed key.
    pub(super) fn seeded(seed: Tensor<'b>) -> Result<Self> {
        let is_valid = seed.dims()[..] == [2] && seed.element().is_integer();
        ensure!(is_valid, "the seed must be two integers, but is a {}", seed.ty());
        let [low, high] = [0, 1].map(|position| seed.at(0, position).convert(ElementType::I64).bitcast(U64));
        let (key, zero) =
            (seed.builder().constant(Literal::scalar(0x0246_1E29_3EC8_F720u64)), low.full_like(0.0));
        let [a, b, c, d] = Self { key, low, high }.block(zero);
        Ok(Self { key: joined(a, b), low: zero, high: joined(c, d) })
    }

    /// The stream from a `u64` number of blocks on, or one for each of many numbers.
    pub(super) fn skip(self, blocks: Tensor<'b>) -> Self {
        let low = blocks + self.low;
        Self { key: self.key, low, high: low.lt(blocks).convert(U64) + self.high }
    }

    /// The block at each of some `u64` positions.
    pub(super) fn block(self, positions: Tensor<'b>) -> Block<'b> {
        const MULTIPLIERS: [i64; 2] = [0xD251_1F53, 0xCD9E_8D57];
        const KEY_STEPS: [i64; 2] = [0x9E37_79B9, 0xBB67_AE85];
        let Self { key, low, high } = self.skip(positions);
        let (key, mut pairs) = (halves(key), [halves(low), halves(high)]);
        for round in 0..10 {
            let products = [0, 1].map(|side| halves(pairs[side][0].convert(U64) * MULTIPLIERS[side]));
            pairs = [0, 1].map(|side| {
                let [low, high] = products[1 - side];
                [high ^ pairs[side][1] ^ (key[side] + KEY_STEPS[side] * round), low]
            });
        }
        [pairs[0][0], pairs[0][1], pairs[1][0], pairs[1][1]]
    }

    /// A tensor of `element`'s width, from the numbers that `draw` makes of each block in turn.
    pub(super) fn fill(
        self,
        dims: &[usize],
        element: ElementType,
        draw: impl FnOnce(Block<'b>, ElementType) -> Vec<Tensor<'b>>,
    ) -> Tensor<'b> {
        let builder = self.key.builder();
        let positions = builder.iota(U64, &[count(dims).div_ceil(per_block(element))], 0);
        first(stack(builder, &draw(self.block(positions), element), 1), dims).convert(element)
    }
}

/// How many numbers of a type one block makes.
pub(super) fn per_block(element: ElementType) -> usize {
    if element.bits() == 64 { 2 } else { 4 }
}

/// As many of the first elements as fill a shape.
pub(super) fn first<'b>(x: Tensor<'b>, dims: &[usize]) -> Tensor<'b> {
    x.flattened().slice_axis(0, 0..count(dims)).reshape(dims)
}

fn halves(x: Tensor<'_>) -> [Tensor<'_>; 2] {
    [x.convert(U32), x.shift_right_logical(32).convert(U32)]
}

fn joined<'b>(low: Tensor<'b>, high: Tensor<'b>) -> Tensor<'b> {
    (high.convert(U64) << 32) | low.convert(U64)
}

/// Unsigned integers as wide as `element`, which has 32 or 64 bits.
pub(super) fn words(block: Block<'_>, element: ElementType) -> Vec<Tensor<'_>> {
    let [a, b, c, d] = block;
    if element.bits() == 64 { vec![joined(a, b), joined(c, d)] } else { block.to_vec() }
}

/// Floats in `[0, 1)`: the low bits are the mantissa of a number in `[1, 2)`.
pub(super) fn uniform(block: Block<'_>, element: ElementType) -> Vec<Tensor<'_>> {
    let [a, b, c, d] = block;
    let words = if element == F64 { vec![joined(b, a), joined(d, c)] } else { block.to_vec() };
    let mantissa = (1i64 << element.float_format().map_or(0, |format| format.mantissa_bits)) - 1;
    let one = Literal::from_f64(element, 1.0).bits_at(0) as i64;
    let bits = ElementType::integer(ElementKind::Unsigned, element.bits()).unwrap_or(U32);
    words.into_iter().map(|word| ((word & mantissa) | one).convert(bits).bitcast(element) - 1.0).collect()
}

/// Standard normal numbers by Box and Muller's transform, in `f32` if `element` is narrower.
pub(super) fn normal<'b>(block: Block<'b>, element: ElementType) -> Vec<Tensor<'b>> {
    let element = if element == F64 { F64 } else { F32 };
    let transform = |pair: &[Tensor<'b>]| {
        let radius = (-2.0 * pair[0].max(1e-7).log()).sqrt();
        let angle = (pair[1].convert(F64) * TAU).convert(element);
        [angle.sin() * radius, angle.cos() * radius]
    };
    uniform(block, element).chunks(2).flat_map(transform).collect()
}
