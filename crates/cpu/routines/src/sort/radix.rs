//! Sorts a long list by one digit of its words after another, least significant first.

use wootz_vir::{Cast, Machine, Scalar, V};

use crate::sharing;
use crate::sort::records::{Records, RowView, in_fours};

/// Sorts `count` records of the first list, at least one and about `most`, by the top `bits` of their
/// words. Returns the list that they end up in.
pub fn sort<'b>(lists: [Records<'b>; 2], count: V<'b>, most: usize, bits: u32) -> Records<'b> {
    let b = count.builder();
    let digits @ Digits { width, .. } = Digits::choose(b.machine(), most, bits);
    let parameters = [Scalar::Ptr, Scalar::Ptr, Scalar::I64].map(Into::into);
    let routine = b.module().shared(&format!("radix_sort_{}x{width}", digits.count), &parameters, |_, x| {
        vec![digits.sort([Records::at(x[0]), Records::at(x[1])], x[2]).start]
    });
    Records::at(b.call(routine, &[lists[0].start, lists[1].start, count])[0])
}

/// The top `count` fields of a record, each of `width` bits. Digit 0 is the lowest.
#[derive(Clone, Copy, Debug)]
pub struct Digits {
    width: i64,
    pub count: i64,
}

impl Digits {
    /// For about `most` records, whose words have so many `bits`.
    pub fn choose(machine: Machine, most: usize, bits: u32) -> Self {
        // Three digits of 11 bits save a pass, if the list is no shorter than their tables and those fit the cache.
        let is_wide =
            bits == 32 && most >= 1 << 11 && (3 * size_of::<u32>()) << 11 <= machine.first_cache_bytes;
        let width = if is_wide { 11 } else { 8 };
        Self { width, count: (i64::from(bits) + width - 1) / width }
    }

    pub fn values(self) -> i64 {
        1 << self.width
    }

    pub fn of<'b>(self, record: V<'b>, digit: V<'b>) -> V<'b> {
        record.shr_unsigned(digit * self.width + (64 - self.count * self.width)) & (self.values() - 1)
    }

    fn sort<'b>(self, lists: [Records<'b>; 2], count: V<'b>) -> Records<'b> {
        let b = count.builder();
        let (table_bytes, step) = (4 * self.values(), b.machine().vector_bytes);
        let tables = b.stack_slot((self.count * table_bytes) as usize);
        let table = |digit: V<'b>| RowView { start: tables.offset(digit * table_bytes), scalar: Scalar::I32 };
        let clear = |at| tables.offset(at).store(b.bits(Scalar::I8.lanes(step), 0));
        sharing::each(b.index(0)..b.index(self.count * table_bytes), step, clear);
        in_groups(lists[0], count, |records| {
            for &record in records {
                for digit in (0..self.count).map(|digit| b.index(digit)) {
                    table(digit).bump(self.of(record, digit));
                }
            }
        });

        let lists =
            b.counted(b.index(0)..b.index(self.count), 1, &lists.map(|list| list.start), |digit, lists| {
                let (source, target, table) = (Records::at(lists[0]), Records::at(lists[1]), table(digit));
                let alike =
                    table.get(self.of(source.get(b.index(0)), digit)).cast(Cast::Unsigned, Scalar::I64);
                let distribute = || {
                    self.counts_to_starts(table, digit);
                    in_groups(source, count, |records| {
                        let places: Vec<_> =
                            records.iter().map(|&record| table.bump(self.of(record, digit))).collect();
                        places
                            .into_iter()
                            .zip(records)
                            .for_each(|(place, &record)| target.set(place, record));
                    });
                    vec![target.start, source.start]
                };
                // A digit that all the records share needs no pass.
                b.branch(alike.ne(count), distribute, || lists.to_vec())
            });
        Records::at(lists[0])
    }

    pub fn counts_to_starts<'b>(self, table: RowView<'b>, digit: V<'b>) {
        let b = digit.builder();
        // The top digit has the sign, so its upper half comes first.
        let sign = digit.eq(self.count - 1).select(b.index(self.values() / 2), 0);
        b.counted(b.index(0)..b.index(self.values()), 1, &[b.bits(Scalar::I32, 0)], |value, start| {
            let count = table.get(value ^ sign);
            table.set(value ^ sign, start[0]);
            vec![start[0] + count]
        });
    }
}

fn in_groups<'b>(list: Records<'b>, count: V<'b>, body: impl Fn(&[V<'b>])) {
    in_fours(count.like(0)..count, |positions| {
        body(&Vec::from_iter(positions.iter().map(|&at| list.get(at))))
    });
}
