//! Tables of offsets: how the shared routines learn a shape.
//!
//! In memory a table is integers as wide as the machine's pointers: the byte count of its entries, then the entries.

use wootz_vir::{Builder, Cast, Scalar, V};

/// The offsets of one thing in two buffers: in elements here, in bytes in memory.
pub type OffsetPair = [isize; 2];

/// The address of a constant table, which must not be empty.
pub fn constant<'b>(b: &'b Builder<'b>, scalar: Scalar, entries: &[OffsetPair]) -> V<'b> {
    let word = b.machine().pointer_bytes;
    let offsets = entries.as_flattened().iter().map(|&offset| offset as i64 * scalar.bytes() as i64);
    let words = [(2 * entries.len() * word) as i64].into_iter().chain(offsets);
    let bytes = Vec::from_iter(words.flat_map(|value| value.to_le_bytes().into_iter().take(word)));
    b.data_address(b.module().data(&bytes))
}

/// Loops over `table`, `group` entries at a time, and returns the last state.
pub fn walk<'b>(
    table: V<'b>,
    group: usize,
    initial: &[V<'b>],
    body: impl FnOnce(&[[V<'b>; 2]], &[V<'b>]) -> Vec<V<'b>>,
) -> Vec<V<'b>> {
    let b = table.builder();
    let integer = word(b);
    let (word, widened) = (integer.bytes() as i64, |x: V<'b>| x.cast(Cast::Signed, Scalar::I64));
    let size = widened(table.load_invariant(integer));
    let end = table.offset(size + word);
    // Counting up to zero needs no comparison, and no register for a limit.
    b.repeat(&[&[-size], initial].concat(), |state| {
        let entry = |i: i64| {
            [2 * i, 2 * i + 1].map(|at| widened(end.offset(state[0]).offset(at * word).load(integer)))
        };
        let next = body(&(0..group as i64).map(entry).collect::<Vec<_>>(), &state[1..]);
        let position = state[0] + group as i64 * 2 * word;
        b.break_if(position.eq(0), &next);
        [&[position], &next[..]].concat()
    })
}

fn word(b: &Builder) -> Scalar {
    if b.machine().pointer_bytes == 4 { Scalar::I32 } else { Scalar::I64 }
}

/// The first offset of the entry with this `number`, or of the last if there are too few.
pub fn first_at<'b>(table: V<'b>, number: V<'b>) -> V<'b> {
    let integer = word(table.builder());
    let (word, load) = (integer.bytes() as i64, |at: V<'b>| at.load(integer).cast(Cast::Signed, Scalar::I64));
    load(table.offset((number * (2 * word)).min(load(table) - 2 * word) + word))
}

/// A [`walk`] with no state.
pub fn for_each<'b>(table: V<'b>, group: usize, body: impl FnOnce(&[[V<'b>; 2]])) {
    walk(table, group, &[], |entries, _| {
        body(entries);
        Vec::new()
    });
}
