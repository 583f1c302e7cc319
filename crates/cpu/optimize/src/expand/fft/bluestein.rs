//! A transform of any length, as a convolution that is done by transforms of a convenient length.
//!
//! Since `2jk = j² + k² - (k - j)²`, with the chirp `c(k) = exp(-πi k² / n)`, the transform of `x` is
//! `c · ((c · x) ∗ conj c)`.

use std::ops::Range;

use num_complex::Complex64;
use rustfft::FftPlanner;
use wootz_ir::Result;

use super::forward;
use super::roots::{Exponent, LONGEST_CONSTANT, Roots, constant, table};
use crate::expand::complex::Complex;

/// A padded length is one of these times a power of two. Few stages then have odd radices, and little is wasted.
const ODD_FACTORS: [usize; 8] = [1, 3, 5, 7, 9, 15, 25, 27];
/// Up to here, a second loop for the mirrored half of a filter would cost more than its memory.
const LONGEST_WHOLE: usize = 1 << 14;

pub fn transform<'b>(x: Complex<'b>, axis: usize, inverse: bool) -> Result<Complex<'b>> {
    let (builder, element, length) = (x.re.builder(), x.re.element(), x.re.size(axis));
    if inverse {
        return Ok(transform(x.swap_parts(), axis, false)?.swap_parts().scale((length as f64).recip()));
    }
    let least = 2 * length - 1;
    let padded = ODD_FACTORS
        .map(|odd| odd * least.div_ceil(odd).next_power_of_two())
        .into_iter()
        .fold(usize::MAX, usize::min);
    // The filter's spectrum is even, so a long one is made only up to its middle.
    let made = if padded <= LONGEST_WHOLE { padded } else { padded / 2 + 1 };
    let filter = (padded <= LONGEST_CONSTANT)
        .then(|| constant(builder, element, made, constant_filter(length, padded)));
    let chirp = table(builder, element, length, 2 * length, Exponent::Square)?;
    let filter = filter.unwrap_or_else(|| computed_filter(chirp, length, padded))?;
    let chirp = chirp.along(x, axis);
    let spectrum = forward((x * chirp).map(|x| x.resize(&x.dims_with(axis, &[padded]))), axis)?;
    // With its parts swapped, before and after, the way back is the same transform and shares its code.
    let filtered = |frequencies: Range<usize>, filter: Complex<'b>| {
        let part = spectrum.map(|x| x.slice_axis(axis, frequencies.clone()));
        (part * filter.along(part, axis)).swap_parts().pairs()
    };
    let mut product = filtered(0..made, filter);
    if made < padded {
        let mirrored = filter.map(|x| x.reverse(&[0]).slice_axis(0, 1..made - 1));
        product = builder.concatenate(&[product, filtered(made..padded, mirrored)], axis);
    }
    let convolution = forward(Complex::from_pairs(product), axis)?.swap_parts();
    Ok(convolution.map(|x| x.slice_axis(axis, 0..length)) * chirp)
}

/// The spectrum of the conjugate chirp, wrapped around `padded` points, divided by their number.
fn computed_filter(chirp: Complex, length: usize, padded: usize) -> Result<Complex> {
    let wrapped = chirp.conj().map(|x| {
        x.builder()
            .concatenate(&[x.resize(&[padded - length + 1]), x.slice_axis(0, 1..length).reverse(&[0])], 0)
    });
    Ok(forward(wrapped, 0)?.map(|x| x.slice_axis(0, 0..padded / 2 + 1)).scale((padded as f64).recip()))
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
    let scale = (padded as f64).recip();
    move |frequency| {
        let row = |frequency: usize| frequency & (height - 1);
        let frequency = if row(frequency) > height / 2 { padded - frequency } else { frequency };
        rows[row(frequency) * width + (frequency >> power)] * scale
    }
}
