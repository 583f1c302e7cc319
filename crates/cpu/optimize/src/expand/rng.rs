//! `RngBits`, bit for bit as XLA lays it out. The generators are Threefry-2x32-20 and Philox-4x32-10, from
//! Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
//!
//! The state's first word is the key, and the rest is a counter, which goes up by one for each block.

use wootz_ir::ElementType::{U8, U64};
use wootz_ir::{
    Computation, Dims, ElementKind, ElementType, Op, PhiloxStream, Result, RngAlgorithm, Tensor, TensorType,
};

use crate::rebuild::rebuild_if;

pub fn run(function: &Computation) -> Result<Computation> {
    let has_work = |op: &Op| matches!(op, Op::RngBits { .. });
    rebuild_if(function, has_work, |_, op, operands| {
        let Op::RngBits { algorithm, ty } = op else { return Ok(None) };
        let state = operands[0];
        let mut words: Vec<_> = (0..state.size(0)).map(|word| state.at(0, word)).collect();
        let bits = match algorithm {
            RngAlgorithm::ThreeFry => three_fry_bits(&mut words, ty),
            RngAlgorithm::Philox => philox_bits(&mut words, ty),
        };
        // A narrow element is the low bits of a 32-bit word.
        let unsigned = ElementType::integer(ElementKind::Unsigned, ty.element.bits()).unwrap_or(U8);
        Ok(Some(vec![Tensor::stack(&words, 0), bits.convert(unsigned).bitcast(ty.element)]))
    })
}

/// Takes `count` values from a 64-bit counter.
fn advance<'b>(counter: &mut Tensor<'b>, count: usize) -> Tensor<'b> {
    let values = counter.builder().iota(U64, &[count], 0) + *counter;
    *counter = *counter + counter.builder().index(U64, count);
    values
}

fn three_fry_bits<'b>(state: &mut [Tensor<'b>], ty: &TensorType) -> Tensor<'b> {
    let key = state[0].halves();
    if ty.element.bits() == 64 {
        let [low, high] = three_fry(key, advance(&mut state[1], ty.count()).halves());
        return low.with_high_half(high).reshape(&ty.dims);
    }
    // A block's two words are neighbours along the first even axis, or else the first of the longest.
    let dims: Dims = if ty.rank() == 0 { [1][..].into() } else { ty.dims.clone() };
    let longest = (0..dims.len()).rev().max_by_key(|&axis| dims[axis]);
    let axis = dims.iter().position(|dim| dim % 2 == 0).or(longest).unwrap_or(0);
    let mut blocks = dims.clone();
    blocks[axis] = dims[axis].div_ceil(2);
    let counters = advance(&mut state[1], blocks.iter().product()).reshape(&blocks);
    let words = Tensor::stack(&three_fry(key, counters.halves()), axis + 1);
    words.reshape(&counters.dims_with(axis, &[2 * blocks[axis]])).resize(&dims).reshape(&ty.dims)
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
    let (builder, bits) = (state[0].builder(), ty.element.bits());
    let blocks = ty.count().div_ceil(PhiloxStream::per_block(bits));
    // The counter has 128 bits. A state of two words lends it the key as its high half, and drops the carry.
    let stream = PhiloxStream { key: state[0], low: state[1], high: state[2 % state.len()] };
    let next = stream.skip(builder.index(U64, blocks));
    state.copy_from_slice(&[next.key, next.low, next.high][..state.len()]);
    let numbers = PhiloxStream::numbers(stream.block(builder.iota(U64, &[blocks], 0)), bits);
    Tensor::stack(&numbers, 1).flatten().resize(&[ty.count()]).reshape(&ty.dims)
}
