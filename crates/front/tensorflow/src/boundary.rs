//! How arguments become the executor's values, and how resources leave as tensors.

use wootz_ir::{Literal, Tensor, TensorType};
use wootz_source::{Argument, Resource as ResourceType, ResourceKind as Kind, Update};

use crate::Result;
use crate::execute::{Executor, List, Resource, ResourceKind, Stacked, Value};
use crate::types::PartialShape;

/// The value of an argument, whose parameters are `tensors`.
pub(crate) fn enter(
    executor: &Executor,
    name: &str,
    argument: &Argument,
    tensors: &[Tensor],
    earlier: &[Value],
) -> Result<Value> {
    let ResourceType { kind, value: item, gradients } = match argument {
        Argument::Constant(literal) => return Ok(executor.builder.constant(literal.clone()).into()),
        Argument::Parameter(_) => return Ok(tensors[0].into()),
        Argument::SameAs(first) => {
            return match earlier.get(*first) {
                Some(&(Value::Handle(resource) | Value::Reference(resource))) => Ok(Value::Handle(resource)),
                _ => Err(invalid_argument!(
                    "`{name}` is given as argument {first}, which is no earlier resource"
                )),
            };
        }
        Argument::Resource(resource) => resource,
    };
    let count = |count: usize| {
        let count = i32::try_from(count).map_err(|_| invalid_argument!("`{name}` cannot have {count} items"));
        count.map(|count| Value::from(executor.builder.constant(Literal::scalar(count))))
    };
    let list = |length: Value, most: usize, buffer: Option<&Tensor>| {
        let shape = item.as_ref().map(|item| PartialShape::exactly(&item.dims)).unwrap_or_default();
        let mut list = List::new(length, most, item.as_ref().map(|item| item.element), shape);
        if let Some(buffer) = buffer {
            list.items = Value::Stacked(Stacked::new(buffer.value(), 1));
        }
        list
    };
    let add =
        |kind, list: List| executor.add_resource(Resource { name: name.into(), kind, initial: list.into() });
    Ok(Value::Handle(match *kind {
        Kind::Variable => executor.add_resource(executor.variable(name, tensors.first().copied())),
        Kind::TensorArray { size } => {
            let length = count(size)?;
            let with_gaps = |buffer| List { has_gaps: true, ..list(length.clone(), size, buffer) };
            let array = add(ResourceKind::TensorArray { can_grow: false }, with_gaps(tensors.first()));
            for (source, buffer) in gradients.iter().zip(tensors.iter().skip(1)) {
                executor.set(executor.gradient(array, source), with_gaps(Some(buffer)).into())?;
            }
            array
        }
        Kind::Stack { capacity } => {
            let length = tensors.get(1).map_or_else(|| count(0), |&length| Ok(length.into()))?;
            add(
                ResourceKind::Stack,
                List { limit: Some(capacity), ..list(length, capacity, tensors.first()) },
            )
        }
    }))
}

/// What has become of the resource that was argument `argument`, and its tensors, unless it is untouched.
pub(crate) fn leave<'b>(
    executor: &'b Executor,
    argument: usize,
    before: &ResourceType,
    resource: usize,
) -> Result<Option<(Update, Vec<Tensor<'b>>)>> {
    let Resource { name, initial, .. } = executor.resource(resource);
    let gradients = executor.gradients(resource);
    let touched = gradients.iter().filter(|(_, gradient)| executor.is_touched(*gradient));
    let gradients_touched = Vec::from_iter(touched.map(|(source, _)| source.clone()));
    if executor.get(resource) == initial && gradients_touched.is_empty() {
        return Ok(None);
    }
    let buffer = |resource: usize| match executor.get(resource) {
        Value::List(list) => match &list.items {
            Value::Stacked(stacked) => Some(executor.builder.tensor(stacked.buffer)),
            _ => None,
        },
        _ => None,
    };
    let item = |buffer: Tensor| buffer.ty().with_dims(&buffer.dims()[1..]);
    let (value, tensors): (TensorType, _) = match before.kind {
        Kind::Variable => {
            let (is_initialised, Some(value)) = executor.variable_state(resource)? else { return Ok(None) };
            let message = format!(
                "the variable `{name}` is initialised on some paths of the function, but not on this one"
            );
            executor.check(None, is_initialised, &message)?;
            (value.ty(), vec![value])
        }
        Kind::TensorArray { size } => {
            let arrays = [resource].into_iter().chain(gradients.iter().map(|&(_, gradient)| gradient));
            let buffers = Vec::from_iter(arrays.map(buffer));
            let Some(&model) = buffers.iter().flatten().next() else { return Ok(None) };
            let filled = |buffer: Option<Tensor<'b>>| {
                buffer.unwrap_or_else(|| model.full_like(0.0)).slice_axis(0, 0..size)
            };
            (item(model), buffers.into_iter().map(filled).collect())
        }
        Kind::Stack { capacity } => {
            let (Some(items), Value::List(list)) = (buffer(resource), executor.get(resource)) else {
                return Ok(None);
            };
            let items = executor.lengthened(items, capacity).slice_axis(0, 0..capacity);
            (item(items), vec![items, executor.tensor(None, &list.length)?])
        }
    };
    let gradients = gradients.into_iter().map(|(source, _)| source).collect();
    let resource = ResourceType { kind: before.kind, value: Some(value), gradients };
    Ok(Some((Update { argument, resource, gradients_touched }, tensors)))
}
