//! Constants, and questions about shapes.

use wootz_ir::{ElementType, Extent, Tensor};

use super::shapes::shape_vector;
use crate::Result;
use crate::context::Context;
use crate::execute::Value;
use crate::proto::TensorProto;
use crate::table::{OpRow, general, many, one};
use crate::types;

pub(super) const OPS: &[OpRow] = &[
    general("Const() -> output", |cx| Ok(vec![constant(cx)?])),
    one("Shape(shape input; out_type=int32) -> output", |cx| shape(cx, cx.input(0))),
    many("ShapeN(shape input*N; out_type=int32) -> output*N", |cx| {
        cx.list("input").into_iter().map(|x| shape(cx, x)).collect()
    }),
    one("Size(shape input; out_type=int32) -> output", |cx| {
        Ok(cx.shape_tensor(cx.attr("out_type")?, &[Extent::product(&cx.extents(cx.input(0))?)])?.reshape(&[]))
    }),
    one("Rank(shape input) -> output", |cx| {
        Ok(shape_vector(cx.builder(), ElementType::I32, &[cx.input(0).rank()])?.reshape(&[]))
    }),
];

fn constant(cx: Context) -> Result<Value> {
    const MAX_REPEATS: usize = 1024;
    let tensor: &TensorProto = cx.attr("value")?;
    if tensor.dtype == types::STRING {
        return Ok(Value::Text(String::from_utf8_lossy(&tensor.string_val.join(&b' ')).into()));
    }
    let (builder, dims) = (cx.builder(), types::known_dims(&tensor.tensor_shape)?);
    if tensor.tensor_content.is_empty() {
        // A few bytes can stand for a vast tensor, which is not written out.
        let (ty, start, last) = types::abridged(tensor)?;
        let (listed, repeats) = (start.ty().count(), ty.count() - start.ty().count());
        if listed == 0 {
            return Ok(builder.constant(last).splat(&dims).into());
        } else if repeats > MAX_REPEATS {
            let parts = [builder.constant(start), builder.constant(last).splat(&[repeats])];
            return Ok(builder.concatenate(&parts, 0).reshape(&dims).into());
        }
    }
    Ok(builder.constant(types::literal(tensor)?).into())
}

fn shape<'b>(cx: Context<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    cx.shape_tensor(cx.attr("out_type")?, &cx.extents(x)?)
}
