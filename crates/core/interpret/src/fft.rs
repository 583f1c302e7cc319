//! Fourier transforms, one axis at a time.

use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};
use wootz_ir::{Dims, FftKind, Literal, Result, TensorType};

use crate::index::{View, count};
use crate::scalar::Scalar;
use crate::storage::{array, collect, filled, reserve};

/// A bound on the numbers that a plan allocates for each point of a transform.
const PLAN_SIZE: usize = 16;

pub fn fft(operand: &Literal, kind: FftKind, lengths: &[usize], ty: &TensorType) -> Result<Literal> {
    if operand.ty().count() == 0 {
        return Literal::build(ty.clone(), |_| ());
    }
    let (direction, scale) = match kind {
        FftKind::Forward | FftKind::RealForward => (FftDirection::Forward, 1),
        FftKind::Inverse | FftKind::RealInverse => (FftDirection::Inverse, count(lengths)),
    };
    let mut values = array(operand.ty().count(), Scalar::all(operand).map(Scalar::complex))?;
    let mut dims = operand.ty().dims.clone();
    // The last axis, which the real transforms resize, comes last.
    for (axis, &length) in (ty.rank() - lengths.len()..).zip(lengths) {
        let mut resized: Dims = dims.clone();
        resized[axis] = ty.dims[axis];
        values = transform(&values, &View::whole(&dims), &View::whole(&resized), axis, length, direction)?;
        dims = resized;
    }
    collect(ty, values.iter().map(|value| Scalar::from_complex(ty.element, value / scale as f64)))
}

pub fn dft(operand: &Literal, axis: usize, inverse: bool) -> Result<Literal> {
    let (ty, length) = (operand.ty(), operand.ty().dims[axis]);
    let (direction, scale) =
        if inverse { (FftDirection::Inverse, length) } else { (FftDirection::Forward, 1) };
    let parts = array(ty.count(), Scalar::all(operand).map(|part| part.complex().re))?;
    let values = array(ty.count() / 2, parts.chunks(2).map(|pair| Complex64::new(pair[0], pair[1])))?;
    let view = View::whole(&ty.dims[..ty.rank() - 1]);
    let parts =
        transform(&values, &view, &view, axis, length, direction)?.into_iter().flat_map(|z| [z.re, z.im]);
    collect(ty, parts.map(|part| Scalar::from_complex(ty.element, (part / scale as f64).into())))
}

/// Transforms each line along `axis`. A short input is half of a spectrum with Hermitian symmetry, and
/// a short output keeps the first points.
fn transform(
    values: &[Complex64],
    from: &View,
    to: &View,
    axis: usize,
    length: usize,
    direction: FftDirection,
) -> Result<Vec<Complex64>> {
    // The planner aborts if it runs out of memory, so ask first.
    drop(reserve::<Complex64>(length.saturating_mul(PLAN_SIZE))?);
    let plan = FftPlanner::new().plan_fft(length, direction);
    let mut scratch = filled(plan.get_inplace_scratch_len(), Complex64::ZERO)?;
    let mut line = filled(length, Complex64::ZERO)?;
    let mut results = filled(count(&to.dims), Complex64::ZERO)?;
    for (source, target) in from.without(axis).positions().zip(to.without(axis).positions()) {
        let point = |k: usize| values[source + k * from.strides[axis]];
        for (k, slot) in line.iter_mut().enumerate() {
            *slot = if k < from.dims[axis] { point(k) } else { point(length - k).conj() };
        }
        plan.process_with_scratch(&mut line, &mut scratch);
        for (k, &value) in line.iter().take(to.dims[axis]).enumerate() {
            results[target + k * to.strides[axis]] = value;
        }
    }
    Ok(results)
}
