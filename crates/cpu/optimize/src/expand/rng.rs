//! `RngBits`, bit for bit as XLA lays it out. The generators are Threefry-2x32-20 and Philox-4x32-10, from
//! Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
//!
//! The state's first word is the key, and the rest is a counter, which goes up by one for each block.

use wootz_ir::ElementType::{U8, U32, U64};
use wootz_ir::{Computation, Dims, ElementKind, ElementType, Op, Result, RngAlgorithm, Tensor, TensorType};

use super::views::{dims_with, flatten, index, resize, size, stack, take};
use crate::rebuild::rebuild;
use crate::search::any_node;

pub fn run(function: &Computation) -> Result<Computation> {
    if !any_node(function, |_, node| matches!(node.op, Op::RngBits { .. })) {
        return Ok(function.clone());
    }
    rebuild(function, |_, op, operands| {
        let Op::RngBits { algorithm, ty } = op else { return Ok(None) };
        let state = operands[0];
        let mut words: Vec<_> = (0..size(state, 0)).map(|word| take(state, 0, word)).collect();
        let bits = match algorithm {
            RngAlgorithm::ThreeFry => three_fry_bits(&mut words, ty),
            RngAlgorithm::Philox => philox_bits(&mut words, ty),
        };
        // A narrow element is the low bits of a 32-bit word.
        let unsigned = ElementType::integer(ElementKind::Unsigned, ty.element.bits()).unwrap_or(U8);
        Ok(Some(vec![stack(&words, 0), bits.convert(unsigned).bitcast(ty.element)]))
    })
}

/// The low and the high 32 bits.
fn halves(x: Tensor) -> [Tensor; 2] {
    [x, x.shift_right_logical(32)].map(|half| half.convert(U32))
}

fn joined<'b>(low: Tensor<'b>, high: Tensor<'b>) -> Tensor<'b> {
    low.convert(U64) | (high.convert(U64) << 32)
}

/// Takes `count` values from a 64-bit counter.
fn advance<'b>(counter: &mut Tensor<'b>, count: usize) -> Tensor<'b> {
    let values = counter.builder().iota(U64, &[count], 0) + *counter;
    *counter = *counter + index(counter.builder(), U64, count);
    values
}

fn three_fry_bits<'b>(state: &mut [Tensor<'b>], ty: &TensorType) -> Tensor<'b> {
    let key = halves(state[0]);
    if ty.element.bits() == 64 {
        let [low, high] = three_fry(key, halves(advance(&mut state[1], ty.count())));
        return joined(low, high).reshape(&ty.dims);
    }
    // A block's two words are neighbours along the first even axis, or else the first of the longest.
    let dims: Dims = if ty.rank() == 0 { [1][..].into() } else { ty.dims.clone() };
    let longest = (0..dims.len()).rev().max_by_key(|&axis| dims[axis]);
    let axis = dims.iter().position(|dim| dim % 2 == 0).or(longest).unwrap_or(0);
    let mut blocks = dims.clone();
    blocks[axis] = dims[axis].div_ceil(2);
    let counters = advance(&mut state[1], blocks.iter().product()).reshape(&blocks);
    let words = stack(&three_fry(key, halves(counters)), axis + 1);
    resize(words.reshape(&dims_with(counters, axis, &[2 * blocks[axis]])), &dims).reshape(&ty.dims)
}

fn three_fry<'b>(key: [Tensor<'b>; 2], counter: [Tensor<'b>; 2]) -> [Tensor<'b>; 2] {
    const ROTATIONS: [[i64; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1BD1_1BDA];
    let (mut a, mut b) = (counter[0] + keys[0], counter[1] + keys[1]);
    for group in 1..=5 {
        for rotation in ROTATIONS[(group - 1) % 2] {
            a = a + b;
            b = a ^ ((b << rotation) | b.shift_right_logical(32 - rotation));
        }
        (a, b) = (a + keys[group % 3], b + (keys[(group + 1) % 3] + group as i64));
    }
    [a, b]
}

fn philox_bits<'b>(state: &mut [Tensor<'b>], ty: &TensorType) -> Tensor<'b> {
    let wide = ty.element.bits() == 64;
    // The counter has 128 bits. A state of two words lends it the key as its high half, and drops the carry.
    let (first, high) = (state[1], state[2 % state.len()]);
    let low = advance(&mut state[1], ty.count().div_ceil(if wide { 2 } else { 4 }));
    let carried = |low: Tensor<'b>| high + low.lt(first).convert(U64);
    if let [_, low, high] = state {
        *high = carried(*low);
    }
    let ([a, b], [c, d]) = (halves(low), halves(carried(low)));
    let [a, b, c, d] = philox(halves(state[0]), [a, b, c, d]);
    let words = if wide { stack(&[joined(a, b), joined(c, d)], 1) } else { stack(&[a, b, c, d], 1) };
    resize(flatten(words), &[ty.count()]).reshape(&ty.dims)
}

fn philox<'b>(mut key: [Tensor<'b>; 2], mut x: [Tensor<'b>; 4]) -> [Tensor<'b>; 4] {
    for _ in 0..10 {
        let [low_0, high_0] = halves(x[0].convert(U64) * 0xD251_1F53i64);
        let [low_2, high_2] = halves(x[2].convert(U64) * 0xCD9E_8D57i64);
        x = [high_2 ^ x[1] ^ key[0], low_2, high_0 ^ x[3] ^ key[1], low_0];
        key = [key[0] + 0x9E37_79B9i64, key[1] + 0xBB67_AE85i64];
    }
    x
}
