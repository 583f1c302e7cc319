//! TF1's TensorArrays and stacks, which are resources that hold a list.
//!
//! A `flow` only puts ops in order, which its edge does.

use wootz_ir::{ElementType, Literal, Tensor};

use super::list::{element_of, size};
use super::sequence::{self, Sequence};
use crate::Result;
use crate::context::Context;
use crate::execute::{List, Resource, ResourceKind, UNDEFINED, Value};
use crate::table::{OpRow, effect, general, many, one};
use crate::types::PartialShape;

pub(super) const OPS: &[OpRow] = &[
    general("TensorArrayV3(const size; element_shape=?, dynamic_size=false) -> handle, flow", |cx| {
        let list = Sequence::new(cx, element_of(cx, "dtype")?, cx.attr("element_shape")?, size(cx, 0)?)?;
        let kind = ResourceKind::TensorArray { can_grow: cx.attr("dynamic_size")? };
        Ok(vec![create(cx, kind, list), cx.builder().constant(Literal::scalar(0f32)).into()])
    }),
    general("TensorArrayGradV3(any handle, flow_in) -> grad_handle, flow_out", |cx| {
        let array = TensorArrayHandle::open(cx)?.resource;
        let gradient = cx.executor.gradient(array, cx.attr("source")?);
        cx.executor.touch(gradient);
        Ok(vec![Value::Handle(gradient), cx.input(1).into()])
    }),
    one("TensorArrayWriteV3(any handle, index, value, flow_in) -> flow_out", |cx| {
        let ([index, value], mut array) = ([1, 2].map(|input| cx.input(input)), TensorArrayHandle::open(cx)?);
        let value = match array.kind {
            ResourceKind::Gradient { .. } => {
                cx.tensor(&array.list.get(index, &PartialShape::exactly(&value.dims()))?)? + value
            }
            _ => value,
        };
        array.reach(index)?;
        array.list.set(index, &value.into())?;
        array.store(cx).map(|()| cx.input(3))
    }),
    one("TensorArrayScatterV3(any handle, indices, value, flow_in) -> flow_out", |cx| {
        scatter(cx, cx.input(1), cx.input(2))
    }),
    one("TensorArraySplitV3(any handle, value, const lengths, flow_in) -> flow_out", |cx| {
        let sizes = cx.sizes(2)?;
        scatter(
            cx,
            cx.builder().iota(ElementType::I32, &[sizes.len()], 0),
            sequence::split(cx.input(1), &sizes)?,
        )
    }),
    general("TensorArrayReadV3(any handle, index, flow_in) -> value", |cx| {
        Ok(vec![TensorArrayHandle::open(cx)?.list.get(cx.input(1), &PartialShape(None))?])
    }),
    one("TensorArrayGatherV3(any handle, indices, flow_in; element_shape=?) -> value", |cx| {
        TensorArrayHandle::open(cx)?.list.gather(cx.input(1), &cx.attr("element_shape")?)
    }),
    many("TensorArrayConcatV3(any handle, flow_in) -> value, lengths", |cx| {
        TensorArrayHandle::open(cx)?.list.concatenate(&PartialShape(None))
    }),
    one("TensorArraySizeV3(any handle, flow_in) -> size", |cx| TensorArrayHandle::open(cx)?.list.length()),
    effect("TensorArrayCloseV3(any handle)", |cx| TensorArrayHandle::open(cx).map(drop)),
    general("StackV2(const max_size) -> handle", |cx| {
        let mut stack = Sequence::new(cx, element_of(cx, "elem_type")?, PartialShape(None), 0)?;
        stack.list.limit = usize::try_from(cx.integer(0)?).ok();
        Ok(vec![create(cx, ResourceKind::Stack, stack)])
    }),
    general("StackPushV2(any handle, any elem) -> output", |cx| {
        with_stack(cx, |stack| stack.push(&cx.values()[1]).map(|()| cx.values()[1].clone()))
    }),
    general("StackPopV2(any handle) -> elem", |cx| with_stack(cx, |stack| stack.pop(&PartialShape(None)))),
    effect("StackCloseV2(any handle)", |cx| with_stack(cx, |_| Ok(UNDEFINED)).map(drop)),
];

fn create(cx: Context, kind: ResourceKind, list: Sequence) -> Value {
    Value::Handle(cx.executor.add_resource(Resource {
        name: cx.site().node.name.clone(),
        kind,
        initial: list.into(),
    }))
}

fn held(cx: Context, resource: usize) -> Result<Sequence> {
    match cx.executor.get(resource) {
        Value::Undefined(_) => {
            let name = cx.executor.resource(resource).name;
            Err(unsupported!("`{name}` is used outside the branch or loop that makes it").unless_unrolled())
        }
        state => Sequence::of(cx, &state),
    }
}

/// The TensorArray that a node's first input is the handle of.
struct TensorArrayHandle<'b> {
    resource: usize,
    kind: ResourceKind,
    list: Sequence<'b>,
}

impl<'b> TensorArrayHandle<'b> {
    fn open(cx: Context<'b>) -> Result<Self> {
        let resource = cx.resource(0)?;
        let list = Self::list(cx, resource)?;
        list.expect_element(element_of(cx, "dtype")?)?;
        Ok(Self { resource, kind: cx.executor.resource(resource).kind, list })
    }

    /// A gradient is zeros of its array's form until it is written.
    fn list(cx: Context<'b>, resource: usize) -> Result<Sequence<'b>> {
        let is_blank = |resource| matches!(cx.executor.get(resource), Value::Undefined(_));
        let mut origin = resource;
        loop {
            match cx.executor.resource(origin) {
                Resource { kind: ResourceKind::Gradient { of, .. }, .. } if is_blank(origin) => origin = of,
                Resource {
                    kind: ResourceKind::Gradient { .. } | ResourceKind::TensorArray { .. }, ..
                } => break,
                Resource { name, .. } => return Err(invalid_argument!("`{name}` is not a TensorArray")),
            }
        }
        let mut list = held(cx, origin)?;
        if origin != resource {
            let shape = list.item_type(&PartialShape(None))?.map(|item| PartialShape::exactly(&item.dims));
            // Its length is a constant, as it may be made in a branch or a loop and outlive that.
            list = Sequence::new(cx, list.list.element, shape.unwrap_or_default(), list.constant_length()?)?;
        }
        Ok(list)
    }

    fn reach(&mut self, indices: Tensor<'b>) -> Result<()> {
        if self.kind == (ResourceKind::TensorArray { can_grow: true }) {
            self.list.reach(indices)
        } else {
            Ok(())
        }
    }

    fn store(self, cx: Context) -> Result<()> {
        cx.executor.set(self.resource, List::into(self.list.list))
    }
}

fn scatter<'b>(cx: Context<'b>, indices: Tensor<'b>, values: Tensor<'b>) -> Result<Tensor<'b>> {
    let mut array = TensorArrayHandle::open(cx)?;
    array.reach(indices)?;
    array.list.scatter(indices, values, matches!(array.kind, ResourceKind::Gradient { .. }))?;
    array.store(cx).map(|()| cx.input(3))
}

fn with_stack<'b>(
    cx: Context<'b>,
    change: impl FnOnce(&mut Sequence<'b>) -> Result<Value>,
) -> Result<Vec<Value>> {
    let resource = cx.resource(0)?;
    let Resource { name, kind, .. } = cx.executor.resource(resource);
    if kind != ResourceKind::Stack {
        return Err(invalid_argument!("`{name}` is not a stack"));
    }
    let mut stack = held(cx, resource)?;
    stack.expect_element(element_of(cx, "elem_type")?)?;
    let output = change(&mut stack)?;
    cx.executor.set(resource, stack.into()).map(|()| vec![output])
}
