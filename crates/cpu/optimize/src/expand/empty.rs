//! Removes the ops that read or make tensors with no elements.
//!
//! Afterwards an empty tensor is only a parameter, a constant, or an operand or result of control flow or
//! of a host call. The pass takes any op and adds no empty tensor, so it may run first and again last.

use wootz_ir::{
    Builder, Computation, Convolution, Dims, ElementType, IndexingAxes, Literal, Op, Result, Tensor,
    TensorType, WindowAxis, result_types,
};

use crate::rebuild::{Replacement, rebuild};
use crate::search::any_node;

pub fn run(function: &Computation) -> Result<Computation> {
    if !any_node(function, |function, node| {
        node.operands.iter().chain(&node.results).any(|&value| function.ty(value).count() == 0)
    }) {
        return Ok(function.clone());
    }
    rebuild(function, replace)
}

fn is_empty(x: &Tensor) -> bool {
    x.ty().count() == 0
}

fn zeros<'b>(builder: &'b Builder, ty: &TensorType) -> Result<Tensor<'b>> {
    Ok(match ty.count() {
        0 => builder.constant(Literal::from_bytes(ty.clone(), &[])?),
        _ => builder.zero(ty.element).splat(&ty.dims),
    })
}

fn identity<'b>(builder: &'b Builder, ty: &TensorType) -> Result<Tensor<'b>> {
    if ty.count() == 0 {
        return zeros(builder, ty);
    }
    let along = |back| builder.iota(ElementType::I64, &ty.dims, ty.rank() - back);
    Ok(along(1).eq(along(2)).select(builder.full(ty, 1.0), 0.0))
}

fn replace<'b>(builder: &'b Builder, op: &Op, operands: &[Tensor<'b>]) -> Replacement<'b> {
    if op.is_control_flow() || op.is_host_call() || matches!(op, Op::Constant(_)) {
        return Ok(None);
    }
    let operand_types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
    let types = result_types(op, &operand_types.iter().collect::<Vec<_>>())?;
    if operand_types.iter().chain(&types).all(|ty| ty.count() > 0) {
        return Ok(None);
    }
    let all_zeros = || types.iter().map(|ty| zeros(builder, ty)).collect::<Result<Vec<_>>>();
    if types.iter().all(|ty| ty.count() == 0) {
        return all_zeros().map(Some);
    }

    let (dims, count) = (&types[0].dims, types.len());
    let present: Vec<_> = operands.iter().copied().filter(|operand| !is_empty(operand)).collect();
    Ok(Some(match op {
        Op::Barrier => {
            let mut hidden = builder.apply_many(Op::Barrier, &present)?.into_iter();
            operands.iter().filter_map(|x| if is_empty(x) { Some(*x) } else { hidden.next() }).collect()
        }
        Op::Concatenate { axis } => vec![builder.concatenate(&present, *axis)],
        Op::DynamicUpdateSlice => vec![operands[0]],
        Op::Pad(_) => vec![operands[1].splat(dims)],
        Op::SelectAndScatter { .. } => vec![operands[2].splat(dims)],
        Op::Reduce { .. } => operands[count..].iter().map(|initial| initial.splat(dims)).collect(),
        // The windows hold nothing but padding.
        Op::ReduceWindow { window, combiner } => {
            let padded: Dims = dims.iter().zip(window).map(|(&count, axis)| span(count, axis)).collect();
            let initial = &operands[count..];
            let padding: Vec<_> = initial.iter().map(|initial| initial.splat(&padded)).collect();
            let op =
                Op::ReduceWindow { window: WindowAxis::without_padding(window), combiner: combiner.clone() };
            builder.apply_many(op, &[&padding, initial].concat())?
        }
        // So do these, but an infinite weight still makes NaN of it.
        Op::Convolution(convolution) if !is_empty(&operands[1]) => {
            let Convolution { input, output, window, .. } = &**convolution;
            let mut padded = operands[0].ty();
            for ((&from, &to), axis) in input.spatial.iter().zip(&output.spatial).zip(window) {
                padded.dims[from] = span(dims[to], axis);
            }
            let unpadded =
                Convolution { window: WindowAxis::without_padding(window), ..(**convolution).clone() };
            vec![builder.apply(Op::Convolution(Box::new(unpadded)), &[zeros(builder, &padded)?, operands[1]])]
        }
        Op::Gather { axes, slice_sizes } if !is_empty(&operands[0]) => {
            let (axes, indices) = index_unit_axis(axes, operands[0].rank(), operands[1]);
            let slice_sizes = slice_sizes.iter().copied().chain([1]).collect();
            vec![builder.apply(Op::Gather { axes, slice_sizes }, &[with_unit_axis(operands[0]), indices])]
        }
        Op::Scatter { .. } if is_empty(&operands[count + 1]) => operands[..count].to_vec(),
        Op::Scatter { axes, combiner } => {
            let (axes, indices) = index_unit_axis(axes, dims.len(), operands[count]);
            let targets: Vec<_> = operands[..count].iter().map(|&target| with_unit_axis(target)).collect();
            let operands = [&targets, &[indices][..], &operands[count + 1..]].concat();
            let results = builder.apply_many(Op::Scatter { axes, combiner: combiner.clone() }, &operands)?;
            results.iter().map(|result| result.reshape(dims)).collect()
        }
        // The product of no reflectors is the identity.
        Op::HouseholderProduct => vec![identity(builder, &types[0])?],
        Op::Svd { .. } => {
            vec![zeros(builder, &types[0])?, identity(builder, &types[1])?, identity(builder, &types[2])?]
        }
        Op::HouseholderMultiply { .. } => vec![operands[2]],
        Op::RngBits { ty, .. } => vec![operands[0], zeros(builder, ty)?],
        // What remains is a sum of no terms, or a gather with nothing to read.
        _ => all_zeros()?,
    }))
}

/// The number of elements that `count` windows in a row reach over.
fn span(count: usize, axis: &WindowAxis) -> usize {
    (count - 1) * axis.stride + (axis.size - 1) * axis.window_dilation + 1
}

fn with_unit_axis(x: Tensor) -> Tensor {
    x.reshape(&x.dims_with(x.rank(), &[1]))
}

/// Gives index vectors that have no components one: a zero, for the axis that `with_unit_axis` adds.
fn index_unit_axis<'b>(
    axes: &IndexingAxes,
    operand_rank: usize,
    indices: Tensor<'b>,
) -> (Box<IndexingAxes>, Tensor<'b>) {
    let mut axes = Box::new(axes.clone());
    axes.collapsed.push(operand_rank);
    axes.indexed.push(operand_rank);
    let zeros = indices.builder().zero(ElementType::I32).splat(&indices.dims_with(axes.index_vector, &[1]));
    (axes, zeros)
}
