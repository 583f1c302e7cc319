//! A case whose branches each take arguments of their own.
//!
//! Every branch of an [`Op::Case`] takes every argument, so `n` branches with one each have `n²` parameters. A
//! wide one is therefore a tree of narrow ones, each of which is given only what its own branches take.

use rustc_hash::FxHashMap;

use crate::{Builder, Computation, Op, Result, Tensor, Value};

/// The most branches of one case in a tree.
const FAN_OUT: usize = 16;
/// A case with no more parameters than this for each one that is used stays whole.
const MOST_WASTE: usize = 16;

pub struct Branch {
    pub function: Computation,
    pub arguments: Vec<Value>,
}

impl Builder {
    /// Runs the branch that the `i32` `index` picks, or the last if it is out of range.
    pub fn switch<'b>(&'b self, index: Tensor<'b>, branches: &[Branch]) -> Result<Vec<Tensor<'b>>> {
        let used: usize = branches.iter().map(|branch| branch.arguments.len() + 1).sum();
        if branches.len() * Arguments::of(branches).values.len() <= MOST_WASTE * used {
            return self.case(index, branches);
        }
        let span = branches.len().div_ceil(FAN_OUT);
        let last = branches.len() as i64 - 1;
        let index = (index.ge(0) & index.le(last)).select(index, last);
        let within = index % span as i64;
        let group = |branches: &[Branch]| {
            let (arguments, inner) = (Arguments::of(branches), Builder::new("branches"));
            inner.set_location(self.location());
            let (index, parameters) = (inner.parameter(index.ty()), arguments.declare(self, &inner));
            let rebound = |own: &Branch| Branch {
                function: own.function.clone(),
                arguments: arguments.pick(&parameters, &own.arguments),
            };
            let results = inner.switch(index, &Vec::from_iter(branches.iter().map(rebound)))?;
            let results = Vec::from_iter(results.into_iter().map(Tensor::value));
            let arguments = [&[within.value()], &arguments.values[..]].concat();
            Ok(Branch { function: inner.finish(&results)?, arguments })
        };
        self.case(index / span as i64, &branches.chunks(span).map(group).collect::<Result<Vec<_>>>()?)
    }

    fn case<'b>(&'b self, index: Tensor<'b>, branches: &[Branch]) -> Result<Vec<Tensor<'b>>> {
        let arguments = Arguments::of(branches);
        let shared = branches
            .first()
            .map(|first| &first.arguments)
            .filter(|&own| branches.iter().all(|other| other.arguments == *own));
        let taking_all = |Branch { function, arguments: own }: &Branch| {
            if shared.is_some() {
                return Ok(function.clone());
            }
            let inner = Builder::new(function.name());
            let results = inner.inline(function, &arguments.pick(&arguments.declare(self, &inner), own))?;
            inner.finish(&results)
        };
        let op = Op::Case { branches: branches.iter().map(taking_all).collect::<Result<_>>()? };
        let operands = [index]
            .into_iter()
            .chain(shared.unwrap_or(&arguments.values).iter().map(|&value| self.tensor(value)));
        self.apply_many(op, &Vec::from_iter(operands))
    }
}

/// The distinct arguments of some branches.
#[derive(Default)]
struct Arguments {
    values: Vec<Value>,
    positions: FxHashMap<Value, usize>,
}

impl Arguments {
    fn of(branches: &[Branch]) -> Self {
        let mut all = Self::default();
        for &value in branches.iter().flat_map(|branch| &branch.arguments) {
            all.positions.entry(value).or_insert_with(|| {
                all.values.push(value);
                all.values.len() - 1
            });
        }
        all
    }

    /// A parameter of `inner` for each.
    fn declare(&self, outer: &Builder, inner: &Builder) -> Vec<Value> {
        self.values.iter().map(|&value| inner.parameter(outer.tensor(value).ty()).value()).collect()
    }

    /// Those of the declared `parameters` that stand for `own`.
    fn pick(&self, parameters: &[Value], own: &[Value]) -> Vec<Value> {
        own.iter().map(|value| parameters[self.positions[value]]).collect()
    }
}
