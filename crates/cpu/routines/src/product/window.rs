//! Tensors that are never whole in memory: operands that are computed, and sums that an epilogue finishes.
//!
//! Such a tensor has strides like any other, but only to name its positions. The positions that one block touches
//! make a box, and a worker keeps that box, its *window*, in its workspace. Whoever emits the product brings a
//! function for each window, which fills it or empties it. Its parameters are the pointer that stands for the tensor
//! among the job's arguments, the address that the tensor's first element would have if the window's strides went on,
//! and then a start and an end for each side that [is cut](Side::is_cut).

use wootz_vir::{FunctionId, Machine, Scalar, V};

use crate::product::axis::Axis;

/// One axis of a window's tensor.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub extent: usize,
    /// The most of it that a window holds, and the least. Every length is one of the two.
    pub longest: usize,
    pub shortest: usize,
    /// In the workspace, in elements.
    pub stride: usize,
    /// Among the strides that name positions.
    pitch: usize,
}

impl Side {
    pub fn is_cut(self) -> bool {
        self.shortest < self.extent
    }
}

#[derive(Clone, Debug)]
pub struct Window {
    /// Outermost first.
    pub sides: Vec<Side>,
    scalar: Scalar,
    pub(super) bytes: usize,
}

/// The strides that name the positions of a computed operand of this shape, unless they would overflow. They leave
/// gaps, so that no axis seems to continue another.
pub fn pitches(dims: &[usize]) -> Option<Vec<isize>> {
    let (mut pitches, mut next) = (vec![0; dims.len()], 1usize);
    for (pitch, &dim) in pitches.iter_mut().zip(dims).rev() {
        *pitch = next as isize;
        next = next.checked_mul(2 * dim - usize::from(dim == 1)).filter(|&next| next <= 1 << 56)?;
    }
    Some(pitches)
}

/// How far the last point of `axes` is from the first.
pub(super) fn span(axes: &[Axis], stride: impl Fn(&Axis) -> isize) -> usize {
    axes.iter().map(|axis| (axis.extent - 1) * stride(axis).unsigned_abs()).sum()
}

impl Window {
    /// The window of an operand of shape `dims`, of which a block reaches positions up to `span` apart. It is always
    /// filled whole.
    pub(super) fn of_operand(machine: Machine, scalar: Scalar, dims: &[usize], span: usize) -> Self {
        let pitches = pitches(dims).expect("the contraction's strides were made of them");
        let axes = dims.iter().zip(pitches).map(|(&extent, pitch)| (extent, pitch as usize));
        // Rows that are a large power of two apart would fall in the same sets of the cache.
        let spaced = |elements: usize| match (elements * scalar.bytes())
            .is_multiple_of(machine.cache_way_bytes() / 4)
        {
            true => elements + machine.line_bytes / scalar.bytes(),
            false => elements,
        };
        Self::new(machine, scalar, axes.collect(), [span; 2], spaced)
    }

    /// The window of the output that `axes` reach, whose longest and shortest blocks have these `spans`.
    pub(super) fn of_output(machine: Machine, scalar: Scalar, axes: &[Axis], spans: [usize; 2]) -> Self {
        let mut axes = Vec::from_iter(axes.iter().map(|axis| (axis.extent, axis.out as usize)));
        axes.sort_by_key(|&(_, pitch)| std::cmp::Reverse(pitch));
        Self::new(machine, scalar, axes, spans, |elements| elements)
    }

    fn new(
        machine: Machine,
        scalar: Scalar,
        axes: Vec<(usize, usize)>,
        mut spans: [usize; 2],
        spaced: impl Fn(usize) -> usize,
    ) -> Self {
        let side = |(extent, pitch): (usize, usize)| {
            let [longest, shortest] = spans.map(|span| span / pitch + 1);
            spans = spans.map(|span| span % pitch);
            Side { extent, longest, shortest, stride: 0, pitch }
        };
        let (mut sides, mut elements) =
            (Vec::from_iter(axes.into_iter().filter(|axis| axis.0 > 1).map(side)), 1);
        for side in sides.iter_mut().rev() {
            side.stride = if elements > 1 && side.longest > 1 { spaced(elements) } else { elements };
            elements = side.stride * side.longest;
        }
        Self { sides, scalar, bytes: (elements * scalar.bytes()).next_multiple_of(machine.line_bytes) }
    }

    /// What a stride that names positions comes to in the workspace.
    pub(super) fn local(&self, stride: isize) -> isize {
        let side = self.sides.iter().find(|side| side.pitch as isize <= stride);
        side.map_or(0, |side| stride / side.pitch as isize * side.stride as isize)
    }

    /// Whether two strides move along one side.
    pub(super) fn shares_a_side(dims: &[usize], strides: [isize; 2]) -> bool {
        let pitches = pitches(dims).expect("the contraction's strides were made of them");
        let [a, b] = strides.map(|stride| pitches.iter().position(|&pitch| pitch <= stride));
        a.is_some() && a == b
    }

    /// The index on each side of the position that so many bytes name.
    fn position<'b>(&self, bytes: V<'b>) -> Vec<V<'b>> {
        let mut rest = bytes;
        let index = |side: &Side| {
            let pitch = (side.pitch * self.scalar.bytes()) as i64;
            let index = if side.is_cut() { rest.div_unsigned(pitch) } else { rest.like(0) };
            rest = rest - index * pitch;
            index
        };
        self.sides.iter().map(index).collect()
    }

    fn offset<'b>(&self, zero: V<'b>, position: &[V<'b>]) -> V<'b> {
        let terms = position
            .iter()
            .zip(&self.sides)
            .map(|(&at, side)| at * (side.stride * self.scalar.bytes()) as i64);
        terms.fold(zero, |sum, term| sum + term)
    }

    fn call<'b>(&self, Lent { function, argument, buffer }: Lent<'b>, starts: &[V<'b>], ends: &[V<'b>]) {
        let b = buffer.builder();
        let bounds =
            (0..self.sides.len()).filter(|&at| self.sides[at].is_cut()).flat_map(|at| [starts[at], ends[at]]);
        let origin = buffer.offset(-self.offset(b.index(0), starts));
        b.call(function, &Vec::from_iter([argument, origin].into_iter().chain(bounds)));
    }

    /// The address of the block that starts at `first`, whose window is filled now unless it `is_filled`. A window
    /// that would pass the tensor's end moves back.
    pub(super) fn fill<'b>(&self, lent: Lent<'b>, first: V<'b>, is_filled: V<'b>) -> V<'b> {
        let (b, position) = (first.builder(), self.position(first));
        let sides = || position.iter().zip(&self.sides);
        let starts = Vec::from_iter(sides().map(|(&at, side)| at.min((side.extent - side.longest) as i64)));
        let ends = Vec::from_iter(starts.iter().zip(&self.sides).map(|(&at, side)| at + side.longest as i64));
        b.when(!is_filled, || self.call(lent, &starts, &ends));
        lent.buffer.offset(self.offset(b.index(0), &position) - self.offset(b.index(0), &starts))
    }

    /// Hands over the block from `first` to `last`, which is at the start of the window.
    pub(super) fn empty<'b>(&self, lent: Lent<'b>, first: V<'b>, last: V<'b>) {
        let (starts, mut rest) = (self.position(first), last - first);
        let end = |(&start, side): (&V<'b>, &Side)| {
            let pitch = (side.pitch * self.scalar.bytes()) as i64;
            let further = rest.div_unsigned(pitch);
            rest = rest - further * pitch;
            start + further + 1
        };
        self.call(lent, &starts, &Vec::from_iter(starts.iter().zip(&self.sides).map(end)));
    }
}

/// What a job has for one window.
#[derive(Clone, Copy)]
pub(super) struct Lent<'b> {
    pub function: FunctionId,
    pub argument: V<'b>,
    pub buffer: V<'b>,
}
