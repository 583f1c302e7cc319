//! The arithmetic of lengths and angles that Fourier transforms are planned with.

use std::f64::consts::FRAC_PI_2;

/// The greatest prime that may divide the length of a [`Dft`](crate::Op::Dft). Code grows with its square.
pub const GREATEST_RADIX: usize = 31;

/// In ascending order, and only up to the [`GREATEST_RADIX`].
pub fn prime_factors(mut number: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let prime = (2..=GREATEST_RADIX.min(number)).find(|&prime| number.is_multiple_of(prime))?;
        number /= prime;
        Some(prime)
    })
}

/// Whether `length` has no other prime factors.
pub fn is_smooth(length: usize) -> bool {
    prime_factors(length).product::<usize>() == length
}

/// The parts of `exp(-2πi k / order)`. Whole quarter turns are taken out exactly, so the error is that of an angle of
/// at most `π / 4`.
pub fn root_of_unity(k: usize, order: usize) -> [f64; 2] {
    let k = k % order;
    let quarters = (4 * k + order / 2) / order;
    let rest = (4 * k) as f64 - (quarters * order) as f64;
    let (sin, cos) = (FRAC_PI_2 * (rest / order as f64)).sin_cos();
    [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][quarters % 4]
}
