//! Which ops take a tensor with a bounded axis, and what is done for them first.
//!
//! A lowering sees the bound as the size of such an axis. That is right wherever it only makes shapes of it, and
//! wrong where it computes with it, so an op that is not listed here is refused.

use wootz_ir::Extent;

use super::shapes::shape_vector;
use super::{activation, cast, elementwise, sets, special};
use crate::Result;
use crate::context::Context;
use crate::execute::Value;
use crate::table::OpRow;

#[derive(Clone, Copy)]
enum Treatment {
    /// The lowering is right as it is, or asks for the lengths itself.
    Direct,
    /// The inputs broadcast against each other.
    Broadcast,
    /// The first so many inputs agree on the leading axes that they have.
    Leading(usize),
    /// The op treats the rows of a batch apart, or sums over them. It runs on all of the buffers of `inputs`, with
    /// zeros past their one length. `shape` is an input that gives the shape of such a batch.
    Rows { inputs: &'static [usize], shape: Option<usize>, sums: bool },
}

use Treatment::{Broadcast, Direct, Leading, Rows};

const ALL: usize = usize::MAX;

const fn rows(inputs: &'static [usize]) -> Treatment {
    Rows { inputs, shape: None, sums: false }
}

/// These come before [`FAMILIES`].
const OPS: &[(Treatment, &str)] = &[
    (Direct, "Shape ShapeN Size Rank EnsureShape CheckNumerics CheckNumericsV2 ZerosLike OnesLike OneHot"),
    (
        Direct,
        "Sum Prod Mean Max Min All Any EuclideanNorm ArgMax ArgMin Cumsum Cumprod CumulativeLogsumexp L2Loss",
    ),
    (Direct, "Reshape ExpandDims Squeeze Transpose ConjugateTranspose Reverse ReverseV2 Tile BroadcastTo"),
    (Direct, "Concat ConcatV2 Unpack Split SplitV Pad PadV2"),
    (Direct, "Slice StridedSlice StridedSliceGrad TensorStridedSliceUpdate ResourceStridedSliceAssign"),
    (Direct, "Gather GatherV2 GatherNd ResourceGather ResourceGatherNd DynamicStitch ParallelDynamicStitch"),
    (
        Direct,
        "ScatterNd TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax",
    ),
    (
        Direct,
        "ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ResourceScatterMul ResourceScatterDiv",
    ),
    (Direct, "ResourceScatterMin ResourceScatterMax ResourceScatterNdUpdate ResourceScatterNdAdd"),
    (
        Direct,
        "ResourceScatterNdSub ResourceScatterNdMin ResourceScatterNdMax AssignAddVariableOp AssignSubVariableOp",
    ),
    (Direct, "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments"),
    (Direct, "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments"),
    (
        Direct,
        "SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad SparseToDense Bincount DenseBincount",
    ),
    (
        Direct,
        "TopKV2 LowerBound UpperBound Bucketize NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4",
    ),
    (Direct, "MatMul BatchMatMulV2 BatchMatMulV3 Einsum BiasAdd BiasAddV1 TensorListFromTensor"),
    (Direct, "XlaDynamicUpdateSlice XlaSetDynamicDimensionSize XlaRemoveDynamicDimensionSize"),
    (Direct, "XlaPad XlaReduce XlaSort XlaReduceWindow LookupTableFindV2"),
    (Broadcast, "SoftmaxCrossEntropyWithLogits"),
    (Leading(2), "XlaKeyValueSort SparseTensorDenseMatMul"),
    (Leading(ALL), "AddN AccumulateNV2 Select Pack"),
    (Leading(2), "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMin UnsortedSegmentMax"),
    (Leading(2), "SegmentSum SegmentProd SegmentMin SegmentMax SegmentMean"),
    (Leading(2), "SegmentSumV2 SegmentProdV2 SegmentMinV2 SegmentMaxV2"),
    (rows(&[0]), "Conv2D Conv3D DepthwiseConv2dNative AvgPool AvgPool3D MaxPool MaxPoolV2 MaxPool3D LRN"),
    (rows(&[0]), "ResizeNearestNeighbor ResizeNearestNeighborGrad ResizeBilinear ResizeBicubic ResizeArea"),
    (rows(&[0]), "SpaceToDepth DepthToSpace ExtractImagePatches"),
    (
        rows(&[0, 1]),
        "SparseSoftmaxCrossEntropyWithLogits InTopK InTopKV2 ResizeBilinearGrad ResizeBicubicGrad",
    ),
    (rows(&[0, 1, 2]), "MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad"),
    (rows(&[1, 2]), "CropAndResize"),
    (Rows { inputs: &[1], shape: Some(0), sums: false }, "AvgPoolGrad AvgPool3DGrad"),
    (
        Rows { inputs: &[2], shape: Some(0), sums: false },
        "Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput",
    ),
    (
        Rows { inputs: &[0, 2], shape: None, sums: true },
        "Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter",
    ),
];

const FAMILIES: &[(Treatment, &[OpRow])] = &[
    (Broadcast, elementwise::OPS),
    (Broadcast, cast::OPS),
    (Broadcast, special::OPS),
    (Leading(ALL), activation::OPS),
    (Direct, sets::OPS),
];

fn treatment(op: &str) -> Option<Treatment> {
    let listed = OPS.iter().find(|(_, names)| names.split(' ').any(|name| name == op));
    let family = || FAMILIES.iter().find(|(_, rows)| rows.iter().any(|row| row.name() == op));
    listed.map(|entry| entry.0).or_else(|| family().map(|entry| entry.0))
}

pub(crate) fn takes_bounded_axes(op: &str) -> bool {
    treatment(op).is_some()
}

/// Runs the lowering of an op that [takes](takes_bounded_axes) the bounded inputs that it is given.
pub(crate) fn lower(cx: Context, op: &str, lower: fn(Context) -> Result<Vec<Value>>) -> Result<Vec<Value>> {
    let lower_on = |inputs: &[wootz_ir::Tensor]| {
        lower(cx.with_values(&Vec::from_iter(inputs.iter().map(|&x| x.into()))))
    };
    let all = || Vec::from_iter((0..cx.input_count()).map(|index| cx.input(index)));
    match treatment(op).unwrap_or(Direct) {
        Direct => lower(cx),
        Broadcast => {
            let mut inputs = all();
            for back in 1..=inputs.iter().map(|x| x.rank()).max().unwrap_or(0) {
                let mut common = Extent::fixed(1);
                for &x in inputs.iter().filter(|x| x.rank() >= back) {
                    common = cx.broadcast_extent(common, cx.extent(x, x.rank() - back)?)?;
                }
                for x in inputs.iter_mut().filter(|x| x.rank() >= back) {
                    *x = cx.stretched(*x, x.rank() - back, common)?;
                }
            }
            lower_on(&inputs)
        }
        Leading(count) => {
            let (mut inputs, count) = (all(), count.min(cx.input_count()));
            for axis in 0..inputs.iter().map(|x| x.rank()).max().unwrap_or(0) {
                cx.agree(&mut inputs[..count], |_| axis)?;
            }
            lower_on(&inputs)
        }
        Rows { inputs: batches, shape, sums } => {
            let mut inputs = all();
            for (index, &x) in inputs.iter().enumerate() {
                cx.require_fixed(x, usize::from(batches.contains(&index))..x.rank())?;
            }
            let mut agreed = Vec::from_iter(batches.iter().map(|&index| inputs[index]));
            cx.agree(&mut agreed, |_| 0)?;
            let batch = cx.extent(agreed[0], 0)?;
            for (&index, x) in batches.iter().zip(agreed) {
                inputs[index] = cx.executor.padded(x)?.zeroed(0..x.rank());
            }
            if let Some(index) = shape {
                let mut shape = cx.shape(index)?;
                if let Some(first) = shape.first_mut() {
                    cx.common(batch, *first)?;
                    *first = Extent::fixed(batch.bound);
                }
                if shape.iter().any(Extent::is_bounded) {
                    return Err(cx.unbounded(index));
                }
                inputs[index] = shape_vector(cx.builder(), inputs[index].element(), &Extent::bounds(&shape))?;
            }
            let cut = |output: Value| match batch.length.filter(|_| !sums) {
                Some(length) => Ok(cx.tensor(&output)?.with_length(0, length).into()),
                None => Ok(output),
            };
            lower_on(&inputs)?.into_iter().map(cut).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_listed_op_exists() {
        let mut names = super::OPS.iter().flat_map(|(_, names)| names.split(' '));
        assert_eq!(names.find(|name| crate::table::find(name).is_none()), None);
    }
}
