//! The steps that launch kernels: nests, chains of them, matrix products and routines.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::Value;
use wootz_routines::Routine;

use super::{Steps, append};
use crate::bands::Link;
use crate::buffers::Accesses;
use crate::fusion::{Piece, Space, Work};
use crate::{Chain, Kernel, KernelInfo, Nest, Schedule, Step, Storage, build, describe, unroll};

/// How many steps of straight-line code may lie between two links of a chain.
const MOST_PASSED_STEPS: usize = 16;

impl Steps<'_> {
    fn kernel(&mut self, pieces: &[Piece], kernel: Kernel, info: KernelInfo, accesses: Accesses) {
        let counter = append(&mut self.planner.interface.kernels, info);
        self.members.insert(counter, describe::members(self.placements, pieces));
        self.steps.push((Step::Kernel { kernel: Box::new(kernel), counter }, accesses));
    }

    pub(super) fn nest(&mut self, pieces: &[Piece], space: &Space, transient: &FxHashSet<Value>) {
        let is_update = pieces.iter().any(|piece| matches!(piece.work, Work::Update | Work::Scatter));
        let mut pending = vec![build::nest(self.placements, pieces, space, transient)];
        while let Some(mut nest) = pending.pop() {
            let mut schedule = Schedule::new(&nest, self.setting);
            let mut overwritable = nest.overwritable();
            let info = describe::nest(self.placements.function, pieces, &nest, &self.bytes);
            // Work that is done twice cannot be in place, as an update's is: a scatter would add twice.
            if let Some(unrolled) = unroll::best(&nest, &schedule, self.setting, !is_update) {
                (nest, schedule) = (unrolled.nest, unrolled.schedule);
                overwritable.retain(|_| !unrolled.overlaps);
            }
            let partials = schedule.partials(&nest);
            self.redirect_to_partials(&mut nest, partials, &mut pending);
            let link = || Link::new(&info.name, &nest, &schedule, &overwritable);
            if is_update || self.extend_chain(pieces, &info, link).is_none() {
                let (reads, writes) = (nest.loaded(), nest.stored());
                let accesses = Accesses { reads, writes, overwritable, updates: Vec::new() };
                self.kernel(pieces, Kernel::Nest { nest, schedule }, info, accesses);
            }
        }
    }

    /// Adds a link to the last kernel if it can, and moves that past the straight-line code that follows it.
    fn extend_chain(
        &mut self,
        pieces: &[Piece],
        info: &KernelInfo,
        link: impl FnOnce() -> Option<Link>,
    ) -> Option<()> {
        let mut recent = self.steps.iter().enumerate().rev().take(MOST_PASSED_STEPS + 1);
        let (position, (Step::Kernel { kernel, counter }, accesses)) =
            recent.find(|(_, (step, _))| !matches!(step, Step::Straight { .. }))?
        else {
            return None;
        };
        let (counter, least_bytes) = (*counter, self.setting.cached_bytes);
        let known = &mut self.planner.interface.kernels[counter];
        let depends = |later: &Accesses| later.reads.iter().any(|read| accesses.writes.contains(read));
        if known.bytes < least_bytes as u64
            || self.steps[position..].iter().any(|step| !step.1.updates.is_empty())
            || self.steps[position + 1..].iter().any(|step| depends(&step.1))
        {
            return None;
        }
        let chain = match &**kernel {
            Kernel::Nest { nest, schedule } => {
                let first = Link::new(&known.name, nest, schedule, &accesses.overwritable)?;
                Chain::new(&[first], link()?, least_bytes)
            }
            Kernel::Chain(chain) => Chain::new(&chain.links, link()?, least_bytes),
            Kernel::Routine { .. } => None,
        }?;

        describe::extend_chain(known, &chain, info);
        let members = self.members.entry(counter).or_default();
        members.extend(describe::members(self.placements, pieces));
        let accesses = accesses_of(&chain);
        self.steps.remove(position);
        self.steps.push((Step::Kernel { kernel: Box::new(Kernel::Chain(chain)), counter }, accesses));
        Some(())
    }

    /// Gives each chain scratch for the storages that no other step touches, and that are not `results`.
    pub(super) fn localise_chains(&mut self, results: impl Iterator<Item = Storage>) {
        let is_chain =
            |step: &Step| matches!(step, Step::Kernel { kernel, .. } if matches!(**kernel, Kernel::Chain(_)));
        if !self.steps.iter().any(|(step, _)| is_chain(step)) {
            return;
        }
        let mut users = FxHashMap::<Storage, usize>::default();
        let touched = self.steps.iter().flat_map(|(_, accesses)| accesses.touched());
        touched.chain(results).for_each(|storage| *users.entry(storage).or_default() += 1);
        for (step, accesses) in &mut self.steps {
            if let Step::Kernel { kernel, .. } = step
                && let Kernel::Chain(chain) = &mut **kernel
            {
                let bytes = chain.localise(|storage| users[&storage] == 1);
                chain.scratch = (bytes > 0).then(|| Storage(append(&mut self.bytes, bytes)));
                *accesses = accesses_of(chain);
            }
        }
    }

    /// Makes a nest whose reductions come in several parts write to temporaries, for `later` nests to finish.
    fn redirect_to_partials(&mut self, nest: &mut Nest, parts: usize, later: &mut Vec<Nest>) {
        for reduction in (0..nest.reductions.len()).filter(|_| parts > 1) {
            let mut results = Vec::new();
            for output in &mut nest.reductions[reduction].outputs {
                let partials = self.temporary(self.bytes[output.storage.0].saturating_mul(parts));
                results.push(std::mem::replace(&mut output.storage, partials));
            }
            later.push(build::combine_partials(nest, &nest.reductions[reduction], parts, &results));
        }
    }

    pub(super) fn routine(&mut self, piece: Piece) {
        let (placements, node) = (self.placements, self.node(piece));
        let (routine, operands, mut results): (_, Vec<_>, _) = match placements.products.get(&piece.node) {
            Some(product) => {
                let output = placements.outputs[&piece.node][0].value;
                let bytes = placements.function.ty(output).element.bytes() as isize;
                let operands =
                    product.operands.iter().map(|x| (placements.storage(x.base), x.offset * bytes));
                (product.routine.clone(), operands.collect(), vec![placements.storage(output)])
            }
            None => (
                Routine::of_op(&node.op, &placements.function.types(&node.operands), self.setting.machine)
                    .expect("no other op takes whole buffers"),
                self.storages(&node.operands).into_iter().map(|storage| (storage, 0)).collect(),
                self.storages(&node.results),
            ),
        };
        results.push(self.temporary(routine.scratch_bytes));
        let reads = operands.iter().map(|operand| operand.0).collect();
        let accesses = Accesses { reads, writes: results.clone(), ..Accesses::default() };
        let info = describe::routine(placements.function, node, routine.flops);
        self.kernel(&[piece], Kernel::Routine { routine, operands, results }, info, accesses);
    }
}

fn accesses_of(chain: &Chain) -> Accesses {
    Accesses {
        reads: chain.loaded(),
        writes: chain.stored(),
        overwritable: chain.overwritable(),
        updates: Vec::new(),
    }
}
