//! Products with `Q = H₀ H₁ …`, whose reflections are packed as `qr` leaves them.

use wootz_ir::{Result, Tensor, repeat};

use super::blocks::{adjoint_product, onward, subtract_product, transposed_product};
use super::choose::Scheme;
use super::elimination::Factored;
use super::entries::{self, beside};
use super::{INDEX, by_column, coordinates, solve, spread, throughout, transposed};

/// `Q C`, or `Qᴴ C`. With no `c` it is the identity, in which a reflection changes no column before its own.
pub fn multiply<'b>(
    [packed, taus]: Factored<'b>,
    c: Option<Tensor<'b>>,
    adjoint: bool,
    scheme: &Scheme,
) -> Result<Tensor<'b>> {
    if *scheme == Scheme::Entries {
        return Ok(by_entries([packed, taus], c, adjoint));
    }
    let (is_identity, c) = (c.is_none(), c.unwrap_or_else(|| unit_diagonal(packed, 0)));
    let Scheme::Panels(panels) = scheme else { return by_columns([packed, taus], c, adjoint) };
    let steps = panels.padded(taus.size(0));
    let reflections = [packed.resize(&[packed.size(0), steps]), taus.resize(&[steps])];
    let result = panels.each(steps, &[c], &reflections, |done, width, c, x| {
        let top = if adjoint { done } else { done.full_like((steps - width) as f64) - done };
        let panel = [x[0].read_range(1, top, width), x[1].read_range(0, top, width)];
        Ok(vec![reflect_panel(
            panel,
            c[0],
            [top, if is_identity { top } else { top.full_like(0.0) }],
            adjoint,
        )?])
    })?;
    Ok(result[0])
}

fn by_entries<'b>([packed, taus]: Factored<'b>, c: Option<Tensor<'b>>, adjoint: bool) -> Tensor<'b> {
    let batch = packed.rank() - 2;
    let (vectors, taus) = (entries::split(transposed(packed)), entries::along(taus, batch));
    let reflected = |mut x: Vec<Tensor<'b>>, steps: usize| {
        for j in (0..steps).map(|done| if adjoint { done } else { steps - 1 - done }) {
            reflect_entries(
                &vectors[j][j + 1..],
                if adjoint { taus[j].conj() } else { taus[j] },
                &mut x[j..],
            );
        }
        x
    };
    let Some(c) = c else {
        let unit =
            |k: usize| Vec::from_iter((0..vectors[k].len()).map(|i| taus[0].full_like(f64::from(i == k))));
        let columns = (0..vectors.len()).map(|k| reflected(unit(k), taus.len().min(k + 1)));
        return transposed(entries::join(&Vec::from_iter(columns)));
    };
    Tensor::stack(&reflected(entries::along(c, batch), taus.len()), batch)
}

fn by_columns<'b>([packed, taus]: Factored<'b>, c: Tensor<'b>, adjoint: bool) -> Result<Tensor<'b>> {
    let (steps, reflections) = (taus.size(0), [by_column(packed), if adjoint { taus.conj() } else { taus }]);
    let columns = repeat(c.builder().up_to(steps), &[by_column(c)], &reflections, |done, columns, x| {
        let j = if adjoint { done } else { -done + (steps - 1) as i64 };
        let tail = x[0].read(0, j);
        let rows = tail.positions(0, INDEX);
        let v = rows.gt(j).select(tail, 0.0).unless(rows.eq(j), 1.0);
        Ok(vec![reflect_columns(v, x[1].read(0, j), columns[0], j)])
    })?;
    Ok(by_column(columns[0]))
}

/// Applies `I - τ v vᴴ`, where `v` is 1 and then `tail`, to a column's entries or a matrix's rows.
pub fn reflect_entries<'b>(tail: &[Tensor<'b>], tau: Tensor<'b>, x: &mut [Tensor<'b>]) {
    let product = tail.iter().zip(&x[1..]).fold(x[0], |sum, (v, &x)| sum + beside(v.conj(), x) * x);
    let weight = beside(tau, product) * product;
    x[0] = x[0] - weight;
    tail.iter().zip(&mut x[1..]).for_each(|(&v, x)| *x = *x - beside(v, weight) * weight);
}

/// Applies `I - τ v vᴴ`, where `v` is zero before `row`, to a matrix that is given by its `columns`.
pub fn reflect_columns<'b>(
    v: Tensor<'b>,
    tau: Tensor<'b>,
    columns: Tensor<'b>,
    row: Tensor<'b>,
) -> Tensor<'b> {
    let v = spread(v, columns, 1);
    let products = coordinates(columns)[1].ge(row).select(v.conj() * columns, 0.0).sum(&[1]);
    columns - v * spread(products * throughout(tau, products), columns, 0)
}

/// Applies the product of a panel's reflections, or its adjoint, to `c` from the corner's column on. The
/// panel's diagonal starts at the corner's row.
///
/// The adjoint is `I - V S Vᴴ`. With `D` the diagonal of conjugated `τ`s and `G` the part of `Vᴴ V` below
/// its diagonal, applying the reflections in turn amounts to `(I + D G) S = D`.
pub fn reflect_panel<'b>(
    [packed, taus]: Factored<'b>,
    c: Tensor<'b>,
    corner: [Tensor<'b>; 2],
    adjoint: bool,
) -> Result<Tensor<'b>> {
    let [i, j] = coordinates(packed);
    let v = i.gt(j + corner[0]).select(packed, unit_diagonal(packed, corner[0]));
    let gram = transposed_product(v.conj(), v);
    let d = spread(taus.conj(), gram, 0);
    let s = solve::forward(d * gram, d * unit_diagonal(gram, 0), true, &Scheme::Columns)?;
    let s = if adjoint { s } else { transposed(s).conj() };
    subtract_product(
        c,
        [v, s.matmul(adjoint_product(v, c, onward(corner[0], c.size(0)), corner[1])?)],
        corner,
    )
}

/// Ones on the diagonal that starts at row `top`, and zeros elsewhere.
fn unit_diagonal<'b>(like: Tensor<'b>, top: impl wootz_ir::Operand<'b>) -> Tensor<'b> {
    let [i, j] = coordinates(like);
    i.eq(j + top).select(like.full_like(1.0), 0.0)
}
