//! TensorLists.

use wootz_ir::{ElementType, Extent, Tensor};

use super::sequence::{self, Sequence};
use super::shapes::integers;
use crate::Result;
use crate::attr::RawType;
use crate::context::Context;
use crate::execute::Value;
use crate::table::{OpRow, general, many, one};
use crate::types::{self, PartialShape};

pub(super) const OPS: &[OpRow] = &[
    general("EmptyTensorList(const element_shape, size max_num_elements) -> handle", |cx| {
        let mut list = Sequence::new(cx, element(cx)?, shape(cx, 0)?, 0)?;
        // A negative limit is none, and so is one that may be anything.
        let limit = cx.range(cx.input(1)).ok().filter(|range| range.min >= 0 && range.max < i32::MAX.into());
        list.list.limit = limit.map(|range| range.max as usize);
        Ok(vec![list.into()])
    }),
    general("TensorListReserve(const element_shape, size num_elements) -> handle", |cx| {
        let count = if cx.is_constant(1) { Extent::fixed(size(cx, 1)?) } else { cx.count(1, "items")? };
        Ok(vec![Sequence::new(cx, element(cx)?, shape(cx, 0)?, count.bound)?.with_length(count).into()])
    }),
    general("TensorListFromTensor(tensor, const element_shape) -> output_handle", |cx| {
        let x = cx.executor.padded(cx.input(0))?;
        cx.require_fixed(cx.input(0), 1..x.lengths.len())?;
        let list = Sequence::from_tensor(cx, x.zeroed(x.axes()), shape(cx, 1)?)?;
        Ok(vec![list.with_length(x.extent(0)).into()])
    }),
    general("TensorListSplit(tensor, const element_shape, const lengths) -> output_handle", |cx| {
        Ok(vec![
            Sequence::from_tensor(cx, sequence::split(cx.input(0), &cx.sizes(2)?)?, shape(cx, 1)?)?.into(),
        ])
    }),
    general("TensorListScatter(tensor, const indices, const element_shape) -> output_handle", |cx| {
        scattered(cx, None)
    }),
    general(
        "TensorListScatterV2(tensor, const indices, const element_shape, const num_elements) -> output_handle",
        |cx| scattered(cx, usize::try_from(cx.integer(3)?).ok()),
    ),
    general("TensorListScatterIntoExistingList(any input_handle, tensor, indices) -> output_handle", |cx| {
        let mut list = list(cx)?;
        if cx.known(cx.input(2).lt(list.length()?)).is_some_and(|inside| inside.bytes().contains(&0)) {
            list.reach(cx.input(2))?;
        }
        list.scatter(cx.input(2), cx.input(1), false)?;
        Ok(vec![list.into()])
    }),
    general("TensorListGetItem(any input_handle, index, element_shape) -> item", |cx| {
        Ok(vec![list(cx)?.get(cx.input(1), &shape(cx, 2)?)?])
    }),
    general(
        "TensorListSetItem(any input_handle, index, any item; resize_if_index_out_of_bounds=false) -> output_handle",
        |cx| {
            let mut list = list(cx)?;
            if cx.attr("resize_if_index_out_of_bounds")? {
                list.reach(cx.input(1))?;
            }
            list.set(cx.input(1), &cx.values()[2])?;
            Ok(vec![list.into()])
        },
    ),
    general("TensorListPushBack(any input_handle, any tensor) -> output_handle", |cx| {
        let mut list = list(cx)?;
        list.push(&cx.values()[1])?;
        Ok(vec![list.into()])
    }),
    general("TensorListPopBack(any input_handle, element_shape) -> output_handle, tensor", |cx| {
        let mut list = list(cx)?;
        let item = list.pop(&shape(cx, 1)?)?;
        Ok(vec![list.into(), item])
    }),
    general("TensorListResize(any input_handle, const size) -> output_handle", |cx| {
        let mut list = list(cx)?;
        list.resize(size(cx, 1)?)?;
        Ok(vec![list.into()])
    }),
    one("TensorListStack(any input_handle, element_shape; num_elements=-1) -> tensor", |cx| {
        list(cx)?.stack(&shape(cx, 1)?, usize::try_from(cx.attr::<i64>("num_elements")?).ok())
    }),
    one("TensorListGather(any input_handle, indices, element_shape) -> values", |cx| {
        list(cx)?.gather(cx.input(1), &shape(cx, 2)?)
    }),
    many("TensorListConcat(any input_handle; element_shape=?) -> tensor, lengths", |cx| {
        list(cx)?.concatenate(&cx.attr("element_shape")?)
    }),
    many(
        "TensorListConcatV2(any input_handle, element_shape, const leading_dims) -> tensor, lengths",
        |cx| {
            let mut shape = shape(cx, 1)?;
            if let Some(first) = shape.0.as_mut().and_then(|sizes| sizes.first_mut()) {
                *first = first.or(cx.sizes(2)?.first().copied());
            }
            list(cx)?.concatenate(&shape)
        },
    ),
    one("TensorListLength(any input_handle) -> length", |cx| list(cx)?.length()),
    one("TensorListElementShape(any input_handle) -> element_shape", element_shape),
];

/// Absent if the items are lists or Optionals.
pub(super) fn element_of(cx: Context, attribute: &str) -> Result<Option<ElementType>> {
    let is_tensor = |&RawType(ty): &RawType| ty != types::VARIANT && ty != types::RESOURCE;
    cx.optional_attr(attribute)?.filter(is_tensor).map(|RawType(ty)| types::element_type(ty)).transpose()
}

fn element(cx: Context) -> Result<Option<ElementType>> {
    element_of(cx, "element_dtype")
}

fn list(cx: Context) -> Result<Sequence> {
    let list = Sequence::of(cx, &cx.values()[0])?;
    list.expect_element(element(cx)?)?;
    Ok(list)
}

/// An `element_shape` input, in which -1 is unknown. If only a run knows it, the items decide.
fn shape(cx: Context, index: usize) -> Result<PartialShape> {
    let is_given = cx.input(index).rank() == 1 && cx.constant(index).is_ok();
    Ok(if is_given { PartialShape::from_sizes(cx.integers(index)?) } else { PartialShape(None) })
}

pub(super) fn size(cx: Context, index: usize) -> Result<usize> {
    let size = cx.integer(index)?;
    usize::try_from(size).map_err(|_| invalid!("a list cannot have {size} items"))
}

fn scattered(cx: Context, length: Option<usize>) -> Result<Vec<Value>> {
    let reached = || Ok::<_, crate::Error>(cx.sizes(1)?.into_iter().max().map_or(0, |last| last + 1));
    let mut list =
        Sequence::new(cx, Some(cx.input(0).element()), shape(cx, 2)?, length.map_or_else(reached, Ok)?)?;
    list.scatter(cx.input(1), cx.input(0), false)?;
    Ok(vec![list.into()])
}

fn element_shape(cx: Context) -> Result<Tensor> {
    let element = cx.attr("shape_type")?;
    match list(cx)?.list.shape.0 {
        None => integers(cx.builder(), element, &[], [-1]),
        Some(sizes) => integers(
            cx.builder(),
            element,
            &[sizes.len()],
            sizes.iter().map(|size| size.map_or(-1, |size| size as i64)),
        ),
    }
}
