//! Interprets a program op by op, noting which values may round differently in compiled code.

use num_complex::c64;
use rustc_hash::FxHashMap;
use wootz_interpret::{evaluate_op, evaluate_op_in_place};
use wootz_ir::{Builder, Computation, ElementType, Literal, Op, Result, TensorType, Value};

use crate::leeway::{Leeway, plain_combiner};
use crate::numbers::{self, epsilon, greatest_magnitude, is_inexact, least_positive};

/// How many more trips than twice its usual a disturbed loop may make, since it might never converge.
const SPARE_TRIPS: u64 = 64;

#[derive(Clone)]
pub struct Tracked {
    pub literal: Literal,
    /// Whether compiled code has to give the same bits.
    pub is_exact: bool,
}

/// Which way a run's errors go.
pub enum Disturbance {
    Random(fastrand::Rng),
    /// All away from zero, or all towards it. Errors that repeat in a loop do not cancel either.
    Steady(f64),
}

impl Disturbance {
    /// Moves each element by `error` of its position and magnitude, or by up to twice that.
    fn apply(&mut self, literal: &Literal, error: impl Fn(usize, f64) -> f64) -> Result<Literal> {
        let element = literal.ty().element;
        let (ulp, least) = (epsilon(element), least_positive(element));
        numbers::map(literal, |position, z| {
            let error = error(position, z.norm()).max(ulp * z.norm());
            if error == 0.0 || !error.is_finite() || !z.is_finite() {
                return z;
            }
            let mut direction = |part: f64| match self {
                Self::Random(random) => (1.0 + random.f64()) * if random.bool() { 1.0 } else { -1.0 },
                Self::Steady(sign) => *sign * part.signum(),
            };
            z + c64(direction(z.re), direction(z.im)) * error.max(least)
        })
    }
}

#[derive(Default)]
pub struct Reference {
    pub disturbance: Option<Disturbance>,
    /// Whether any op has had leeway.
    pub has_rounded: bool,
    /// The message of the check that ended the run.
    pub failed_check: Option<String>,
    /// The most trips that each loop body made when undisturbed.
    trips: FxHashMap<Computation, u64>,
}

impl Reference {
    pub fn call(&mut self, function: &Computation, arguments: Vec<Tracked>) -> Result<Vec<Tracked>> {
        // A value leaves at its last use, so that memory is freed and updates are in place.
        let mut slots = vec![(None, 0); function.value_count()];
        for used in function.nodes().iter().flat_map(|node| &node.operands).chain(function.results()) {
            slots[used.index()].1 += 1;
        }
        let define = |slots: &mut [(Option<Tracked>, u32)], values: &[Value], tracked: Vec<Tracked>| {
            for (value, tracked) in values.iter().zip(tracked) {
                let (slot, uses) = &mut slots[value.index()];
                *slot = (*uses > 0).then_some(tracked);
            }
        };
        let consume = |slots: &mut [(Option<Tracked>, u32)], values: &[Value]| {
            Vec::from_iter(values.iter().map(|value| {
                let (slot, uses) = &mut slots[value.index()];
                *uses -= 1;
                if *uses == 0 { slot.take() } else { slot.clone() }.expect("operands are defined first")
            }))
        };
        define(&mut slots, function.parameters(), arguments);
        for node in function.nodes() {
            let results =
                self.apply(&node.op, consume(&mut slots, &node.operands), &function.types(&node.results));
            define(&mut slots, &node.results, results.map_err(|error| error.at(&node.location))?);
        }
        Ok(consume(&mut slots, function.results()))
    }

    fn apply(&mut self, op: &Op, mut operands: Vec<Tracked>, types: &[TensorType]) -> Result<Vec<Tracked>> {
        match op {
            Op::Call(callee) => self.call(callee, operands),
            Op::Batch(batch) => self.call(&batch.in_order()?, operands),
            Op::Case { branches } => {
                let index =
                    operands.remove(0).literal.integer_at(0).and_then(|index| usize::try_from(index).ok());
                self.call(&branches[index.unwrap_or(usize::MAX).min(branches.len() - 1)], operands)
            }
            Op::While { condition, body } => {
                let invariants = operands.split_off(types.len());
                let usual = self.trips.get(body).copied().unwrap_or(0);
                let most = if self.disturbance.is_some() { 2 * usual + SPARE_TRIPS } else { u64::MAX };
                let mut trips = 0;
                while trips < most
                    && self.call(condition, [&operands[..], &invariants].concat())?[0].literal.bits_at(0) != 0
                {
                    operands.extend_from_slice(&invariants);
                    operands = self.call(body, operands)?;
                    trips += 1;
                }
                if self.disturbance.is_none() {
                    self.trips.insert(body.clone(), usual.max(trips));
                }
                Ok(operands)
            }
            Op::Barrier => Ok(operands),
            Op::Check { message } if operands[0].literal.bits_at(0) == 0 && self.disturbance.is_none() => {
                Err(wootz_ir::Error::new(&*self.failed_check.insert(message.to_string())))
            }
            Op::Check { .. } => Ok(Vec::new()),
            _ => self.compute(op, operands, types),
        }
    }

    fn compute(&mut self, op: &Op, operands: Vec<Tracked>, types: &[TensorType]) -> Result<Vec<Tracked>> {
        let are_exact = operands.iter().all(|operand| operand.is_exact);
        let operands = Vec::from_iter(operands.into_iter().map(|operand| operand.literal));
        let leeway = match Leeway::of(op, &Vec::from_iter(operands.iter().map(Literal::ty)), types) {
            Leeway::Rounded if are_exact => Leeway::None,
            leeway => leeway,
        };
        self.has_rounded |= leeway != Leeway::None;
        let results = match &mut self.disturbance {
            Some(disturbance) if leeway != Leeway::None => {
                disturbed(op, operands, types, leeway, disturbance)?
            }
            _ => evaluate(op, operands, types)?,
        };
        let is_exact = are_exact && leeway == Leeway::None;
        Ok(results.into_iter().map(|literal| Tracked { literal, is_exact }).collect())
    }
}

/// Sums and products are made in `f64`: in their own type, the interpreter's order is the least accurate.
fn evaluate(op: &Op, operands: Vec<Literal>, types: &[TensorType]) -> Result<Vec<Literal>> {
    let Some(combine) = plain_combiner(op).filter(|_| is_inexact(types[0].element)) else {
        return evaluate_op_in_place(op, operands, types);
    };
    let wide = if types[0].element.is_complex() { ElementType::C128 } else { ElementType::F64 };
    let convert = |literal: &Literal, to| {
        Ok(evaluate_op(&Op::Convert(to), std::slice::from_ref(literal), &[literal.ty().with_element(to)])?
            .remove(0))
    };
    let op = op.map_computations(|_| {
        Builder::scalar_function("wide", &[wide; 2], |_, x| vec![x[0].binary(combine, x[1])])
    })?;
    let operands = operands.iter().map(|operand| convert(operand, wide)).collect::<Result<Vec<_>>>()?;
    Ok(vec![convert(&evaluate_op(&op, &operands, &[types[0].with_element(wide)])?[0], types[0].element)?])
}

fn disturbed(
    op: &Op,
    mut operands: Vec<Literal>,
    types: &[TensorType],
    leeway: Leeway,
    disturbance: &mut Disturbance,
) -> Result<Vec<Literal>> {
    let mut scales = Vec::new();
    match leeway {
        Leeway::Fold(_) => {
            let magnitudes = operands.iter().map(|operand| numbers::map(operand, |_, z| z.norm().into()));
            scales = evaluate(op, magnitudes.collect::<Result<_>>()?, types)?;
        }
        Leeway::Factorisation(error) => {
            let is_spectral = matches!(op, Op::Eigh { .. } | Op::Svd { .. });
            for operand in &mut operands {
                let floor = if is_spectral { greatest_magnitude(operand) } else { 0.0 };
                *operand = disturbance.apply(operand, |_, size| error * size.max(floor))?;
            }
        }
        _ => {}
    }
    let mut results = evaluate(op, operands, types)?;
    for (index, result) in results.iter_mut().enumerate() {
        *result = match leeway {
            Leeway::None | Leeway::Rounded => disturbance.apply(result, |_, _| 0.0),
            Leeway::Relative(error) => disturbance.apply(result, |_, size| error * size),
            Leeway::Absolute(error) => disturbance.apply(result, |_, size| error * size.max(1.0)),
            Leeway::Fold(error) => disturbance.apply(result, |position, size| {
                error * size.max(numbers::at(&scales[index], position).norm())
            }),
            Leeway::Transform(error) | Leeway::Factorisation(error) => {
                let greatest = greatest_magnitude(result);
                disturbance.apply(result, |_, _| error * greatest)
            }
        }?;
    }
    if let Disturbance::Random(random) = disturbance {
        flip_vectors(op, &mut results, random.u64(..))?;
    }
    Ok(results)
}

/// The sign of an eigenvector, or of a pair of singular vectors, is not specified.
fn flip_vectors(op: &Op, results: &mut [Literal], seed: u64) -> Result<()> {
    let (columns, rows) = match op {
        Op::Eigh { .. } => (0, None),
        Op::Svd { .. } => (1, Some(2)),
        _ => return Ok(()),
    };
    let sign = |vector: usize| if fastrand::Rng::with_seed(seed ^ vector as u64).bool() { 1.0 } else { -1.0 };
    for index in [columns].into_iter().chain(rows) {
        let &[.., height, width] = &results[index].ty().dims[..] else { continue };
        let vector =
            |position: usize| if index == columns { position % width } else { position / width % height };
        results[index] = numbers::map(&results[index], |position, z| z * sign(vector(position)))?;
    }
    Ok(())
}
