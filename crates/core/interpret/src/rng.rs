//! The counter-based generators of Salmon, Moraes, Dror and Shaw, laid out over a tensor as XLA does it.
//!
//! The state is a key and then a counter, in 64-bit words. An element narrower than 32 bits takes the
//! low bits of a 32-bit one.

use std::cmp::Reverse;

use wootz_ir::{Dims, Error, Literal, Result, RngAlgorithm, TensorType};

use crate::index::{View, count, indices};
use crate::scalar::Scalar;
use crate::storage::collect;

pub fn bits(algorithm: RngAlgorithm, state: &Literal, ty: &TensorType) -> Result<Vec<Literal>> {
    let mut words: Vec<u64> =
        state.bytes().as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    let output = match (algorithm, &mut words[..]) {
        (RngAlgorithm::ThreeFry, [key, counter, ..]) => threefry_tensor(*key, counter, ty)?,
        (RngAlgorithm::Philox, [key, low, high]) => philox_tensor(*key, low, high, ty)?,
        // A short state has its key as the high half of the counter.
        (RngAlgorithm::Philox, [key, low]) => philox_tensor(*key, low, &mut key.clone(), ty)?,
        _ => return Err(Error::new(format!("a {} is not a state of {}", state.ty(), algorithm.name()))),
    };
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Ok(vec![Literal::from_bytes(state.ty().clone(), &bytes)?, output])
}

fn threefry_tensor(key: u64, counter: &mut u64, ty: &TensorType) -> Result<Literal> {
    let first = *counter;
    let block = |number: usize| u128::from(threefry(key, first.wrapping_add(number as u64)));
    let element = |bits| Scalar::from_bits(ty.element, bits);
    if ty.element.bits() == 64 || ty.rank() == 0 {
        *counter = first.wrapping_add(ty.count() as u64);
        return collect(ty, (0..ty.count()).map(block).map(element));
    }
    // The halves of a block are neighbours along the first even axis, or else the first longest.
    let preference = |&axis: &usize| if ty.dims[axis].is_multiple_of(2) { usize::MAX } else { ty.dims[axis] };
    let paired = (0..ty.rank()).min_by_key(|axis| Reverse(preference(axis))).unwrap_or(0);
    let mut block_dims = ty.dims.clone();
    block_dims[paired] = ty.dims[paired].div_ceil(2);
    *counter = first.wrapping_add(count(&block_dims) as u64);
    let blocks = View::whole(&block_dims);
    let half = |mut index: Dims| {
        let shift = index[paired] % 2 * 32;
        index[paired] /= 2;
        block(blocks.position(&index)) >> shift
    };
    collect(ty, indices(&ty.dims).map(half).map(element))
}

fn philox_tensor(key: u64, low: &mut u64, high: &mut u64, ty: &TensorType) -> Result<Literal> {
    let width = ty.element.bits().max(32) as usize;
    let first = u128::from(*high) << 64 | u128::from(*low);
    let next = first.wrapping_add(ty.count().div_ceil(128 / width) as u128);
    (*low, *high) = (next as u64, (next >> 64) as u64);
    let blocks = (0..).map(|number| philox(key, first.wrapping_add(number)));
    let pieces = blocks.flat_map(|block| (0..128).step_by(width).map(move |shift| block >> shift));
    collect(ty, pieces.take(ty.count()).map(|bits| Scalar::from_bits(ty.element, bits)))
}

/// Threefry-2x32 with 20 rounds.
fn threefry(key: u64, counter: u64) -> u64 {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let (low, high) = (key as u32, (key >> 32) as u32);
    let keys = [low, high, low ^ high ^ 0x1bd1_1bda];
    let (mut x, mut y) = ((counter as u32).wrapping_add(low), ((counter >> 32) as u32).wrapping_add(high));
    for group in 1..=5 {
        for rotation in ROTATIONS[(group - 1) % 2] {
            x = x.wrapping_add(y);
            y = y.rotate_left(rotation) ^ x;
        }
        x = x.wrapping_add(keys[group % 3]);
        y = y.wrapping_add(keys[(group + 1) % 3]).wrapping_add(group as u32);
    }
    u64::from(y) << 32 | u64::from(x)
}

/// Philox-4x32 with 10 rounds.
fn philox(key: u64, counter: u128) -> u128 {
    let mut keys = [key as u32, (key >> 32) as u32];
    let mut x = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
    for _ in 0..10 {
        let (p, q) = (u64::from(x[0]) * 0xd251_1f53, u64::from(x[2]) * 0xcd9e_8d57);
        x = [(q >> 32) as u32 ^ x[1] ^ keys[0], q as u32, (p >> 32) as u32 ^ x[3] ^ keys[1], p as u32];
        keys = [keys[0].wrapping_add(0x9e37_79b9), keys[1].wrapping_add(0xbb67_ae85)];
    }
    x.iter().rev().fold(0, |block, &word| block << 32 | u128::from(word))
}
