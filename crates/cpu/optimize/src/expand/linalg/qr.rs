//! `A = Q R`, by Householder reflections `H = I - τ v vᴴ` with `v₀ = 1`.

use wootz_ir::{BinaryOp, Direction, ElementType, Op, Result, Tensor, repeat};

use super::arithmetic::{each_part, magnitude, parts, squared_norm, total};
use super::blocks::{panel_widths, whole_panels};
use super::householder::{reflect, reflect_block};
use super::{INDEX, coordinates, entries, sides, spread, transposed};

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
    each_part(x, |part| part * scale)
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
        scaled(tail, self.scale) * self.factor
    }
}

pub fn unrolled(a: Tensor) -> Vec<Tensor> {
    let [rows, count] = sides(a);
    let mut columns = entries::split(transposed(a));
    let nothing = magnitude(columns[0][0]).full_like(0.0);
    let mut taus = Vec::new();
    for j in 0..rows.min(count) {
        let (done, later) = columns.split_at_mut(j + 1);
        let (head, tail) = done[j][j..].split_at_mut(1);
        let size = tail.iter().map(|&x| magnitude(x)).reduce(Tensor::max).unwrap_or(nothing);
        let squares = |scale| total(tail.iter().map(|&x| squared_norm(scaled(x, scale)))).unwrap_or(nothing);
        let reflection = Reflection::new(head[0], size, squares);
        head[0] = reflection.diagonal;
        tail.iter_mut().for_each(|x| *x = reflection.vector(*x));
        later.iter_mut().for_each(|column| reflect(tail, reflection.tau.conj(), &mut column[j..]));
        taus.push(reflection.tau);
    }
    vec![transposed(entries::join(&columns)), entries::join_vector(&taus)]
}

pub fn looped(a: Tensor) -> Result<Vec<Tensor>> {
    let [rows, columns] = sides(a);
    let widths = panel_widths(rows.min(columns));
    let steps = whole_panels(rows.min(columns), widths);
    let padded = a.resize(&[rows.max(steps), columns.max(steps)]);
    let [factors, taus] = factor_panel(padded, a.builder().zero(INDEX), steps, widths)?;
    Ok(vec![factors.resize(&[rows, columns]), taus.resize(&[rows.min(columns)])])
}

fn factor_panel<'b>(
    panel: Tensor<'b>,
    top: Tensor<'b>,
    steps: usize,
    widths: &[usize],
) -> Result<[Tensor<'b>; 2]> {
    let Some((&width, narrower)) = widths.split_first() else { return factor_columns(panel, top, steps) };
    let state = [panel, top.builder().zero(panel.element()).splat(&[steps])];
    let state = repeat(top.builder().up_to(steps / width), &state, &[top], |step, state, top| {
        let left = step * width as i64;
        let row = top[0] + left;
        let [block, taus] = factor_panel(state[0].read_range(1, left, width), row, width, narrower)?;
        let panel = state[0].write_range(1, left, block);
        let panel = reflect_block(block, taus, panel, [row, left + width as i64], true)?;
        Ok(vec![panel, state[1].write_range(0, left, taus)])
    })?;
    Ok([state[0], state[1]])
}

/// Works on the transpose, in which a column is contiguous.
fn factor_columns<'b>(panel: Tensor<'b>, top: Tensor<'b>, steps: usize) -> Result<[Tensor<'b>; 2]> {
    let state = [transposed(panel), top.builder().zero(panel.element()).splat(&[steps])];
    let state = repeat(top.builder().up_to(steps), &state, &[top], |j, state, top| {
        let (columns, row) = (state[0], top[0] + j);
        let column = columns.read(0, j);
        let rows = column.positions(0, INDEX);
        let tail = rows.gt(row).select(column, 0.0);
        let size = magnitude(tail).reduce(BinaryOp::Maximum, j.builder().zero(tail.element().real()), &[0]);
        let squares = |scale| squared_norm(scaled(tail, scale)).sum(&[0]);
        let reflection = Reflection::new(column.read(0, row), size, squares);

        let v = spread(rows.eq(row).select(column.full_like(1.0), reflection.vector(tail)), columns, 1);
        let [k, i] = coordinates(columns);
        let weights = i.ge(row).select(v.conj() * columns, 0.0).sum(&[1]) * reflection.tau.conj();
        let packed = i.eq(row).select(reflection.diagonal, v);
        let reflected = k.gt(j).select(columns - v * spread(weights, columns, 0), packed);
        Ok(vec![(i.ge(row) & k.ge(j)).select(reflected, columns), state[1].write(0, j, reflection.tau)])
    })?;
    Ok([transposed(state[0]), state[1]])
}
