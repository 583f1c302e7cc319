//! One description for every op that reduces: reductions, windows, dots and convolutions.

use wootz_ir::{BinaryOp, Computation, Convolution, Dims, ElementType, Function, Literal, Node, Op, Value};

use super::{Strided, ranking};
use crate::Index;

/// How a reduction takes in one more element.
#[derive(Clone, Debug)]
pub enum Combine {
    /// Takes the accumulators, then the inputs.
    Function(Computation),
    /// Adds the product of two inputs, or one input as it is.
    SumOfProducts,
}

/// The terms that go into each result: a nest over `result` axes and then `reduced` axes, in which each input's
/// index is linear in both.
pub(crate) struct Terms {
    /// The result's shape, with a grouped axis split in two.
    pub result: Dims,
    /// For each of those axes, the axis of the op's result that it is part of.
    result_axes: Dims,
    pub reduced: Dims,
    pub inputs: Vec<Input>,
    /// Empty for a sum of products, which starts from zero.
    pub initial: Vec<Value>,
    pub combine: Combine,
}

pub(crate) struct Input {
    pub value: Value,
    pub slopes: Vec<Slope>,
}

/// An input's index moves `by` so much on its `axis`, for each iteration `along` an axis of the nest.
#[derive(Clone, Copy)]
pub(crate) struct Slope {
    pub axis: usize,
    along: usize,
    by: usize,
}

fn slope(axis: usize, along: usize, by: usize) -> Slope {
    Slope { axis, along, by }
}

impl Input {
    pub fn index(&self, rank: usize, at: &[Index]) -> Vec<Index> {
        let mut index = vec![Index::default(); rank];
        for &Slope { axis, along, by } in &self.slopes {
            index[axis] = std::mem::take(&mut index[axis]) + &at[along] * by as i64;
        }
        index
    }

    /// The axis that moves `along` one of the nest's.
    pub fn axis_along(&self, along: usize) -> Option<usize> {
        self.slopes.iter().find(|slope| slope.along == along).map(|slope| slope.axis)
    }

    /// How far it moves in memory with each iteration `along` an axis of the nest.
    pub fn stride_along(&self, along: usize, strides: &[isize]) -> isize {
        let slopes = self.slopes.iter().filter(|slope| slope.along == along);
        slopes.map(|slope| strides[slope.axis] * slope.by as isize).sum()
    }

    /// The axis of the nest that moves `axis` one by one, if no other moves it.
    pub fn only_mover(&self, axis: usize, extents: &[usize]) -> Option<usize> {
        let mut slopes = self.slopes.iter().filter(|slope| slope.axis == axis && extents[slope.along] > 1);
        slopes.next().filter(|slope| slope.by == 1 && slopes.next().is_none()).map(|slope| slope.along)
    }
}

impl Terms {
    pub fn of(function: &Function, node: &Node) -> Option<Self> {
        let dims = |operand: usize| &function.ty(node.operands[operand]).dims;
        let result = &function.ty(*node.results.first()?).dims;
        let rank = result.len();
        let variadic = |reduced, slopes: Vec<_>, combiner: &Computation| {
            let (inputs, initial) = node.operands.split_at(node.results.len());
            Self {
                result: result.clone(),
                result_axes: (0..rank).collect(),
                reduced,
                inputs: inputs.iter().map(|&value| Input { value, slopes: slopes.clone() }).collect(),
                initial: initial.to_vec(),
                combine: Combine::Function(combiner.clone()),
            }
        };
        Some(match &node.op {
            Op::Reduce { axes, combiner } => {
                let (reduced, kept): (Vec<_>, Vec<_>) =
                    (0..dims(0).len()).partition(|axis| axes.contains(axis));
                let slopes =
                    kept.iter().chain(&reduced).enumerate().map(|(along, &axis)| slope(axis, along, 1));
                variadic(reduced.iter().map(|&axis| dims(0)[axis]).collect(), slopes.collect(), combiner)
            }
            Op::ReduceWindow { window, combiner } => {
                let slopes = (0..rank).flat_map(|a| {
                    [slope(a, a, window[a].stride), slope(a, rank + a, window[a].window_dilation)]
                });
                variadic(window.iter().map(|axis| axis.size).collect(), slopes.collect(), combiner)
            }
            Op::Dot { axes, .. } => {
                let mut next_free = axes.lhs_batch.len()..;
                let sides =
                    [(&axes.lhs_batch, &axes.lhs_contracted), (&axes.rhs_batch, &axes.rhs_contracted)];
                let slopes = [0, 1].map(|side| {
                    let (batch, contracted) = sides[side];
                    let free = (0..dims(side).len())
                        .filter(|axis| !batch.contains(axis) && !contracted.contains(axis));
                    let sources = batch.iter().copied().zip(0..).chain(free.zip(&mut next_free));
                    sources
                        .chain(contracted.iter().copied().zip(rank..))
                        .map(|(axis, along)| slope(axis, along, 1))
                        .collect()
                });
                let reduced = axes.lhs_contracted.iter().map(|&axis| dims(0)[axis]).collect();
                Self::products(node, result.clone(), (0..rank).collect(), reduced, slopes)
            }
            Op::Convolution(convolution) => Self::convolution(node, convolution, result, dims(1)),
            _ => return None,
        })
    }

    fn products(
        node: &Node,
        result: Dims,
        result_axes: Dims,
        reduced: Dims,
        slopes: [Vec<Slope>; 2],
    ) -> Self {
        let inputs =
            node.operands.iter().zip(slopes).map(|(&value, slopes)| Input { value, slopes }).collect();
        Self { result, result_axes, reduced, inputs, initial: Vec::new(), combine: Combine::SumOfProducts }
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
        let group_slope = match batch_groups {
            1 => slope(input.feature, group, channels),
            _ => slope(input.batch, group, result[output.batch]),
        };
        let mut lhs =
            vec![slope(input.batch, moved(output.batch), 1), slope(input.feature, channel, 1), group_slope];
        let mut rhs = vec![
            slope(kernel.batch, group, split[feature]),
            slope(kernel.batch, feature, 1),
            slope(kernel.feature, channel, 1),
        ];
        for (spatial, axis) in window.iter().enumerate() {
            let tap = split.len() + spatial;
            lhs.push(slope(input.spatial[spatial], moved(output.spatial[spatial]), axis.stride));
            lhs.push(slope(input.spatial[spatial], tap, axis.window_dilation));
            rhs.push(slope(kernel.spatial[spatial], tap, 1));
        }
        let reduced = window.iter().map(|axis| axis.size).chain([channels]).collect();
        Self::products(node, split, result_axes, reduced, [lhs, rhs])
    }

    /// How many go into each result.
    pub fn count(&self) -> usize {
        self.reduced.iter().fold(1, |count: usize, &dim| count.saturating_mul(dim))
    }

    /// How far each of the `result` axes moves in the op's result, where that lies as `written`.
    pub fn result_strides(&self, written: &Strided) -> Vec<isize> {
        let (mut next, mut strides) = (written.strides.clone(), vec![0; self.result.len()]);
        for (axis, &whole) in self.result_axes.iter().enumerate().rev() {
            strides[axis] = next[whole];
            next[whole] *= self.result[axis] as isize;
        }
        strides
    }

    /// Those of the `result` axes, and then of the `reduced` ones.
    pub fn extents(&self) -> Dims {
        self.result.iter().chain(&self.reduced).copied().collect()
    }

    /// The longest reduced axis that goes through a whole axis of each input, which no other moves.
    pub fn longest_plain_sum(&self, function: &Function) -> Option<usize> {
        let extents = self.extents();
        let is_plain = |&along: &usize| {
            self.inputs.iter().all(|input| {
                input.axis_along(along).is_some_and(|axis| {
                    input.only_mover(axis, &extents) == Some(along)
                        && function.ty(input.value).dims[axis] == extents[along]
                })
            })
        };
        (self.result.len()..extents.len()).filter(is_plain).max_by_key(|&along| extents[along])
    }
}

/// How a reduction may be done in parts, such as vector lanes and chunks, that each take some of its elements.
#[derive(Clone)]
pub(crate) struct Regrouping {
    /// What a part starts from. Without these the combiner only chooses, so the initial values may count many times.
    pub identities: Option<Vec<Literal>>,
    /// Joins parts in any order.
    pub merge: Combine,
}

impl Regrouping {
    /// `None` if the reduction `node` must take its elements in order.
    pub fn of(function: &Function, node: &Node, terms: &Terms) -> Option<Self> {
        let identities = match &terms.combine {
            Combine::Function(combiner) => identities(combiner),
            Combine::SumOfProducts => {
                Some(vec![Literal::from_f64(function.ty(node.results[0]).element, 0.0)])
            }
        };
        let merge = match &terms.combine {
            Combine::Function(combiner) if identities.is_none() => {
                Combine::Function(ranking::merger(combiner, position_operand(function, node))?)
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
