//! `A = Uᴴ U`, from the upper triangle of `A`.

use wootz_ir::{Op, Result, Tensor, Transposition, TriangularSolve, repeat};

use super::arithmetic::{each_part, real_part};
use super::blocks::{adjoint_product, live};
use super::choose::{Panels, Scheme};
use super::{INDEX, coordinates, entries, sides, solve, spread, throughout};

/// Factors some `rows`, whose diagonal starts at column `left`, and from which those above are already eliminated.
/// The result comes in pieces that lie side by side. A square gives one.
pub fn factor<'b>(rows: Tensor<'b>, left: Tensor<'b>, scheme: &Scheme) -> Result<Vec<Tensor<'b>>> {
    Ok(match scheme {
        Scheme::Entries => vec![by_entries(rows)],
        Scheme::Columns => vec![by_rows(rows, left)?],
        Scheme::Routine => by_routine(rows),
        Scheme::Panels(panels) => vec![in_panels(rows, left, panels)?],
    })
}

/// Each panel of rows first loses its product with all of the factor above it.
fn in_panels<'b>(a: Tensor<'b>, left: Tensor<'b>, panels: &Panels) -> Result<Tensor<'b>> {
    let [rows, columns] = sides(a);
    let steps = panels.padded(rows);
    let a = a.resize(&[steps, columns.max(steps)]);
    // A loop works in place. Unrolled steps write only what is live, so they start from zeros and read `a` itself.
    let (blank, given) =
        if panels.are_unrolled() { (a.full_like(0.0), &[left, a][..]) } else { (a, &[left][..]) };
    let u = panels.each(steps, &[blank], given, |top, height, u, x| {
        let (mut u, column) = (u[0], x[0] + top);
        let (panel, diagonal) = live(x.get(1).unwrap_or(&u).read_range(0, top, height), 1, column);
        let above = adjoint_product(u.read_range(1, column, height), u, top.full_like(0.0)..top, column)?;
        let mut start = u.size(1);
        for piece in factor(panel - above, diagonal, &panels.within)?.into_iter().rev() {
            start -= piece.size(1);
            u = u.dynamic_update_slice(piece, &[top, top.builder().index(INDEX, start)]);
        }
        Ok(vec![u])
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

fn by_routine(a: Tensor) -> Vec<Tensor> {
    let [rows, columns] = sides(a);
    let square = a.slice_axis(1, 0..rows).apply(Op::Cholesky { lower: false });
    let options = TriangularSolve { lower: false, transposition: Transposition::Transpose, ..solve::FORWARD };
    let right = (rows < columns).then(|| solve::by_routine(square, a.slice_axis(1, rows..columns), options));
    [square].into_iter().chain(right).collect()
}
