//! Closes regions over the values that they use from outside.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Builder, Dims, Function, Literal, Op, TensorType, Value, Values};

use super::Scope;
use crate::Result;
use crate::tree::{Region, ValueId};

enum Leaf {
    /// A position in [`Captures::passed`].
    Passed(usize),
    /// Made again inside, where it can fold. A scalar may be repeated to a shape.
    Constant(Literal, Dims),
}

#[derive(Default)]
pub(super) struct Captures {
    values: Vec<(ValueId, Vec<Leaf>)>,
    /// What the op must pass to its functions, after their own arguments.
    pub passed: Vec<(Value, TensorType)>,
}

impl Captures {
    /// All that any of `regions` captures. `constant` may know more values than the literal ones.
    pub(super) fn of(
        scope: &Scope,
        regions: &[Region],
        constant: impl Fn(Value) -> Option<Literal>,
    ) -> Result<Self> {
        let mut captures = Self::default();
        let (mut seen, mut positions) = (FxHashSet::default(), FxHashMap::default());
        let function = scope.builder.so_far();
        for captured in regions.iter().flat_map(Region::captures).filter(|&value| seen.insert(value)) {
            let leaves = scope.leaves(captured)?.iter().map(|&value| {
                let ty = function.ty(value);
                match literal(&function, value).or_else(|| constant(value)) {
                    Some(literal) => Leaf::Constant(literal, ty.dims.clone()),
                    None => Leaf::Passed(*positions.entry(value).or_insert_with(|| {
                        captures.passed.push((value, ty.clone()));
                        captures.passed.len() - 1
                    })),
                }
            });
            let leaves = leaves.collect();
            captures.values.push((captured, leaves));
        }
        Ok(captures)
    }

    /// Defines the captured values in the function that a region becomes.
    pub(super) fn enter(&self, builder: &Builder) -> Vec<(ValueId, Values)> {
        let parameters: Vec<_> = self.passed.iter().map(|(_, ty)| builder.parameter(ty.clone())).collect();
        let define = |leaf: &Leaf| match leaf {
            Leaf::Passed(position) => parameters[*position].value(),
            Leaf::Constant(literal, dims) if literal.ty().dims == *dims => {
                builder.constant(literal.clone()).value()
            }
            Leaf::Constant(scalar, dims) => builder.constant(scalar.clone()).splat(dims).value(),
        };
        self.values.iter().map(|(value, leaves)| (*value, leaves.iter().map(define).collect())).collect()
    }
}

/// The constant that `value` is, or the scalar constant that it repeats.
fn literal(function: &Function, value: Value) -> Option<Literal> {
    let mut node = function.producer(value)?;
    if matches!(&node.op, Op::Broadcast { axes, .. } if axes.is_empty()) {
        node = function.producer(node.operands[0])?;
    }
    if let Op::Constant(literal) = &node.op { Some(literal.clone()) } else { None }
}
