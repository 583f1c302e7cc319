//! How the blocked algorithms go through a matrix's panels, and the products that do the bulk of their work.
//!
//! Shapes are static, so a panel keeps the matrix's full height, a position says which part is live, and a product
//! visits the *tiles* that cover that part. The arithmetic is about as much as LAPACK's.

use std::ops::{Range, RangeInclusive};

use wootz_ir::{DotAxes, Op, Result, Tensor, repeat};

use super::choose::Panels;
use super::{INDEX, coordinates, sides};

impl Panels {
    /// `steps`, rounded up to whole panels. The extra rows and columns are zeros, and affect no others.
    pub fn padded(&self, steps: usize) -> usize {
        steps.next_multiple_of(self.width)
    }

    /// Runs `state = body(start, width, state, invariants)` for each panel of so many padded `steps`.
    pub fn each<'b>(
        &self,
        steps: usize,
        state: &[Tensor<'b>],
        invariants: &[Tensor<'b>],
        body: impl for<'c> Fn(Tensor<'c>, usize, &[Tensor<'c>], &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
    ) -> Result<Vec<Tensor<'b>>> {
        repeat(state[0].builder().up_to(steps / self.width), state, invariants, |panel, state, invariants| {
            body(panel * self.width as i64, self.width, state, invariants)
        })
    }
}

/// The value of a position that is a constant.
fn known(position: Tensor) -> Option<usize> {
    match &position.builder().so_far().producer(position.value())?.op {
        Op::Constant(literal) => literal.integer_at(0)?.try_into().ok(),
        _ => None,
    }
}

/// Tiles are large enough for a fast product, and small enough that the last one wastes little.
const TILE_SIZES: RangeInclusive<usize> = 64..=384;

/// What a tile covers of an axis.
#[derive(Clone, Copy)]
struct TileSide<'b> {
    size: usize,
    start: Tensor<'b>,
    /// How many of its first positions are not its own, since it was moved back to lie inside the axis.
    overlap: Tensor<'b>,
}

impl<'b> TileSide<'b> {
    fn of(self, x: Tensor<'b>, axis: usize) -> Tensor<'b> {
        x.read_range(axis, self.start, self.size)
    }
}

/// Runs `state = body(tile, state, invariants)` for the tiles that cover `range`. The last may go past its end.
fn each_tile<'b>(
    Range { start, end }: Range<Tensor<'b>>,
    extent: usize,
    state: Tensor<'b>,
    invariants: &[Tensor<'b>],
    body: impl for<'c> FnOnce(TileSide<'c>, Tensor<'c>, &[Tensor<'c>]) -> Result<Tensor<'c>>,
) -> Result<Tensor<'b>> {
    let zero = start.full_like(0.0);
    if known(start) == Some(0) && known(end) == Some(extent) && extent <= *TILE_SIZES.end() {
        return body(TileSide { size: extent, start, overlap: zero }, state, invariants);
    }
    let size = (extent / 6).next_multiple_of(32).clamp(*TILE_SIZES.start(), *TILE_SIZES.end()).min(extent);
    // A range whose end moves covers half of the axis on average.
    let size =
        if known(end).is_none() && extent >= *TILE_SIZES.start() { size.min(extent / 2) } else { size };
    let count = (end - start + (size - 1) as i64) / size as i64;
    let last = repeat(zero..count, &[state], &[&[start], invariants].concat(), |tile, state, x| {
        let own = x[0] + tile * size as i64;
        let start = own.min((extent - size) as i64);
        Ok(vec![body(TileSide { size, start, overlap: own - start }, state[0], &x[1..])?])
    })?;
    Ok(last[0])
}

/// The positions from `start` on, of `extent`.
pub fn onward(start: Tensor, extent: usize) -> Range<Tensor> {
    start..start.builder().index(INDEX, extent)
}

/// `c - left × right`, below and to the right of `corner`; `c` elsewhere.
pub fn subtract_product<'b>(
    c: Tensor<'b>,
    [left, right]: [Tensor<'b>; 2],
    corner: [Tensor<'b>; 2],
) -> Result<Tensor<'b>> {
    let [rows, columns] = sides(c);
    each_tile(onward(corner[1], columns), columns, c, &[left, right, corner[0]], |across, c, x| {
        let invariants = [x[0], across.of(x[1], 1), across.start, across.overlap];
        each_tile(onward(x[2], rows), rows, c, &invariants, |down, c, x| {
            let (left, right, corner, columns_done) = (x[0], x[1], [down.start, x[2]], x[3]);
            let old = c.dynamic_slice(&corner, &[down.size, across.size]);
            let ([i, j], product) = (coordinates(old), down.of(left, 0).matmul(right));
            let new = (i.ge(down.overlap) & j.ge(columns_done)).select(old - product, old);
            Ok(c.dynamic_update_slice(new, &corner))
        })
    })
}

/// The columns of `leftᴴ × c` from `column` on, summed over the rows in `depth`.
pub fn adjoint_product<'b>(
    left: Tensor<'b>,
    c: Tensor<'b>,
    depth: Range<Tensor<'b>>,
    column: Tensor<'b>,
) -> Result<Tensor<'b>> {
    let ([rows, columns], width) = (sides(c), left.size(1));
    let ends_early = known(depth.end) != Some(rows);
    let blank = c.scalar_like(0.0).splat(&[width, columns]);
    let invariants = [left.conj(), c, depth.start, depth.end];
    each_tile(onward(column, columns), columns, blank, &invariants, |across, product, x| {
        let blank = product.scalar_like(0.0).splat(&[width, across.size]);
        let sum = each_tile(x[2]..x[3], rows, blank, &[x[0], x[1], across.start, x[3]], |down, sum, x| {
            let before_end =
                |y| if ends_early { coordinates(y)[0].lt(x[3] - down.start).select(y, 0.0) } else { y };
            let block = x[1].dynamic_slice(&[down.start, x[2]], &[down.size, across.size]);
            let [left, block] = [down.of(x[0], 0), block].map(before_end);
            Ok(sum + transposed_product(coordinates(left)[0].ge(down.overlap).select(left, 0.0), block))
        })?;
        Ok(product.write_range(1, across.start, sum))
    })
}

/// `aᵀ × b`
pub fn transposed_product<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    let rows = || [0][..].into();
    a.dot_general(b, DotAxes { lhs_contracted: rows(), rhs_contracted: rows(), ..DotAxes::default() })
}
