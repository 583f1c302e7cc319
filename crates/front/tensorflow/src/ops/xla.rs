//! The ops through which TensorFlow reaches XLA's own. Most are one op of the IR.

use prost::Message;
use wootz_ir::ElementType::{I32, I64};
use wootz_ir::{
    Builder, Computation, Convolution, ConvolutionAxes, Dims, Direction, DotAxes, ElementType, IndexingAxes,
    Op, PadAxis, Tensor, TensorType, WindowAxis,
};

use super::matmul::einsum;
use super::operands::scalar;
use super::shapes::axis;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, identity, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("XlaDot(lhs, rhs) -> output", |cx| dot(cx, cx.input(0).element())),
    one("XlaDotV2(lhs, rhs) -> output", |cx| dot(cx, cx.attr("preferred_element_type")?)),
    one("XlaEinsum(a, b) -> product", |cx| einsum(cx, cx.attr("equation")?, &cx.inputs::<2>())),
    one(
        "XlaConv(lhs, rhs, const window_strides, const padding, const lhs_dilation, const rhs_dilation, \
         const feature_group_count) -> output",
        |cx| convolve(cx, cx.input(0).element(), 1),
    ),
    one(
        "XlaConvV2(lhs, rhs, const window_strides, const padding, const lhs_dilation, const rhs_dilation, \
         const feature_group_count; batch_group_count=1) -> output",
        |cx| convolve(cx, cx.attr("preferred_element_type")?, cx.attr("batch_group_count")?),
    ),
    many("XlaGather(operand, start_indices, const slice_sizes) -> output", |cx| {
        emit(cx, Op::Gather { axes: indexing_axes(cx)?, slice_sizes: cx.sizes(2)? }, &cx.inputs::<2>())
    }),
    many("XlaScatter(operand, scatter_indices, updates) -> output", |cx| {
        let combiner = function(cx, "update_computation", &[cx.input(0); 2])?;
        emit(cx, Op::Scatter { axes: indexing_axes(cx)?, combiner }, &cx.inputs::<3>())
    }),
    one(
        "XlaPad(input, padding_value, const padding_low, const padding_high, const padding_interior) -> output",
        pad,
    ),
    many("XlaReduce(input, init_value) -> output", reduce),
    many("XlaVariadicReduce(input*N, init_value*N) -> output*N", reduce),
    many("XlaVariadicReduceV2(inputs*T, init_values*T) -> outputs*T", reduce),
    many(
        "XlaReduceWindow(input, init_value, const window_dimensions, const window_strides, const base_dilations, \
         const window_dilations, const padding) -> output",
        |cx| {
            let window =
                window(&cx.sizes(2)?, &cx.sizes(3)?, &cx.integers(6)?, [&cx.sizes(4)?, &cx.sizes(5)?])?;
            let combiner = function(cx, "computation", &[cx.input(0); 2])?;
            emit(cx, Op::ReduceWindow { window, combiner }, &cx.inputs::<2>())
        },
    ),
    many(
        "XlaSelectAndScatter(operand, const window_dimensions, const window_strides, const padding, source, \
         init_value) -> output",
        |cx| {
            let ([x, _, _, _, source, initial], dense) = (cx.inputs(), vec![1; cx.input(0).rank()]);
            let window =
                window(&cx.sizes(1)?, &cx.sizes(2)?, &cx.integers(3)?, [&dense; 2].map(Vec::as_slice))?;
            let (select, scatter) =
                (function(cx, "select", &[x; 2])?, function(cx, "scatter", &[source; 2])?);
            emit(cx, Op::SelectAndScatter { window, select, scatter }, &[x, source, initial])
        },
    ),
    many("XlaSort(input) -> output", sort_by_first),
    many("XlaKeyValueSort(keys, values) -> sorted_keys, sorted_values", sort_by_first),
    many("XlaVariadicSort(inputs*T, const dimension) -> outputs*T", |cx| {
        let inputs = cx.list("inputs");
        let axis = axis(cx.integer(inputs.len())?, cx.input(0).rank())?;
        emit(cx, Op::Sort { axis, comparator: function(cx, "comparator", &paired(&inputs))? }, &inputs)
    }),
    many("XlaBroadcastHelper(lhs, rhs, const broadcast_dims) -> lhs_output, rhs_output", with_one_rank),
    many("XlaReducePrecision(operand) -> output", |cx| {
        let bits =
            |name| u32::try_from(cx.attr::<usize>(name)?).map_err(|_| invalid!("`{name}` is too large"));
        let op = Op::ReducePrecision {
            exponent_bits: bits("exponent_bits")?,
            mantissa_bits: bits("mantissa_bits")?,
        };
        emit(cx, op, &[cx.input(0)])
    }),
    many("XlaSelfAdjointEig(a) -> w, v", |cx| {
        let [vectors, values] = cx.input(0).eigh(cx.attr("lower")?);
        Ok(vec![values.convert(vectors.element()), vectors])
    }),
    many("XlaSvd(a) -> s, u, v", |cx| {
        let [values, left, right] = cx.input(0).svd(true);
        cx.builder().status()?;
        let mut exchange = Dims::from_iter(0..right.rank());
        exchange.swap(right.rank() - 2, right.rank() - 1);
        Ok(vec![values.convert(left.element()), left, right.transpose(&exchange).conj()])
    }),
    one("XlaReplicaId() -> id", |cx| Ok(cx.builder().zero(I32))),
    identity("XlaClusterOutput(any input) -> outputs"),
    // Bounded axes.
    one("XlaSetBound(input, const bound) -> output", |cx| {
        let (x, bound) = (cx.input(0), cx.integer(1)?);
        cx.check(x.le(bound), &format!("the input is above its bound, {bound}"))?;
        Ok(x.min(bound))
    }),
    one("XlaSetDynamicDimensionSize(input, const dim_index, size) -> output", |cx| {
        let (x, size) = (cx.input(0), scalar(cx.input(2), "`size`")?.convert(I64));
        let axis = axis(cx.integer(1)?, x.rank())?;
        let bound = x.size(axis) as i64;
        cx.check(size.ge(0) & size.le(bound), &format!("the size is not from 0 to its bound, {bound}"))?;
        Ok(x.with_length(axis, size.convert(I32)))
    }),
    one("XlaRemoveDynamicDimensionSize(input, const dim_index) -> output", |cx| {
        let (x, axis) = (cx.input(0), axis(cx.integer(1)?, cx.input(0).rank())?);
        Ok(x.with_length(axis, cx.builder().index(I32, x.size(axis))))
    }),
];

fn emit<'b>(cx: Context<'b>, op: Op, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    Ok(cx.builder().apply_many(op, operands)?)
}

/// The function that an attribute names, for a scalar like each of `models`.
fn function(cx: Context, name: &str, models: &[Tensor]) -> Result<Computation> {
    let types = Vec::from_iter(models.iter().map(|x| TensorType::scalar(x.element())));
    cx.executor.closed_function(cx.site(), &*cx.function(name)?, &types)
}

/// Each twice, as a comparator takes them.
fn paired<'b>(inputs: &[Tensor<'b>]) -> Vec<Tensor<'b>> {
    inputs.iter().flat_map(|&x| [x; 2]).collect()
}

/// Declares messages of XLA's `xla_data.proto`, whose fields are all axes or lists of them.
macro_rules! dimension_numbers {
    ($($message:ident { $($tag:tt $field:ident: $ty:ty $(, $repeated:ident)?;)* })*) => {$(
        #[derive(Message)]
        struct $message {
            $(#[prost(uint64, $($repeated,)? tag = $tag)] $field: $ty,)*
        }
    )*};
}

dimension_numbers! {
    DotNumbers {
        1 lhs_contracted: Vec<u64>, repeated;
        2 rhs_contracted: Vec<u64>, repeated;
        3 lhs_batch: Vec<u64>, repeated;
        4 rhs_batch: Vec<u64>, repeated;
    }
    IndexingNumbers {
        1 window: Vec<u64>, repeated;
        2 collapsed: Vec<u64>, repeated;
        3 indexed: Vec<u64>, repeated;
        4 index_vector: u64;
        5 operand_batch: Vec<u64>, repeated;
        6 indices_batch: Vec<u64>, repeated;
    }
    ConvolutionNumbers {
        3 kernel_input: u64;
        4 kernel_output: u64;
        6 kernel_spatial: Vec<u64>, repeated;
        7 input_batch: u64;
        8 input_feature: u64;
        9 output_batch: u64;
        10 output_feature: u64;
        11 input_spatial: Vec<u64>, repeated;
        12 output_spatial: Vec<u64>, repeated;
    }
}

fn numbers<M: Message + Default>(cx: Context) -> Result<M> {
    M::decode(cx.attr::<&[u8]>("dimension_numbers")?)
        .map_err(|error| invalid!("`dimension_numbers` is damaged: {error}"))
}

fn axes(numbers: Vec<u64>) -> Dims {
    numbers.into_iter().map(|axis| axis as usize).collect()
}

fn dot(cx: Context<'_>, result: ElementType) -> Result<Tensor<'_>> {
    let DotNumbers { lhs_contracted, rhs_contracted, lhs_batch, rhs_batch } = numbers(cx)?;
    let [lhs_contracted, rhs_contracted, lhs_batch, rhs_batch] =
        [lhs_contracted, rhs_contracted, lhs_batch, rhs_batch].map(axes);
    let axes = Box::new(DotAxes { lhs_batch, rhs_batch, lhs_contracted, rhs_contracted });
    Ok(cx.builder().apply(Op::Dot { axes, result }, &cx.inputs::<2>()))
}

fn indexing_axes(cx: Context) -> Result<Box<IndexingAxes>> {
    let given: IndexingNumbers = numbers(cx)?;
    Ok(Box::new(IndexingAxes {
        window: axes(given.window),
        collapsed: axes(given.collapsed),
        operand_batch: axes(given.operand_batch),
        indices_batch: axes(given.indices_batch),
        indexed: axes(given.indexed),
        index_vector: given.index_vector as usize,
    }))
}

/// `padding` has both ends of each axis. `dilations` are the operand's and the window's.
fn window(
    sizes: &[usize],
    strides: &[usize],
    padding: &[i64],
    dilations: [&[usize]; 2],
) -> Result<Vec<WindowAxis>> {
    let rank = sizes.len();
    let fits = padding.len() == 2 * rank
        && [strides, dilations[0], dilations[1]].iter().all(|list| list.len() == rank);
    ensure!(fits, "the strides, padding and dilations must each be for {rank} axes");
    let axis = |axis: usize| WindowAxis {
        size: sizes[axis],
        stride: strides[axis],
        low: padding[2 * axis],
        high: padding[2 * axis + 1],
        base_dilation: dilations[0][axis],
        window_dilation: dilations[1][axis],
    };
    Ok((0..rank).map(axis).collect())
}

fn convolve(cx: Context<'_>, result: ElementType, batch_groups: usize) -> Result<Tensor<'_>> {
    let given: ConvolutionNumbers = numbers(cx)?;
    let roles = |batch: u64, feature: u64, spatial| ConvolutionAxes {
        batch: batch as usize,
        feature: feature as usize,
        spatial: axes(spatial),
    };
    let kernel = roles(given.kernel_output, given.kernel_input, given.kernel_spatial);
    let sizes = Dims::from_iter(kernel.spatial.iter().map(|&axis| cx.input(1).size(axis)));
    let convolution = Convolution {
        input: roles(given.input_batch, given.input_feature, given.input_spatial),
        kernel,
        output: roles(given.output_batch, given.output_feature, given.output_spatial),
        window: window(&sizes, &cx.sizes(2)?, &cx.integers(3)?, [&cx.sizes(4)?, &cx.sizes(5)?])?,
        feature_groups: cx.integer(6)?.max(0) as usize,
        batch_groups,
        result,
    };
    Ok(cx.builder().apply(Op::Convolution(convolution.into()), &cx.inputs::<2>()))
}

fn pad(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (low, high, interior) = (cx.integers(2)?, cx.integers(3)?, cx.sizes(4)?);
    ensure!(
        low.len() == high.len() && low.len() == interior.len(),
        "the three lists of padding differ in length"
    );
    let axes =
        (0..low.len()).map(|axis| PadAxis { low: low[axis], high: high[axis], interior: interior[axis] });
    Ok(cx.input(0).pad(cx.input(1), axes))
}

/// The inputs are the tensors, and then as many initial values.
fn reduce(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let operands = Vec::from_iter((0..cx.input_count()).map(|index| cx.input(index)));
    let axes = cx.attr::<Vec<usize>>("dimensions_to_reduce")?.into();
    emit(cx, Op::Reduce { axes, combiner: function(cx, "reducer", &operands)? }, &operands)
}

/// Sorts along the last axis, by the total order of the first input.
fn sort_by_first(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let inputs = Vec::from_iter((0..cx.input_count()).map(|index| cx.input(index)));
    let is_less = Op::Compare { direction: Direction::Lt, total_order: inputs[0].element().is_float() };
    let elements = Vec::from_iter(paired(&inputs).iter().map(|x| x.element()));
    let comparator =
        Builder::scalar_function("is_less", &elements, |builder, x| vec![builder.apply(is_less, &x[..2])])?;
    emit(cx, Op::Sort { axis: axis(-1, inputs[0].rank())?, comparator }, &inputs)
}

/// Gives the input of lower rank axes of size 1, so that its own land on the listed ones of the other.
fn with_one_rank(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let (mut inputs, places) = (cx.inputs::<2>(), cx.sizes(2)?);
    let lower = usize::from(inputs[0].rank() >= inputs[1].rank());
    let (x, rank) = (inputs[lower], inputs[1 - lower].rank());
    if places.is_empty() && (x.rank() == 0 || x.rank() == rank) {
        return Ok(inputs.to_vec());
    }
    let is_valid = places.len() == x.rank()
        && places.is_sorted_by(|a, b| a < b)
        && places.iter().all(|&place| place < rank);
    ensure!(is_valid, "the axes of a {} cannot become the axes {places:?} of {rank}", x.ty());
    let size = |axis| places.iter().position(|&place| place == axis).map_or(1, |own| x.size(own));
    inputs[lower] = x.reshape(&Dims::from_iter((0..rank).map(size)));
    Ok(inputs.to_vec())
}
