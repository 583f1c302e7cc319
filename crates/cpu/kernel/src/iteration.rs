//! One iteration of a loop nest: its expressions, loads and stores, on as many lanes as the iteration has.

use rustc_hash::FxHashMap;
use wootz_maths::Linkage;
use wootz_plan::{Access, Atom, Expr, ExprId, Exprs, InRun, Index, Runs, Schedule, Storage};
use wootz_vir::{Builder, Cast, Scalar, V};

use crate::arithmetic;
use crate::lanes::{Lane, assemble};
use crate::memory::{from_memory, memory_type, register_type, to_memory};

/// What does not change from iteration to iteration.
pub struct Scope<'s, 'b> {
    pub builder: &'b Builder<'b>,
    pub exprs: &'s Exprs,
    pub schedule: &'s Schedule,
    pub runs: Runs,
    pub bases: FxHashMap<Storage, V<'b>>,
    /// Loads from these see the nest's own stores.
    pub stored: Vec<Storage>,
    /// Of these, memory has only the part that this call's own iterations touch.
    pub partial: Vec<Storage>,
    pub linkage: Linkage,
}

/// What is the same in every lane is kept as a scalar.
pub struct Iteration<'s, 'b> {
    scope: &'s Scope<'s, 'b>,
    /// For each axis; on the vector axis, that of the first lane.
    counters: &'s [V<'b>],
    lanes: usize,
    values: Vec<Option<V<'b>>>,
}

impl<'s, 'b> Iteration<'s, 'b> {
    /// Evaluates `ids`, in which operands come first.
    pub fn evaluate(scope: &'s Scope<'s, 'b>, counters: &'s [V<'b>], lanes: usize, ids: &[ExprId]) -> Self {
        let mut iteration = Self { scope, counters, lanes, values: vec![None; scope.exprs.count()] };
        for &id in ids {
            iteration.values[id.index()] = Some(iteration.compute(id));
        }
        iteration
    }

    pub fn value(&self, id: ExprId) -> V<'b> {
        self.values[id.index()].expect("operands are evaluated first")
    }

    fn compute(&self, id: ExprId) -> V<'b> {
        let (exprs, element) = (self.scope.exprs, self.scope.exprs.element(id));
        match &exprs[id] {
            Expr::Constant(bits) => self.scope.builder.bits(register_type(element), *bits),
            Expr::Register { .. } => unreachable!("nests read registers from memory"),
            Expr::Load { storage, offset, limit } => {
                let run = self.scope.runs.of_load(id);
                from_memory(self.load(*storage, offset, *limit, run, memory_type(element)), element)
            }
            Expr::Apply(op, operands) => {
                let values: Vec<_> = operands.iter().map(|&operand| self.value(operand)).collect();
                arithmetic::apply(*op, &values, exprs.element(operands[0]), element, self.scope.linkage)
            }
            Expr::Position(index) => self.index(index, register_type(element)),
            Expr::Within { index, size } => {
                self.index(index, self.index_type(index, *size)).lt_unsigned(*size)
            }
            Expr::Quotient(index, divisor) => {
                self.index(index, self.index_type(index, *divisor)).div_unsigned(*divisor)
            }
            Expr::Remainder(index, divisor) => {
                self.index(index, self.index_type(index, *divisor)).rem_unsigned(*divisor)
            }
            &Expr::Clamp { integer, min, max } => {
                arithmetic::clamp(self.value(integer), exprs.element(integer), min, max)
            }
        }
    }

    /// The narrowest type worth using for an index and a number that it meets.
    fn index_type(&self, index: &Index, other: i64) -> Scalar {
        let range = self.scope.exprs.range(index);
        let fits = [range.min, range.max, other.into()].into_iter().all(|bound| i32::try_from(bound).is_ok());
        let is_wide =
            self.stride(index) != Some(0) && self.lanes * 8 > self.scope.builder.machine().vector_bytes;
        if fits && is_wide { Scalar::I32 } else { Scalar::I64 }
    }

    /// How far an index moves from lane to lane, if it moves evenly.
    fn stride(&self, index: &Index) -> Option<i64> {
        let axis = self.scope.schedule.vector_axis.filter(|_| self.lanes > 1);
        axis.map_or(Some(0), |axis| self.scope.exprs.stride(index, axis))
    }

    /// An index's atoms and coefficients. Those of outer loops are first, so that their sum is hoisted.
    fn terms(&self, index: &Index) -> Vec<(V<'b>, i64)> {
        let mut terms = index.terms.clone();
        terms.sort_by_key(|term| {
            let axes = self.scope.exprs.index_axes(&term.atom.into());
            self.scope.schedule.order.iter().rposition(|axis| axes >> axis & 1 == 1)
        });
        let value = |atom| match atom {
            Atom::Axis(axis) => self.counters[axis],
            Atom::Expr(id) => self.value(id),
        };
        terms.into_iter().map(|term| (value(term.atom), term.coefficient)).collect()
    }

    /// What the vector axis's own counter adds to an index in each lane after the first.
    fn lane_slope(&self, index: &Index) -> i64 {
        self.scope
            .schedule
            .vector_axis
            .filter(|_| self.lanes > 1)
            .map_or(0, |axis| index.coefficient(Atom::Axis(axis)))
    }

    /// An index in every lane, wrapped to the type `scalar`.
    fn index(&self, index: &Index, scalar: Scalar) -> V<'b> {
        let builder = self.scope.builder;
        let (uniform, varying): (Vec<_>, Vec<_>) =
            self.terms(index).into_iter().partition(|(atom, _)| atom.lanes() == 1);
        let add = |sum: V<'b>, (atom, coefficient): (V<'b>, i64)| {
            sum + atom.cast(Cast::Signed, scalar) * coefficient
        };
        let sum = uniform.into_iter().fold(builder.bits(scalar, 0), add);
        let slope = self.lane_slope(index);
        let ramp = (0..if slope == 0 { 1 } else { self.lanes })
            .map(|lane| index.constant.wrapping_add(slope.wrapping_mul(lane as i64)) as u64);
        varying.into_iter().fold(sum + builder.constant_lanes(scalar, ramp), add)
    }

    /// The [`terms`](Self::terms) in one lane, as `I64`. Several vectors are summed first, since to take out a lane
    /// costs more than to add.
    fn terms_in_lane(&self, index: &Index, lane: usize) -> Vec<(V<'b>, i64)> {
        let long = |atom: V<'b>| atom.cast(Cast::Signed, Scalar::I64);
        let (mut terms, is_vector) = (self.terms(index), |(atom, _): &(V<'b>, i64)| atom.lanes() > 1);
        while let Some(first) = terms.iter().position(is_vector)
            && let Some(next) = terms[first + 1..].iter().position(is_vector)
        {
            let ((x, a), (y, b)) = (terms.remove(first), terms[first + next]);
            terms[first + next] = (long(x) * a + long(y) * b, 1);
        }
        terms.into_iter().map(|(atom, coefficient)| (long(atom.lane(lane)), coefficient)).collect()
    }

    /// An index in one lane, as `I64`.
    fn index_in_lane(&self, index: &Index, lane: usize) -> V<'b> {
        let add = |sum: V<'b>, (atom, coefficient): (V<'b>, i64)| sum + atom * coefficient;
        self.terms_in_lane(index, lane).into_iter().fold(self.scope.builder.index(0), add)
            + self.constant_in_lane(index, lane)
    }

    fn constant_in_lane(&self, index: &Index, lane: usize) -> i64 {
        index.constant.wrapping_add(self.lane_slope(index).wrapping_mul(lane as i64))
    }

    /// The address of one lane's element. The constant goes last, where it becomes a displacement.
    pub fn address(&self, base: V<'b>, offset: &Index, lane: usize, scalar: Scalar) -> V<'b> {
        let bytes = scalar.bytes() as i64;
        let add = |address: V<'b>, (atom, coefficient): (V<'b>, i64)| {
            address.offset(atom * coefficient.wrapping_mul(bytes))
        };
        self.terms_in_lane(offset, lane)
            .into_iter()
            .fold(base, add)
            .offset(self.constant_in_lane(offset, lane).wrapping_mul(bytes))
    }

    fn load(
        &self,
        storage: Storage,
        offset: &Index,
        limit: Option<usize>,
        place: InRun,
        scalar: Scalar,
    ) -> V<'b> {
        let run = |shift: i64| self.load_run(storage, &(offset.clone() + shift), limit, scalar);
        match Access::of_load(self.stride(offset), place, scalar.bytes(), self.lanes) {
            Access::Uniform => self.load_lane(storage, offset, 0, limit, scalar),
            Access::Whole { stride: 1 } => run(0),
            Access::Transposed { depth } => {
                // The run's other loads make the same instructions, which are numbered as one.
                let back = place.position - (place.position / depth * depth).min(place.length - depth);
                let (base, first) = (self.scope.bases[&storage], offset.clone() + -(back as i64));
                let piece =
                    |lane| self.address(base, &first, lane, scalar).load_invariant(scalar.lanes(depth));
                V::from_pieces(&Vec::from_iter((0..self.lanes).map(piece)))[back]
            }
            Access::Whole { stride } => {
                // Whole vectors cover the elements between the lanes; the last is moved back to end with them.
                let (lanes, reach) = (self.lanes as i64, stride * (self.lanes as i64 - 1));
                let (lowest, highest) = (reach.min(0), reach.max(0));
                let start = |at: i64| (lowest + (at - lowest) / lanes * lanes).min(highest + 1 - lanes);
                let mut runs = FxHashMap::default();
                let lane = |at: i64| Lane {
                    vector: *runs.entry(start(at)).or_insert_with(|| run(start(at))),
                    lane: (at - start(at)) as usize,
                };
                assemble(&(0..lanes).map(|lane| lane * stride).map(lane).collect::<Vec<_>>(), self.lanes)
            }
            Access::ByLane => V::from_lanes(
                &(0..self.lanes)
                    .map(|lane| self.load_lane(storage, offset, lane, limit, scalar))
                    .collect::<Vec<_>>(),
            ),
        }
    }

    fn load_from(&self, storage: Storage, address: V<'b>, scalar: Scalar, lanes: usize) -> V<'b> {
        if self.scope.stored.contains(&storage) {
            address.load(scalar.lanes(lanes))
        } else {
            address.load_invariant(scalar.lanes(lanes))
        }
    }

    fn load_lane(
        &self,
        storage: Storage,
        offset: &Index,
        lane: usize,
        limit: Option<usize>,
        scalar: Scalar,
    ) -> V<'b> {
        let base = self.scope.bases[&storage];
        let address = match limit {
            Some(limit) => base.offset(
                self.index_in_lane(offset, lane).min_unsigned(limit as i64 - 1) * scalar.bytes() as i64,
            ),
            None => self.address(base, offset, lane, scalar),
        };
        self.load_from(storage, address, scalar, 1)
    }

    /// As many neighbouring elements as there are lanes, from where the first lane's `offset` points.
    fn load_run(&self, storage: Storage, offset: &Index, limit: Option<usize>, scalar: Scalar) -> V<'b> {
        let (builder, address) =
            (self.scope.builder, self.address(self.scope.bases[&storage], offset, 0, scalar));
        let Some(limit) = limit else { return self.load_from(storage, address, scalar, self.lanes) };
        // Only the first and last vectors of a whole storage can reach outside it.
        let first = self.index_in_lane(offset, 0);
        let whole = || vec![address.load(scalar.lanes(self.lanes))];
        let masked = || {
            let positions = first + builder.constant_lanes(Scalar::I64, 0..self.lanes as u64);
            // Even with every lane off, a load from a page that is not mapped takes a slow microcode assist.
            let overhang = self.lanes as i64 - 1;
            let touches = (first + overhang).lt_unsigned(limit as i64 + overhang);
            let address = touches.select(address, self.scope.bases[&storage]);
            vec![address.load_masked(scalar, positions.lt_unsigned(limit as i64))]
        };
        match limit.checked_sub(self.lanes) {
            Some(last_start) => {
                builder.branch_rarely(builder.index(last_start as i64).lt_unsigned(first), masked, whole)[0]
            }
            None => masked()[0],
        }
    }

    /// Stores a run of values from `offset` on. Each has the iteration's lanes, or is one for them all.
    pub fn store(&self, base: V<'b>, offset: &Index, values: &[V<'b>]) {
        let values = Vec::from_iter(values.iter().map(|&value| to_memory(value).splat(self.lanes)));
        let (scalar, length, lanes) = (values[0].scalar(), values.len(), self.lanes);
        let address =
            |position: usize, lane| self.address(base, &(offset.clone() + position as i64), lane, scalar);
        match Access::of_store(self.stride(offset), InRun { position: 0, length }, scalar.bytes(), lanes) {
            Access::Whole { stride: -1 } => {
                for (position, value) in values.iter().enumerate() {
                    address(position, lanes - 1).store(value.shuffle(*value, (0..lanes).rev()));
                }
            }
            Access::Whole { stride: 1 } => (0..length).for_each(|at| address(at, 0).store(values[at])),
            Access::Whole { .. } => {
                let element = |at: usize| Lane { vector: values[at % length], lane: at / length };
                for start in (0..length * lanes).step_by(lanes) {
                    let elements = Vec::from_iter((start..start + lanes).map(element));
                    address(start, 0).store(assemble(&elements, lanes));
                }
            }
            Access::Transposed { depth } => {
                for start in (0..length).step_by(depth).map(|start| start.min(length - depth)) {
                    let pieces = V::into_pieces(&values[start..start + depth]);
                    pieces
                        .into_iter()
                        .enumerate()
                        .for_each(|(lane, piece)| address(start, lane).store(piece));
                }
            }
            Access::Uniform | Access::ByLane => {
                for (position, value) in values.iter().enumerate() {
                    (0..lanes).for_each(|lane| address(position, lane).store(value.lane(lane)));
                }
            }
        }
    }
}
