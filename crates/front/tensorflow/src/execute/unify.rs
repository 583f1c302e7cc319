//! Finds one form for the values that meet where paths join: after branches, or at the top of a loop.

use wootz_ir::{Literal, Tensor, TensorType};

use super::{Executor, Id, List, Optional, Stacked, UNDEFINED, Value, tape};
use crate::Result;

/// A tensor in which the paths differ.
pub(super) struct Difference {
    pub ty: TensorType,
    /// What each path has there. A list's buffer may be shorter than the type.
    pub sources: Vec<Option<Id>>,
}

impl Executor<'_> {
    /// The value that stands for any of `values`, with a tensor from `fill` for each slot. What the paths
    /// agree on stays known.
    pub(super) fn unify(&self, values: &[&Value], fill: &mut dyn FnMut(Difference) -> Id) -> Result<Value> {
        let defined =
            Vec::from_iter(values.iter().copied().filter(|value| !matches!(value, Value::Undefined(_))));
        let first = match defined.first() {
            Some(first) if !values.iter().all(|value| value == first) => *first,
            _ => return Ok(values[0].clone()),
        };
        if let Some(other) = defined.iter().find(|other| other.kind() != first.kind()) {
            return Err(invalid!("{} meets {}", first.kind(), other.kind()));
        }
        match first {
            Value::Tensor(_) | Value::Stacked(_) => self.unify_tensors(values, fill),
            Value::List(first) => {
                let lists = Vec::from_iter(values.iter().map(|value| match value {
                    Value::List(list) => Some(&**list),
                    _ => None,
                }));
                let mut unified = List::clone(first);
                for list in lists.iter().flatten() {
                    ensure!(list.element == unified.element, "lists of different types meet");
                    unified.shape = unified.shape.common(&list.shape);
                    unified.most = unified.most.max(list.most);
                    unified.limit = unified.limit.zip(list.limit).map(|(a, b)| a.max(b));
                    unified.has_gaps |= list.has_gaps;
                    unified.was_popped |= list.was_popped;
                }
                unified.length = self.unify_parts(&lists, |list| Some(&list.length), fill)?;
                unified.items = self.unify_parts(&lists, |list| Some(&list.items), fill)?;
                Ok(unified.into())
            }
            Value::Optional(_) => {
                let optionals = Vec::from_iter(values.iter().map(|value| match value {
                    Value::Optional(optional) => Some(&**optional),
                    _ => None,
                }));
                let is_present = self.unify_parts(&optionals, |optional| Some(&optional.is_present), fill)?;
                let count =
                    optionals.iter().flatten().map(|optional| optional.parts.len()).max().unwrap_or(0);
                let part = |index| self.unify_parts(&optionals, |optional| optional.parts.get(index), fill);
                Ok(Optional { is_present, parts: (0..count).map(part).collect::<Result<_>>()? }.into())
            }
            _ if defined.iter().all(|other| *other == first) => Ok(first.clone()),
            _ => Err(unsupported!("{} cannot be chosen at run time", first.kind()).unless_unrolled()),
        }
    }

    fn unify_parts<'v, T>(
        &self,
        wholes: &[Option<&'v T>],
        part: impl Fn(&'v T) -> Option<&'v Value>,
        fill: &mut dyn FnMut(Difference) -> Id,
    ) -> Result<Value> {
        self.unify(
            &Vec::from_iter(wholes.iter().map(|whole| whole.and_then(&part).unwrap_or(&UNDEFINED))),
            fill,
        )
    }

    fn unify_tensors(&self, values: &[&Value], fill: &mut dyn FnMut(Difference) -> Id) -> Result<Value> {
        let leaves = Vec::from_iter(values.iter().map(|value| self.as_stacked(value)));
        let mut defined = leaves.iter().flatten();
        let Stacked { buffer: first, depth, mut uniform } = defined.next().expect("one is a tensor").clone();
        let mut ty = self.builder.tensor(first).ty();
        for leaf in defined {
            ty = self.widened(ty, depth, leaf)?;
            uniform = uniform.filter(|uniform| leaf.uniform.as_ref() == Some(uniform));
        }
        let slot = Difference {
            ty,
            sources: leaves.iter().map(|leaf| leaf.as_ref().map(|leaf| leaf.buffer)).collect(),
        };
        Ok(match (depth, uniform) {
            (0, Some(literal)) => Value::Tensor(self.as_constant(first, literal)),
            (0, None) => Value::Tensor(fill(slot)),
            (_, uniform) => Value::Stacked(Stacked { buffer: fill(slot), depth, uniform }),
        })
    }

    /// A tensor counts as stacked in no list.
    pub(super) fn as_stacked(&self, value: &Value) -> Option<Stacked> {
        match value {
            &Value::Tensor(buffer) => Some(Stacked { buffer, depth: 0, uniform: self.known(buffer) }),
            Value::Stacked(stacked) => Some(stacked.clone()),
            _ => None,
        }
    }

    /// A known value as a constant, which any region may use.
    fn as_constant(&self, value: Id, literal: Literal) -> Id {
        let is_constant = tape::constant(&self.builder.so_far(), value).is_some();
        if is_constant { value } else { self.builder.constant(literal).value() }
    }

    /// Two tensors, or two buffers made equally long.
    pub(crate) fn aligned(&self, a: &Value, b: &Value) -> Result<[Tensor<'_>; 2]> {
        let (Some(a), Some(b)) = (self.as_stacked(a), self.as_stacked(b)) else {
            return Err(invalid!("{} meets {}", a.kind(), b.kind()));
        };
        let ty = self.widened(self.builder.tensor(a.buffer).ty(), a.depth, &b)?;
        Ok([a, b].map(|leaf| tape::conformed(&self.builder, Some(leaf.buffer), &ty)))
    }

    /// The type of a buffer that is stacked `depth` deep, with room for `leaf` too.
    fn widened(&self, mut ty: TensorType, depth: usize, leaf: &Stacked) -> Result<TensorType> {
        let other = self.builder.tensor(leaf.buffer).ty();
        if leaf.depth != depth || other.element != ty.element || other.dims[depth..] != ty.dims[depth..] {
            let item = |ty: &TensorType, depth: usize| ty.with_dims(&ty.dims[depth..]);
            let (ours, theirs) = (item(&ty, depth), item(&other, leaf.depth));
            let error =
                unsupported!("it may be a {ours} or a {theirs}, but shapes must be known at compile time");
            return Err(error.unless_unrolled());
        }
        ty.dims.iter_mut().zip(other.dims).for_each(|(size, other)| *size = other.max(*size));
        Ok(ty)
    }

    /// `on_true` if the scalar `predicate` holds, and otherwise `on_false`.
    pub(super) fn select(&self, predicate: Id, on_true: &Value, on_false: &Value) -> Result<Value> {
        self.unify(&[on_true, on_false], &mut |Difference { ty, sources }| {
            let [on_true, on_false] = [0, 1].map(|path| tape::conformed(&self.builder, sources[path], &ty));
            self.builder.tensor(predicate).select(on_true, on_false).value()
        })
    }
}
