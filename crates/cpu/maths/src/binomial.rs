//! The one polynomial that depends on the program: a power of a significand.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

/// More terms of the binomial series than 53 bits need.
const TERMS: usize = 48;

/// `P` such that `(1 + f)^y = 1 + y f + f² P(f)` to about 2^-57, for `√½ <= 1 + f <= √2` and `|y| < 1`.
pub fn series(y: f64) -> Vec<f64> {
    let next = |term: &mut f64, k: usize| {
        *term *= (y - k as f64) / (k + 1) as f64;
        Some(*term)
    };
    let mut series: Vec<f64> = (1..=TERMS).scan(y, next).collect();

    // Chebyshev's economisation: the last term is traded for lower ones, as long as that changes little.
    let (centre, radius) = ((SQRT_2 + FRAC_1_SQRT_2) / 2.0 - 1.0, (SQRT_2 - FRAC_1_SQRT_2) / 2.0);
    for monic in monic_chebyshev(centre, radius)[1..].iter().rev() {
        let degree = monic.len() - 1;
        let last = series[degree];
        if last.abs() * 2.0 * (radius / 2.0).powi(degree as i32) * (SQRT_2 - 1.0).powi(2) > 2f64.powi(-57) {
            break;
        }
        series.pop();
        series.iter_mut().zip(monic).for_each(|(term, part)| *term -= last * part);
    }
    series
}

/// For each degree, the polynomial with a leading 1 that stays nearest to 0 on the interval.
fn monic_chebyshev(centre: f64, radius: f64) -> Vec<Vec<f64>> {
    let mut all = vec![vec![1.0], vec![-centre, 1.0]];
    for degree in 2..TERMS {
        let weight = radius * radius / if degree == 2 { 2.0 } else { 4.0 };
        let mut next = [&[0.0], &all[degree - 1][..]].concat();
        for (earlier, factor) in [(&all[degree - 1], centre), (&all[degree - 2], weight)] {
            next.iter_mut().zip(earlier).for_each(|(term, part)| *term -= factor * part);
        }
        all.push(next);
    }
    all
}
