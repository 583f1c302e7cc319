//! Rewrites a function of scalars as element-wise ops on scalars, with one value for each element of
//! each small tensor inside it.

use wootz_interpret::evaluate_op;
use wootz_ir::{
    Builder, Computation, Dims, ElementType, Function, Literal, Node, Op, Result, Tensor, TensorType, indices,
};

use crate::core_ops::is_flat;

/// The number of scalars that flattening one function may handle.
const BUDGET: usize = 1 << 15;

/// A tensor's elements, in row-major order.
type Scalars<'b> = Vec<Tensor<'b>>;

/// The flat form of `function`, if it has one of a reasonable size.
pub fn flatten(function: &Computation) -> Result<Option<Computation>> {
    if is_flat(function) {
        return Ok(Some(function.clone()));
    }
    let builder = Builder::new(function.name());
    let types = function.types(function.parameters());
    let parameters = types.into_iter().map(|ty| vec![builder.parameter(ty)]).collect();
    let mut flattener = Flattener { builder: &builder, budget: BUDGET + 4 * function.value_count() };
    let Some(results) = flattener.function(function, parameters) else { return Ok(None) };
    let results: Vec<_> = results.concat().iter().map(|result| result.value()).collect();
    builder.finish(&results).map(Some)
}

struct Flattener<'b> {
    builder: &'b Builder,
    budget: usize,
}

/// Each method gives `None` if the function has no flat form.
impl<'b> Flattener<'b> {
    fn spend(&mut self, scalars: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(scalars.max(1))?;
        Some(())
    }

    fn function(&mut self, function: &Function, arguments: Vec<Scalars<'b>>) -> Option<Vec<Scalars<'b>>> {
        function.values().try_for_each(|value| self.spend(function.ty(value).count()))?;
        let visit = |node: &Node, operands: &[Scalars<'b>]| {
            self.spend(operands.iter().map(Vec::len).sum()).ok_or(())?;
            self.builder.set_location(node.location.clone());
            self.node(function, node, operands.to_vec()).ok_or(())
        };
        function.replay(arguments, visit).ok()
    }

    fn node(
        &mut self,
        function: &Function,
        node: &Node,
        mut x: Vec<Scalars<'b>>,
    ) -> Option<Vec<Scalars<'b>>> {
        let (builder, op) = (self.builder, &node.op);
        let (types, result) = (function.types(&node.operands), function.ty(*node.results.first()?));
        let elements = 0..result.count();
        let keeps_shape = matches!(op, Op::Bitcast(_)) && types[0].dims == result.dims;
        Some(match op {
            _ if op.is_elementwise() || keeps_shape => {
                let operands = |at: usize| x.iter().map(|operand| operand[at]).collect::<Vec<_>>();
                vec![elements.map(|at| builder.apply(op.clone(), &operands(at))).collect()]
            }
            Op::Constant(_) | Op::Iota { .. } => {
                let literal = evaluate_op(op, &[], std::slice::from_ref(result)).ok()?.pop()?;
                let scalar = |at| builder.constant(Literal::from_bits(result.element, literal.bits_at(at)));
                vec![elements.map(scalar).collect()]
            }
            _ if op.is_view() || matches!(op, Op::Pad(_) | Op::Concatenate { .. }) => {
                vec![rearrange(op, &types, &x, &[], &result.dims)?]
            }
            Op::DynamicSlice { sizes } => vec![self.at_any_start(op, &types, &x, 1, sizes, &result.dims)?],
            Op::DynamicUpdateSlice => {
                vec![self.at_any_start(op, &types, &x, 2, &types[1].dims, &result.dims)?]
            }
            Op::Reduce { axes, combiner } => self.reduce(combiner, axes, &types[0], &x, result.count())?,
            Op::Barrier => x,
            Op::Call(callee) => self.function(callee, x)?,
            // Every op is total, so it is safe to run the branches that are not taken.
            Op::Case { branches } => {
                let (selector, (last, others)) = (x.remove(0)[0], branches.split_last()?);
                let mut results = self.function(last, x.clone())?;
                for (number, branch) in others.iter().enumerate() {
                    for (result, taken) in results.iter_mut().zip(self.function(branch, x.clone())?) {
                        overwrite_if(selector.eq(number as i64), result, &taken);
                    }
                }
                results
            }
            _ => return None,
        })
    }

    /// A dynamic slice or update of shape `sizes`, as a choice among its results for all possible starts.
    /// The first `tensors` operands are not starts.
    fn at_any_start(
        &mut self,
        op: &Op,
        types: &[TensorType],
        x: &[Scalars<'b>],
        tensors: usize,
        sizes: &[usize],
        result: &[usize],
    ) -> Option<Scalars<'b>> {
        let choices: Dims = types[0].dims.iter().zip(sizes).map(|(dim, size)| dim - size + 1).collect();
        let mut chosen: Option<Scalars> = None;
        // Starts are clamped, so the last choice that they reach on every axis is the one.
        for start in indices(&choices) {
            self.spend(types[0].count() + start.len())?;
            let candidate = rearrange(op, &types[..tensors], &x[..tensors], &start, result)?;
            let reached = x[tensors..].iter().zip(&start).filter(|(_, least)| **least > 0);
            let reached = reached.map(|(given, &least)| at_least(given[0], least)).reduce(|a, b| a & b);
            match (&mut chosen, reached) {
                (Some(chosen), Some(reached)) => overwrite_if(reached, chosen, &candidate),
                _ => chosen = Some(candidate),
            }
        }
        chosen
    }

    fn reduce(
        &mut self,
        combiner: &Function,
        axes: &[usize],
        ty: &TensorType,
        x: &[Scalars<'b>],
        count: usize,
    ) -> Option<Vec<Scalars<'b>>> {
        let (inputs, initial) = x.split_at(x.len() / 2);
        let mut totals = vec![initial.to_vec(); count];
        for (at, coordinates) in indices(&ty.dims).enumerate() {
            let kept = (0..ty.rank()).filter(|axis| !axes.contains(axis));
            let total = &mut totals[kept.fold(0, |flat, axis| flat * ty.dims[axis] + coordinates[axis])];
            let arguments = total.drain(..).chain(inputs.iter().map(|input| vec![input[at]])).collect();
            *total = self.function(combiner, arguments)?;
        }
        Some((0..inputs.len()).map(|result| totals.iter().map(|total| total[result][0]).collect()).collect())
    }
}

/// Applies an op that only moves elements. Running it on their serial numbers shows where each one goes.
fn rearrange<'b>(
    op: &Op,
    types: &[TensorType],
    operands: &[Scalars<'b>],
    starts: &[usize],
    result: &[usize],
) -> Option<Scalars<'b>> {
    let mut serial_numbers = 0u32..;
    let mut numbered = Vec::new();
    for ty in types {
        let numbers: Vec<_> = serial_numbers.by_ref().take(ty.count()).collect();
        numbered.push(Literal::from_slice(&ty.dims, &numbers).ok()?);
    }
    numbered.extend(starts.iter().map(|&start| Literal::scalar(start as i64)));
    let moved = evaluate_op(op, &numbered, &[TensorType::new(ElementType::U32, result)]).ok()?.pop()?;
    let all = operands.concat();
    Some(moved.as_slice::<u32>()?.iter().map(|&number| all[number as usize]).collect())
}

/// `x >= bound`, for an integer of any type, which `bound` need not fit.
fn at_least(x: Tensor, bound: usize) -> Tensor {
    let wide = if x.element().is_signed() { ElementType::I64 } else { ElementType::U64 };
    x.convert(wide).ge(x.builder().index(wide, bound))
}

fn overwrite_if<'b>(condition: Tensor<'b>, old: &mut [Tensor<'b>], new: &[Tensor<'b>]) {
    for (old, &new) in old.iter_mut().zip(new).filter(|(old, new)| old.value() != new.value()) {
        *old = condition.select(new, *old);
    }
}
