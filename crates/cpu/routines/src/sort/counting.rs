//! Sorts a short list by counting, for each record, those that come before it.
//!
//! The work is quadratic, but all in vectors and with no branch on the data.

use wootz_vir::{Cast, Scalar, V};

use crate::sharing;
use crate::sort::records::{Records, each, fold};

/// How many records past the end of a list may be read.
pub const OVERREAD: usize = 32;

/// The longest list on which this beats a radix sort of keys with so many bits.
pub fn longest(bits: u32) -> usize {
    8 * bits as usize
}

/// Sorts `count` records of the first list, at least one and about `most`, into the second by their words.
pub fn sort<'b>(lists: [Records<'b>; 2], count: V<'b>, most: usize) -> Records<'b> {
    let b = count.builder();
    let lanes = most.next_power_of_two().clamp(4, OVERREAD.min(2 * b.machine().vector_bytes / 4));
    let parameters = [Scalar::Ptr, Scalar::Ptr, Scalar::I64].map(Into::into);
    let routine = b.module().shared(&format!("counting_sort_{lanes}"), &parameters, |b, parameters| {
        let (source, target, count) = (Records::at(parameters[0]), Records::at(parameters[1]), parameters[2]);
        sharing::each(b.index(0)..count, lanes, |first| place_block(source, target, first, count, lanes));
        Vec::new()
    });
    b.call(routine, &[lists[0].start, lists[1].start, count]);
    lists[1]
}

/// Moves up to `lanes` records, from `first` on, to their places.
fn place_block<'b>(source: Records<'b>, target: Records<'b>, first: V<'b>, count: V<'b>, lanes: usize) {
    let b = count.builder();
    let end = (first + lanes as i64).min(count);
    let halves = source.from(first).start.load(Scalar::I32.lanes(2 * lanes));
    let words = halves.shuffle(halves, (0..lanes).map(|lane| 2 * lane + 1));
    let narrow = |index: V<'b>| index.cast(Cast::Unsigned, Scalar::I32);
    let indices = b.constant_lanes(Scalar::I32, 0..lanes as u64) + narrow(first);
    let ones = |holds: V<'b>| holds.cast(Cast::Unsigned, Scalar::I32);

    // A record's place is the number of lesser ones, and of equal ones before it.
    let is_lesser = |at| source.word(at).lt(words);
    let start = [narrow(first).splat(lanes)];
    let places =
        fold(b.index(0)..first, &start, |at, places| vec![places[0] - ones(source.word(at).gt(words))]);
    let places = b.counted(first..end, 1, &places, |at, places| {
        // A select, since joining two masks that span several registers packs and unpacks them.
        let is_equal_and_before = narrow(at).lt(source.word(at).eq(words).select(indices, 0));
        vec![places[0] + ones(is_lesser(at)) + ones(is_equal_and_before)]
    });
    let places = fold(end..count, &places, |at, places| vec![places[0] + ones(is_lesser(at))]);

    let slot = b.stack_slot(4 * lanes);
    slot.store(places[0]);
    each(first..end, |at| {
        let place = slot.offset((at - first) * 4).load(Scalar::I32);
        target.set(place.cast(Cast::Unsigned, Scalar::I64), source.get(at));
    });
}
