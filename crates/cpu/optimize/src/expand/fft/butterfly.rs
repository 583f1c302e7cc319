//! Short transforms as straight-line code, in which each point is a whole tensor.

use std::f64::consts::FRAC_1_SQRT_2;

use num_complex::Complex64;

use super::roots::root;
use crate::expand::complex::Complex;

pub fn butterfly<'b>(x: &[Complex<'b>]) -> Vec<Complex<'b>> {
    if x.len().is_multiple_of(2) { halving(x) } else { odd(x) }
}

fn halving<'b>(x: &[Complex<'b>]) -> Vec<Complex<'b>> {
    let length = x.len();
    let [even, odd] =
        [0, 1].map(|first| butterfly(&x[first..].iter().step_by(2).copied().collect::<Vec<_>>()));
    let pairs = even.into_iter().zip(odd).enumerate().map(|(k, (even, odd))| {
        if 4 * k == length {
            let [plus, minus] = even.plus_minus_i(odd);
            return (minus, plus);
        }
        let turned = turn(odd, k, length);
        (even + turned, even - turned)
    });
    let (low, high): (Vec<_>, Vec<_>) = pairs.unzip();
    [low, high].concat()
}

/// `x exp(-2πi k / order)`
fn turn(x: Complex, k: usize, order: usize) -> Complex {
    let Complex64 { re, im } = root(k, order);
    match k {
        0 => x,
        _ if 8 * k == order => x.plus_minus_i(x)[1].scale(FRAC_1_SQRT_2),
        _ if 8 * k == 3 * order => x.plus_minus_i(x)[0].scale(-FRAC_1_SQRT_2),
        _ => x.scale(re).plus_minus_i(x.scale(im))[0],
    }
}

/// Points `j` and `length - j` meet conjugate roots, so only their sum and difference are multiplied.
fn odd<'b>(x: &[Complex<'b>]) -> Vec<Complex<'b>> {
    let length = x.len();
    let pairs: Vec<_> = (1..=length / 2).map(|j| (j, x[j] + x[length - j], x[j] - x[length - j])).collect();
    let mut result = vec![pairs.iter().fold(x[0], |total, &(_, sum, _)| total + sum); length];
    for k in 1..=length / 2 {
        let cosines =
            pairs.iter().fold(x[0], |total, &(j, sum, _)| total + sum.scale(root(j * k, length).re));
        let sines = pairs.iter().map(|&(j, _, difference)| difference.scale(root(j * k, length).im));
        if let Some(sines) = sines.reduce(|total, term| total + term) {
            [result[k], result[length - k]] = cosines.plus_minus_i(sines);
        }
    }
    result
}
