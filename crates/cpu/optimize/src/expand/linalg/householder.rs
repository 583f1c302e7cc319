//! Products with `Q = H₀ H₁ …`, whose reflections are packed as `qr` leaves them.

use wootz_ir::{Result, Tensor, repeat};

use super::blocks::{
    Region, adjoint_product, panel_widths, subtract_product, transposed_product, whole_panels,
};
use super::entries::{self, beside};
use super::{coordinates, solve, spread, transposed};

/// Applies `I - τ v vᴴ`, where `v` is 1 and then `tail`, to a column's entries or a matrix's rows.
pub fn reflect<'b>(tail: &[Tensor<'b>], tau: Tensor<'b>, x: &mut [Tensor<'b>]) {
    let product = tail.iter().zip(&x[1..]).fold(x[0], |sum, (v, &x)| sum + beside(v.conj(), x) * x);
    let weight = beside(tau, product) * product;
    x[0] = x[0] - weight;
    tail.iter().zip(&mut x[1..]).for_each(|(&v, x)| *x = *x - beside(v, weight) * weight);
}

pub fn unrolled_product<'b>(packed: Tensor<'b>, taus: Tensor<'b>) -> Tensor<'b> {
    let (vectors, taus) = (entries::split(transposed(packed)), entries::split_vector(taus));
    let columns = (0..vectors.len()).map(|k| {
        let mut column = vec![taus[0].full_like(0.0); vectors[k].len()];
        column[k] = taus[0].full_like(1.0);
        // The later reflections leave this column of the identity as it is.
        for (j, &tau) in taus.iter().enumerate().take(k + 1).rev() {
            reflect(&vectors[j][j + 1..], tau, &mut column[j..]);
        }
        column
    });
    transposed(entries::join(&columns.collect()))
}

pub fn unrolled_multiply<'b>(
    packed: Tensor<'b>,
    taus: Tensor<'b>,
    c: Tensor<'b>,
    adjoint: bool,
) -> Tensor<'b> {
    let (vectors, taus) = (entries::split(transposed(packed)), entries::split_vector(taus));
    let mut rows = entries::split_rows(c);
    for step in 0..taus.len() {
        let j = if adjoint { step } else { taus.len() - 1 - step };
        reflect(&vectors[j][j + 1..], if adjoint { taus[j].conj() } else { taus[j] }, &mut rows[j..]);
    }
    entries::join_rows(&rows)
}

/// Ones on the diagonal that starts at row `top`, and zeros elsewhere.
fn unit_diagonal<'b>(like: Tensor<'b>, top: impl wootz_ir::Operand<'b>) -> Tensor<'b> {
    let [i, j] = coordinates(like);
    i.eq(j + top).select(like.full_like(1.0), 0.0)
}

pub fn looped_product<'b>(packed: Tensor<'b>, taus: Tensor<'b>) -> Result<Tensor<'b>> {
    in_blocks(packed, taus, unit_diagonal(packed, 0), Product::WithIdentity)
}

pub fn looped_multiply<'b>(
    packed: Tensor<'b>,
    taus: Tensor<'b>,
    c: Tensor<'b>,
    adjoint: bool,
) -> Result<Tensor<'b>> {
    in_blocks(packed, taus, c, if adjoint { Product::Adjoint } else { Product::Plain })
}

#[derive(Clone, Copy, PartialEq)]
enum Product {
    Plain,
    Adjoint,
    /// As `Plain`, but a reflection changes no column before its own.
    WithIdentity,
}

fn in_blocks<'b>(
    packed: Tensor<'b>,
    taus: Tensor<'b>,
    c: Tensor<'b>,
    product: Product,
) -> Result<Tensor<'b>> {
    let widths = panel_widths(taus.size(0));
    let count = whole_panels(taus.size(0), widths);
    let width = widths.first().copied().unwrap_or(count);
    let reflections = [packed.resize(&[packed.size(0), count]), taus.resize(&[count])];
    let result = repeat(c.builder().up_to(count / width), &[c], &reflections, |step, c, x| {
        let (adjoint, offset) = (product == Product::Adjoint, step * width as i64);
        let top = if adjoint { offset } else { -offset + (count - width) as i64 };
        let left = if product == Product::WithIdentity { top } else { top.full_like(0.0) };
        let (packed, taus) = (x[0].read_range(1, top, width), x[1].read_range(0, top, width));
        Ok(vec![reflect_block(packed, taus, c[0], [top, left], adjoint)?])
    })?;
    Ok(result[0])
}

/// Applies the product of a panel's reflections, or its adjoint, to `c` from the corner's column on. The
/// panel's diagonal starts at the corner's row.
///
/// The adjoint is `I - V S Vᴴ`. With `D` the diagonal of conjugated `τ`s and `G` the part of `Vᴴ V` below
/// its diagonal, applying the reflections in turn amounts to `(I + D G) S = D`.
pub fn reflect_block<'b>(
    packed: Tensor<'b>,
    taus: Tensor<'b>,
    c: Tensor<'b>,
    corner: [Tensor<'b>; 2],
    adjoint: bool,
) -> Result<Tensor<'b>> {
    let [i, j] = coordinates(packed);
    let v = i.gt(j + corner[0]).select(packed, unit_diagonal(packed, corner[0]));
    let gram = transposed_product(v.conj(), v);
    let d = spread(taus.conj(), gram, 0);
    let s = solve::in_blocks(d * gram, d * unit_diagonal(gram, 0), true, &[])?;
    let s = if adjoint { s } else { transposed(s).conj() };
    subtract_product(c, [v, s.matmul(adjoint_product(v, c, corner)?)], corner, Region::Rectangle)
}
