//! Branches.

use wootz_ir::{Literal, Op, Tensor};

use super::tape::{self, Recording};
use super::{Executor, UNDEFINED, Value};
use crate::{Error, Result};

/// A branch's region, its outputs, and the state that it leaves.
type Outcome = (Recording, Vec<Value>, Vec<Value>);

impl Executor<'_> {
    /// Runs one of `count` branches, the last if the `i32` index is out of range.
    pub(crate) fn branch(
        &self,
        index: Tensor,
        count: usize,
        run: &dyn Fn(usize) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        ensure!(count > 0, "there is no branch");
        if let Some(index) = self.known(index.value()).and_then(|index| index.integer_at(0)) {
            return run(usize::try_from(index).unwrap_or(usize::MAX).min(count - 1));
        }
        let branches = self.each_branch(count, run)?;
        let output_count = branches[0].1.len();
        ensure!(
            branches.iter().all(|(_, outputs, _)| outputs.len() == output_count),
            "the branches have different numbers of outputs"
        );
        let (regions, paths): (Vec<_>, Vec<_>) = branches
            .into_iter()
            .map(|(region, outputs, state)| (region, [outputs, self.extended(state)].concat()))
            .unzip();

        let mut slots = Vec::new();
        self.unify_paths(&paths, output_count, "output", &mut |slot| {
            slots.push(slot);
            index.value()
        })
        .map_err(|error| error.unless_known(index.value()))?;
        let returned =
            |branch: usize| slots.iter().map(|slot| (slot.sources[branch], slot.ty.clone())).collect();
        let regions =
            Vec::from_iter(regions.iter().enumerate().map(|(branch, region)| (region, returned(branch))));
        let outlined = tape::outline(&self.builder.so_far(), "branch", &[], &regions)?;
        let operands = [&[index.value()], &outlined.captures[..]].concat();
        let mut results =
            self.builder.push(Op::Case { branches: outlined.functions }, &operands)?.into_iter();

        let mut next_result = |_| results.next().expect("there is a result for each slot");
        let mut outputs = self.unify_paths(&paths, output_count, "output", &mut next_result)?;
        self.set_state(outputs.split_off(output_count));
        Ok(outputs)
    }

    /// Traces every branch. One that selects by data becomes a failure of the runs
    /// that take it, as libraries keep such branches for rare cases: Keras has one for a zero divisor.
    fn each_branch(&self, count: usize, run: &dyn Fn(usize) -> Result<Vec<Value>>) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for branch in 0..count {
            match self.region(|| run(branch)) {
                Err(error) if !error.is_selection => return Err(error),
                outcome => outcomes.push(outcome),
            }
        }
        let output_count = outcomes.iter().flatten().map(|(_, outputs, _)| outputs.len()).next();
        let fail_when_taken = |error: Error| {
            let Some(output_count) = output_count else { return Err(error) };
            self.region(|| {
                self.check(None, self.builder.constant(Literal::scalar(false)), &error.message)?;
                Ok(vec![UNDEFINED; output_count])
            })
        };
        outcomes.into_iter().map(|outcome| outcome.or_else(fail_when_taken)).collect()
    }

    /// Unifies paths that each have `count` values, called `noun`, and then the state of every resource.
    pub(super) fn unify_paths(
        &self,
        paths: &[Vec<Value>],
        count: usize,
        noun: &str,
        fill: &mut dyn FnMut(super::unify::Difference) -> super::Id,
    ) -> Result<Vec<Value>> {
        let unify = |position: usize| {
            let values = Vec::from_iter(paths.iter().map(|path| &path[position]));
            self.unify(&values, fill).map_err(|error| match position.checked_sub(count) {
                None => error.about(format_args!("{noun} {position}")),
                Some(resource) => error.about(format_args!("`{}`", self.resource(resource).name)),
            })
        };
        (0..paths[0].len()).map(unify).collect()
    }
}
