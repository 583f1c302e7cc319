//! Finds one form for the values that meet where paths join: after branches, or at the top of a loop.

use std::rc::Rc;

use wootz_ir::analysis::Range;
use wootz_ir::{ElementType, Literal, Tensor, TensorType};

use super::{Bounded, Executor, Id, LEAST_BOUND, List, Optional, Stacked, UNDEFINED, Value, tape};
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
            _ if defined.iter().any(|value| matches!(value, Value::Bounded(_))) => {
                self.unify_bounded(values, fill)
            }
            Value::Tensor(_) | Value::Stacked(_) => self.unify_tensors(values, false, fill),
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

    /// An axis is bounded if it is on any path, or if the paths differ in its size.
    fn unify_bounded(&self, values: &[&Value], fill: &mut dyn FnMut(Difference) -> Id) -> Result<Value> {
        let paths = Vec::from_iter(values.iter().map(|value| self.as_bounded(value)));
        let buffers =
            Vec::from_iter(paths.iter().map(|path| path.as_ref().map_or(&UNDEFINED, |path| &path.buffer)));
        let is_shared = buffers.iter().all(|buffer| *buffer == buffers[0]);
        let buffer = if is_shared { buffers[0].clone() } else { self.unify_tensors(&buffers, true, fill)? };
        let mut lengths = Vec::new();
        for axis in 0..paths.iter().flatten().next().map_or(0, |path| path.lengths.len()) {
            let bound = |path: &Bounded| {
                self.as_stacked(&path.buffer)
                    .map(|leaf| self.builder.tensor(leaf.buffer).size(leaf.depth + axis))
            };
            let first = paths.iter().flatten().find_map(bound);
            let is_fixed =
                paths.iter().flatten().all(|path| path.lengths[axis].is_none() && bound(path) == first);
            let sizes = paths
                .iter()
                .filter(|_| !is_fixed)
                .map(|path| path.as_ref().map_or(UNDEFINED, |path| self.length(path, axis)));
            let sizes = Vec::from_iter(sizes);
            lengths.push((!is_fixed).then(|| self.unify(&Vec::from_iter(&sizes), fill)).transpose()?);
        }
        Ok(Bounded { buffer, lengths }.into())
    }

    /// A tensor with fixed sizes counts as having no length.
    pub(super) fn as_bounded(&self, value: &Value) -> Option<Bounded> {
        if let Value::Bounded(bounded) = value {
            return Some(Bounded::clone(bounded));
        }
        let Stacked { buffer, depth, .. } = self.as_stacked(value)?;
        Some(Bounded {
            buffer: value.clone(),
            lengths: vec![None; self.builder.tensor(buffer).rank() - depth],
        })
    }

    /// The size of an axis, stacked as deeply as the buffer.
    fn length(&self, tensor: &Bounded, axis: usize) -> Value {
        let fixed = || {
            let Stacked { buffer, depth, .. } = self.as_stacked(&tensor.buffer)?;
            let dims = self.builder.tensor(buffer).dims();
            let size = self.builder.index(ElementType::I32, dims[depth + axis]);
            let all = Stacked {
                buffer: size.splat(&dims[..depth]).value(),
                depth,
                ..self.as_stacked(&size.into())?
            };
            Some(if depth == 0 { size.into() } else { Value::Stacked(all) })
        };
        tensor.lengths[axis].clone().or_else(fixed).unwrap_or(UNDEFINED)
    }

    /// Buffers of bounded tensors may differ along any axis.
    fn unify_tensors(
        &self,
        values: &[&Value],
        are_buffers: bool,
        fill: &mut dyn FnMut(Difference) -> Id,
    ) -> Result<Value> {
        let leaves = Vec::from_iter(values.iter().map(|value| self.as_stacked(value)));
        let mut defined = leaves.iter().flatten();
        let Stacked { buffer: first, depth, mut uniform, mut ranges } =
            defined.next().expect("one is a tensor").clone();
        let mut ty = self.builder.tensor(first).ty();
        for leaf in defined {
            ty = self.widened(ty, depth, leaf, are_buffers)?;
            ranges = ranges.zip(leaf.ranges.clone()).and_then(|(ours, theirs)| wider(ours, theirs));
            uniform = uniform.filter(|uniform| leaf.uniform.as_ref() == Some(uniform));
        }
        let slot = Difference {
            ty,
            sources: leaves.iter().map(|leaf| leaf.as_ref().map(|leaf| leaf.buffer)).collect(),
        };
        Ok(match (depth, uniform) {
            (0, Some(literal)) => Value::Tensor(self.as_constant(first, literal)),
            (0, None) => Value::Tensor(fill(slot)),
            (_, uniform) => Value::Stacked(Stacked { buffer: fill(slot), depth, uniform, ranges }),
        })
    }

    /// A tensor counts as stacked in no list.
    pub(super) fn as_stacked(&self, value: &Value) -> Option<Stacked> {
        match value {
            &Value::Tensor(buffer) => Some(Stacked {
                buffer,
                depth: 0,
                uniform: self.known(buffer),
                ranges: self.ranges(buffer).map(Into::into),
            }),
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
        let ty = self.widened(self.builder.tensor(a.buffer).ty(), a.depth, &b, false)?;
        Ok([a, b].map(|leaf| tape::conformed(&self.builder, Some(leaf.buffer), &ty)))
    }

    /// The type of a buffer that is stacked `depth` deep, with room for `leaf` too.
    fn widened(
        &self,
        mut ty: TensorType,
        depth: usize,
        leaf: &Stacked,
        is_bounded: bool,
    ) -> Result<TensorType> {
        let other = self.builder.tensor(leaf.buffer).ty();
        let fits = || other.rank() == ty.rank() && (is_bounded || other.dims[depth..] == ty.dims[depth..]);
        if leaf.depth != depth || other.element != ty.element || !fits() {
            let item = |ty: &TensorType, depth: usize| ty.with_dims(&ty.dims[depth..]);
            let (ours, theirs) = (item(&ty, depth), item(&other, leaf.depth));
            let error =
                unsupported!("it may be a {ours} or a {theirs}, but shapes must be known at compile time");
            return Err(error.unless_unrolled());
        }
        for (axis, other) in other.dims.into_iter().enumerate() {
            let least = if axis >= depth && other != ty.dims[axis] { LEAST_BOUND } else { 0 };
            ty.dims[axis] = ty.dims[axis].max(other).max(least);
        }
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

/// The ranges that hold the others, if either do. A union could grow on every pass over a loop.
fn wider(a: Rc<[Range]>, b: Rc<[Range]>) -> Option<Rc<[Range]>> {
    let holds = |a: &[Range], b: &[Range]| a.len() == b.len() && a.iter().zip(b).all(|(a, &b)| a.contains(b));
    if holds(&a, &b) { Some(a) } else { holds(&b, &a).then_some(b) }
}
