//! The ways into an entry.

use std::mem::offset_of;

use wootz_vir::{Builder, Effort, FunctionId, Scalar, V};

use super::words::{c_array, c_item_at, size_type};
use super::{Glue, POINTER, POOL, is_null, null, refuse_if, symbol};
use crate::abi::{Caller, Refusal};
use crate::description::EntryDescription;

impl Glue<'_> {
    /// The functions that the library exports for an entry, with their names.
    pub(super) fn exports(&self, entry: &EntryDescription) -> [(FunctionId, String); 4] {
        let call = self.checked_call(entry);
        let facts =
            self.module.define("facts", Effort::Full, &[], |b, _| vec![symbol(b, POOL).at(entry.facts)]);
        [
            (self.plain_call(entry, call), ""),
            (self.full_call(entry, call), "_run"),
            (call, "_wootz_call"),
            (facts, "_wootz_facts"),
        ]
        .map(|(function, ending)| (function, format!("{}{ending}", entry.name)))
    }

    /// `int NAME(sizes..., arguments..., results..., scratch)`, for callers that have no header.
    fn plain_call(&self, entry: &EntryDescription, call: FunctionId) -> FunctionId {
        let sizes = vec![size_type(self.module.machine()).into(); entry.signature.sizes.len()];
        let types = [&sizes[..], &vec![POINTER; entry.arrays() + 1]].concat();
        self.module.define("plain_call", Effort::Full, &types, |b, parameters| {
            let (sizes, mut table) = (&parameters[..sizes.len()], parameters[sizes.len()..].to_vec());
            if !sizes.is_empty() {
                table.insert(entry.arrays(), c_array(b, sizes));
            }
            b.call(call, &[self.trusted_caller(b, entry, true), c_array(b, &table), null(b)])
        })
    }

    /// `int NAME_run(buffers, options)`, likewise.
    fn full_call(&self, entry: &EntryDescription, call: FunctionId) -> FunctionId {
        self.module.define("full_call", Effort::Full, &[POINTER; 2], |b, parameters| {
            b.call(call, &[self.trusted_caller(b, entry, false), parameters[0], parameters[1]])
        })
    }

    /// The `wootz_caller` that this build's own header has.
    fn trusted_caller<'b>(&self, b: &'b Builder<'b>, entry: &EntryDescription, is_plain: bool) -> V<'b> {
        let words =
            [entry.hash, self.description.scratch_bytes as u64, entry.kernels.len() as u64, is_plain.into()];
        self.data(b, words.map(u64::to_le_bytes).as_flattened())
    }

    /// `int NAME_wootz_call(caller, buffers, options)`.
    fn checked_call(&self, entry: &EntryDescription) -> FunctionId {
        let (start, needed) = (self.start(entry), self.description.scratch_bytes);
        self.module.define("checked_call", Effort::Full, &[POINTER; 3], |b, parameters| {
            let &[caller, buffers, options] = parameters else { unreachable!("there are three parameters") };
            refuse_if(is_null(caller) | is_null(buffers), Refusal::NullPointer);
            let signature = b.bits(Scalar::I64, entry.hash);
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
            let scratch = c_item_at(buffers, entry.buffers.len() - 1).load(Scalar::Ptr);
            b.call(start, &[caller, buffers, options, scratch])
        })
    }
}

/// A field of a `wootz_caller`.
pub fn said(caller: V<'_>, field: usize) -> V<'_> {
    caller.at(field).load(Scalar::I64)
}
