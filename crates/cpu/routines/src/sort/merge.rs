//! Sorts positions by any comparator, merging runs of doubling width.
//!
//! The comparator only chooses which of two runs gives the next record, so even an inconsistent one can
//! neither lose a position nor reach outside a list.

use wootz_vir::{Cast, Scalar, V};

use crate::sort::Less;
use crate::sort::records::{Records, RowView, each};

/// Sorts the positions `0..length` into whichever of `lists` it returns. Records have no word.
pub fn sort<'b>(
    operands: &[RowView<'b>],
    lists: [Records<'b>; 2],
    length: V<'b>,
    less: &Less<'_>,
) -> Records<'b> {
    let b = length.builder();
    let precedes = |x, y| less(&Vec::from_iter(operands.iter().flat_map(|row| [row.get(x), row.get(y)])));
    each(b.index(0)..length, |at| lists[0].set(at, at));
    let sorted = b.repeat(&[lists[0].start, lists[1].start, b.index(1)], |state| {
        let (source, target, width) = (Records::at(state[0]), Records::at(state[1]), state[2]);
        b.break_if(width.ge(length), &[source.start]);
        b.repeat(&[b.index(0)], |start| {
            let [middle, end] = [width, width * 2].map(|reach| (start[0] + reach).min(length));
            merge(source, target, [start[0], middle, end], precedes);
            b.break_if(end.eq(length), &[]);
            vec![end]
        });
        vec![target.start, source.start, width * 2]
    });
    Records::at(sorted[0])
}

fn merge<'b>(
    source: Records<'b>,
    target: Records<'b>,
    [start, middle, end]: [V<'b>; 3],
    precedes: impl FnOnce(V<'b>, V<'b>) -> V<'b>,
) {
    let b = start.builder();
    let stopped = b.repeat(&[start, middle, start], |state| {
        let (left, right, next) = (state[0], state[1], state[2]);
        b.break_if(left.eq(middle), &[right, next]);
        b.break_if(right.eq(end), &[left, next]);
        let (x, y) = (source.get(left), source.get(right));
        // A tie takes from the left. Arithmetic stands in for a branch that could not be predicted.
        let takes_right = precedes(y, x).cast(Cast::Unsigned, Scalar::I64);
        target.set(next, x ^ ((x ^ y) & -takes_right));
        vec![left + (takes_right ^ 1), right + takes_right, next + 1]
    });
    let (rest, next) = (stopped[0], stopped[1]);
    target.from(next).copy_from(source.from(rest), end - next);
}
