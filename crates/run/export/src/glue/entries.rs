//! The ways into a library, and from them to its image.

use std::mem::offset_of;

use wootz_abi::{RunOptions as Inner, Status};
use wootz_vir::{Builder, Effort, FunctionId, Scalar, V};

use super::words::{c_array, c_item, c_item_at};
use super::{
    Glue, IMAGE, POINTER, POOL, at, cpu, for_each, host, is_null, mode, null, refuse_if, status, symbol, word,
};
use crate::abi::{Caller, Refusal, RunOptions};

impl Glue<'_> {
    /// `int NAME(arguments..., results..., scratch)`, for callers that have no header.
    pub(super) fn plain_call(&self, call: FunctionId) -> FunctionId {
        let count = self.description.buffers.len();
        self.module.define("plain_call", Effort::Full, &vec![POINTER; count], |b, pointers| {
            b.call(call, &[self.trusted_caller(b, true), c_array(b, pointers), null(b)])
        })
    }

    /// `int NAME_run(buffers, options)`, likewise.
    pub(super) fn full_call(&self, call: FunctionId) -> FunctionId {
        self.module.define("full_call", Effort::Full, &[POINTER; 2], |b, parameters| {
            b.call(call, &[self.trusted_caller(b, false), parameters[0], parameters[1]])
        })
    }

    /// The `wootz_caller` that this build's own header has.
    fn trusted_caller<'b>(&self, b: &'b Builder<'b>, is_plain: bool) -> V<'b> {
        let (signature, scratch) = (self.description.signature.hash(), self.description.scratch().ty.bytes());
        let words = [signature, scratch as u64, self.description.kernels.len() as u64, is_plain.into()];
        self.data(b, words.map(u64::to_le_bytes).as_flattened())
    }

    /// `int NAME_wootz_call(caller, buffers, options)`.
    pub(super) fn checked_call(&self) -> FunctionId {
        let (start, needed) = (self.start(), self.description.scratch().ty.bytes());
        self.module.define("checked_call", Effort::Full, &[POINTER; 3], |b, parameters| {
            let &[caller, buffers, options] = parameters else { unreachable!("there are three parameters") };
            refuse_if(is_null(caller) | is_null(buffers), Refusal::NullPointer);
            let signature = b.bits(Scalar::I64, self.description.signature.hash());
            refuse_if(said(caller, offset_of!(Caller, signature)).ne(signature), Refusal::WrongLibrary);
            // The caller was built for a library that needed less.
            let is_short = said(caller, offset_of!(Caller, scratch_bytes)).lt_unsigned(needed as i64);
            b.when(is_short, || {
                let (scratch, failed) = self.map(b, needed);
                refuse_if(failed, Refusal::OutOfMemory);
                let outcome = b.call(start, &[caller, buffers, options, scratch]);
                self.unmap(scratch, needed);
                b.return_if(is_short, &outcome);
            });
            let scratch = c_item_at(buffers, self.description.buffers.len() - 1).load(Scalar::Ptr);
            b.call(start, &[caller, buffers, options, scratch])
        })
    }

    /// A function that runs the image. It takes what the checked call does, and then scratch.
    fn start(&self) -> FunctionId {
        self.module.define("start", Effort::Full, &[POINTER; 4], |b, parameters| {
            let &[caller, buffers, options, scratch] = parameters else {
                unreachable!("there are four parameters")
            };
            let table = self.image_table(buffers, scratch);
            let is_plain = said(caller, offset_of!(Caller, is_plain)).ne(0);
            b.when(is_plain, || self.refuse_unless_on_lines(table));
            self.refuse_bad_pointers(table);
            b.when(is_plain, || self.refuse_overlaps(table));
            cpu::refuse_if_lacking(b, self.description.options.processor.machine);

            let options = is_null(options).select(self.data(b, &[0; size_of::<RunOptions>()]), options);
            let found = mode::enter(b);
            let context = host::HostContext::new(options, found);
            let inner = self.image_options(caller, context);
            let outcome = b.call_indirect(symbol(b, IMAGE), &[inner, table], &[Scalar::I32.into()])[0];
            mode::leave(found);
            let has_failed = outcome.eq(status(b, Status::HostCallFailed));
            vec![has_failed.select(context.status().load(Scalar::I32), outcome)]
        })
    }

    /// Where an entry of the caller's table is in the image's, which also has entropy after the arguments, and
    /// the constants before scratch, and workspaces after it.
    pub(super) fn position(&self, index: usize) -> usize {
        let (signature, constants) = (&self.description.signature, self.description.constants.len());
        let entropy = usize::from(signature.takes_entropy && index >= signature.arguments.len());
        index + entropy + if index == self.description.buffers.len() - 1 { constants } else { 0 }
    }

    fn image_table<'b>(&self, buffers: V<'b>, scratch: V<'b>) -> V<'b> {
        let (b, signature, constants) =
            (buffers.builder(), &self.description.signature, &self.description.constants);
        let (arguments, results) = (signature.arguments.len(), signature.results.len());
        let last = self.position(arguments + results);
        let workspaces = &self.description.workspaces;
        let table = b.stack_slot(8 * (last + 1 + workspaces.len()));
        for (first, count) in [(0, arguments), (arguments, results)] {
            let (from, to) = (c_item_at(buffers, first), at(table, 8 * self.position(first)));
            for_each(b, count, |index| word(to, index).store(c_item(from, index).load(Scalar::Ptr)));
        }
        if signature.takes_entropy {
            at(table, 8 * arguments).store(self.entropy(b));
        }
        let (offsets, to) =
            (self.words(b, constants.iter().copied()), at(table, 8 * (last - constants.len())));
        for_each(b, constants.len(), |index| {
            word(to, index).store(symbol(b, POOL).offset(word(offsets, index).load(Scalar::I64)));
        });
        for (position, &start) in (last..).zip([&0].into_iter().chain(workspaces)) {
            at(table, 8 * position).store(at(scratch, start));
        }
        table
    }

    fn image_options<'b>(&self, caller: V<'b>, context: host::HostContext<'b>) -> V<'b> {
        let b = caller.builder();
        let inner = b.stack_slot(size_of::<Inner>());
        (0..size_of::<Inner>()).step_by(8).for_each(|field| at(inner, field).store(null(b)));
        let has_no_pool = is_null(context.option(offset_of!(RunOptions, parallel_for)));
        let kernels = self.description.kernels.len() as i64;
        let lacks_counters = said(caller, offset_of!(Caller, num_counters)).lt_unsigned(kernels);
        let counters = context.option(offset_of!(RunOptions, counters));
        for (field, value) in [
            (
                offset_of!(Inner, parallel_for),
                has_no_pool.select(null(b), b.function_address(self.parallel_for())),
            ),
            (offset_of!(Inner, pool), context.0),
            (offset_of!(Inner, host_call), b.function_address(self.host_call())),
            (offset_of!(Inner, host), context.0),
            (offset_of!(Inner, cancel), context.option(offset_of!(RunOptions, cancel))),
            (offset_of!(Inner, counters), lacks_counters.select(null(b), counters)),
        ] {
            at(inner, field).store(value);
        }
        inner
    }
}

/// A field of a `wootz_caller`.
fn said(caller: V<'_>, field: usize) -> V<'_> {
    at(caller, field).load(Scalar::I64)
}
