//! Says whether rounding explains the difference between some results and the interpreter's.

use wootz_ir::{Computation, Literal, Result, row_major_strides};

use crate::numbers::{self, distance, greatest_magnitude, least_positive, show};
use crate::reference::{Disturbance, Reference, Tracked};

/// A difference may be this many times the furthest that a disturbed run went.
const MARGIN: f64 = 4.0;
/// Disturbed runs are made one by one while a difference is unexplained. A comparison that rounding can
/// turn is turned in about half of them, so this many seldom all miss it.
const MOST_RUNS: u64 = 24;

pub struct Judge {
    function: Computation,
    arguments: Vec<Tracked>,
    reference: Reference,
    /// The results, or the message of the check that fails.
    expected: Result<Vec<Tracked>, String>,
    /// For each element of each result, the furthest that it has been moved. Empty before the first run.
    spreads: Vec<Vec<f64>>,
    runs: u64,
}

impl Judge {
    /// With `fast_math`, no arithmetic has to be exact.
    pub fn new(function: &Computation, arguments: &[Literal], fast_math: bool) -> Result<Self> {
        let track = |literal: &Literal| Tracked { literal: literal.clone(), is_exact: !fast_math };
        let (arguments, mut reference) = (Vec::from_iter(arguments.iter().map(track)), Reference::default());
        let expected = match reference.call(function, arguments.clone()) {
            Ok(results) => Ok(results),
            Err(error) => Err(reference.failed_check.take().ok_or(error)?),
        };
        Ok(Self { function: function.clone(), arguments, reference, expected, spreads: Vec::new(), runs: 0 })
    }

    pub fn into_expected(self) -> Result<Vec<Literal>, String> {
        Ok(self.expected?.into_iter().map(|result| result.literal).collect())
    }

    /// What is wrong with some results, or with the failure of a check.
    pub fn objection(&mut self, outcome: Result<&[Literal], &str>) -> Result<Option<String>> {
        Ok(match (outcome, &self.expected) {
            (Ok(results), Ok(_)) => {
                self.mismatch(results)?.map(|(index, how)| format!("result {index} {how}"))
            }
            (Err(_), Err(_)) => None,
            (Err(message), Ok(_)) => Some(format!("a check fails that should not ({message})")),
            (Ok(_), Err(message)) => Some(format!("a check passes that should not ({message})")),
        })
    }

    /// The first result that is wrong, and how.
    pub fn mismatch(&mut self, results: &[Literal]) -> Result<Option<(usize, String)>> {
        for (index, result) in results.iter().enumerate() {
            let Some(expected) = self.expected.iter().flatten().nth(index).cloned() else { break };
            let mut wrong =
                Vec::from_iter(0..if *result == expected.literal { 0 } else { result.ty().count() });
            loop {
                wrong
                    .retain(|&position| !agree(result, &expected, position, self.allowance(index, position)));
                if wrong.is_empty() || self.runs == MOST_RUNS || !self.reference.has_rounded {
                    break;
                }
                self.disturb()?;
            }
            if let Some(&first) = wrong.first() {
                let dims = &result.ty().dims;
                let at = Vec::from_iter(
                    row_major_strides(dims).iter().zip(dims).map(|(stride, dim)| first / stride % dim),
                );
                let (found, wanted) = (show(result, first), show(&expected.literal, first));
                let mut how = format!("has {found} for {wanted}");
                if !dims.is_empty() {
                    how += &format!(
                        " at {at:?}, with {} of {} elements wrong",
                        wrong.len(),
                        result.ty().count()
                    );
                }
                if self.allowance(index, first) > 0.0 {
                    how += &format!(" (rounding explains {:.1e})", self.allowance(index, first));
                }
                return Ok(Some((index, how)));
            }
        }
        Ok(None)
    }

    /// The greatest distance from what is expected, as a part of the greatest magnitude in its result.
    pub fn difference(&self, results: &[Literal]) -> f64 {
        let relative = |(result, Tracked { literal, .. }): (&Literal, &Tracked)| {
            let furthest =
                (0..result.ty().count()).map(|at| distance(result, literal, at)).fold(0.0, f64::max);
            if furthest == 0.0 {
                0.0
            } else {
                furthest / greatest_magnitude(literal).max(greatest_magnitude(result))
            }
        };
        results.iter().zip(self.expected.iter().flatten()).map(relative).fold(0.0, f64::max)
    }

    fn allowance(&self, index: usize, position: usize) -> f64 {
        self.spreads.get(index).map_or(0.0, |spreads| MARGIN * spreads[position])
    }

    fn disturb(&mut self) -> Result<()> {
        self.reference.disturbance = Some(match self.runs {
            1 => Disturbance::Steady(1.0),
            2 => Disturbance::Steady(-1.0),
            seed => Disturbance::Random(fastrand::Rng::with_seed(seed)),
        });
        self.runs += 1;
        let moved = self.reference.call(&self.function, self.arguments.clone())?;
        self.spreads.resize(moved.len(), Vec::new());
        for ((spreads, moved), expected) in
            self.spreads.iter_mut().zip(&moved).zip(self.expected.iter().flatten())
        {
            spreads.resize(moved.literal.ty().count(), 0.0);
            for (position, spread) in spreads.iter_mut().enumerate() {
                *spread = spread.max(distance(&moved.literal, &expected.literal, position));
            }
        }
        Ok(())
    }
}

fn agree(result: &Literal, Tracked { literal, is_exact }: &Tracked, position: usize, allowance: f64) -> bool {
    let distance = distance(result, literal, position);
    if !is_exact {
        // A zero is never disturbed, though it may be an underflow.
        return distance <= allowance.max(MARGIN * least_positive(result.ty().element));
    }
    // Even an exact value may come from another branch, or another trip of a loop.
    let (a, b) = (numbers::at(result, position), numbers::at(literal, position));
    let is_same = |a: f64, b: f64| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    distance <= allowance && (allowance > 0.0 || is_same(a.re, b.re) && is_same(a.im, b.im))
}
