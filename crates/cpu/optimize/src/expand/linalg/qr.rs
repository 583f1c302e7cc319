//! `A = Q R`, by Householder reflections `H = I - τ v vᴴ` with `v₀ = 1`.

use wootz_ir::{BinaryOp, Direction, ElementType, Op, Result, Tensor};

use super::arithmetic::{each_part, magnitude, parts, squared_norm, total};
use super::choose::Scheme;
use super::elimination::{Elimination, Factored};
use super::householder::{reflect_columns, reflect_entries, reflect_panel};
use super::{INDEX, coordinates, entries, sides, spread, throughout, transposed};

/// The reflection whose adjoint takes a column to a real multiple of the first unit vector.
struct Reflection<'b> {
    /// That multiple: the diagonal entry of `R`.
    diagonal: Tensor<'b>,
    tau: Tensor<'b>,
    /// A power of two that keeps the column's squares in range.
    scale: Tensor<'b>,
    /// What takes the scaled column to `v`.
    factor: Tensor<'b>,
}

fn scaled<'b>(x: Tensor<'b>, scale: Tensor<'b>) -> Tensor<'b> {
    each_part(x, |part| part * throughout(scale, part))
}

impl<'b> Reflection<'b> {
    /// The column is `head` and then a tail. `tail_size` is the greatest magnitude in the tail, and
    /// `tail_squares` gives the tail's sum of squares after scaling.
    fn new(
        head: Tensor<'b>,
        tail_size: Tensor<'b>,
        tail_squares: impl FnOnce(Tensor<'b>) -> Tensor<'b>,
    ) -> Self {
        let size = tail_size.max(magnitude(head));
        let (limit, shift) = if size.element() == ElementType::F32 { (40, 90) } else { (400, 600) };
        let shrink = size.gt(2f64.powi(limit)).select(size.full_like(2f64.powi(-shift)), 1.0);
        let scale = size.lt(2f64.powi(-limit)).select(size.full_like(2f64.powi(shift)), shrink);

        let alpha = scaled(head, scale);
        let norm = (squared_norm(alpha) + tail_squares(scale)).sqrt();
        let head_parts = parts(head);
        let below = Op::Compare { direction: Direction::Lt, total_order: true };
        let beta = head.builder().apply(below, &[head_parts[0], norm.full_like(0.0)]).select(norm, -norm);
        let gap = beta.convert(head.element()) - alpha;
        // A column that is already such a multiple is left alone.
        let needed = head_parts[1..].iter().fold(tail_size.ne(0.0), |needed, imag| needed | imag.ne(0.0));
        Self {
            diagonal: needed.select((beta / scale).convert(head.element()), head),
            tau: needed.select(each_part(gap, |part| part / beta), 0.0),
            scale,
            factor: needed.select(-1.0 / gap, 0.0),
        }
    }

    fn vector(&self, tail: Tensor<'b>) -> Tensor<'b> {
        scaled(tail, self.scale) * throughout(self.factor, tail)
    }
}

pub struct Householder;

impl Elimination for Householder {
    fn note_type(matrix: ElementType) -> ElementType {
        matrix
    }

    fn by_entries(a: Tensor) -> Factored {
        let [rows, count] = sides(a);
        let mut columns = entries::split(transposed(a));
        let nothing = magnitude(columns[0][0]).full_like(0.0);
        let mut taus = Vec::new();
        for j in 0..rows.min(count) {
            let (done, later) = columns.split_at_mut(j + 1);
            let (head, tail) = done[j][j..].split_at_mut(1);
            let size = tail.iter().map(|&x| magnitude(x)).reduce(Tensor::max).unwrap_or(nothing);
            let squares =
                |scale| total(tail.iter().map(|&x| squared_norm(scaled(x, scale)))).unwrap_or(nothing);
            let reflection = Reflection::new(head[0], size, squares);
            head[0] = reflection.diagonal;
            tail.iter_mut().for_each(|x| *x = reflection.vector(*x));
            later
                .iter_mut()
                .for_each(|column| reflect_entries(tail, reflection.tau.conj(), &mut column[j..]));
            taus.push(reflection.tau);
        }
        [transposed(entries::join(&columns)), Tensor::stack(&taus, nothing.rank())]
    }

    fn step<'b>(columns: Tensor<'b>, j: Tensor<'b>, row: Tensor<'b>) -> Factored<'b> {
        let column = columns.read(0, j);
        let rows = column.positions(0, INDEX);
        let tail = rows.gt(row).select(column, 0.0);
        let sizes = magnitude(tail);
        let size = sizes.reduce(BinaryOp::Maximum, sizes.scalar_like(0.0), &[0]);
        let squares = |scale| squared_norm(scaled(tail, scale)).sum(&[0]);
        let reflection = Reflection::new(column.read(0, row), size, squares);

        let v = reflection.vector(tail).unless(rows.eq(row), 1.0);
        let [k, i] = coordinates(columns);
        let own = i.eq(row).select(throughout(reflection.diagonal, columns), spread(v, columns, 1));
        let reflected = k.gt(j).select(reflect_columns(v, reflection.tau.conj(), columns, row), own);
        [(i.ge(row) & k.ge(j)).select(reflected, columns), reflection.tau]
    }

    fn update<'b>(
        a: Tensor<'b>,
        [panel, taus]: Factored<'b>,
        [row, left]: [Tensor<'b>; 2],
        _: &Scheme,
    ) -> Result<Factored<'b>> {
        let (a, corner) = (a.write_range(1, left, panel), [row, left + taus.size(0) as i64]);
        Ok([reflect_panel([panel, taus], a, corner, true)?, taus])
    }
}
