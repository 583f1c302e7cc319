//! Short transforms as straight-line code, in which each point is a whole tensor.

use super::roots::root;
use super::signal::Signal;

pub fn butterfly<'b>(x: &[Signal<'b>]) -> Vec<Signal<'b>> {
    if x.len().is_multiple_of(2) { halving(x) } else { odd(x) }
}

fn halving<'b>(x: &[Signal<'b>]) -> Vec<Signal<'b>> {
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
fn turn(x: Signal, k: usize, order: usize) -> Signal {
    let (re, im) = root(k, order);
    match k {
        0 => x,
        _ if 8 * k == order => x.plus_minus_i(x)[1] * std::f64::consts::FRAC_1_SQRT_2,
        _ if 8 * k == 3 * order => x.plus_minus_i(x)[0] * -std::f64::consts::FRAC_1_SQRT_2,
        _ => (x * re).plus_minus_i(x * im)[0],
    }
}

/// Points `j` and `length - j` meet conjugate roots, so only their sum and difference are multiplied.
fn odd<'b>(x: &[Signal<'b>]) -> Vec<Signal<'b>> {
    let length = x.len();
    let pairs: Vec<_> = (1..=length / 2).map(|j| (j, x[j] + x[length - j], x[j] - x[length - j])).collect();
    let mut result = vec![pairs.iter().fold(x[0], |total, &(_, sum, _)| total + sum); length];
    for k in 1..=length / 2 {
        let cosines = pairs.iter().fold(x[0], |total, &(j, sum, _)| total + sum * root(j * k, length).0);
        let sines = pairs.iter().map(|&(j, _, difference)| difference * root(j * k, length).1);
        if let Some(sines) = sines.reduce(|total, term| total + term) {
            [result[k], result[length - k]] = cosines.plus_minus_i(sines);
        }
    }
    result
}
