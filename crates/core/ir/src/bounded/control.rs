//! Calls, branches and loops. Each length goes in and out of a function right after its buffer.

use super::{Padded, Remover};
use crate::ElementType::I32;
use crate::{Builder, Computation, Dims, Op, Result, Tensor, TensorType};

/// A function that takes and returns lengths.
#[derive(Clone)]
pub(super) struct Threaded {
    computation: Computation,
    /// The bounded axes of each result.
    results: Vec<Dims>,
}

fn axes_of(values: &[Padded]) -> Vec<Dims> {
    values.iter().map(Padded::axes).collect()
}

/// Each buffer, and then its sizes along the given axes, which include the bounded ones.
fn flattened<'b>(values: &[Padded<'b>], axes: &[Dims]) -> Vec<Tensor<'b>> {
    let mut flat = Vec::new();
    for (x, axes) in values.iter().zip(axes) {
        flat.push(x.buffer);
        flat.extend(axes.iter().map(|&axis| x.size(axis)));
    }
    flat
}

fn unflattened<'b>(flat: Vec<Tensor<'b>>, axes: &[Dims]) -> Vec<Padded<'b>> {
    let mut flat = flat.into_iter();
    let next = |axes: &Dims| {
        let mut x = Padded::whole(flat.next()?);
        axes.iter().for_each(|&axis| x.lengths[axis] = flat.next());
        Some(x)
    };
    axes.iter().map_while(next).collect()
}

/// Adds the axes of `more` to those of `all`, and tells whether any was new.
fn extend(all: &mut [Dims], more: &[Dims]) -> bool {
    let mut has_grown = false;
    for (axes, more) in all.iter_mut().zip(more) {
        let before = axes.len();
        axes.extend_from_slice(more);
        axes.sort_unstable();
        axes.dedup();
        has_grown |= axes.len() > before;
    }
    has_grown
}

impl Threaded {
    /// The function, returning a length for each of the given axes.
    fn returning(&self, axes: &[Dims]) -> Result<Computation> {
        let function = &self.computation;
        if self.results == axes {
            return Ok(function.clone());
        }
        Builder::try_function(function.name(), &function.types(function.parameters()), |builder, x| {
            Ok(flattened(&unflattened(builder.expand(function, x)?, &self.results), axes))
        })
    }
}

impl Remover {
    /// `function`, for parameters with these bounded axes.
    fn threaded(&mut self, function: &Computation, axes: &[Dims]) -> Result<Threaded> {
        let key = (function.clone(), axes.to_vec());
        if let Some(done) = self.functions.get(&key) {
            return Ok(done.clone());
        }
        let mut types = Vec::new();
        for (ty, axes) in function.types(function.parameters()).into_iter().zip(axes) {
            types.push(ty);
            types.extend(axes.iter().map(|_| TensorType::scalar(I32)));
        }
        let mut results = Vec::new();
        let computation = Builder::try_function(function.name(), &types, |builder, x| {
            let values = self.inline(builder, function, unflattened(x.to_vec(), axes))?;
            results = axes_of(&values);
            Ok(flattened(&values, &results))
        })?;
        Ok(self.functions.entry(key).or_insert(Threaded { computation, results }).clone())
    }

    pub(super) fn call<'b>(
        &mut self,
        builder: &'b Builder,
        callee: &Computation,
        x: &[Padded<'b>],
    ) -> Result<Vec<Padded<'b>>> {
        let axes = axes_of(x);
        let Threaded { computation, results } = self.threaded(callee, &axes)?;
        Ok(unflattened(builder.apply_many(Op::Call(computation), &flattened(x, &axes))?, &results))
    }

    /// An axis of a result is bounded if it is in any branch.
    pub(super) fn case<'b>(
        &mut self,
        builder: &'b Builder,
        branches: &[Computation],
        x: &[Padded<'b>],
    ) -> Result<Vec<Padded<'b>>> {
        let axes = axes_of(x);
        let branches =
            branches.iter().map(|branch| self.threaded(branch, &axes[1..])).collect::<Result<Vec<_>>>()?;
        let mut results = branches[0].results.clone();
        branches.iter().for_each(|branch| _ = extend(&mut results, &branch.results));
        let branches = branches.iter().map(|branch| branch.returning(&results)).collect::<Result<_>>()?;
        Ok(unflattened(builder.apply_many(Op::Case { branches }, &flattened(x, &axes))?, &results))
    }

    /// An axis of the state is bounded if it is at the start or after any trip.
    pub(super) fn while_loop<'b>(
        &mut self,
        builder: &'b Builder,
        condition: &Computation,
        body: &Computation,
        x: &[Padded<'b>],
    ) -> Result<Vec<Padded<'b>>> {
        let mut axes = axes_of(x);
        let mut trip = self.threaded(body, &axes)?;
        while extend(&mut axes, &trip.results) {
            trip = self.threaded(body, &axes)?;
        }
        let state = &axes[..trip.results.len()];
        let op = Op::While {
            condition: self.threaded(condition, &axes)?.computation,
            body: trip.returning(state)?,
        };
        Ok(unflattened(builder.apply_many(op, &flattened(x, &axes))?, state))
    }
}
