//! Solves `L X = B` by forward substitution. Only the lower triangle of `L` is read.

use wootz_ir::{Result, Tensor, repeat};

use super::blocks::{Region, panel_widths, subtract_product, whole_panels};
use super::entries::{self, beside};
use super::{coordinates, sides, spread};

pub fn unrolled<'b>(l: Tensor<'b>, b: Tensor<'b>, unit_diagonal: bool) -> Tensor<'b> {
    let (l, mut x) = (entries::split(l), entries::split_rows(b));
    for (i, l) in l.iter().enumerate() {
        let rest = (0..i).fold(x[i], |rest, k| rest - beside(l[k], rest) * x[k]);
        x[i] = if unit_diagonal { rest } else { rest / beside(l[i], rest) };
    }
    entries::join_rows(&x)
}

pub fn looped<'b>(l: Tensor<'b>, b: Tensor<'b>, unit_diagonal: bool) -> Result<Tensor<'b>> {
    let [order, columns] = sides(b);
    // With one right-hand side, each entry of `L` is used once, and blocks would save nothing.
    let widths = if columns == 1 { &[] } else { panel_widths(order) };
    let padded = whole_panels(order, widths);
    let x = in_blocks(l.resize(&[padded; 2]), b.resize(&[padded, columns]), unit_diagonal, widths)?;
    Ok(x.resize(&[order, columns]))
}

/// The order of `l` is a multiple of each of `widths`.
pub fn in_blocks<'b>(
    l: Tensor<'b>,
    b: Tensor<'b>,
    unit_diagonal: bool,
    widths: &[usize],
) -> Result<Tensor<'b>> {
    let Some((&width, narrower)) = widths.split_first() else { return by_rows(l, b, unit_diagonal) };
    let solved = repeat(b.builder().up_to(sides(b)[0] / width), &[b], &[l], |step, b, l| {
        let top = step * width as i64;
        let panel = l[0].read_range(1, top, width);
        let [diagonal, rows] = [panel, b[0]].map(|x| x.read_range(0, top, width));
        let x = in_blocks(diagonal, rows, unit_diagonal, narrower)?;
        let corner = [top + width as i64, top.full_like(0.0)];
        Ok(vec![subtract_product(b[0].write_range(0, top, x), [panel, x], corner, Region::Rectangle)?])
    })?;
    Ok(solved[0])
}

fn by_rows<'b>(l: Tensor<'b>, b: Tensor<'b>, unit_diagonal: bool) -> Result<Tensor<'b>> {
    let solved = repeat(b.builder().up_to(sides(b)[0]), &[b], &[l], |i, x, l| {
        let (x, coefficients) = (x[0], l[0].read(0, i));
        let known = coordinates(x)[0].lt(i).select(spread(coefficients, x, 0) * x, 0.0);
        let rest = x.read(0, i) - known.sum(&[0]);
        Ok(vec![x.write(0, i, if unit_diagonal { rest } else { rest / coefficients.read(0, i) })])
    })?;
    Ok(solved[0])
}
