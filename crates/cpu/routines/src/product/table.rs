//! Tables of offsets: how the shared routines learn a shape.
//!
//! In memory a table is `I64`s: the byte count of its entries, then the entries.

use wootz_vir::{Builder, Scalar, V};

/// The offsets of one thing in two buffers: in elements here, in bytes in memory.
pub type Entry = [isize; 2];

const WORD: i64 = 8;
const ENTRY: i64 = 2 * WORD;

/// The address of a constant table, which must not be empty.
pub fn constant<'b>(b: &'b Builder<'b>, scalar: Scalar, entries: &[Entry]) -> V<'b> {
    let mut bytes = (entries.len() as i64 * ENTRY).to_le_bytes().to_vec();
    for &offset in entries.as_flattened() {
        bytes.extend((offset as i64 * scalar.bytes() as i64).to_le_bytes());
    }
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
    let size = table.load_invariant(Scalar::I64);
    let end = table.offset(size + WORD);
    // Counting up to zero needs no comparison, and no register for a limit.
    b.repeat(&[&[-size], initial].concat(), |state| {
        let entry =
            |i| [0, WORD].map(|field| end.offset(state[0]).offset(i * ENTRY + field).load(Scalar::I64));
        let next = body(&(0..group as i64).map(entry).collect::<Vec<_>>(), &state[1..]);
        let position = state[0] + group as i64 * ENTRY;
        b.break_if(position.eq(0), &next);
        [&[position], &next[..]].concat()
    })
}

/// A [`walk`] with no state.
pub fn for_each<'b>(table: V<'b>, group: usize, body: impl FnOnce(&[[V<'b>; 2]])) {
    walk(table, group, &[], |entries, _| {
        body(entries);
        Vec::new()
    });
}
