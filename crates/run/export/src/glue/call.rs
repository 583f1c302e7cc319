//! From a caller's table to one of its entry's programs, and back.

use std::mem::offset_of;

use wootz_abi::{Counter, RunOptions as Inner, Status};
use wootz_vir::{Builder, Cast, Effort, FunctionId, Scalar, V};

use super::entries::said;
use super::host::HostContext;
use super::words::c_item;
use super::{Glue, IMAGE, POINTER, POOL, cpu, for_each, is_null, mode, null, status, symbol, word};
use crate::abi::{Caller, RunOptions};
use crate::description::{EntryDescription, Program, Slot};

/// One call of an entry.
pub struct Call<'g, 'b> {
    pub glue: &'g Glue<'g>,
    pub entry: &'g EntryDescription,
    pub b: &'b Builder<'b>,
    /// Where each argument and result is for now, and then the [`Base`]s.
    places: V<'b>,
    /// The size of each argument and result as the caller has it, and of scratch.
    bytes: V<'b>,
    pub scratch: V<'b>,
}

/// What else a program's table is filled from.
#[derive(Clone, Copy)]
enum Base {
    Scratch,
    Data,
    Entropy,
    Instance,
}

impl Glue<'_> {
    /// A function that runs the entry. It takes what the checked call does, and then scratch.
    pub(super) fn start(&self, entry: &EntryDescription) -> FunctionId {
        self.module.define("start", Effort::Full, &[POINTER; 4], |b, parameters| {
            let &[caller, buffers, options, scratch] = parameters else {
                unreachable!("there are four parameters")
            };
            let chosen = self.choose(entry, buffers);
            let places = b.stack_slot(8 * (entry.arrays() + Base::Instance as usize + 1));
            for_each(b, entry.arrays(), |index| {
                word(places, index).store(c_item(buffers, index).load(Scalar::Ptr))
            });
            let call = Call { glue: self, entry, b, places, bytes: self.bytes(entry, &chosen), scratch };
            call.set_base(Base::Scratch, scratch);
            call.refuse_bad_pointers();
            b.when(said(caller, offset_of!(Caller, is_plain)).ne(0), || call.refuse_overlaps());
            cpu::refuse_if_lacking(b, self.description.options.processor);
            chosen.return_if_skipped(entry);

            let options = is_null(options).select(self.data(b, &[0; size_of::<RunOptions>()]), options);
            call.pad(&chosen);
            let program = call.choose_program(chosen.rung);
            let outcome = call.keeping_state(options, || call.run(program, chosen.instance, caller, options));
            call.crop(&chosen, buffers, outcome);
            vec![outcome]
        })
    }
}

impl<'b> Call<'_, 'b> {
    pub(super) fn place(&self, index: V<'b>) -> V<'b> {
        word(self.places, index).load(Scalar::Ptr)
    }

    pub(super) fn set_place(&self, index: usize, place: V<'b>) {
        self.places.at(8 * index).store(place);
    }

    pub(super) fn bytes_of(&self, index: V<'b>) -> V<'b> {
        word(self.bytes, index).load(Scalar::I64)
    }

    fn set_base(&self, base: Base, place: V<'b>) {
        self.set_place(self.entry.arrays() + base as usize, place);
    }

    /// What `of` gives for the entry's program at the position `program`.
    fn of_program(&self, program: V<'b>, of: impl FnMut(&Program) -> usize) -> V<'b> {
        self.glue.column(program, &Vec::from_iter(self.entry.programs.iter().map(of)))
    }

    /// The address of the list that `of` gives for that program.
    fn list_of_program(&self, program: V<'b>, of: impl Fn(&Program) -> Vec<usize>) -> V<'b> {
        let place = |each: &Program| self.glue.pool.borrow_mut().add_words(of(each));
        symbol(self.b, POOL).offset(self.of_program(program, place))
    }

    /// Gives the library's status.
    fn run(&self, program: V<'b>, instance: V<'b>, caller: V<'b>, options: V<'b>) -> V<'b> {
        let (b, table) = (self.b, self.joint_table(program, instance));
        let found = mode::enter(b);
        let context = HostContext::new(options, found, self.of_program(program, |each| each.first_site));
        let inner = self.image_options(program, caller, context);
        let outcome = b.call_indirect(symbol(b, IMAGE), &[inner, table], &[Scalar::I32.into()])[0];
        mode::leave(found);
        if self.entry.programs.iter().any(|each| !each.statuses.is_empty()) {
            let check = outcome.cast(Cast::Unsigned, Scalar::I64) - i64::from(Status::CheckFailed(0).code());
            b.when(check.ge(0), || {
                let statuses = self.list_of_program(program, |each| each.statuses.clone());
                context.status().store(word(statuses, check).load(Scalar::I32));
            });
        }
        let is_told = outcome.ge(status(b, Status::HostCallFailed));
        is_told.select(context.status().load(Scalar::I32), outcome)
    }

    /// See [`wootz_kernel::joint_allocations`].
    fn joint_table(&self, program: V<'b>, instance: V<'b>) -> V<'b> {
        let (b, temporaries) = (self.b, &self.glue.description.joint_temporaries);
        let slot = b.stack_slot(8 * (4 + temporaries.len()));
        let (numbers, table) = (slot, slot.at(16));
        numbers.store(program + self.entry.first_program as i64);
        numbers.at(8).store(instance.cast(Cast::Unsigned, Scalar::I32));
        self.set_base(Base::Instance, numbers.at(8));
        let temporaries = temporaries.iter().map(|&offset| self.scratch.at(offset));
        for (index, pointer) in
            [numbers, self.program_table(program)].into_iter().chain(temporaries).enumerate()
        {
            table.at(8 * index).store(pointer);
        }
        table
    }

    fn program_table(&self, program: V<'b>) -> V<'b> {
        let (b, entry) = (self.b, self.entry);
        self.set_base(Base::Data, symbol(b, POOL));
        if entry.signature.takes_entropy {
            self.set_base(Base::Entropy, self.glue.entropy(b));
        }
        let base = |base: Base| entry.arrays() + base as usize;
        let place_and_offset = |slot: &Slot| match *slot {
            Slot::Buffer(index) => [index, 0],
            Slot::Entropy => [base(Base::Entropy), 0],
            Slot::Instance => [base(Base::Instance), 0],
            Slot::Constant(offset) => [base(Base::Data), offset],
            Slot::Temporary(offset) => [base(Base::Scratch), offset],
        };
        let slots =
            self.list_of_program(program, |each| each.slots.iter().flat_map(place_and_offset).collect());
        let table = b.stack_slot(8 * entry.programs.iter().map(|each| each.slots.len()).max().unwrap_or(0));
        // Every program has scratch, so there is a slot.
        b.counted(b.index(0)..self.of_program(program, |each| each.slots.len()), 1, &[], |index, _| {
            let [place, offset] = [0, 1].map(|field| word(slots, index * 2 + field).load(Scalar::I64));
            word(table, index).store(self.place(place).offset(offset));
            Vec::new()
        });
        table
    }

    fn image_options(&self, program: V<'b>, caller: V<'b>, context: HostContext<'b>) -> V<'b> {
        let (b, glue) = (self.b, self.glue);
        let inner = b.stack_slot(size_of::<Inner>());
        (0..size_of::<Inner>()).step_by(8).for_each(|field| inner.at(field).store(null(b)));
        let has_no_pool = is_null(context.option(offset_of!(RunOptions, parallel_for)));
        let (kernels, counters) =
            (self.entry.kernels.len() as i64, context.option(offset_of!(RunOptions, counters)));
        let lacks_counters =
            said(caller, offset_of!(Caller, num_counters)).lt_unsigned(kernels) | is_null(counters);
        let own_counters =
            counters.offset(self.of_program(program, |each| each.first_counter * size_of::<Counter>()));
        for (field, value) in [
            (
                offset_of!(Inner, parallel_for),
                has_no_pool.select(null(b), b.function_address(glue.parallel_for())),
            ),
            (offset_of!(Inner, pool), context.0),
            (offset_of!(Inner, host_call), b.function_address(glue.host_call())),
            (offset_of!(Inner, host), context.0),
            (offset_of!(Inner, cancel), context.option(offset_of!(RunOptions, cancel))),
            (offset_of!(Inner, counters), lacks_counters.select(null(b), own_counters)),
        ] {
            inner.at(field).store(value);
        }
        inner
    }
}
