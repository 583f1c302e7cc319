//! Branches.

use wootz_ir::analysis::Range;
use wootz_ir::{Op, Tensor};

use super::unify::Difference;
use super::{Executor, Id, Value, tape};
use crate::Result;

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
        let branches = (0..count).map(|branch| self.region(|| run(branch))).collect::<Result<Vec<_>>>()?;
        let output_count = branches[0].1.len();
        ensure!(
            branches.iter().all(|(_, outputs, _)| outputs.len() == output_count),
            "the branches have different numbers of outputs"
        );
        let (regions, mut paths): (Vec<_>, Vec<_>) = branches
            .into_iter()
            .map(|(region, outputs, state)| (region, [outputs, self.extended(state)].concat()))
            .unzip();

        self.allow_other_sizes(&mut paths, output_count);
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

        let mut next_result =
            |slot| self.with_ranges(results.next().expect("there is a result for each slot"), &slot);
        let mut outputs = self.unify_paths(&paths, output_count, "output", &mut next_result)?;
        self.set_state(outputs.split_off(output_count));
        Ok(outputs)
    }

    /// Makes an output bounded where the branches differ in its sizes.
    fn allow_other_sizes(&self, paths: &mut [Vec<Value>], count: usize) {
        for position in 0..count {
            let dims = |path: &Vec<Value>| match path[position] {
                Value::Tensor(x) => Some(self.builder.tensor(x).dims()),
                _ => None,
            };
            let all = Vec::from_iter(paths.iter().filter_map(dims));
            if all.iter().any(|dims| *dims != all[0]) && all.iter().all(|dims| dims.len() == all[0].len()) {
                let outputs = paths.iter_mut().map(|path| &mut path[position]);
                outputs
                    .for_each(|output| *output = self.as_bounded(output).map_or(output.clone(), Value::from));
            }
        }
    }

    /// The result of a branch, in a form that keeps the ranges that its sources have, if it may be a shape.
    fn with_ranges(&self, result: Id, slot: &Difference) -> Id {
        let sources = slot.sources.iter().flatten().filter(|_| self.has_bounds());
        let ranges = sources
            .map(|&source| self.ranges(source).filter(|_| self.builder.tensor(source).ty() == slot.ty));
        let union = |a: Option<Vec<Range>>, b: Option<Vec<Range>>| {
            Some(a?.into_iter().zip(b?).map(|(a, b)| a.union(b)).collect())
        };
        ranges
            .reduce(union)
            .flatten()
            .map_or(result, |ranges| self.within(self.builder.tensor(result), &ranges).value())
    }

    /// Unifies paths that each have `count` values, called `noun`, and then the state of every resource.
    pub(super) fn unify_paths(
        &self,
        paths: &[Vec<Value>],
        count: usize,
        noun: &str,
        fill: &mut dyn FnMut(Difference) -> Id,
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
