//! Triangular solves, all by forward substitution. Only the one triangle is read.

use wootz_ir::{Op, Result, Tensor, Transposition, TriangularSolve, repeat};
use wootz_machine::Machine;

use super::batch::each_matrix;
use super::blocks::subtract_product;
use super::choose::{Panels, Scheme};
use super::entries::{self, beside};
use super::{coordinates, sides, spread, throughout, transposed};

pub fn any_way<'b>(
    TriangularSolve { left_side, lower, unit_diagonal, transposition }: TriangularSolve,
    [a, b]: [Tensor<'b>; 2],
    scheme: &Scheme,
    machine: Machine,
) -> Result<Tensor<'b>> {
    // X A = B is Aᵀ Xᵀ = Bᵀ, and X Aᴴ = B is A Xᴴ = Bᴴ.
    let is_adjoint = transposition == Transposition::Adjoint;
    let orient = |x| match (left_side, is_adjoint) {
        (true, _) => x,
        (false, false) => transposed(x),
        (false, true) => transposed(x).conj(),
    };
    let transposition = match transposition {
        _ if left_side => transposition,
        Transposition::None => Transposition::Transpose,
        _ => Transposition::None,
    };
    let b = orient(b);
    if *scheme == Scheme::Routine {
        let options = TriangularSolve { left_side: true, lower, unit_diagonal, transposition };
        return Ok(orient(a.builder().apply(Op::TriangularSolve(options), &[a, b])));
    }
    let (a, lower) = match transposition {
        Transposition::None => (a, lower),
        Transposition::Transpose => (transposed(a), !lower),
        Transposition::Adjoint => (transposed(a).conj(), !lower),
    };
    // An upper triangle, read backwards along both axes, is a lower one.
    let (row, column) = (a.rank() - 2, a.rank() - 1);
    let backwards = |x: Tensor<'b>, axes: &[usize]| if lower { x } else { x.reverse(axes) };
    let operands = [backwards(a, &[row, column]), backwards(b, &[row])];
    let x =
        each_matrix(&operands, scheme, machine, |x| Ok(vec![forward(x[0], x[1], unit_diagonal, scheme)?]))?;
    Ok(orient(backwards(x[0], &[row])))
}

/// Solves `L X = B`.
pub fn forward<'b>(l: Tensor<'b>, b: Tensor<'b>, unit_diagonal: bool, scheme: &Scheme) -> Result<Tensor<'b>> {
    match scheme {
        Scheme::Entries => Ok(by_entries(l, b, unit_diagonal)),
        Scheme::Panels(panels) => in_panels(l, b, unit_diagonal, panels),
        _ => by_rows(l, b, unit_diagonal),
    }
}

fn in_panels<'b>(l: Tensor<'b>, b: Tensor<'b>, unit_diagonal: bool, panels: &Panels) -> Result<Tensor<'b>> {
    let [order, columns] = sides(b);
    let steps = panels.padded(order);
    let x = panels.each(
        steps,
        &[b.resize(&[steps, columns])],
        &[l.resize(&[steps; 2])],
        |top, width, b, l| {
            let panel = l[0].read_range(1, top, width);
            let [diagonal, rows] = [panel, b[0]].map(|x| x.read_range(0, top, width));
            let x = forward(diagonal, rows, unit_diagonal, &panels.within)?;
            let corner = [top + width as i64, top.full_like(0.0)];
            Ok(vec![subtract_product(b[0].write_range(0, top, x), [panel, x], corner)?])
        },
    )?;
    Ok(x[0].resize(&[order, columns]))
}

fn by_entries<'b>(l: Tensor<'b>, b: Tensor<'b>, unit_diagonal: bool) -> Tensor<'b> {
    let (l, mut x) = (entries::split(l), entries::along(b, b.rank() - 2));
    for (i, l) in l.iter().enumerate() {
        let rest = (0..i).fold(x[i], |rest, k| rest - beside(l[k], rest) * x[k]);
        x[i] = if unit_diagonal { rest } else { rest / beside(l[i], rest) };
    }
    Tensor::stack(&x, b.rank() - 2)
}

fn by_rows<'b>(l: Tensor<'b>, b: Tensor<'b>, unit_diagonal: bool) -> Result<Tensor<'b>> {
    let solved = repeat(b.builder().up_to(b.size(0)), &[b], &[l], |i, x, l| {
        let (x, coefficients) = (x[0], l[0].read(0, i));
        let known = coordinates(x)[0].lt(i).select(spread(coefficients, x, 0) * x, 0.0);
        let rest = x.read(0, i) - known.sum(&[0]);
        let row = if unit_diagonal { rest } else { rest / throughout(coefficients.read(0, i), rest) };
        Ok(vec![x.write(0, i, row)])
    })?;
    Ok(solved[0])
}
