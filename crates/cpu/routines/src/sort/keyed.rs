//! Sorts positions by their keys, 32 bits at a time.

use wootz_vir::{Cast, Scalar, V};

use crate::sort::key::SortKey;
use crate::sort::records::{Records, RowView, each};
use crate::sort::{counting, radix};

/// Sorts `position(0..count)` by the keys of those elements of `row`, into whichever of `lists` it returns.
/// `count` is in `1..=most`. `position` may read the first list.
pub fn sort<'b>(
    key: SortKey,
    row: RowView<'b>,
    lists: [Records<'b>; 2],
    count: V<'b>,
    most: usize,
    position: impl FnOnce(V<'b>) -> V<'b>,
) -> Records<'b> {
    each(count.like(0)..count, |at| lists[0].set(at, record(key, row, position(at))));
    let sorted = sort_words(lists, count, most, key.word_bits());
    if key.bits() > key.word_bits() {
        break_ties(key, row, [sorted, sorted.other_of(lists)], count, most);
    }
    sorted
}

pub fn record<'b>(key: SortKey, row: RowView<'b>, position: V<'b>) -> V<'b> {
    let (rank, bits) = (key.rank(row.get(position)).cast(Cast::Unsigned, Scalar::I64), key.word_bits());
    (rank.shr_unsigned(i64::from(key.bits() - bits)) << i64::from(64 - bits)) | position
}

/// Sorts each run of equal high words by the keys' low halves. Most wide keys have either few ties, or
/// high words that are all alike and cost no radix pass, so this is about twice as quick as going upwards.
pub fn break_ties<'b>(
    key: SortKey,
    row: RowView<'b>,
    [sorted, spare]: [Records<'b>; 2],
    count: V<'b>,
    most: usize,
) {
    let b = count.builder();
    b.repeat(&[b.index(0)], |state| {
        let start = state[0];
        let word = sorted.word(start);
        let end = b.repeat(&[start + 1], |end| {
            b.break_if(end[0].eq(count), end);
            b.break_if(sorted.word(end[0]).ne(word), end);
            vec![end[0] + 1]
        })[0];
        let (run, length) = (sorted.from(start), end - start);
        b.when(length.gt(1), || {
            each(b.index(0)..length, |at| {
                let position = run.position(at);
                run.set(at, ((key.rank(row.get(position)) << 32) ^ i64::MIN) | position);
            });
            let by_radix = || vec![sort_words([run, spare], length, most, 32).start];
            let by_counting = || vec![counting::sort([run, spare], length, most).start];
            let is_short = length.le(counting::longest(32) as i64);
            run.copy_from(Records::at(b.branch(is_short, by_counting, by_radix)[0]), length);
        });
        b.break_if(end.eq(count), &[]);
        vec![end]
    });
}

/// Sorts records by the top `bits` of their words; the rest are zero.
fn sort_words<'b>(lists: [Records<'b>; 2], count: V<'b>, most: usize, bits: u32) -> Records<'b> {
    if most <= counting::longest(bits) {
        counting::sort(lists, count, most)
    } else {
        radix::sort(lists, count, most, bits)
    }
}
