//! What LU and QR share: each step clears a column below the diagonal, and changes the columns to its right.

use wootz_ir::{ElementType, Result, Tensor, repeat};

use super::choose::{Panels, Scheme};
use super::{by_column, sides};

/// The packed factors, and the one number that each step *notes* beside them: its pivot, or its reflection's `τ`.
pub type Factored<'b> = [Tensor<'b>; 2];

pub trait Elimination {
    fn note_type(matrix: ElementType) -> ElementType;

    fn by_entries(a: Tensor) -> Factored;

    /// Clears column `j` below `row`, in a matrix that is given by its `columns`.
    fn step<'b>(columns: Tensor<'b>, j: Tensor<'b>, row: Tensor<'b>) -> Factored<'b>;

    /// Puts a `panel`, whose diagonal starts at `corner`, into `a`, and takes its steps in the rest.
    fn update<'b>(
        a: Tensor<'b>,
        panel: Factored<'b>,
        corner: [Tensor<'b>; 2],
        scheme: &Scheme,
    ) -> Result<Factored<'b>>;
}

/// The diagonal starts at row `top`.
pub fn factor<'b, E: Elimination>(a: Tensor<'b>, top: Tensor<'b>, scheme: &Scheme) -> Result<Factored<'b>> {
    match scheme {
        Scheme::Entries => Ok(E::by_entries(a)),
        Scheme::Panels(panels) => in_panels::<E>(a, top, panels),
        _ => by_columns::<E>(a, top),
    }
}

fn in_panels<'b, E: Elimination>(a: Tensor<'b>, top: Tensor<'b>, panels: &Panels) -> Result<Factored<'b>> {
    let [rows, columns] = sides(a);
    let steps = panels.padded(rows.min(columns));
    let notes = a.builder().zero(E::note_type(a.element())).splat(&[steps]);
    let state = [a.resize(&[rows.max(steps), columns.max(steps)]), notes];
    let state = panels.each(steps, &state, &[top], |left, width, state, top| {
        let row = top[0] + left;
        let panel = factor::<E>(state[0].read_range(1, left, width), row, &panels.within)?;
        let [packed, notes] = E::update(state[0], panel, [row, left], &panels.within)?;
        Ok(vec![packed, state[1].write_range(0, left, notes)])
    })?;
    Ok([state[0].resize(&[rows, columns]), state[1].resize(&[rows.min(columns)])])
}

fn by_columns<'b, E: Elimination>(a: Tensor<'b>, top: Tensor<'b>) -> Result<Factored<'b>> {
    let (builder, steps) = (a.builder(), a.size(0).min(a.size(1)));
    let lanes = a.dims().into_iter().skip(2);
    let notes =
        builder.zero(E::note_type(a.element())).splat(&Vec::from_iter([steps].into_iter().chain(lanes)));
    let state = repeat(builder.up_to(steps), &[by_column(a), notes], &[top], |j, state, top| {
        let [packed, notes] = E::step(state[0], j, top[0] + j);
        Ok(vec![packed, state[1].write(0, j, notes)])
    })?;
    Ok([by_column(state[0]), state[1]])
}
