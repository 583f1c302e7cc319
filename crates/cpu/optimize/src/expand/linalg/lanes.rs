//! Runs a function of one matrix on many at once, with the batch as a last axis for the vector lanes.
//!
//! It takes the ops that the looped algorithms use. Their loops run equally long for every matrix.

use rustc_hash::FxHashMap;
use wootz_ir::{Builder, Computation, Dims, Error, IndexingAxes, Op, PadAxis, Result, SliceAxis, Tensor};

/// A value of the function: one for each matrix, along a last axis, or else one that they share.
#[derive(Clone, Copy)]
struct Lanes<'b> {
    tensor: Tensor<'b>,
    varies: bool,
}

impl<'b> Lanes<'b> {
    fn spread(self, count: usize) -> Tensor<'b> {
        let dims = self.tensor.dims();
        if self.varies {
            return self.tensor;
        }
        self.tensor.broadcast(&with(&dims, count), &Dims::from_iter(0..dims.len()))
    }
}

fn with(list: &[usize], last: usize) -> Dims {
    list.iter().copied().chain([last]).collect()
}

/// The results of `one` for each position of the operands' last axis.
pub fn across<'b>(one: &Computation, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let (builder, count) = (operands[0].builder(), operands[0].size(operands[0].rank() - 1));
    let arguments = Vec::from_iter(operands.iter().map(|&tensor| Lanes { tensor, varies: true }));
    Ok(call(builder, one, &arguments, count)?.into_iter().map(|result| result.spread(count)).collect())
}

fn call<'b>(
    b: &'b Builder,
    one: &Computation,
    arguments: &[Lanes<'b>],
    count: usize,
) -> Result<Vec<Lanes<'b>>> {
    let mut values: FxHashMap<_, _> =
        one.parameters().iter().copied().zip(arguments.iter().copied()).collect();
    for node in one.nodes() {
        let x = Vec::from_iter(node.operands.iter().map(|operand| values[operand]));
        let varies = x.iter().any(|x| x.varies);
        let all =
            |tensors: Vec<_>| Vec::from_iter(tensors.into_iter().map(|tensor| Lanes { tensor, varies }));
        b.set_location(node.location.clone());
        let results = match &node.op {
            op if !varies => all(b.apply_many(op.clone(), &Vec::from_iter(x.iter().map(|x| x.tensor)))?),
            Op::While { condition, body } => repeat(condition, body, x, count)?,
            op => all(vec![apply(op, &x, count)?]),
        };
        values.extend(node.results.iter().copied().zip(results));
    }
    Ok(one.results().iter().map(|result| values[result]).collect())
}

fn repeat<'b>(
    condition: &Computation,
    body: &Computation,
    mut x: Vec<Lanes<'b>>,
    count: usize,
) -> Result<Vec<Lanes<'b>>> {
    loop {
        let types = Vec::from_iter(x.iter().map(|x| x.tensor.ty()));
        let condition = Builder::try_function(condition.name(), &types, |inner, parameters| {
            Ok(vec![call(inner, condition, &alike(parameters, &x), count)?[0].tensor])
        })?;
        let mut comes_to_vary = Vec::new();
        let body = Builder::try_function(body.name(), &types, |inner, parameters| {
            let next = call(inner, body, &alike(parameters, &x), count)?;
            comes_to_vary.extend((0..next.len()).filter(|&state| next[state].varies && !x[state].varies));
            Ok(next
                .iter()
                .zip(&x)
                .map(|(next, x)| if x.varies { next.spread(count) } else { next.tensor })
                .collect())
        })?;
        let op = Op::While { condition, body };
        if comes_to_vary.is_empty() {
            let last = x[0].tensor.builder().apply_many(op, &Vec::from_iter(x.iter().map(|x| x.tensor)))?;
            return Ok(alike(&last, &x));
        }
        for state in comes_to_vary {
            x[state] = Lanes { tensor: x[state].spread(count), varies: true };
        }
    }
}

/// The tensors, each of which varies if its counterpart does.
fn alike<'b>(tensors: &[Tensor<'b>], counterparts: &[Lanes]) -> Vec<Lanes<'b>> {
    tensors.iter().zip(counterparts).map(|(&tensor, other)| Lanes { tensor, varies: other.varies }).collect()
}

/// An op with one result, some of whose operands vary.
fn apply<'b>(op: &Op, x: &[Lanes<'b>], count: usize) -> Result<Tensor<'b>> {
    let (first, builder) = (x[0].spread(count), x[0].tensor.builder());
    let (rank, all) = (first.rank() - 1, |x: &[Lanes<'b>]| Vec::from_iter(x.iter().map(|x| x.spread(count))));
    let shared_starts = |starts: &[Lanes<'b>]| {
        let tensors = starts.iter().map(|start| start.tensor).chain([starts[0].tensor.full_like(0.0)]);
        starts.iter().all(|start| !start.varies).then(|| Vec::from_iter(tensors))
    };
    Ok(match op {
        Op::Broadcast { dims, axes } => first.broadcast(&with(dims, count), &with(axes, dims.len())),
        Op::Reshape { dims } => first.reshape(&with(dims, count)),
        Op::Transpose { permutation } => first.transpose(&with(permutation, rank)),
        Op::Slice(axes) => {
            first.apply(Op::Slice([axes, &[SliceAxis { start: 0, limit: count, stride: 1 }][..]].concat()))
        }
        Op::Pad(axes) if !x[1].varies => first.pad(x[1].tensor, [axes, &[PadAxis::default()][..]].concat()),
        Op::Reduce { .. } if x.len() == 2 && !x[1].varies => builder.apply(op.clone(), &[first, x[1].tensor]),
        Op::DynamicSlice { sizes } => match shared_starts(&x[1..]) {
            Some(starts) => first.dynamic_slice(&starts, &with(sizes, count)),
            None => {
                let axes = Box::new(IndexingAxes {
                    window: (0..rank).collect(),
                    operand_batch: [rank][..].into(),
                    indices_batch: [0][..].into(),
                    indexed: (0..rank).collect(),
                    index_vector: 1,
                    ..IndexingAxes::default()
                });
                let gather = Op::Gather { axes, slice_sizes: with(sizes, 1) };
                builder.apply(gather, &[first, Tensor::stack(&all(&x[1..]), 1)])
            }
        },
        Op::DynamicUpdateSlice => match shared_starts(&x[2..]) {
            Some(starts) => first.dynamic_update_slice(x[1].spread(count), &starts),
            // One row or column, chosen by a mask, which unlike a scatter is vectorised and fused.
            None => {
                let (dims, update) = (first.dims(), x[1].spread(count));
                let axis = (0..rank).find(|&axis| update.size(axis) != dims[axis]).unwrap_or(0);
                let start = x[2 + axis].spread(count).broadcast(&dims, &[rank]);
                let is_updated = first.positions(axis, start.element()).eq(start);
                is_updated.select(update.broadcast(&dims, &Dims::from_iter(0..=rank)), first)
            }
        },
        Op::Dot { axes, .. } if rank == 2 && axes.lhs_batch.is_empty() => {
            let (second, left, right) = (x[1].spread(count), axes.lhs_contracted[0], axes.rhs_contracted[0]);
            let dims = [first.size(1 - left), second.size(1 - right), first.size(left), count];
            let terms = |x: Tensor<'b>, free, summed| {
                x.transpose(&[1 - summed, summed, 2]).broadcast(&dims, &[free, 2, 3])
            };
            (terms(first, 0, left) * terms(second, 1, right)).sum(&[2])
        }
        op if op.is_elementwise() => builder.apply(op.clone(), &all(x)),
        op => return Err(Error::new(format!("{op:?} cannot run across a batch of matrices"))),
    })
}
