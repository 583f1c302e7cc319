//! The mixed-radix transform in Stockham's form, which needs no reordering of its result.
//!
//! Between stages the signal is `count` interleaved transforms of length `length`. A stage of radix `r`
//! combines them `r` at a time, by element-wise arithmetic on slices and one concatenation. At first the
//! longer axis is that of the transforms' numbers, and it is the inner one; later it is that of the
//! frequencies, and the two change places.

use wootz_ir::{Result, Tensor};

use super::butterfly::butterfly;
use super::roots::{Exponent, table};
use crate::expand::complex::Complex;

/// A butterfly's code grows with the square of a prime radix.
const ODD_RADICES: [usize; 10] = [31, 29, 23, 19, 17, 13, 11, 7, 5, 3];

/// A larger butterfly has more points than there are registers.
const LARGEST_COMPOSITE_RADIX: usize = 12;

/// The radix of each stage, unless `length` has a large prime factor.
pub fn radices(length: usize) -> Option<Vec<usize>> {
    let mut twos = length.trailing_zeros() as usize;
    let (mut odd, mut rest) = (Vec::new(), length >> twos);
    for radix in ODD_RADICES {
        while rest.is_multiple_of(radix) {
            odd.push(radix);
            rest /= radix;
        }
    }
    // Each stage is a pass over memory, so the small odd radices take on twos where that saves one.
    let room: usize = odd.iter().map(|radix| (LARGEST_COMPOSITE_RADIX / radix).max(1).ilog2() as usize).sum();
    let even_stages = twos.saturating_sub(room).div_ceil(3);
    while twos > 3 * even_stages
        && let Some(smallest) = odd.iter_mut().min()
    {
        (*smallest, twos) = (*smallest * 2, twos - 1);
    }
    let even = (0..even_stages).map(|stage| 1 << ((twos + even_stages - 1 - stage) / even_stages));
    (rest == 1).then(|| even.chain(odd).collect())
}

/// Transforms the middle axis of `x`. The result has the same order of elements, in any shape.
pub fn transform<'b>(
    x: Complex<'b>,
    [outer, size, inner]: [usize; 3],
    radices: &[usize],
    lanes: usize,
) -> Result<Complex<'b>> {
    // A short transform has no long axis of its own, so the batch goes inside.
    if inner < lanes && size < lanes * lanes && outer >= lanes {
        let turned = transform(x.map(|x| x.transpose(&[1, 2, 0])), [1, size, inner * outer], radices, lanes)?;
        return Ok(turned.map(|x| x.reshape(&[size, inner, outer]).transpose(&[2, 0, 1])));
    }
    let (builder, element) = (x.re.builder(), x.re.element());
    let (mut x, mut length, mut frequencies_inside) = (x, 1, false);
    for &radix in radices {
        let count = size / length / radix;
        if !frequencies_inside && inner < lanes && length > count {
            x = x.map(|x| x.reshape(&[outer, length, radix * count, inner]).transpose(&[0, 2, 1, 3]));
            frequencies_inside = true;
        }
        // The frequency axis is counted without the radix's, which is first taken out and then put before it.
        let (dims, radix_axis, frequency_axis) = match frequencies_inside {
            false => ([outer, length, radix, count, inner], 2, 1),
            true => ([outer, radix, count, length, inner], 1, 2),
        };
        let groups = x.reshape(&dims);
        let mut points: Vec<_> = (0..radix).map(|j| groups.map(|x| x.at(radix_axis, j))).collect();
        for (j, point) in points.iter_mut().enumerate().filter(|&(j, _)| j > 0 && length > 1) {
            let twiddles = table(builder, element, length, length * radix, Exponent::Times(j))?;
            *point = *point * twiddles.along(*point, frequency_axis);
        }
        x = Complex::merge(&butterfly(&points), |parts| Tensor::stack(parts, frequency_axis));
        length *= radix;
    }
    Ok(x)
}
