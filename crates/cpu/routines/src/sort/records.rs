//! The arrays that generated sorts work on, and loops over them.

use std::ops::Range;

use wootz_vir::{Cast, Scalar, V};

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

pub fn each<'b>(range: Range<V<'b>>, body: impl FnOnce(V<'b>)) {
    fold(range, &[], |at, _| {
        body(at);
        Vec::new()
    });
}
