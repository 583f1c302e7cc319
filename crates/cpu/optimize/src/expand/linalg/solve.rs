//! Triangular solves, all by forward substitution. Only the one triangle is read.

use wootz_ir::{Op, Result, Tensor, Transposition, TriangularSolve, repeat};
use wootz_machine::Machine;

use super::batch::each_matrix;
use super::blocks::subtract_product;
use super::choose::{Panels, Scheme};
use super::entries::{self, beside};
use super::{coordinates, sides, spread, throughout, transposed};

/// Past this side, going down the columns of a matrix is slow enough that it is done only once.
const LONGEST_READ_TRANSPOSED: usize = 128;

pub const FORWARD: TriangularSolve = TriangularSolve {
    left_side: true,
    lower: true,
    unit_diagonal: false,
    transposition: Transposition::None,
};

pub fn any_way<'b>(
    TriangularSolve { left_side, mut lower, unit_diagonal, transposition }: TriangularSolve,
    [a, b]: [Tensor<'b>; 2],
    scheme: &Scheme,
    machine: Machine,
) -> Result<Tensor<'b>> {
    let mut a = if transposition == Transposition::Adjoint { a.conj() } else { a };
    // X A = B is Aᵀ Xᵀ = Bᵀ.
    let orient = |x| if left_side { x } else { transposed(x) };
    let (b, mut flips) = (orient(b), (transposition != Transposition::None) == left_side);
    if flips && (*scheme != Scheme::Routine || sides(b).iter().all(|&side| side > LONGEST_READ_TRANSPOSED)) {
        (a, lower, flips) = (transposed(a), !lower, false);
    }
    if *scheme == Scheme::Routine {
        let transposition = if flips { Transposition::Transpose } else { Transposition::None };
        return Ok(orient(by_routine(
            a,
            b,
            TriangularSolve { lower, unit_diagonal, transposition, ..FORWARD },
        )));
    }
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
        Scheme::Columns => by_rows(l, b, unit_diagonal),
        Scheme::Routine => Ok(by_routine(l, b, TriangularSolve { unit_diagonal, ..FORWARD })),
        Scheme::Panels(panels) => in_panels(l, b, unit_diagonal, panels),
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

pub fn by_routine<'b>(a: Tensor<'b>, b: Tensor<'b>, options: TriangularSolve) -> Tensor<'b> {
    a.builder().apply(Op::TriangularSolve(options), &[a, b])
}
