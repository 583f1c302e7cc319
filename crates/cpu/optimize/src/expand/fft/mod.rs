//! Fourier transforms, as arithmetic on real and imaginary parts.
//!
//! Everything reduces to the forward complex transform along one axis: `stockham` for lengths whose prime
//! factors are small, and `bluestein` for the others.

mod bluestein;
mod butterfly;
mod real;
mod roots;
mod signal;
mod stockham;

use wootz_ir::{Computation, Error, FftKind, Op, Result, Tensor};

use crate::Options;
use crate::expand::complex::Complex;
use crate::rebuild::rebuild_if;

/// Up to this length, the product of two positions fits 64 bits.
const LONGEST: usize = 1 << 31;

pub fn run(function: &Computation, options: &Options) -> Result<Computation> {
    let has_work = |op: &Op| matches!(op, Op::Fft { .. });
    rebuild_if(function, has_work, |_, op, operands| match op {
        Op::Fft { kind, lengths } => Ok(Some(vec![expand(*kind, lengths, operands[0], options.lanes())?])),
        _ => Ok(None),
    })
}

fn expand<'b>(kind: FftKind, lengths: &[usize], x: Tensor<'b>, lanes: usize) -> Result<Tensor<'b>> {
    if let Some(length) = lengths.iter().find(|&&length| length > LONGEST) {
        return Err(Error::new(format!("a transform of length {length} is too long: the limit is 2^31")));
    }
    let (first, last) = (x.rank() - lengths.len(), x.rank() - 1);
    let count = lengths.iter().product::<usize>() as f64;
    // The reciprocal of a power of two is exact.
    let normalize = |x: Tensor<'b>| if count.log2().fract() == 0.0 { x * count.recip() } else { x / count };
    let (forward, backward) = (|x, axis| forward(x, axis, lanes), |x, axis| backward(x, axis, lanes));
    Ok(match kind {
        FftKind::Forward => (first..=last).rev().try_fold(Complex::split(x), forward)?.join(),
        FftKind::Inverse => (first..=last).try_fold(Complex::split(x), backward)?.map(normalize).join(),
        FftKind::RealForward => (first..last).rev().try_fold(real::forward(x, lanes)?, forward)?.join(),
        FftKind::RealInverse => {
            let spectrum = (first..last).try_fold(Complex::split(x), backward)?;
            normalize(real::backward(spectrum, lengths[last - first], lanes)?)
        }
    })
}

/// Transforms one axis, with layouts that suit vectors of so many `lanes`.
fn forward(x: Complex, axis: usize, lanes: usize) -> Result<Complex> {
    x.re.builder().status()?;
    let dims = x.re.dims();
    let shape = [dims[..axis].iter().product(), dims[axis], dims[axis + 1..].iter().product()];
    let spectrum = match stockham::radices(dims[axis]) {
        Some(radices) => stockham::transform(x.reshape(&shape), shape, &radices, lanes)?,
        None => bluestein::transform(x.reshape(&shape), shape, lanes)?,
    };
    Ok(spectrum.reshape(&dims))
}

/// The inverse transform, but for its factor of `1 / length`.
fn backward(x: Complex, axis: usize, lanes: usize) -> Result<Complex> {
    Ok(forward(x.swap_parts(), axis, lanes)?.swap_parts())
}
