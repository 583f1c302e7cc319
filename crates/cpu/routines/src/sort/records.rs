//! The arrays that generated sorts work on, and loops over them.

use std::ops::Range;

use wootz_vir::{Cast, Scalar, V};

use crate::sharing;

pub const BYTES: usize = 8;

/// Positions must leave bit 31 clear, since a radix digit may reach down to it.
pub const LONGEST_KEYED_ROW: usize = i32::MAX as usize;

/// Consecutive elements.
#[derive(Clone, Copy)]
pub struct RowView<'b> {
    pub start: V<'b>,
    pub scalar: Scalar,
}

impl<'b> RowView<'b> {
    pub fn address(self, at: V<'b>) -> V<'b> {
        self.start.offset(at * self.scalar.bytes() as i64)
    }

    pub fn get(self, at: V<'b>) -> V<'b> {
        self.address(at).load(self.scalar)
    }

    pub fn set(self, at: V<'b>, value: V<'b>) {
        self.address(at).store(value);
    }

    /// Adds one to a counter, and returns what it was.
    pub fn bump(self, at: V<'b>) -> V<'b> {
        let old = self.get(at);
        self.set(at, old + 1);
        old.cast(Cast::Unsigned, Scalar::I64)
    }
}

/// A list of `I64`s that each stand for one element of a row. The low half is its position. In a sort by
/// key, the high half is its *word*: 32 bits of its key, ordered as a signed integer.
#[derive(Clone, Copy)]
pub struct Records<'b> {
    pub start: V<'b>,
}

impl<'b> Records<'b> {
    pub fn at(start: V<'b>) -> Self {
        Self { start }
    }

    /// The one of two lists that this is not.
    pub fn other_of(self, [first, second]: [Self; 2]) -> Self {
        Self::at(self.start.eq(first.start).select(second.start, first.start))
    }

    /// The records from `at` on.
    pub fn from(self, at: V<'b>) -> Self {
        Self::at(self.start.offset(at * BYTES as i64))
    }

    pub fn get(self, at: V<'b>) -> V<'b> {
        self.from(at).start.load(Scalar::I64)
    }

    pub fn set(self, at: V<'b>, record: V<'b>) {
        self.from(at).start.store(record);
    }

    pub fn position(self, at: V<'b>) -> V<'b> {
        self.from(at).start.load(Scalar::I32).cast(Cast::Unsigned, Scalar::I64)
    }

    pub fn word(self, at: V<'b>) -> V<'b> {
        self.from(at).start.offset(4).load(Scalar::I32)
    }

    /// `source` is either these same records or apart from them.
    pub fn copy_from(self, source: Self, count: V<'b>) {
        each(count.like(0)..count, |at| self.set(at, source.get(at)));
    }
}

/// Runs `body` on each index of `range`, which may be empty, and returns the last state.
pub fn fold<'b>(
    range: Range<V<'b>>,
    initial: &[V<'b>],
    body: impl FnOnce(V<'b>, &[V<'b>]) -> Vec<V<'b>>,
) -> Vec<V<'b>> {
    let b = range.start.builder();
    b.branch(range.start.lt(range.end), || b.counted(range, 1, initial, body), || initial.to_vec())
}

/// Runs `body` on a few indices at a time, so that it can load for all before it stores. A load may have to wait until
/// the addresses of earlier stores are known, and where those come from loads, going one by one would make a single
/// chain of them all.
pub fn in_fours<'b>(range: Range<V<'b>>, body: impl Fn(&[V<'b>])) {
    let (b, rest) = (range.start.builder(), range.start + ((range.end - range.start) & -4));
    b.when(range.start.lt(rest), || {
        sharing::each(range.start..rest, 4, |first| body(&[0, 1, 2, 3].map(|at| first + at)))
    });
    each(rest..range.end, |at| body(&[at]));
}

pub fn each<'b>(range: Range<V<'b>>, body: impl FnOnce(V<'b>)) {
    fold(range, &[], |at, _| {
        body(at);
        Vec::new()
    });
}
