//! What a nest costs with each choice of vector axis, and how wide its vectors should be.

use wootz_ir::{ElementType, Function};
use wootz_vir::{Cycles, Machine};

use crate::{
    Access, AxisRole, AxisSet, Combine, Expr, ExprId, InRun, Index, Nest, Reduction, Runs, ScalarOp, Schedule,
};

/// From this many cycles in a whole run, a longer loop body is worth its compile time.
const HOT: Cycles = 500_000.0;
/// From this many, so is a body that keeps four chains of dependent operations in flight.
const VERY_HOT: Cycles = 2_000_000.0;
/// An op that is dearer than this is an elementary function, which a reduction has to wait for.
const DEAREST_INSTRUCTION: Cycles = 8.0;
/// An access that moves this many elements from lane to lane has a cache line for each.
const JUMP: i64 = 64;

/// What the elementary functions in a combiner cost.
fn maths_cycles(combiner: &Function) -> Cycles {
    let cycles =
        combiner.nodes().iter().filter_map(|node| node.op.cycles(combiner.ty(node.results[0]).element));
    cycles.filter(|&cycles| cycles > DEAREST_INSTRUCTION).sum()
}

pub(super) struct Model<'n> {
    pub nest: &'n Nest,
    pub body: Vec<ExprId>,
    pub machine: Machine,
    runs: Runs,
}

impl<'n> Model<'n> {
    pub fn new(nest: &'n Nest, machine: Machine) -> Self {
        let body = nest.body();
        Self { nest, runs: Runs::of(nest, &body), body, machine }
    }

    pub fn extent(&self, axis: usize) -> usize {
        self.nest.exprs.extents()[axis]
    }

    pub fn may_reorder(&self) -> bool {
        self.nest.reductions.iter().all(|reduction| reduction.merge.is_some())
    }

    pub fn can_vectorise(&self, axis: usize) -> bool {
        let guards_agree = self.nest.guard.is_none_or(|guard| !self.nest.exprs.varies(guard, axis));
        let role = self.nest.roles[axis];
        self.extent(axis) > 1
            && guards_agree
            && (role == AxisRole::Parallel || role == AxisRole::Reduced && self.may_reorder())
    }

    fn loads(&self) -> impl Iterator<Item = &Index> {
        self.body.iter().filter_map(|&id| {
            if let Expr::Load { offset, .. } = &self.nest.exprs[id] { Some(offset) } else { None }
        })
    }

    /// How many of the commonest elements along `axis` fill a register.
    fn register_lanes(&self, axis: usize) -> usize {
        let mut counts = [0usize; 9];
        let stored = self.nest.stores.iter().map(|store| store.value);
        for id in self.body.iter().copied().filter(|&id| self.nest.exprs.varies(id, axis)).chain(stored) {
            let is_mask = self.nest.exprs.element(id) == ElementType::Bool
                && !matches!(self.nest.exprs[id], Expr::Load { .. });
            counts[self.nest.exprs.element(id).bytes()] += usize::from(!is_mask);
        }
        let commonest = [1, 2, 8, 4].into_iter().max_by_key(|&bytes| counts[bytes]).unwrap_or(4);
        let widest = [8, 4, 2].into_iter().find(|&bytes| counts[bytes] > 0).unwrap_or(1);
        (self.machine.vector_bytes / commonest.max(widest / 2)).max(1)
    }

    pub fn candidate(&self, vector_axis: Option<usize>) -> Schedule {
        let roles = &self.nest.roles;
        let mut order: Vec<_> = (0..roles.len()).filter(|&axis| self.extent(axis) > 1).collect();
        let innermost = vector_axis.and_then(|axis| {
            if roles[axis] == AxisRole::Reduced { Some(axis) } else { self.transposed_axis(axis) }
        });
        order.sort_by_key(|&axis| (roles[axis] == AxisRole::Reduced, Some(axis) == innermost));
        let lanes = vector_axis.map_or(1, |axis| self.register_lanes(axis).min(self.extent(axis)));
        let (chunk_extents, cuts) = (self.nest.exprs.extents().to_vec(), vec![1; roles.len()]);
        let mut schedule = Schedule {
            order,
            vector_axis,
            lanes,
            chunk_extents,
            cuts,
            is_parallel: false,
            cycles: 0.0,
            is_contiguous: false,
        };
        schedule.cycles = self.cycles(&schedule);
        schedule.is_contiguous = vector_axis.is_some_and(|axis| self.extent(axis) >= 2 * lanes)
            && self.accesses(&schedule).all(|access| access.cycles(lanes) <= 1.0);
        schedule
    }

    /// The axis to run innermost where the vector axis is `axis`, if some accesses jump about on that.
    /// Along the axis on which those are contiguous, their cache lines are used whole; along `axis`
    /// itself, the others are streams.
    fn transposed_axis(&self, axis: usize) -> Option<usize> {
        let exprs = &self.nest.exprs;
        let offsets = self.loads().chain(self.nest.stores.iter().map(|store| &store.offset));
        let (jumping, streams): (Vec<_>, Vec<_>) = offsets
            .filter(|offset| exprs.stride(offset, axis) != Some(0))
            .partition(|offset| exprs.stride(offset, axis).is_some_and(|stride| stride.abs() >= JUMP));
        let contiguous = |offset: &&Index| {
            let is_parallel = |&other: &usize| self.nest.roles[other] == AxisRole::Parallel;
            (0..self.nest.roles.len())
                .filter(is_parallel)
                .find(|&other| exprs.stride(offset, other) == Some(1))
        };
        let other = jumping.iter().find_map(contiguous)?;
        Some(if streams.len() > 4 * jumping.len() { axis } else { other })
    }

    fn stride(&self, schedule: &Schedule, offset: &Index) -> Option<i64> {
        schedule.vector_axis.map_or(Some(0), |axis| self.nest.exprs.stride(offset, axis))
    }

    fn load(&self, schedule: &Schedule, id: ExprId) -> Option<Access> {
        let Expr::Load { offset, .. } = &self.nest.exprs[id] else { return None };
        let bytes = self.nest.exprs.element(id).bytes();
        Some(Access::of_load(self.stride(schedule, offset), self.runs.of_load(id), bytes, schedule.lanes))
    }

    /// One for each store.
    fn stores(&self, schedule: &Schedule) -> impl Iterator<Item = Access> {
        self.runs.stores.iter().flat_map(move |run| {
            let (store, place) = (&self.nest.stores[run[0]], InRun { position: 0, length: run.len() });
            let bytes = self.nest.exprs.element(store.value).bytes();
            let access = Access::of_store(self.stride(schedule, &store.offset), place, bytes, schedule.lanes);
            std::iter::repeat_n(access, run.len())
        })
    }

    fn accesses(&self, schedule: &Schedule) -> impl Iterator<Item = Access> {
        self.body.iter().filter_map(|&id| self.load(schedule, id)).chain(self.stores(schedule))
    }

    fn cycles(&self, schedule: &Schedule) -> Cycles {
        let Nest { exprs, reductions, roles, .. } = self.nest;
        // Whatever does not depend on the inner loops is hoisted out of them.
        let runs = |axes: AxisSet| {
            let depth =
                schedule.order.iter().rposition(|axis| axes >> axis & 1 == 1).map_or(0, |depth| depth + 1);
            schedule.order[..depth]
                .iter()
                .map(|&axis| self.extent(axis).div_ceil(schedule.lanes_on(axis)) as f64)
                .product::<f64>()
        };
        let lanes = schedule.lanes as f64;
        let store_cost = |access: Access| access.cycles(schedule.lanes) + 0.5;
        let cost = |id: ExprId| match &exprs[id] {
            Expr::Constant(_) | Expr::Register { .. } => 0.0,
            Expr::Load { .. } => self.load(schedule, id).map_or(0.0, |access| access.cycles(schedule.lanes)),
            Expr::Apply(op, _) => op.cycles(exprs.element(id)),
            Expr::Position(_) | Expr::Within { .. } | Expr::Clamp { .. } => 2.0,
            Expr::Quotient(..) | Expr::Remainder(..)
                if schedule.vector_axis.is_some_and(|axis| self.nest.exprs.varies(id, axis)) =>
            {
                5.0 * lanes
            }
            Expr::Quotient(..) | Expr::Remainder(..) => 3.0,
        };

        let iterations = runs(AxisSet::MAX);
        let results = runs(
            (0..roles.len())
                .filter(|&axis| roles[axis] != AxisRole::Reduced)
                .fold(0, |axes, axis| axes | 1 << axis),
        );
        let reduces_lanes = schedule.vector_axis.is_some_and(|axis| roles[axis] == AxisRole::Reduced);
        let mut work =
            iterations + results + self.body.iter().map(|&id| cost(id) * runs(exprs.axes(id))).sum::<f64>();
        work += self.stores(schedule).map(store_cost).sum::<f64>() * iterations;
        for reduction in reductions {
            let combine = if let Combine::Function(function) = &reduction.combine {
                function.nodes().len() as f64 + maths_cycles(function)
            } else {
                1.0
            };
            let strides = reduction.outputs.iter().map(|output| self.stride(schedule, &output.offset));
            let stored: f64 = strides
                .map(|stride| store_cost(Access::of_store(stride, InRun::ALONE, 1, schedule.lanes)))
                .sum();
            work += combine * iterations + stored * if reduction.running { iterations } else { results };
            work += if reduces_lanes { (combine + 2.0) * lanes.log2() * results } else { 0.0 };
        }
        work
    }

    /// Widens the vectors, so that more independent operations are in flight.
    pub fn widen(&self, schedule: &mut Schedule, repeats: u64) {
        let Some(axis) = schedule.vector_axis else { return };
        let iterations: f64 = schedule
            .order
            .iter()
            .map(|&axis| self.extent(axis).div_ceil(schedule.lanes_on(axis)) as f64)
            .product();
        let (each, accumulators) = (schedule.cycles / iterations, self.nest.outputs().count());
        let held = self
            .body
            .iter()
            .filter(|&&id| self.nest.exprs.varies(id, axis) && self.nest.exprs.axes(id).count_ones() == 1)
            .count();
        let hoists_vectors = schedule.order.last() != Some(&axis) && held > 4;
        let transposes = self
            .accesses(schedule)
            .any(|access| matches!(access, Access::Transposed { .. } | Access::ByLane));
        let whole_run = schedule.cycles * repeats as f64;
        let waits_on_maths = |reduction: &Reduction| matches!(&reduction.combine, Combine::Function(f) if maths_cycles(f) > 0.0);
        let mut factor = match accumulators {
            1 if whole_run > HOT && self.nest.reductions.iter().any(waits_on_maths) => 2,
            _ if hoists_vectors || self.combines_masks(axis) || transposes => 1,
            1 | 2 if each < 12.0 => 4,
            0..=2 if whole_run > VERY_HOT && (24.0..250.0).contains(&each) => 4,
            0..=4 if each < 12.0 || whole_run > HOT && each < 500.0 => 2,
            _ => 1,
        };
        // What is left over is a second copy of the loop's body, and for a short axis much of its time.
        let suits = |lanes: usize| self.extent(axis).is_multiple_of(lanes) || self.extent(axis) >= 4 * lanes;
        while factor > 1 && !(suits(schedule.lanes * factor) && schedule.lanes * factor <= 64) {
            factor /= 2;
        }
        schedule.lanes *= factor;
    }

    /// Logic on masks that span several registers packs and unpacks them, which costs more than
    /// unrolling gains.
    fn combines_masks(&self, axis: usize) -> bool {
        let is_logic = |id: &ExprId| {
            matches!(&self.nest.exprs[*id], Expr::Apply(ScalarOp::Binary(_) | ScalarOp::Compare { .. }, operands)
                if self.nest.exprs.element(operands[0]) == ElementType::Bool)
        };
        let chooses = |reduction: &Reduction| matches!(&reduction.combine, Combine::Function(f) if f.nodes().len() > 2 * f.results().len());
        8 * self.body.iter().filter(|id| is_logic(id) && self.nest.exprs.varies(**id, axis)).count()
            > self.body.len()
            || self.nest.reductions.iter().any(chooses)
    }
}
