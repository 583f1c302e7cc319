//! The steps that launch routines, and the nests that products run on their windows.

use rustc_hash::FxHashSet;
use wootz_ir::Value;
use wootz_routines::Routine;
use wootz_routines::product::Contraction;

use super::{Steps, describe};
use crate::fusion::{Follower, Piece};
use crate::lowering::{Lowering, RoutineCall, Strided};
use crate::{KernelCode, Nest, Rows, ScheduledNest, Start, WindowNest};

/// How many times its own time, or how many times fewer chunks, a nest may have as an epilogue.
const MOST_LOSS: usize = 2;

/// A group that is done to each block of a product while that is in the cache.
pub(super) struct Epilogue {
    routine: Routine,
    pieces: Vec<Piece>,
    nest: WindowNest,
}

impl Steps<'_> {
    /// `None` if the `pieces` that follow `product` are as well done `alone`.
    pub(super) fn epilogue(
        &mut self,
        product: Piece,
        follower: &Follower,
        pieces: &[Piece],
        alone: &ScheduledNest,
        transient: &FxHashSet<Value>,
    ) -> Option<Epilogue> {
        let (lowered, machine) = (self.lowered, self.lowered.setting.machine);
        let Lowering::Routine(call) = lowered.lowering(product.node) else { return None };
        let sums = call.results[0].base;
        if 2 * lowered.function.ty(sums).bytes() < machine.first_cache_bytes {
            return None;
        }
        let contraction = Contraction { has_epilogue: true, ..call.product.as_ref()?.contraction.clone() };
        let routine = Routine::of_contraction(&contraction, machine)?;
        let made =
            pieces.iter().flat_map(|piece| piece.mapped(lowered)).filter(|value| transient.contains(value));
        let transient = made.chain(follower.is_only_reader.then_some(sums)).collect();
        let storage = self.temporary(0);
        let nest = Nest::of_epilogue(lowered, sums, pieces, &transient, routine.windows()[2]?, storage);
        let nest = WindowNest::new(nest, storage, "epilogue", lowered.setting);
        let pays = nest.scheduled.schedule.cycles <= MOST_LOSS as f64 * alone.schedule.cycles
            && alone.schedule.shared_chunks() <= MOST_LOSS * routine.chunks;
        pays.then(|| Epilogue { routine, pieces: pieces.to_vec(), nest })
    }

    pub(super) fn routine(&mut self, piece: Piece, call: &RoutineCall, epilogue: Option<Epilogue>) {
        let lowered = self.lowered;
        let start = |&Strided { base, offset, .. }: &Strided| Start {
            storage: lowered.storage(base),
            offset: offset * lowered.function.ty(base).element.bytes() as isize,
        };
        let mut operands = Vec::from_iter(call.operands.iter().map(start));
        let mut results = Vec::from_iter(call.results.iter().map(|result| lowered.storage(result.base)));
        let (mut routine, mut pieces, mut windows) = (call.routine.clone(), vec![piece], [None, None, None]);
        call.routine.left_out().iter().for_each(|&at| results[at] = self.temporary(0));
        if let Some(epilogue) = epilogue {
            pieces.extend(epilogue.pieces);
            (routine, results[0], windows[2]) =
                (epilogue.routine, epilogue.nest.storage, Some(epilogue.nest));
        }
        for side in 0..operands.len() {
            if let Some(computed) = call.computed(side) {
                let (window, storage) = (routine.windows()[side].expect("it is computed"), self.temporary(0));
                let nest = Nest::of_operand(lowered, computed, window, storage);
                windows[side] = Some(WindowNest::new(nest, storage, "operand", lowered.setting));
                operands[side] = Start { storage, offset: 0 };
            }
        }

        // Every block reads the operands, so the epilogue may overwrite only what it alone reads.
        let made_from = windows[..2].iter().flatten().flat_map(WindowNest::arguments);
        let multiplied = Vec::from_iter(operands.iter().map(|start| start.storage).chain(made_from));
        let mut overwritable =
            windows[2].as_ref().map_or(Vec::new(), |nest| nest.scheduled.overwritable.clone());
        overwritable.retain(|pair| !multiplied.contains(&pair.old));

        results.push(self.temporary(routine.scratch_bytes));
        let workspaces = self.workspaces(routine.workspace_bytes, routine.chunks);
        let is_plain =
            windows.iter().all(Option::is_none) && call.operands.iter().all(|view| view.split.is_none());
        let rows = is_plain.then(|| Rows::of_node(lowered, piece.node, &mut self.planner.row_axes)).flatten();
        let mut info =
            describe::routine(lowered.function, lowered.node(piece.node), routine.flops, routine.chunks);
        info.name.extend(windows[2].is_some().then_some(" with an epilogue"));
        let code =
            KernelCode::Routine { routine, operands, results, windows: Box::new(windows), workspaces, rows };
        self.kernel(&pieces, code, info).overwritable = overwritable;
    }
}
