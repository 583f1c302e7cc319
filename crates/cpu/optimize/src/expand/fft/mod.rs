//! Fourier transforms, as arithmetic on real and imaginary parts around the core op `Dft`.
//!
//! Everything reduces to the complex transform along one axis, which is that op if the length's prime factors are
//! small, and goes through `bluestein` otherwise.

mod bluestein;
mod real;
mod roots;
mod signal;

use wootz_ir::{Computation, Error, FftKind, Op, Result, Tensor, is_smooth};

use crate::expand::complex::Complex;
use crate::rebuild::rebuild_if;

/// Up to this length, the product of two positions fits 64 bits.
const LONGEST: usize = 1 << 31;

pub fn run(function: &Computation) -> Result<Computation> {
    let has_work = |op: &Op| matches!(op, Op::Fft { .. });
    rebuild_if(function, has_work, |_, op, operands| match op {
        Op::Fft { kind, lengths } => Ok(Some(vec![expand(*kind, lengths, operands[0])?])),
        _ => Ok(None),
    })
}

fn expand<'b>(kind: FftKind, lengths: &[usize], x: Tensor<'b>) -> Result<Tensor<'b>> {
    if let Some(length) = lengths.iter().find(|&&length| length > LONGEST) {
        return Err(Error::new(format!("a transform of length {length} is too long: the limit is 2^31")));
    }
    let (first, last) = (x.rank() - lengths.len(), x.rank() - 1);
    Ok(match kind {
        FftKind::Forward => (first..=last).rev().try_fold(Complex::split(x), forward)?.join(),
        FftKind::Inverse => (first..=last).try_fold(Complex::split(x), backward)?.join(),
        FftKind::RealForward => (first..last).rev().try_fold(real::forward(x)?, forward)?.join(),
        FftKind::RealInverse => {
            real::backward((first..last).try_fold(Complex::split(x), backward)?, lengths[last - first])?
        }
    })
}

fn forward(x: Complex, axis: usize) -> Result<Complex> {
    transform(x, axis, false)
}

fn backward(x: Complex, axis: usize) -> Result<Complex> {
    transform(x, axis, true)
}

fn transform(x: Complex, axis: usize, inverse: bool) -> Result<Complex> {
    x.re.builder().status()?;
    let length = x.re.size(axis);
    if length == 1 {
        return Ok(x);
    }
    if !is_smooth(length) {
        return bluestein::transform(x, axis, inverse);
    }
    Ok(Complex::from_pairs(x.pairs().apply(Op::Dft { axis, inverse })))
}
