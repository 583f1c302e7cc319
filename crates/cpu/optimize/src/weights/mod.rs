//! Lays a product's weights out once, in the order in which it reads them, so that no run has to pack them.
//!
//! ```text
//! dot(x, w : 512x768)    →    dot(x, reshape(transpose(packed : 96x512x8)))
//! ```
//!
//! A *strip* is one vector of columns for every term of the sum. The views cost nothing, since a product takes any
//! strides. Constants are packed here, a loop's invariants by `hoist`, and parameters by whoever keeps their values.

mod shared;

use rustc_hash::FxHashMap;
use wootz_ir::{
    Builder, Computation, Definition, Dims, ElementType, Function, Literal, Node, Op, Result, Tensor,
    TensorType, Value, inverse, row_major_strides,
};
use wootz_machine::Machine;

pub use self::shared::share;
use crate::{Options, any_node};

/// Shorter sums are mostly done by plain nests.
const LEAST_DEPTH: usize = 16;

/// The axes of a tensor, perhaps with some split, and the order in which to store them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub dims: Dims,
    pub order: Dims,
}

impl Layout {
    pub fn plain(ty: &TensorType) -> Self {
        Self { dims: ty.dims.clone(), order: (0..ty.rank()).collect() }
    }

    /// In strips, if that suits the operand of a product at `index`.
    pub fn of_weights(function: &Function, node: &Node, index: usize, machine: Machine) -> Option<Self> {
        let (weights, result) = (function.ty(*node.operands.get(1)?), function.ty(*node.results.first()?));
        let (columns, summed, others): (_, Dims, usize) = match &node.op {
            Op::Dot { axes, .. } => {
                let is_free =
                    |axis: &usize| !axes.rhs_batch.contains(axis) && !axes.rhs_contracted.contains(axis);
                let free = Vec::from_iter((0..weights.rank()).filter(is_free));
                let others = free.iter().chain(&axes.rhs_batch).map(|&axis| weights.dims[axis]).product();
                (*free.iter().rfind(|&&axis| weights.dims[axis] > 1)?, axes.rhs_contracted.clone(), others)
            }
            Op::Convolution(op)
                if op.feature_groups * op.batch_groups == 1 && op.output.feature + 1 == result.rank() =>
            {
                let summed = op.kernel.spatial.iter().copied().chain([op.kernel.feature]).collect();
                (op.kernel.batch, summed, weights.dims[op.kernel.batch])
            }
            _ => return None,
        };
        let (lanes, width) = (machine.vector_bytes / weights.element.bytes(), weights.dims[columns]);
        let suits = index == 1
            && weights.element == result.element
            && matches!(weights.element, ElementType::F32 | ElementType::F64)
            && weights.bytes() >= machine.first_cache_bytes / 8
            && weights.count() >= LEAST_DEPTH * others
            // One row is a plain nest, which reads the weights as they lie.
            && result.count() > others
            && lanes > 1
            && width > lanes
            && width.is_multiple_of(lanes);
        if !suits {
            return None;
        }
        let mut dims = weights.dims.clone();
        dims[columns] = lanes;
        dims.insert(columns, width / lanes);
        let moved = |axis: usize| axis + usize::from(axis > columns);
        let outer = (0..weights.rank()).filter(|axis| !summed.contains(axis));
        Some(Self {
            dims,
            order: outer.chain(summed.iter().copied()).map(moved).chain([columns + 1]).collect(),
        })
    }

    pub fn stored<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        x.reshape(&self.dims).transpose(&self.order)
    }

    /// The tensor of shape `dims` that was [`stored`](Self::stored).
    pub fn viewed<'b>(&self, stored: Tensor<'b>, dims: &[usize]) -> Tensor<'b> {
        stored.transpose(&inverse(&self.order)).reshape(dims)
    }

    fn stored_dims(&self) -> Dims {
        self.order.iter().map(|&axis| self.dims[axis]).collect()
    }

    fn copy(&self, element_bytes: usize, from: &[u8], to: &mut [u8]) {
        let (strides, mut dims, mut run) = (row_major_strides(&self.dims), self.stored_dims(), 1);
        let mut steps = Vec::from_iter(self.order.iter().map(|&axis| strides[axis]));
        while steps.pop_if(|step| *step == run).is_some() {
            run *= dims.pop().expect("each step has its axis");
        }
        let (mut position, mut offset) = (vec![0; dims.len()], 0);
        for piece in to.chunks_exact_mut(run * element_bytes) {
            piece.copy_from_slice(&from[offset * element_bytes..][..piece.len()]);
            for axis in (0..dims.len()).rev() {
                (position[axis], offset) = (position[axis] + 1, offset + steps[axis]);
                if position[axis] < dims[axis] {
                    break;
                }
                (position[axis], offset) = (0, offset - dims[axis] * steps[axis]);
            }
        }
    }
}

/// How to make packed weights of a value as it is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packing {
    /// Those of the transposes on the way to the product, and then its own.
    layouts: Vec<Layout>,
    pub ty: TensorType,
}

impl Packing {
    /// Both have the bytes of [`ty`](Self::ty).
    pub fn apply(&self, given: &[u8], packed: &mut [u8]) {
        let (last, earlier) = self.layouts.split_last().expect("the product has a layout");
        let mut bytes = std::borrow::Cow::Borrowed(given);
        for layout in earlier {
            let mut moved = vec![0; given.len()];
            layout.copy(self.ty.element.bytes(), &bytes, &mut moved);
            bytes = moved.into();
        }
        last.copy(self.ty.element.bytes(), &bytes, packed);
    }
}

/// `value`, and the values that it is a reshape or a transpose of, back to one that is neither.
fn view_chain(function: &Function, value: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(Some(value), |&view| {
        let node = function.producer(view)?;
        matches!(node.op, Op::Reshape { .. } | Op::Transpose { .. }).then(|| node.operands[0])
    })
}

/// Weights that nothing but products read, and all in one layout.
struct Weights {
    /// From the products' operand back to the value that is given.
    chain: Vec<Value>,
    packing: Packing,
}

/// By the value that is given.
fn find(
    function: &Function,
    machine: Machine,
    is_given: impl Fn(Value) -> bool,
) -> FxHashMap<Value, Weights> {
    let mut readers = FxHashMap::<(Value, Layout), usize>::default();
    for node in function.nodes() {
        if let Some(layout) = Layout::of_weights(function, node, 1, machine) {
            *readers.entry((node.operands[1], layout)).or_default() += 1;
        }
    }
    let uses = function.use_counts();
    let weights = |((operand, layout), count): ((Value, Layout), usize)| {
        let chain = Vec::from_iter(view_chain(function, operand));
        let given = chain[chain.len() - 1];
        if !is_given(given)
            || uses[operand.index()] != count
            || chain[1..].iter().any(|value| uses[value.index()] > 1)
        {
            return None;
        }
        let transposes = chain.iter().rev().filter_map(|&view| match function.producer(view)? {
            Node { op: Op::Transpose { permutation }, operands, .. } => {
                Some(Layout { dims: function.ty(operands[0]).dims.clone(), order: permutation.clone() })
            }
            _ => None,
        });
        let ty = function.ty(operand).with_dims(&layout.stored_dims());
        let packing = Packing { layouts: transposes.chain([layout]).collect(), ty };
        Some((given, Weights { chain, packing }))
    };
    readers.into_iter().filter_map(weights).collect()
}

/// `function` with the packed form of each of `weights` in its place, and each op as `rewritten`.
fn replace(
    function: &Function,
    weights: &FxHashMap<Value, Weights>,
    mut rewritten: impl FnMut(&Op) -> Result<Op>,
) -> Result<Computation> {
    let ty =
        |value: &Value| weights.get(value).map_or(function.ty(*value), |weights| &weights.packing.ty).clone();
    let views = FxHashMap::from_iter(
        weights.values().flat_map(|each| each.chain.iter().rev().skip(1).map(move |&view| (view, each))),
    );
    Builder::try_function(
        function.name(),
        &Vec::from_iter(function.parameters().iter().map(ty)),
        |builder, given| {
            let viewed = |value: Value, packed| match weights.get(&value) {
                Some(Weights { chain, packing }) => {
                    packing.layouts[packing.layouts.len() - 1].viewed(packed, &function.ty(chain[0]).dims)
                }
                None => packed,
            };
            let parameters =
                Vec::from_iter(function.parameters().iter().zip(given).map(|(&old, &new)| viewed(old, new)));
            function.replay(parameters, |node, operands| {
                builder.set_location(node.location.clone());
                match (&node.op, node.results.first()) {
                    (Op::Constant(literal), Some(result))
                        if let Some(Weights { packing, .. }) = weights.get(result) =>
                    {
                        let packed = Literal::build(packing.ty.clone(), |bytes| {
                            packing.apply(literal.bytes(), bytes)
                        })?;
                        Ok(vec![viewed(*result, builder.constant(packed))])
                    }
                    (_, Some(result)) if views.contains_key(result) => Ok(operands.to_vec()),
                    (op, _) => builder.apply_many(rewritten(op)?, operands),
                }
            })
        },
    )
}

/// Packs the constants.
pub(crate) fn run(function: &Computation, options: &Options) -> Result<Computation> {
    pack_constants(function, options.machine, &mut FxHashMap::default())
}

fn pack_constants(
    function: &Computation,
    machine: Machine,
    done: &mut FxHashMap<Computation, Computation>,
) -> Result<Computation> {
    if let Some(packed) = done.get(function) {
        return Ok(packed.clone());
    }
    let has_work = |function: &Function, node: &Node| {
        Layout::of_weights(function, node, 1, machine).is_some() && is_constant(function, node.operands[1])
    };
    if !any_node(function, has_work) {
        return Ok(function.clone());
    }
    let weights = find(function, machine, |value| is_constant(function, value));
    let packed = replace(function, &weights, |op| {
        op.map_computations(|nested| pack_constants(nested, machine, done))
    })?;
    done.insert(function.clone(), packed.clone());
    Ok(packed)
}

/// Whether `value` is a constant, or a reshape or a transpose of one.
pub(crate) fn is_constant(function: &Function, value: Value) -> bool {
    let given = view_chain(function, value).last().and_then(|given| function.producer(given));
    given.is_some_and(|node| matches!(node.op, Op::Constant(_)))
}

/// A function that takes some of the parameters that `is_kept` packed, and the packing of each parameter.
pub fn pack_parameters(
    function: &Computation,
    machine: Machine,
    is_kept: impl Fn(usize) -> bool,
) -> Result<(Computation, Vec<Option<Packing>>)> {
    let is_given = |value| matches!(function.definition(value), Definition::Parameter(at) if is_kept(at));
    let mut weights = find(function, machine, is_given);
    let packed =
        if weights.is_empty() { function.clone() } else { replace(function, &weights, |op| Ok(op.clone()))? };
    Ok((
        packed,
        function.parameters().iter().map(|value| weights.remove(value).map(|each| each.packing)).collect(),
    ))
}

#[cfg(test)]
mod tests {
    use wootz_interpret::{NoHost, evaluate};
    use wootz_machine::Isa;

    use super::*;

    const MACHINE: Machine = Machine::of(Isa::Avx2);

    fn counting(dims: &[usize]) -> Literal {
        Literal::from_slice(
            dims,
            &Vec::from_iter((0..dims.iter().product()).map(|at: usize| (at % 101) as f32)),
        )
        .unwrap()
    }

    #[test]
    fn constants_and_parameters_are_put_in_strips() {
        let given = [counting(&[3, 40]), counting(&[32, 40])];
        let types = given.each_ref().map(|x| x.ty().clone());
        let layers = Builder::function("layers", &types, |b, x| {
            vec![x[0].matmul(x[1].transpose(&[1, 0])).matmul(b.constant(counting(&[32, 48])))]
        });
        let layers = layers.unwrap();
        let (packed, packings) = pack_parameters(&layers, MACHINE, |_| true).unwrap();
        let packed = run(&packed, &Options { machine: MACHINE, fast_math: false }).unwrap();
        let [None, Some(packing)] = &packings[..] else { panic!("{packings:?}") };
        assert_eq!(packing.ty.dims[..], [4, 40, 8]);
        let is_in_strips = |node: &Node| matches!(&node.op, Op::Constant(x) if x.ty().dims[..] == [6, 32, 8]);
        assert!(packed.nodes().iter().any(is_in_strips));

        let strips =
            Literal::build(packing.ty.clone(), |bytes| packing.apply(given[1].bytes(), bytes)).unwrap();
        let found = evaluate(&packed, &[given[0].clone(), strips], &mut NoHost).unwrap();
        assert_eq!(found, evaluate(&layers, &given, &mut NoHost).unwrap());
    }

    #[test]
    fn weights_that_something_else_reads_stay_as_they_are() {
        let types = [[3, 40], [40, 32]].map(|dims| TensorType::new(ElementType::F32, &dims));
        let tied = Builder::function("tied", &types, |_, x| vec![x[0].matmul(x[1]), x[1].sum(&[0])]).unwrap();
        assert_eq!(pack_parameters(&tied, MACHINE, |_| true).unwrap().1, [None, None]);
    }
}
