//! Selects the first `k` of a row without sorting it.
//!
//! A short list holds candidates. When it is full it is sorted and cut to `k`, and the last of those is
//! the bar that later elements must beat. In a row in random order few do, so most of it is only scanned.

use wootz_vir::{Cast, Scalar, V};

use crate::sort::key::SortKey;
use crate::sort::keyed;
use crate::sort::records::{Records, RowView, each, fold};

/// How many elements are held against the bar at once.
const LANES: usize = 8;

/// The length of the list. Unless it is the whole row, it has room for more than `LANES` beyond `k`.
pub fn candidates(length: usize, k: usize) -> usize {
    length.min(2 * k + 4 * LANES)
}

/// Leaves the first `k` positions of `row`, in order, at the start of whichever of `lists` it returns.
pub fn select<'b>(
    key: SortKey,
    row: RowView<'b>,
    lists: [Records<'b>; 2],
    length: usize,
    k: usize,
) -> Records<'b> {
    let b = row.start.builder();
    let (list, most) = (lists[0], candidates(length, k));
    if most == length {
        return keyed::sort(key, row, lists, b.index(length as i64), most, |at| at);
    }
    let (k, full) = (b.index(k as i64), b.index(most as i64));
    each(b.index(0)..full, |at| list.set(at, at));
    let sorted = b.repeat(&[full, full], |state| {
        let (seen, count) = (state[0], state[1]);
        // Candidates with equal keys are in order of position, and a stable sort keeps them so.
        let sorted = keyed::sort(key, row, lists, count, most, |at| list.position(at));
        b.break_if(seen.eq(length as i64), &[sorted.start]);
        list.copy_from(sorted, k);
        let bar = key.rank(row.get(list.position(k - 1)));
        b.repeat(&[seen, k], |state| {
            let (seen, count) = (state[0], state[1]);
            // The last vector overlaps the one before it.
            let start = seen.min((length - LANES) as i64);
            let (end, ranks) =
                (start + LANES as i64, key.rank(row.address(start).load(row.scalar.lanes(LANES))));
            let admit = || {
                fold(seen..end, &[count], |at, count| {
                    vec![offer(list, count[0], at, key.rank(row.get(at)).lt(bar))]
                })
            };
            let next = [end, b.rarely(ranks.lt(bar).any(), admit, &[count])[0]];
            b.break_if(end.eq(length as i64), &next);
            b.break_if(next[1].gt((most - LANES) as i64), &next);
            next.into()
        })
    });
    Records::at(sorted[0])
}

/// Appends `position` if it `is_wanted`, with no branch, and returns the list's new length.
fn offer<'b>(list: Records<'b>, count: V<'b>, position: V<'b>, is_wanted: V<'b>) -> V<'b> {
    list.set(count, position);
    count + is_wanted.cast(Cast::Unsigned, Scalar::I64)
}
