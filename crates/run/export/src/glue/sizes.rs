//! Sizes that a call chooses: the way to their rung, and between the caller's buffers and the rung's larger ones.

use wootz_abi::Status;
use wootz_vir::{Cast, Effort, FunctionId, Scalar, V};

use super::call::Call;
use super::words::{c_item_at, from_size, size_type};
use super::{Glue, POINTER, is_null, refuse_if, status};
use crate::abi::Refusal;
use crate::description::EntryDescription;
use crate::ladder::Choice;
use crate::program::Port;

/// In the table of choices, these stand in place of a rung.
const REFUSE: u16 = u16::MAX;
const SKIP: u16 = u16::MAX - 1;

/// What follows from a call's sizes.
pub struct Chosen<'b> {
    sizes: Vec<V<'b>>,
    pub rung: V<'b>,
    pub instance: V<'b>,
}

impl Chosen<'_> {
    pub fn return_if_skipped(&self, entry: &EntryDescription) {
        if entry.choices.contains(&Choice::Skip) {
            let b = self.rung.builder();
            b.return_if(self.rung.eq(i64::from(SKIP)), &[status(b, Status::Success)]);
        }
    }
}

impl Glue<'_> {
    /// Reads the sizes in a caller's table, and refuses those that the entry has no program for.
    pub(super) fn choose<'b>(&self, entry: &EntryDescription, buffers: V<'b>) -> Chosen<'b> {
        let b = buffers.builder();
        if entry.signature.sizes.is_empty() {
            return Chosen { sizes: Vec::new(), rung: b.index(0), instance: b.index(0) };
        }
        let array = c_item_at(buffers, entry.arrays()).load(Scalar::Ptr);
        refuse_if(is_null(array), Refusal::NullPointer);
        let (mut sizes, mut position) = (Vec::new(), b.index(0));
        for (index, size) in entry.signature.sizes.iter().enumerate() {
            let value = from_size(c_item_at(array, index).load(size_type(b.machine())));
            refuse_if(!value.le_unsigned(size.bound as i64), Refusal::BadSize);
            position = position * (size.bound as i64 + 1) + value;
            sizes.push(value);
        }
        let row = |choice: &Choice| match *choice {
            Choice::Refuse => [REFUSE, 0],
            Choice::Skip => [SKIP, 0],
            Choice::Run { rung, instance } => [rung, instance],
        };
        let table =
            self.data(b, &Vec::from_iter(entry.choices.iter().flat_map(row).flat_map(u16::to_le_bytes)));
        let [rung, instance] = [0, 2].map(|field| {
            table.offset(position * 4 + field).load(Scalar::I16).cast(Cast::Unsigned, Scalar::I64)
        });
        refuse_if(rung.eq(i64::from(REFUSE)), Refusal::BadSize);
        Chosen { sizes, rung, instance }
    }

    /// The address of the bytes of each argument and result, and then of scratch.
    pub(super) fn bytes<'b>(&self, entry: &EntryDescription, chosen: &Chosen<'b>) -> V<'b> {
        let (b, ports) = (chosen.rung.builder(), || entry.signature.ports());
        let most = self.words(b, ports().map(|port| port.ty.bytes()).chain([self.description.scratch_bytes]));
        if chosen.sizes.is_empty() {
            return most;
        }
        let bytes = b.stack_slot(8 * (entry.arrays() + 1));
        b.copy(bytes, most, b.index(8 * (entry.arrays() as i64 + 1)));
        for (index, port) in ports().enumerate().filter(|(_, port)| port.is_sized()) {
            bytes.at(8 * index).store(product(&lengths(port, &chosen.sizes)));
        }
        bytes
    }

    /// A function that sets some bytes to zero.
    fn clear(&self) -> FunctionId {
        self.module.shared_with_effort(
            "clear",
            Effort::Full,
            &[POINTER, Scalar::I64.into()],
            |b, parameters| {
                let (start, bytes) = (parameters[0], parameters[1]);
                for (range, scalar) in
                    [(b.index(0)..bytes & !7, Scalar::I64), (bytes & !7..bytes, Scalar::I8)]
                {
                    b.when(range.start.lt(range.end), || {
                        b.counted(range, scalar.bytes() as i64, &[], |offset, _| {
                            start.offset(offset).store(b.bits(scalar, 0));
                            Vec::new()
                        });
                    });
                }
                Vec::new()
            },
        )
    }
}

impl<'b> Call<'_, 'b> {
    /// If the sizes are less than the rung's, moves each buffer that depends on them to its stage.
    pub(super) fn pad(&self, chosen: &Chosen<'b>) {
        self.for_each_stage(chosen, |index, stage, lengths, room| {
            if index < self.entry.signature.arguments.len() {
                self.restride(stage, self.place(self.b.index(index as i64)), lengths, room, true);
            }
            self.set_place(index, stage);
        });
    }

    /// After a run that succeeded, brings the results back from their stages.
    pub(super) fn crop(&self, chosen: &Chosen<'b>, buffers: V<'b>, outcome: V<'b>) {
        self.b.when(outcome.eq(0), || {
            self.for_each_stage(chosen, |index, stage, lengths, room| {
                if index >= self.entry.signature.arguments.len() {
                    self.restride(stage, c_item_at(buffers, index).load(Scalar::Ptr), lengths, room, false);
                }
            });
        });
    }

    /// Unless the sizes are the rung's own. `body` gets a buffer's position, its stage, and its lengths in both.
    fn for_each_stage(&self, chosen: &Chosen<'b>, body: impl Fn(usize, V<'b>, &[V<'b>], &[V<'b>])) {
        let of_rung = |size: usize| {
            self.glue.column(chosen.rung, &Vec::from_iter(self.entry.rungs.iter().map(|all| all[size])))
        };
        let largest = Vec::from_iter((0..chosen.sizes.len()).map(of_rung));
        let is_less =
            chosen.sizes.iter().zip(&largest).map(|(&size, &largest)| size.ne(largest)).reduce(|a, b| a | b);
        let Some(is_less) = is_less else { return };
        self.b.when(is_less, || {
            for (index, (port, stage)) in self.entry.signature.ports().zip(&self.entry.stages).enumerate() {
                if let &Some(stage) = stage {
                    body(
                        index,
                        self.scratch.at(stage),
                        &lengths(port, &chosen.sizes),
                        &lengths(port, &largest),
                    );
                }
            }
        });
    }

    /// Copies an array of these `lengths` into the start of one with more `room`, or back. The rest of that is cleared,
    /// since stray subnormals and NaNs would slow the rows that are masked.
    fn restride(&self, padded: V<'b>, dense: V<'b>, lengths: &[V<'b>], room: &[V<'b>], is_inward: bool) {
        let (b, [dense_row, padded_row]) = (self.b, [lengths, room].map(|all| product(&all[1..])));
        if lengths[1..].iter().all(|length| length.known_bits().is_some()) {
            let (to, from) = if is_inward { (padded, dense) } else { (dense, padded) };
            b.copy(to, from, lengths[0] * dense_row);
        } else {
            b.when(lengths[0].gt(0), || {
                b.counted(b.index(0)..lengths[0], 1, &[], |row, _| {
                    let (padded, dense) = (padded.offset(row * padded_row), dense.offset(row * dense_row));
                    self.restride(padded, dense, &lengths[1..], &room[1..], is_inward);
                    Vec::new()
                });
            });
        }
        if is_inward && lengths[0].known_bits().is_none() {
            b.call(
                self.glue.clear(),
                &[padded.offset(lengths[0] * padded_row), (room[0] - lengths[0]) * padded_row],
            );
        }
    }
}

/// The length of each axis of a buffer for these sizes, and last the bytes of an element.
fn lengths<'b>(port: &Port, sizes: &[V<'b>]) -> Vec<V<'b>> {
    let b = sizes[0].builder();
    let length = |(axis, &fixed): (usize, &usize)| {
        port.formulas[axis].map_or(b.index(fixed as i64), |formula| {
            let dividend = sizes[formula.size as usize] * formula.scale + formula.offset;
            if formula.divisor == 1 { dividend } else { dividend.div_unsigned(formula.divisor) }
        })
    };
    port.ty.dims.iter().enumerate().map(length).chain([b.index(port.ty.element.bytes() as i64)]).collect()
}

fn product<'b>(factors: &[V<'b>]) -> V<'b> {
    factors[1..].iter().fold(factors[0], |product, &factor| product * factor)
}
