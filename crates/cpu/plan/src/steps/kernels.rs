//! The steps that launch nests: alone, in bands or side by side.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::Value;

use super::{Steps, append, describe};
use crate::buffers::{Accesses, Located};
use crate::fusion::{Group, Piece};
use crate::{Abreast, Banded, Kernel, KernelCode, KernelInfo, Nest, ScheduledNest, Step, Storage};

impl Steps<'_> {
    pub(super) fn kernel(&mut self, pieces: &[Piece], code: KernelCode, info: KernelInfo) -> &mut Accesses {
        let counter = append(&mut self.planner.interface.kernels, info);
        self.push(Step::Kernel(Box::new(Kernel {
            counter,
            nodes: describe::nodes(self.lowered, pieces),
            code,
        })))
    }

    /// `None` if the group has no loops.
    pub(super) fn schedule(
        &self,
        Group { pieces, space }: &Group,
        transient: &FxHashSet<Value>,
    ) -> Option<ScheduledNest> {
        Some(self.scheduled(pieces, Nest::of(self.lowered, pieces, space.as_ref()?, transient)))
    }

    fn scheduled(&self, pieces: &[Piece], nest: Nest) -> ScheduledNest {
        let info = describe::nest(self.lowered, pieces, &nest, |storage| self.bytes[storage]);
        ScheduledNest::new(
            nest,
            info,
            pieces.iter().any(|piece| piece.is_in_place(self.lowered)),
            self.lowered.setting,
        )
    }

    /// A nest whose reductions leave partial results writes them to temporaries. Gives the nests that finish them.
    fn leave_partials(&mut self, pieces: &[Piece], scheduled: &mut ScheduledNest) -> Vec<ScheduledNest> {
        let (count, nest, mut finishing) =
            (scheduled.schedule.partials(&scheduled.nest), &mut scheduled.nest, Vec::new());
        for reduction in (0..nest.reductions.len()).filter(|_| count > 1) {
            let mut results = Vec::new();
            for output in &mut nest.reductions[reduction].outputs {
                let partials = self.temporary(self.bytes[output.storage].saturating_mul(count));
                results.push(std::mem::replace(&mut output.storage, partials));
            }
            finishing.push(nest.combining_partials(&nest.reductions[reduction], count, &results));
        }
        finishing.into_iter().rev().map(|nest| self.scheduled(pieces, nest)).collect()
    }

    pub(super) fn nest(&mut self, pieces: &[Piece], mut scheduled: ScheduledNest) {
        let finishing = self.leave_partials(pieces, &mut scheduled);
        let (info, overwritable) = (scheduled.info.clone(), std::mem::take(&mut scheduled.overwritable));
        self.kernel(pieces, KernelCode::Nest(scheduled), info).overwritable = overwritable;
        finishing.into_iter().for_each(|nest| self.nest(pieces, nest));
    }

    /// Independent nests go side by side if together they are worth a fork, and otherwise in turn.
    pub(super) fn abreast(&mut self, mut members: Vec<(&[Piece], ScheduledNest)>) {
        let machine = self.lowered.setting.machine;
        if machine.chunks(members.iter().map(|(_, member)| member.schedule.cycles).sum()) == 1 {
            return members.into_iter().for_each(|(pieces, member)| self.nest(pieces, member));
        }
        let finishing =
            Vec::from_iter(members.iter_mut().map(|(pieces, member)| self.leave_partials(pieces, member)));
        let (pieces, members): (Vec<_>, _) = members.into_iter().unzip();
        let abreast = Abreast::new(members, machine);
        let (info, overwritable) = (describe::abreast(&abreast), abreast.overwritable());
        self.kernel(&pieces.concat(), KernelCode::Abreast(abreast), info).overwritable = overwritable;
        for (pieces, nests) in pieces.into_iter().zip(finishing) {
            nests.into_iter().for_each(|nest| self.nest(pieces, nest));
        }
    }

    pub(super) fn banded(&mut self, pieces: &[Piece], banded: Banded) {
        let info = describe::banded(&banded);
        self.kernel(pieces, KernelCode::Banded(banded), info);
    }

    /// Gives each banded kernel workspaces for the storages that no other step touches, and that are not `results`.
    pub(super) fn localise_bands(&mut self, results: &[Located]) {
        let mut users = FxHashMap::<Storage, usize>::default();
        let touched = self.steps.iter().flat_map(|(_, accesses)| accesses.touched());
        touched
            .chain(results.iter().map(|result| result.storage))
            .for_each(|storage| *users.entry(storage).or_default() += 1);
        let mut steps = std::mem::take(&mut self.steps);
        for (step, accesses) in &mut steps {
            if let Step::Kernel(kernel) = step
                && let KernelCode::Banded(banded) = &mut kernel.code
            {
                let bytes = banded.localise(self.lowered.setting.machine, |storage| users[&storage] == 1);
                let chunks = banded.members[0].schedule.shared_chunks();
                banded.workspaces = (bytes > 0).then(|| self.workspaces(bytes, chunks));
                (accesses.writes, accesses.overwritable) = (banded.stored(), banded.overwritable());
            }
        }
        self.steps = steps;
    }
}
