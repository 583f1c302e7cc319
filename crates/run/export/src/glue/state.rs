//! State in place. An argument and the result that it *pairs* with are one buffer to the program that works in place.

use std::mem::offset_of;

use wootz_vir::V;

use super::call::Call;
use super::host::option;
use super::{for_each, is_null};
use crate::abi::RunOptions;

/// One pair, as a loop over all of them sees it.
struct Pair<'b> {
    position: V<'b>,
    argument: V<'b>,
    result: V<'b>,
    bytes: V<'b>,
}

impl<'b> Call<'_, 'b> {
    /// The position of the program for `rung`. If it works in place, each result gets a copy of its argument, unless it
    /// is that very buffer.
    pub(super) fn choose_program(&self, rung: V<'b>) -> V<'b> {
        let (b, count) = (self.b, self.entry.signature.pairs.len() as i64);
        let copy_over = || {
            self.for_each_pair(|Pair { argument, result, bytes, .. }| {
                b.when(argument.ne(result), || b.copy(result, argument, bytes));
            });
        };
        if self.entry.programs.len() == self.entry.rungs.len() {
            copy_over();
            return rung;
        }
        let is_apart = b.counted(b.index(0)..b.index(count), 1, &[b.index(1)], |position, is_apart| {
            let Pair { argument, result, .. } = self.pair(position);
            vec![argument.ne(result).select(is_apart[0], 0)]
        })[0];
        b.when(is_apart.eq(0), copy_over);
        rung * 2 + is_apart
    }

    /// The status that `run` gives. A program fails no check once it has overwritten an argument, but some can be
    /// cancelled then. So if the caller may cancel, their state is saved first.
    pub(super) fn keeping_state(&self, options: V<'b>, run: impl FnOnce() -> V<'b>) -> V<'b> {
        let Some(backups) = &self.entry.backups else { return run() };
        let (b, cannot_cancel) = (self.b, is_null(option(options, offset_of!(RunOptions, cancel))));
        let copy_all = |is_saving: bool| {
            self.for_each_pair(|Pair { position, argument, result, bytes }| {
                let backup = self.scratch.offset(self.glue.column(position, backups));
                let (to, from) = if is_saving { (backup, argument) } else { (argument, backup) };
                b.when(argument.eq(result), || b.copy(to, from, bytes));
            });
        };
        b.when(!cannot_cancel, || copy_all(true));
        let outcome = run();
        b.when(!cannot_cancel & outcome.ne(0), || copy_all(false));
        outcome
    }

    fn for_each_pair(&self, body: impl FnOnce(Pair<'b>)) {
        for_each(self.b, self.entry.signature.pairs.len(), |position| body(self.pair(position)));
    }

    fn pair(&self, position: V<'b>) -> Pair<'b> {
        let signature = &self.entry.signature;
        let (arguments, results): (Vec<_>, Vec<_>) = signature
            .pairs
            .iter()
            .map(|&(argument, result)| (argument, signature.arguments.len() + result))
            .unzip();
        let [argument, result] = [arguments, results].map(|indices| self.glue.column(position, &indices));
        Pair {
            position,
            argument: self.place(argument),
            result: self.place(result),
            bytes: self.bytes_of(argument),
        }
    }
}
