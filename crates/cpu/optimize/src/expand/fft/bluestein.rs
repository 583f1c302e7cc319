//! A transform of any length, as a convolution that is done by transforms of a convenient length.
//!
//! Since `2jk = j² + k² - (k - j)²`, with the chirp `c(k) = exp(-πi k² / n)`, the transform of `x` is
//! `c · ((c · x) ∗ conj c)`.

use num_complex::Complex64;
use rustfft::FftPlanner;
use wootz_ir::Result;

use super::roots::{Exponent, LONGEST_CONSTANT, Roots, constant, table};
use super::{backward, forward};
use crate::expand::complex::Complex;

/// A padded length is one of these times a power of two. Few stages then have odd radices, and little is wasted.
const ODD_FACTORS: [usize; 8] = [1, 3, 5, 7, 9, 15, 25, 27];

pub fn transform(x: Complex, axis: usize, inverse: bool) -> Result<Complex> {
    let (builder, element, length) = (x.re.builder(), x.re.element(), x.re.size(axis));
    if inverse {
        return Ok(transform(x.swap_parts(), axis, false)?.swap_parts().scale((length as f64).recip()));
    }
    let least = 2 * length - 1;
    let padded = ODD_FACTORS
        .map(|odd| odd * least.div_ceil(odd).next_power_of_two())
        .into_iter()
        .fold(usize::MAX, usize::min);
    let filter = (padded <= LONGEST_CONSTANT)
        .then(|| constant(builder, element, padded, constant_filter(length, padded)));
    let chirp = table(builder, element, length, 2 * length, Exponent::Square)?;
    let filter = filter.unwrap_or_else(|| computed_filter(chirp, length, padded))?;
    let chirp = chirp.along(x, axis);
    let spectrum = forward((x * chirp).map(|x| x.resize(&x.dims_with(axis, &[padded]))), axis)?;
    let convolution = backward(spectrum * filter.along(spectrum, axis), axis)?;
    Ok(convolution.map(|x| x.slice_axis(axis, 0..length)) * chirp)
}

/// The spectrum of the conjugate chirp, wrapped around `padded` points.
fn computed_filter(chirp: Complex, length: usize, padded: usize) -> Result<Complex> {
    let wrapped = chirp.conj().map(|x| {
        x.builder()
            .concatenate(&[x.resize(&[padded - length + 1]), x.slice_axis(0, 1..length).reverse(&[0])], 0)
    });
    forward(wrapped, 0)
}

/// The same in double precision.
///
/// The points are seen as a matrix, and transformed down its columns and then along its rows. That needs no long
/// table of roots, and by symmetry only half of the columns and of the rows.
fn constant_filter(length: usize, padded: usize) -> impl Fn(usize) -> Complex64 {
    let (chirp, twists) = (Roots::new(2 * length), Roots::new(padded));
    let point = |at: usize| match at.min(padded - at) {
        k if k < length => chirp.get(k * k).conj(),
        _ => Complex64::ZERO,
    };
    let power = padded.trailing_zeros().min(padded.ilog2() / 2);
    let height = 1 << power;
    let (width, mut planner) = (padded / height, FftPlanner::new());
    let (down, mut line) = (planner.plan_fft_forward(height), vec![Complex64::ZERO; height]);
    let mut scratch = vec![Complex64::ZERO; down.get_inplace_scratch_len()];
    let mut rows = vec![Complex64::ZERO; (height / 2 + 1) * width];
    for column in 0..=width / 2 {
        line.iter_mut().enumerate().for_each(|(row, place)| *place = point(row * width + column));
        down.process_with_scratch(&mut line, &mut scratch);
        for (number, row) in rows.chunks_mut(width).enumerate() {
            let root = twists.get(column * number);
            if column > 0 {
                row[width - column] = root.conj() * line[(height - number) & (height - 1)];
            }
            row[column] = root * line[number];
        }
    }
    planner.plan_fft_forward(width).process(&mut rows);
    move |frequency| {
        let row = |frequency: usize| frequency & (height - 1);
        let frequency = if row(frequency) > height / 2 { padded - frequency } else { frequency };
        rows[row(frequency) * width + (frequency >> power)]
    }
}
