//! `A = Uᴴ U`, from the upper triangle of `A`.

use wootz_ir::{Result, Tensor, repeat};

use super::arithmetic::{each_part, real_part};
use super::blocks::adjoint_product;
use super::choose::{Panels, Scheme};
use super::{INDEX, coordinates, entries, sides, spread, throughout};

/// Factors some `rows`, whose diagonal starts at column `left`, and from which those above are already eliminated.
pub fn factor<'b>(rows: Tensor<'b>, left: Tensor<'b>, scheme: &Scheme) -> Result<Tensor<'b>> {
    match scheme {
        Scheme::Entries => Ok(by_entries(rows)),
        Scheme::Panels(panels) => in_panels(rows, left, panels),
        _ => by_rows(rows, left),
    }
}

/// Each panel of rows first loses its product with all of the factor above it.
fn in_panels<'b>(a: Tensor<'b>, left: Tensor<'b>, panels: &Panels) -> Result<Tensor<'b>> {
    let [rows, columns] = sides(a);
    let steps = panels.padded(rows);
    let u =
        panels.each(steps, &[a.resize(&[steps, columns.max(steps)])], &[left], |top, height, u, left| {
            let (u, column) = (u[0], left[0] + top);
            let above = adjoint_product(u.read_range(1, column, height), u, top.full_like(0.0)..top, column)?;
            Ok(vec![u.write_range(
                0,
                top,
                factor(u.read_range(0, top, height) - above, column, &panels.within)?,
            )])
        })?;
    Ok(u[0].resize(&[rows, columns]))
}

/// A diagonal entry of the factor, as a real number. A pivot that is not positive gives NaN, which spreads.
fn root(pivot: Tensor) -> Tensor {
    let pivot = real_part(pivot);
    pivot.gt(0.0).select(pivot.sqrt(), f64::NAN)
}

fn by_entries(a: Tensor) -> Tensor {
    let mut u = entries::split(a);
    let (order, nothing) = (u.len(), u[0][0].full_like(0.0));
    for i in 0..order {
        let rest = |j: usize| (0..i).fold(u[i][j], |rest, k| rest - u[k][j] * u[k][i].conj());
        let diagonal = root(rest(i));
        let right = (i + 1..order).map(|j| each_part(rest(j), |part| part / diagonal));
        u[i] = [vec![nothing; i], vec![diagonal.convert(nothing.element())], right.collect()].concat();
    }
    entries::join(&u)
}

fn by_rows<'b>(a: Tensor<'b>, left: Tensor<'b>) -> Result<Tensor<'b>> {
    let u = repeat(left.builder().up_to(a.size(0)), &[a], &[left], |i, u, left| {
        let (u, column) = (u[0], left[0] + i);
        let terms = u * spread(u.read(1, column).conj(), u, 0);
        let row = u.read(0, i) - coordinates(u)[0].lt(i).select(terms, 0.0).sum(&[0]);
        let (diagonal, j) = (root(row.read(0, column)), row.positions(0, INDEX));
        let lower = j.eq(column).select(throughout(diagonal.convert(row.element()), row), 0.0);
        let upper = each_part(row, |part| part / throughout(diagonal, part));
        Ok(vec![u.write(0, i, j.gt(column).select(upper, lower))])
    })?;
    Ok(u[0])
}
