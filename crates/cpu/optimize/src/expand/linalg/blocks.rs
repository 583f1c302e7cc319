//! How looped algorithms cut a matrix up.
//!
//! A factorisation works through a *panel* of columns in narrower panels, and through the narrowest one
//! column by column. Shapes are static, so a panel always has the matrix's full height; `top`, the row at
//! which its diagonal starts, says which part is live. The bulk of the work, the update of what lies below
//! and to the right, visits only the live *tiles*, and so does about as much arithmetic as LAPACK does.

use std::ops::Range;

use wootz_ir::{DotAxes, Result, Tensor, repeat};

use super::{INDEX, coordinates, sides};

/// The widths of the nested panels for a number of elimination steps, widest first. Each divides the one
/// before it.
pub fn panel_widths(steps: usize) -> &'static [usize] {
    match steps {
        0..=32 => &[],
        33..=256 => &[16],
        _ => &[64, 8],
    }
}

/// `steps`, rounded up to whole panels. The extra rows and columns are zeros, and affect no others.
pub fn whole_panels(steps: usize, widths: &[usize]) -> usize {
    steps.next_multiple_of(widths.first().copied().unwrap_or(1))
}

/// Covers the end of an axis, from a position known at run time, with tiles of one size.
#[derive(Clone, Copy)]
struct Tiling {
    extent: usize,
    size: usize,
}

impl Tiling {
    /// Tiles are large enough for a fast product, and small enough that the last one wastes little.
    fn new(extent: usize) -> Self {
        Self { extent, size: (extent / 6).next_multiple_of(32).clamp(64, 384).min(extent) }
    }

    fn tiles(self, from: Tensor) -> Range<Tensor> {
        from.full_like(0.0)..(-from + (self.extent + self.size - 1) as i64) / self.size as i64
    }

    /// Where a tile's own part starts, and where it starts once it is moved back to lie inside the axis.
    fn place<'b>(self, tile: Tensor<'b>, from: Tensor<'b>) -> (Tensor<'b>, Tensor<'b>) {
        let first = from + tile * self.size as i64;
        (first, first.min((self.extent - self.size) as i64))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Region {
    Rectangle,
    /// Entries above the diagonal that starts at the corner may or may not be updated.
    LowerTriangle,
}

/// `c - left × right`, in the region below and to the right of `corner`; `c` elsewhere.
pub fn subtract_product<'b>(
    c: Tensor<'b>,
    [left, right]: [Tensor<'b>; 2],
    corner: [Tensor<'b>; 2],
    region: Region,
) -> Result<Tensor<'b>> {
    let [down, across] = sides(c).map(Tiling::new);
    let updated =
        repeat(across.tiles(corner[1]), &[c], &[left, right, corner[0], corner[1]], |tile, c, x| {
            let (first_column, column) = across.place(tile, x[3]);
            let top = if region == Region::LowerTriangle { x[2] + (first_column - x[3]) } else { x[2] };
            let invariants =
                [x[0], x[1].read_range(1, column, across.size), top, column, first_column - column];
            repeat(down.tiles(top), c, &invariants, |tile, c, x| {
                let (left, right, top, column, columns_done) = (x[0], x[1], x[2], x[3], x[4]);
                let (first_row, row) = down.place(tile, top);
                let product = left.read_range(0, row, down.size).matmul(right);
                let old = c[0].dynamic_slice(&[row, column], &[down.size, across.size]);
                let [i, j] = coordinates(old);
                let new = (i.ge(first_row - row) & j.ge(columns_done)).select(old - product, old);
                Ok(vec![c[0].dynamic_update_slice(new, &[row, column])])
            })
        })?;
    Ok(updated[0])
}

/// `leftᴴ × c`, where `left` is zero above the corner's row. Columns before the corner's are unspecified.
pub fn adjoint_product<'b>(left: Tensor<'b>, c: Tensor<'b>, corner: [Tensor<'b>; 2]) -> Result<Tensor<'b>> {
    let ([down, across], [_, width]) = (sides(c).map(Tiling::new), sides(left));
    let blank = c.builder().zero(c.element()).splat(&[width, across.extent]);
    let invariants = [left.conj(), c, corner[0], corner[1]];
    let product = repeat(across.tiles(corner[1]), &[blank], &invariants, |tile, product, x| {
        let (_, column) = across.place(tile, x[3]);
        let blank = tile.builder().zero(x[1].element()).splat(&[width, across.size]);
        let sum = repeat(down.tiles(x[2]), &[blank], &[x[0], x[1], x[2], column], |tile, sum, x| {
            let (first_row, row) = down.place(tile, x[2]);
            let left = x[0].read_range(0, row, down.size);
            let own_rows = tile.builder().iota(INDEX, &left.dims(), 0).ge(first_row - row);
            let block = x[1].dynamic_slice(&[row, x[3]], &[down.size, across.size]);
            Ok(vec![sum[0] + transposed_product(own_rows.select(left, 0.0), block)])
        })?;
        Ok(vec![product[0].write_range(1, column, sum[0])])
    })?;
    Ok(product[0])
}

/// `aᵀ × b`
pub fn transposed_product<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    let rows = || [0][..].into();
    a.dot_general(b, DotAxes { lhs_contracted: rows(), rhs_contracted: rows(), ..DotAxes::default() })
}
