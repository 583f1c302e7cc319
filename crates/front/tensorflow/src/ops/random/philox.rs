//! How TensorFlow's CPU kernels seed Philox, and make numbers of its bits.

use std::f64::consts::TAU;

use wootz_ir::ElementType::{self, F32, F64, U32, U64};
use wootz_ir::{ElementKind, Literal, PhiloxStream, PhiloxWords, Tensor, element_count};

use crate::Result;

/// The stream with a user's key and counter.
pub(super) fn stream_at<'b>(key: Tensor<'b>, counter: Tensor<'b>) -> Result<PhiloxStream<'b>> {
    let has = |x: Tensor, least| x.element() == U64 && matches!(x.dims()[..], [size] if size >= least);
    ensure!(has(key, 1) && key.ty().count() == 1, "the key must be one ui64, but is a {}", key.ty());
    ensure!(has(counter, 2), "the counter must be two ui64, but is a {}", counter.ty());
    Ok(PhiloxStream { key: key.at(0, 0), low: counter.at(0, 0), high: counter.at(0, 1) })
}

/// Scrambles a user's seed, by one block of a stream with a fixed key.
pub(super) fn scrambled(seed: Tensor<'_>) -> Result<PhiloxStream<'_>> {
    let is_valid = seed.dims()[..] == [2] && seed.element().is_integer();
    ensure!(is_valid, "the seed must be two integers, but is a {}", seed.ty());
    let [low, high] = [0, 1].map(|position| seed.at(0, position).convert(ElementType::I64).bitcast(U64));
    let (key, zero) =
        (seed.builder().constant(Literal::scalar(0x0246_1E29_3EC8_F720u64)), low.full_like(0.0));
    let [a, b, c, d] = PhiloxStream { key, low, high }.block(zero);
    Ok(PhiloxStream { key: a.with_high_half(b), low: zero, high: c.with_high_half(d) })
}

/// A tensor of `element`'s width, from the numbers that `draw` makes of each block in turn.
pub(super) fn fill<'b>(
    stream: PhiloxStream<'b>,
    dims: &[usize],
    element: ElementType,
    draw: impl FnOnce(PhiloxWords<'b>, ElementType) -> Vec<Tensor<'b>>,
) -> Tensor<'b> {
    let blocks = element_count(dims).div_ceil(PhiloxStream::per_block(element.bits()));
    let positions = stream.key.builder().iota(U64, &[blocks], 0);
    first(Tensor::stack(&draw(stream.block(positions), element), 1), dims).convert(element)
}

/// As many of the first elements as fill a shape.
pub(super) fn first<'b>(x: Tensor<'b>, dims: &[usize]) -> Tensor<'b> {
    x.flatten().slice_axis(0, 0..element_count(dims)).reshape(dims)
}

/// Unsigned integers as wide as `element`, which has 32 or 64 bits.
pub(super) fn words(block: PhiloxWords<'_>, element: ElementType) -> Vec<Tensor<'_>> {
    PhiloxStream::numbers(block, element.bits())
}

/// Floats in `[0, 1)`: the low bits are the mantissa of a number in `[1, 2)`.
pub(super) fn uniform(block: PhiloxWords<'_>, element: ElementType) -> Vec<Tensor<'_>> {
    let [a, b, c, d] = block;
    let words = words(if element == F64 { [b, a, d, c] } else { block }, element);
    let mantissa = (1i64 << element.float_format().map_or(0, |format| format.mantissa_bits)) - 1;
    let one = Literal::from_f64(element, 1.0).bits_at(0) as i64;
    let bits = ElementType::integer(ElementKind::Unsigned, element.bits()).unwrap_or(U32);
    words.into_iter().map(|word| ((word & mantissa) | one).convert(bits).bitcast(element) - 1.0).collect()
}

/// Standard normal numbers by Box and Muller's transform, in `f32` if `element` is narrower.
pub(super) fn normal<'b>(block: PhiloxWords<'b>, element: ElementType) -> Vec<Tensor<'b>> {
    let element = if element == F64 { F64 } else { F32 };
    let transform = |pair: &[Tensor<'b>]| {
        let radius = (-2.0 * pair[0].max(1e-7).log()).sqrt();
        let angle = (pair[1].convert(F64) * TAU).convert(element);
        [angle.sin() * radius, angle.cos() * radius]
    };
    uniform(block, element).chunks(2).flat_map(transform).collect()
}
