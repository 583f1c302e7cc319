//! Cuts the points of a list of axes into blocks that share their tables.

use wootz_vir::{Scalar, V};

use crate::product::axis::{Axis, AxisPoint, points, volume};
use crate::product::table::{self, OffsetPair};
use crate::product::window::span;
use crate::sharing::digits;

/// A block is the whole of some inner axes and a piece of the next. Only the last piece may differ in
/// length, so two tables describe every block, however many there are.
#[derive(Clone, Debug)]
pub struct BlockCut {
    /// The axes of an ordinary block.
    within: Vec<Axis>,
    last_piece: usize,
    /// How far the last point of an ordinary block is from its first in the output, and that of the last piece.
    out_spans: [usize; 2],
    /// The axes that lead from block to block. The first counts the pieces.
    across: Vec<Axis>,
}

impl BlockCut {
    /// Cuts evenly into blocks of about `size` points at most. Where it can, it makes them a multiple of
    /// `quantum`. None has fewer than `least` points, which `axes` must have.
    pub fn new(axes: &[Axis], size: usize, quantum: usize, least: usize) -> Self {
        let size = size.max(least);
        let split = (1..axes.len()).take_while(|&count| volume(&axes[..count]) <= size).count();
        let (inner, axis) = (volume(&axes[..split]), axes[split]);
        let even = axis.extent.div_ceil(axis.extent.div_ceil(size / inner)).max(least.div_ceil(inner));
        let rounded = (even..).find(|piece| inner >= quantum || (piece * inner).is_multiple_of(quantum));
        let piece = rounded.unwrap_or(even).min(axis.extent);
        // A remainder that is too short joins the piece before it.
        let pieces = axis.extent / piece + usize::from(axis.extent % piece * inner >= least);
        let last_piece = axis.extent - (pieces - 1) * piece;

        let [lhs, rhs, out] = [axis.lhs, axis.rhs, axis.out].map(|stride| stride * piece as isize);
        let extent = if pieces == 1 { last_piece } else { piece };
        let out_span = |extent| span(&[&axes[..split], &[Axis { extent, ..axis }]].concat(), |axis| axis.out);
        Self {
            out_spans: [extent, last_piece].map(out_span),
            within: [&axes[..split], &[Axis { extent, ..axis }]].concat(),
            last_piece,
            across: [&[Axis { extent: pieces, lhs, rhs, out }], &axes[split + 1..]].concat(),
        }
    }

    pub fn blocks(&self) -> usize {
        volume(&self.across)
    }

    /// The number of points in the largest block.
    pub fn size(&self) -> usize {
        volume(&self.within).max(volume(&self.within_last()))
    }

    /// Whether every block is made of groups of `count` points that follow each other on the first axis.
    pub fn has_groups_of(&self, count: usize) -> bool {
        [&self.within, &self.within_last()].iter().all(|axes| axes[0].extent.is_multiple_of(count))
    }

    /// The axes of the largest block, and of the smallest.
    pub fn longest(&self) -> Vec<Axis> {
        std::cmp::max_by_key(self.within.clone(), self.within_last(), |axes| volume(axes))
    }

    pub fn shortest(&self) -> Vec<Axis> {
        std::cmp::min_by_key(self.within.clone(), self.within_last(), |axes| volume(axes))
    }

    /// Changes the strides within a block.
    pub fn restride(&mut self, change: impl Fn(&mut Axis)) {
        self.within.iter_mut().for_each(change);
    }

    /// Changes the strides from block to block, of those axes that move.
    pub fn restride_across(&mut self, change: impl Fn(&mut Axis)) {
        self.across.iter_mut().filter(|axis| axis.extent > 1).for_each(change);
    }

    fn within_last(&self) -> Vec<Axis> {
        let mut axes = self.within.clone();
        axes[self.within.len() - 1].extent = self.last_piece;
        axes
    }

    /// Finds the block with the given number.
    pub fn block<'b>(&self, scalar: Scalar, number: V<'b>) -> CacheBlock<'_, 'b> {
        let indices = digits(number, &self.across.iter().map(|axis| axis.extent).collect::<Vec<_>>());
        let is_last = indices[0].eq(self.across[0].extent as i64 - 1);
        CacheBlock { cut: self, scalar, is_last, start: Offsets::new(scalar, &self.across, &indices) }
    }
}

/// A block that is chosen at run time.
pub struct CacheBlock<'c, 'b> {
    cut: &'c BlockCut,
    scalar: Scalar,
    is_last: V<'b>,
    pub start: Offsets<'b>,
}

impl<'b> CacheBlock<'_, 'b> {
    /// The offset of its last point in the output.
    pub fn last_out(&self) -> V<'b> {
        let [ordinary, last] =
            self.cut.out_spans.map(|span| self.start.out.like((span * self.scalar.bytes()) as i64));
        self.start.out + self.is_last.select(last, ordinary)
    }

    /// The address of the table that `entries` makes of this block's points, counted from its start.
    pub fn table(&self, entries: impl Fn(&[AxisPoint]) -> Vec<OffsetPair>) -> V<'b> {
        let of =
            |axes: &[Axis]| table::constant(self.is_last.builder(), self.scalar, &entries(&points(axes)));
        let (ordinary, last) = (of(&self.cut.within), self.cut.within_last());
        if last == self.cut.within { ordinary } else { self.is_last.select(of(&last), ordinary) }
    }
}

/// A point that is chosen at run time, in bytes.
#[derive(Clone, Copy)]
pub struct Offsets<'b> {
    pub lhs: V<'b>,
    pub rhs: V<'b>,
    pub out: V<'b>,
}

impl<'b> Offsets<'b> {
    /// The point of `axes` with the given number.
    pub fn of(scalar: Scalar, axes: &[Axis], number: V<'b>) -> Self {
        let zero = number.like(0);
        if axes.is_empty() {
            return Self { lhs: zero, rhs: zero, out: zero };
        }
        Self::new(scalar, axes, &digits(number, &axes.iter().map(|axis| axis.extent).collect::<Vec<_>>()))
    }

    fn new(scalar: Scalar, axes: &[Axis], indices: &[V<'b>]) -> Self {
        let offset = |stride: fn(&Axis) -> isize| {
            let terms =
                axes.iter().zip(indices).map(|(axis, &i)| i * (stride(axis) as i64 * scalar.bytes() as i64));
            terms.fold(indices[0].like(0), |sum, term| sum + term)
        };
        Self { lhs: offset(|axis| axis.lhs), rhs: offset(|axis| axis.rhs), out: offset(|axis| axis.out) }
    }
}
