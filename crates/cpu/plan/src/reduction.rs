//! One description for every op that folds elements: reductions, windows, dots and convolutions.

use wootz_ir::{BinaryOp, Computation, Convolution, Dims, ElementType, Function, Literal, Node, Op, Value};

use crate::{Index, choice};

/// How a reduction takes in one more element.
#[derive(Clone, Debug)]
pub enum Combine {
    /// Takes the accumulators, then the inputs.
    Function(Computation),
    /// Adds the product of two inputs, or one input as it is.
    SumOfProducts,
}

/// A fold over `result` axes and `folded` axes, in which each input's index is linear in both.
pub(crate) struct Fold {
    /// The result's shape, with a grouped axis split in two.
    pub result: Dims,
    /// For each of those axes, the axis of the op's result that it is part of.
    pub result_axes: Dims,
    pub folded: Dims,
    pub inputs: Vec<FoldInput>,
    /// Empty for a sum of products, which starts from zero.
    pub initial: Vec<Value>,
    pub combine: Combine,
}

pub(crate) struct FoldInput {
    pub value: Value,
    /// `(input axis, fold axis, step)`, where the fold's axes are the result's and then the folded.
    pub steps: Vec<(usize, usize, usize)>,
}

impl FoldInput {
    pub fn index(&self, rank: usize, at: &[Index]) -> Vec<Index> {
        let mut index = vec![Index::default(); rank];
        for &(axis, source, step) in &self.steps {
            index[axis] = std::mem::take(&mut index[axis]) + &at[source] * step as i64;
        }
        index
    }
}

impl Fold {
    pub fn of(function: &Function, node: &Node) -> Option<Self> {
        let dims = |operand: usize| &function.ty(node.operands[operand]).dims;
        let result = &function.ty(*node.results.first()?).dims;
        let rank = result.len();
        let variadic = |folded, steps: Vec<_>, combiner: &Computation| {
            let (inputs, initial) = node.operands.split_at(node.results.len());
            Self {
                result: result.clone(),
                result_axes: (0..rank).collect(),
                folded,
                inputs: inputs.iter().map(|&value| FoldInput { value, steps: steps.clone() }).collect(),
                initial: initial.to_vec(),
                combine: Combine::Function(combiner.clone()),
            }
        };
        Some(match &node.op {
            Op::Reduce { axes, combiner } => {
                let (folded, kept): (Vec<_>, Vec<_>) =
                    (0..dims(0).len()).partition(|axis| axes.contains(axis));
                let steps = kept.iter().chain(&folded).enumerate().map(|(source, &axis)| (axis, source, 1));
                variadic(folded.iter().map(|&axis| dims(0)[axis]).collect(), steps.collect(), combiner)
            }
            Op::ReduceWindow { window, combiner } => {
                let steps = (0..rank)
                    .flat_map(|a| [(a, a, window[a].stride), (a, rank + a, window[a].window_dilation)]);
                variadic(window.iter().map(|axis| axis.size).collect(), steps.collect(), combiner)
            }
            Op::Dot { axes, .. } => {
                let mut next_free = axes.lhs_batch.len()..;
                let sides =
                    [(&axes.lhs_batch, &axes.lhs_contracted), (&axes.rhs_batch, &axes.rhs_contracted)];
                let steps = [0, 1].map(|side| {
                    let (batch, contracted) = sides[side];
                    let free = (0..dims(side).len())
                        .filter(|axis| !batch.contains(axis) && !contracted.contains(axis));
                    let sources = batch.iter().copied().zip(0..).chain(free.zip(&mut next_free));
                    sources
                        .chain(contracted.iter().copied().zip(rank..))
                        .map(|(axis, source)| (axis, source, 1))
                        .collect()
                });
                let folded = axes.lhs_contracted.iter().map(|&axis| dims(0)[axis]).collect();
                Self::products(node, result.clone(), (0..rank).collect(), folded, steps)
            }
            Op::Convolution(convolution) => Self::convolution(node, convolution, result, dims(1)),
            _ => return None,
        })
    }

    fn products(
        node: &Node,
        result: Dims,
        result_axes: Dims,
        folded: Dims,
        steps: [Vec<(usize, usize, usize)>; 2],
    ) -> Self {
        let inputs =
            node.operands.iter().zip(steps).map(|(&value, steps)| FoldInput { value, steps }).collect();
        Self { result, result_axes, folded, inputs, initial: Vec::new(), combine: Combine::SumOfProducts }
    }

    fn convolution(node: &Node, convolution: &Convolution, result: &Dims, kernel_dims: &Dims) -> Self {
        let Convolution { input, kernel, output, window, feature_groups, batch_groups, .. } = convolution;
        // The output's feature axis becomes a group and a feature within it.
        let (group, feature) = (output.feature, output.feature + 1);
        let moved = |axis: usize| axis + usize::from(axis > group);
        let (mut split, mut result_axes): (Dims, Dims) = (result.clone(), (0..result.len()).collect());
        split[group] /= feature_groups * batch_groups;
        split.insert(group, feature_groups * batch_groups);
        result_axes.insert(group, group);

        let (channel, channels) = (split.len() + window.len(), kernel_dims[kernel.feature]);
        let group_step = match batch_groups {
            1 => (input.feature, group, channels),
            _ => (input.batch, group, result[output.batch]),
        };
        let mut lhs = vec![(input.batch, moved(output.batch), 1), (input.feature, channel, 1), group_step];
        let mut rhs = vec![
            (kernel.batch, group, split[feature]),
            (kernel.batch, feature, 1),
            (kernel.feature, channel, 1),
        ];
        for (spatial, axis) in window.iter().enumerate() {
            let tap = split.len() + spatial;
            lhs.push((input.spatial[spatial], moved(output.spatial[spatial]), axis.stride));
            lhs.push((input.spatial[spatial], tap, axis.window_dilation));
            rhs.push((kernel.spatial[spatial], tap, 1));
        }
        let folded = window.iter().map(|axis| axis.size).chain([channels]).collect();
        Self::products(node, split, result_axes, folded, [lhs, rhs])
    }

    /// The number of elements that go into each result.
    pub fn length(&self) -> usize {
        self.folded.iter().fold(1, |length: usize, &dim| length.saturating_mul(dim))
    }
}

/// How a fold may be done in parts, such as vector lanes and chunks, that each take some of its elements.
#[derive(Clone)]
pub(crate) struct Regrouping {
    /// What a part starts from. Without these the combiner only chooses, so the initial values may count many times.
    pub identities: Option<Vec<Literal>>,
    /// Joins parts in any order.
    pub merge: Combine,
}

impl Regrouping {
    /// `None` if the fold that `node` is must take its elements in order.
    pub fn of(function: &Function, node: &Node, fold: &Fold) -> Option<Self> {
        let identities = match &fold.combine {
            Combine::Function(combiner) => identities(combiner),
            Combine::SumOfProducts => {
                Some(vec![Literal::from_f64(function.ty(node.results[0]).element, 0.0)])
            }
        };
        let merge = match &fold.combine {
            Combine::Function(combiner) if identities.is_none() => {
                Combine::Function(choice::merger(combiner, position_operand(function, node))?)
            }
            commutative => commutative.clone(),
        };
        Some(Self { identities, merge })
    }
}

/// The operand of a reduction that counts the elements in their order, and starts from no later than the first.
fn position_operand(function: &Function, node: &Node) -> Option<usize> {
    let Op::Reduce { axes, .. } = &node.op else { return None };
    let (inputs, initial) = node.operands.split_at(node.results.len());
    inputs.iter().zip(initial).position(|(&input, &initial)| {
        match [input, initial].map(|value| function.producer(value).map(|node| &node.op)) {
            [Some(Op::Iota { ty, axis }), Some(Op::Constant(start))] => {
                axes.iter().all(|other| other == axis || ty.dims[*other] == 1)
                    && axes.contains(axis)
                    && ty.element.integer_range().is_some_and(|(_, most)| ty.dims[*axis] as i128 - 1 <= most)
                    && start.integer_at(0).is_some_and(|start| start <= 0)
            }
            _ => false,
        }
    })
}

/// The identity for each operand, if the combiner applies one commutative op to each.
pub(crate) fn identities(combiner: &Function) -> Option<Vec<Literal>> {
    let (left, right) = combiner.parameters().split_at(combiner.results().len());
    let of_operand = |((&result, &left), &right): ((&Value, &Value), &Value)| {
        let node = combiner.producer(result)?;
        let Op::Binary(op) = node.op else { return None };
        let joins_sides = node.operands[..] == [left, right] || node.operands[..] == [right, left];
        identity(op, combiner.ty(result).element).filter(|_| joins_sides)
    };
    combiner.results().iter().zip(left).zip(right).map(of_operand).collect()
}

fn identity(op: BinaryOp, element: ElementType) -> Option<Literal> {
    let value = match op {
        BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor => -0.0,
        BinaryOp::Multiply => 1.0,
        BinaryOp::Maximum => f64::NEG_INFINITY,
        BinaryOp::Minimum => f64::INFINITY,
        BinaryOp::And => return Some(Literal::from_integer(element, -1)),
        _ => return None,
    };
    Some(Literal::from_f64(element, value))
}
