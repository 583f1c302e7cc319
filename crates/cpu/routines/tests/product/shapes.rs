//! Ways to write a contraction down.

use fastrand::Rng;
use wootz_routines::product::{Axis, Contraction};
use wootz_vir::Scalar;

/// A contraction of row-major arrays in NumPy's notation, with one size for each of `letters`.
pub fn einsum(scalar: Scalar, formula: &str, letters: &str, sizes: &[usize]) -> Contraction {
    let size = |letter| sizes[letters.find(letter).unwrap()];
    let arrays: Vec<_> = formula.split([',', '-', '>']).collect();
    let axis = |letter: char| {
        let [lhs, rhs, out] = [arrays[0], arrays[1], arrays[3]].map(|array| {
            array
                .split_once(letter)
                .map_or(0, |(_, inner)| inner.chars().map(size).product::<usize>() as isize)
        });
        Axis { extent: size(letter), lhs, rhs, out }
    };
    Contraction::new(scalar, letters.chars().map(axis).collect())
}

/// A 3 by 3 convolution whose results are `side` by `side`, from `features[0]` to `features[1]`.
pub fn convolution(
    batch: usize,
    side: usize,
    stride: usize,
    features: [usize; 2],
    channels_last: bool,
) -> Contraction {
    let formula = if channels_last { "nyxi,vuio->nhwo" } else { "niyx,oivu->nohw" };
    let padded = (side - 1) * stride + 3;
    let sizes = [padded, padded, side, side, 3, 3, batch, features[0], features[1]];
    sliding(einsum(Scalar::F32, formula, "yxhwvunio", &sizes), stride)
}

/// Makes the output and window axes step through the input's spatial axes, which are the first two.
fn sliding(mut contraction: Contraction, stride: usize) -> Contraction {
    for (i, input) in contraction.axes.drain(..2).collect::<Vec<_>>().into_iter().enumerate() {
        contraction.axes[i].lhs = input.lhs * stride as isize;
        contraction.axes[i + 2].lhs = input.lhs;
    }
    contraction
}

/// A depthwise convolution of two images, with a square filter and results that are `side` by `side`.
pub fn depthwise(scalar: Scalar, side: usize, stride: usize, taps: usize, channels: usize) -> Contraction {
    let padded = (side - 1) * stride + taps;
    let sizes = [padded, padded, side, side, taps, taps, 2, channels];
    sliding(einsum(scalar, "nyxc,vuc->nhwc", "yxhwvunc", &sizes), stride)
}

/// The contraction that gives the gradient of the right operand.
pub fn gradient(mut forward: Contraction) -> Contraction {
    forward.axes.iter_mut().for_each(|axis| std::mem::swap(&mut axis.rhs, &mut axis.out));
    forward
}

/// Several axes in each role, in any order, with gaps, overlaps, reversals and broadcasts.
pub fn random(rng: &mut Rng) -> Contraction {
    const ROLES: [[bool; 3]; 4] =
        [[true, true, true], [true, false, true], [false, true, true], [true, true, false]];
    let mut axes: Vec<(usize, [bool; 3])> = Vec::new();
    while !(2_000..400_000).contains(&axes.iter().map(|axis| axis.0).product::<usize>()) {
        axes.clear();
        for (i, role) in ROLES.into_iter().enumerate() {
            for _ in 0..rng.usize(usize::from(i > 0)..=3) {
                let most = if i == 0 { 3 } else { [4, 4, 12, 40, 700][rng.usize(..5)] };
                axes.push((rng.usize(1..=most), role));
            }
        }
    }
    let mut order: Vec<_> = (0..axes.len()).collect();
    let [lhs, rhs, out] = [0, 1, 2].map(|array| {
        if rng.bool() {
            rng.shuffle(&mut order);
        }
        let (mut strides, mut next) = (vec![0; axes.len()], 1);
        for &i in order.iter().filter(|&&i| axes[i].1[array]) {
            let stride = match rng.u8(..24) {
                0 => -next,
                1 if array < 2 => 0,
                2 if array < 2 => rng.isize(1..=next),
                3 | 4 if array < 2 => next + rng.isize(1..70),
                _ => next,
            };
            strides[i] = stride;
            next = next.max(stride.abs() * axes[i].0 as isize);
        }
        strides
    });
    let axis = |i: usize| Axis { extent: axes[i].0, lhs: lhs[i], rhs: rhs[i], out: out[i] };
    Contraction::new([Scalar::F32, Scalar::F64][rng.usize(..2)], order.into_iter().map(axis).collect())
}
