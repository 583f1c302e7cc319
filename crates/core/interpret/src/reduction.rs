//! Ops that reduce elements with a combiner.

use num_complex::Complex64;
use wootz_ir::{BinaryOp, Function, Literal, Op, Result, TensorType, WindowAxis};

use crate::index::{View, indices, other_axes};
use crate::machine::{ScalarFunction, Scalars};
use crate::movement::broadcast;
use crate::number::two_sum;
use crate::scalar::Scalar;
use crate::storage::{Cells, collect, reserve};

/// A window or a scan of no more elements takes them one by one, as the specification's reference does.
const LONGEST_CHAIN: usize = 32;

/// The combination of `size` elements in a row.
struct Subtotal {
    size: usize,
    total: Scalars,
}

/// The combination of the initial values and all the elements so far.
struct Accumulator {
    /// Whether the elements are combined as a balanced tree, since a long chain of roundings would drift.
    is_pairwise: bool,
    /// The trees so far, largest first.
    trees: Vec<Subtotal>,
    /// The initial values combined with the first 0, 1, 2… trees, as far as anyone has asked.
    totals: Vec<Scalars>,
}

impl Accumulator {
    fn new(initial: &[Literal], is_pairwise: bool) -> Self {
        Self { is_pairwise, trees: Vec::new(), totals: vec![Scalar::across(initial, 0).collect()] }
    }

    fn take_in(
        &mut self,
        elements: impl Iterator<Item = Scalar>,
        combiner: &mut ScalarFunction,
    ) -> Result<()> {
        if !self.is_pairwise {
            self.totals[0] = combiner.call(self.totals[0].iter().copied().chain(elements))?;
            return Ok(());
        }
        let (mut size, mut total) = (1, Scalars::from_iter(elements));
        while let Some(earlier) = self.trees.pop_if(|last| last.size == size) {
            (size, total) = (2 * size, combiner.call(earlier.total.into_iter().chain(total))?);
        }
        self.trees.push(Subtotal { size, total });
        self.totals.truncate(self.trees.len());
        Ok(())
    }

    fn total(&mut self, combiner: &mut ScalarFunction) -> Result<&Scalars> {
        for index in self.totals.len() - 1..self.trees.len() {
            let total = combiner.call(self.totals[index].iter().chain(&self.trees[index].total).copied())?;
            self.totals.push(total);
        }
        Ok(&self.totals[self.trees.len()])
    }
}

/// Combines the elements at `positions` with the initial values. `None` stands for the initial values.
fn combine(
    operands: &[Literal],
    positions: impl Iterator<Item = Option<usize>>,
    is_pairwise: bool,
    combiner: &mut ScalarFunction,
) -> Result<Scalars> {
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let mut state = Accumulator::new(initial, is_pairwise);
    for position in positions {
        state.take_in(
            position.map_or(Scalar::across(initial, 0), |at| Scalar::across(inputs, at)),
            combiner,
        )?;
    }
    state.total(combiner).cloned()
}

pub fn reduce(
    operands: &[Literal],
    axes: &[usize],
    combiner: &mut ScalarFunction,
    types: &[TensorType],
) -> Result<Vec<Literal>> {
    let whole = View::whole(&operands[0].ty().dims);
    let kept = whole.along(&other_axes(whole.dims.len(), &[axes]));
    let reduced = whole.along(&other_axes(whole.dims.len(), &[&other_axes(whole.dims.len(), &[axes])]));
    let positions = |start: usize| reduced.positions().map(move |offset| start + offset);

    if is_float_sum(combiner.function) {
        let terms = |start| positions(start).map(|at| Scalar::at(&operands[0], at));
        let sums = kept.positions().map(|start| accurate_sum(Scalar::at(&operands[1], 0), terms(start)));
        return Ok(vec![collect(&types[0], sums)?]);
    }
    let mut results = Cells::zeroed(types)?;
    for (target, start) in kept.positions().enumerate() {
        results.set(target, &combine(operands, positions(start).map(Some), false, combiner)?);
    }
    results.finish()
}

fn is_float_sum(combiner: &Function) -> bool {
    let ([node], &[a, b]) = (combiner.nodes(), combiner.parameters()) else { return false };
    node.op == Op::Binary(BinaryOp::Add)
        && (node.operands[..] == [a, b] || node.operands[..] == [b, a])
        && combiner.results() == &node.results[..]
        && combiner.ty(a).element.real().is_float()
}

/// A sum may take any order, and one rounded at each step would be too poor to judge or fold a long one.
/// This one carries its rounding errors along.
fn accurate_sum(initial: Scalar, terms: impl Iterator<Item = Scalar>) -> Scalar {
    let Complex64 { re, im } = initial.complex();
    let mut parts = [(re, 0.0), (im, 0.0)];
    for term in terms.map(Scalar::complex) {
        for ((sum, lost), term) in parts.iter_mut().zip([term.re, term.im]) {
            let (next, error) = two_sum(*sum, term);
            (*sum, *lost) = (next, *lost + error);
        }
    }
    let [re, im] = parts.map(|(sum, lost)| if lost.is_finite() && lost != 0.0 { sum + lost } else { sum });
    Scalar::from_complex(initial.element, Complex64::new(re, im))
}

pub fn reduce_window(
    operands: &[Literal],
    window: &[WindowAxis],
    combiner: &mut ScalarFunction,
    types: &[TensorType],
) -> Result<Vec<Literal>> {
    let whole = View::whole(&operands[0].ty().dims);
    let length = window.iter().fold(1, |length: usize, axis| length.saturating_mul(axis.size));
    let is_pairwise = length > LONGEST_CHAIN && combiner.function.rounds();
    let mut results = Cells::zeroed(types)?;
    for (target, index) in indices(&types[0].dims).enumerate() {
        results.set(target, &combine(operands, whole.window(window, &index), is_pairwise, combiner)?);
    }
    results.finish()
}

pub fn scan(
    operands: &[Literal],
    axis: usize,
    reverse: bool,
    combiner: &mut ScalarFunction,
    types: &[TensorType],
) -> Result<Vec<Literal>> {
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let whole = View::whole(&types[0].dims);
    let (length, stride) = (whole.dims[axis], whole.strides[axis]);
    let is_pairwise = length > LONGEST_CHAIN && combiner.function.rounds();
    let mut results = Cells::zeroed(types)?;
    for start in whole.without(axis).positions() {
        let mut state = Accumulator::new(initial, is_pairwise);
        for step in 0..length {
            let position = start + stride * if reverse { length - 1 - step } else { step };
            state.take_in(Scalar::across(inputs, position), combiner)?;
            results.set(position, state.total(combiner)?);
        }
    }
    results.finish()
}

/// The first half of `SelectAndScatter`: the position chosen in each window. Padding is never chosen.
pub fn select(
    operand: &Literal,
    source: &Literal,
    window: &[WindowAxis],
    keeps_first: &mut ScalarFunction,
) -> Result<Vec<Option<usize>>> {
    let whole = View::whole(&operand.ty().dims);
    let mut choices = reserve(source.ty().count())?;
    for index in indices(&source.ty().dims) {
        let mut chosen = None;
        for candidate in whole.window(window, &index).flatten() {
            chosen = match chosen {
                Some(best) if keeps_first.holds([best, candidate].map(|at| Scalar::at(operand, at)))? => {
                    chosen
                }
                _ => Some(candidate),
            };
        }
        choices.push(chosen);
    }
    Ok(choices)
}

/// The second half: combines each element of `source` into the position chosen for it.
pub fn scatter_to(
    choices: &[Option<usize>],
    source: &Literal,
    initial: &Literal,
    combiner: &mut ScalarFunction,
    ty: &TensorType,
) -> Result<Literal> {
    let mut result = Cells::copy_of(&[broadcast(initial, &[], ty)?])?;
    for (&choice, element) in choices.iter().zip(Scalar::all(source)) {
        if let Some(target) = choice {
            let combined = combiner.call(result.get(target).chain([element]))?;
            result.set(target, &combined);
        }
    }
    Ok(result.finish()?.remove(0))
}
