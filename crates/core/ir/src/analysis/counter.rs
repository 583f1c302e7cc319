//! Loop state that moves by a constant step, and the trip counts that follow from it.

use crate::{BinaryOp, Definition, Direction, Function, Node, Op, Value};

use super::Range;
use super::masking::conjuncts;

/// How many times the body of `node`, a `While` of `function`, runs, if a counter with constant ends
/// decides it.
pub fn trip_count(function: &Function, node: &Node) -> Option<u64> {
    Loop::of(function, &node.op, node.operands.iter().copied())?.trip_count()
}

/// A `While`, and what is known of its operands.
pub struct Loop<'a> {
    pub condition: &'a Function,
    pub body: &'a Function,
    pub operands: Vec<Option<Range>>,
}

impl<'a> Loop<'a> {
    /// If `op` is a `While`, knows those of its operands that are constants of `function`.
    pub fn of(function: &Function, op: &'a Op, operands: impl IntoIterator<Item = Value>) -> Option<Self> {
        let Op::While { condition, body } = op else { return None };
        let operands = operands.into_iter().map(|operand| constant(function, operand)).collect();
        Some(Self { condition, body, operands })
    }

    pub fn trip_count(&self) -> Option<u64> {
        self.trips()?.as_point().map(|trips| trips as u64)
    }

    /// Bounds on the number of trips, if the condition requires a counter that cannot wrap to be within a limit.
    pub fn trips(&self) -> Option<Range> {
        let tests = conjuncts(self.condition, self.condition.results()[0]);
        let each = Vec::from_iter(tests.into_iter().map(|test| self.trips_passing(test)));
        let max = each.iter().flatten().map(|trips| trips.max).min()?;
        Some(Range { min: each.iter().map(|trips| trips.map_or(0, |trips| trips.min)).min()?, max })
    }

    fn trips_passing(&self, test: Value) -> Option<Range> {
        let test = self.condition.producer(test)?;
        let Op::Compare { direction, .. } = test.op else { return None };
        [0, 1].into_iter().find_map(|side| {
            let Definition::Parameter(slot) = self.condition.definition(test.operands[side]) else {
                return None;
            };
            let (step, start) = (self.step(slot)?, self.operands[slot]?);
            let limit = self.invariant(self.condition, test.operands[1 - side])?;
            let whole = Range::of_type(self.condition.ty(test.operands[side]).element)?;
            // Mirror a counter that falls, so that it rises.
            let mirror = |r: Range| if step > 0 { r } else { Range { min: -r.max, max: -r.min } };
            let (start, limit, whole) = (mirror(start), mirror(limit), mirror(whole));
            let inclusive = match (direction, (step > 0) == (side == 0)) {
                (Direction::Lt, true) | (Direction::Gt, false) => 0,
                (Direction::Le, true) | (Direction::Ge, false) => 1,
                (Direction::Ne, _) if step.abs() == 1 && start.max <= limit.min => 0,
                _ => return None,
            };
            let trips = |distance: i128| ((distance + inclusive).max(0) + step.abs() - 1) / step.abs();
            let trips = Range { min: trips(limit.min - start.max), max: trips(limit.max - start.min) };
            let last = match start.as_point() {
                Some(start) => start + trips.max * step.abs(),
                None => limit.max + inclusive - 1 + step.abs(),
            };
            (last <= whole.max).then_some(trips)
        })
    }

    /// Bounds on the state in `slot` once it has taken a number of `steps`, if it is a counter that does
    /// not wrap by then.
    pub fn after(&self, slot: usize, steps: Range) -> Option<Range> {
        let (step, start) = (self.step(slot)?, self.operands[slot]?);
        let moved =
            Range::point(step.checked_mul(steps.min)?).union(Range::point(step.checked_mul(steps.max)?));
        let range = Range { min: start.min.checked_add(moved.min)?, max: start.max.checked_add(moved.max)? };
        Range::of_type(self.body.ty(self.body.parameters()[slot]).element)?.contains(range).then_some(range)
    }

    /// What each trip adds to the state in `slot`, if that is a constant other than 0.
    pub fn step(&self, slot: usize) -> Option<i128> {
        let update = self.body.producer(*self.body.results().get(slot)?)?;
        let state = self.body.parameters()[slot];
        let (sign, amount) = match (&update.op, &update.operands[..]) {
            (Op::Binary(BinaryOp::Add), &[x, amount] | &[amount, x]) if x == state => (1, amount),
            (Op::Binary(BinaryOp::Subtract), &[x, amount]) if x == state => (-1, amount),
            _ => return None,
        };
        let amount = self.invariant(self.body, amount)?.as_point()?;
        (amount != 0 && self.body.ty(state).element.is_integer()).then_some(sign * amount)
    }

    /// Bounds on a value of the condition or the body that is the same on every trip.
    fn invariant(&self, region: &Function, value: Value) -> Option<Range> {
        let Definition::Parameter(slot) = region.definition(value) else { return constant(region, value) };
        let is_unchanged =
            self.body.results().get(slot).is_none_or(|&next| next == self.body.parameters()[slot]);
        self.operands[slot].filter(|_| is_unchanged)
    }
}

/// The value of a scalar integer constant.
pub fn constant(function: &Function, value: Value) -> Option<Range> {
    match &function.producer(value)?.op {
        Op::Constant(literal) if literal.ty().rank() == 0 => Range::of_literal(literal),
        _ => None,
    }
}
