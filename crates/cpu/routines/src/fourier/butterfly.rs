//! Short transforms as straight-line code.

use std::f64::consts::FRAC_1_SQRT_2;

use wootz_ir::root_of_unity;

use crate::number::Number;

/// The length is 2, 4, 8 or odd.
pub fn butterfly<'b>(x: &[Number<'b>]) -> Vec<Number<'b>> {
    if x.len().is_multiple_of(2) { halving(x) } else { odd(x) }
}

/// `a - i b` and `a + i b`
fn minus_plus_i<'b>(a: Number<'b>, b: Number<'b>) -> [Number<'b>; 2] {
    let ([a, b], number) = ([a.parts(), b.parts()], |re, im| Number { re, im: Some(im) });
    [number(a[0] + b[1], a[1] - b[0]), number(a[0] - b[1], a[1] + b[0])]
}

/// `sum + factor x`
fn add_scaled<'b>(sum: Number<'b>, factor: f64, x: Number<'b>) -> Number<'b> {
    x.zip(sum, |x, sum| x.mul_add(factor, sum))
}

fn halving<'b>(x: &[Number<'b>]) -> Vec<Number<'b>> {
    let [even, odd] = [0, 1].map(|first| butterfly(&Vec::from_iter(x[first..].iter().step_by(2).copied())));
    let pairs = even.into_iter().zip(odd).enumerate().map(|(k, (even, odd))| {
        let both =
            |factor: f64, turned| (add_scaled(even, factor, turned), add_scaled(even, -factor, turned));
        // In eighths of a turn.
        match 8 * k / x.len() {
            0 => (even + odd, even - odd),
            1 => both(FRAC_1_SQRT_2, minus_plus_i(odd, odd)[0]),
            2 => minus_plus_i(even, odd).into(),
            _ => both(-FRAC_1_SQRT_2, minus_plus_i(odd, odd)[1]),
        }
    });
    let (low, high): (Vec<_>, Vec<_>) = pairs.unzip();
    [low, high].concat()
}

/// Points `j` and `length - j` meet conjugate roots, so only their sum and difference are multiplied.
fn odd<'b>(x: &[Number<'b>]) -> Vec<Number<'b>> {
    let length = x.len();
    let pairs = Vec::from_iter((1..=length / 2).map(|j| (j, x[j] + x[length - j], x[j] - x[length - j])));
    let mut result = vec![pairs.iter().fold(x[0], |total, &(_, sum, _)| total + sum); length];
    for k in 1..=length / 2 {
        let root = |j: usize| root_of_unity(j * k, length);
        let cosines = pairs.iter().fold(x[0], |total, &(j, sum, _)| add_scaled(total, root(j)[0], sum));
        let first = pairs[0].2.map(|part| part * root(1)[1]);
        let sines = pairs[1..].iter().fold(first, |total, &(j, _, gap)| add_scaled(total, root(j)[1], gap));
        [result[length - k], result[k]] = minus_plus_i(cosines, sines);
    }
    result
}
