//! The audit of a banded kernel. It goes by the members' own indices and chunks, and knows nothing of their rows.

use wootz_ir::analysis::Range;

use crate::{Atom, Banded, Block, Expr, Exprs, Index, ScheduledNest, Storage, Workspaces};

/// The first and last bands may differ from the rest, so this many are looked at from each end.
const AT_EACH_END: usize = 3;

/// What one load or store of one member touches in one band.
struct Touch {
    member: usize,
    band: usize,
    storage: Storage,
    is_write: bool,
    bytes: Range,
}

pub(super) fn audit(block: &Block, banded: &Banded) -> Result<(), String> {
    let count = banded.bands();
    let bands = (0..count.min(AT_EACH_END)).chain(count.saturating_sub(AT_EACH_END).max(AT_EACH_END)..count);
    let mut touches = Vec::new();
    for band in bands {
        (0..banded.members.len())
            .for_each(|member| touches.extend(touches_of(&banded.members[member], member, band)));
    }

    let local = |storage: Storage| banded.locals.iter().find(|local| local.storage == storage);
    let share_memory = |a: Storage, b: Storage| {
        a == b || local(a).or(local(b)).is_none() && block.places[a] == block.places[b]
    };
    // The iterations of one nest keep apart by themselves.
    for write in touches.iter().filter(|touch| touch.is_write) {
        let meets = |other: &&Touch| {
            other.member != write.member
                && other.band != write.band
                && other.bytes.min <= write.bytes.max
                && write.bytes.min <= other.bytes.max
                && share_memory(other.storage, write.storage)
        };
        if let Some(other) = touches.iter().find(meets) {
            return Err(format!(
                "touches in band {} what band {} writes to {:?}",
                other.band, write.band, write.storage
            ));
        }
    }

    let mut end = 0;
    for local in &banded.locals {
        let band = |number: usize| (number * local.band_bytes) as i128;
        let strays = |touch: &Touch| {
            !Range { min: band(touch.band), max: band(touch.band + 1) - 1 }.contains(touch.bytes)
        };
        if local.offset < end || touches.iter().filter(|touch| touch.storage == local.storage).any(strays) {
            return Err(format!("reaches outside its band of {:?}", local.storage));
        }
        end = local.offset + local.band_bytes;
    }
    let workers = if banded.is_parallel() { count } else { 1 };
    let Workspaces { worker_bytes, storage } = banded.workspaces.unwrap_or_default();
    if end > worker_bytes
        || storage.is_some_and(|own| workers.saturating_mul(worker_bytes) > block.bytes[own])
    {
        return Err("has too little scratch for its workers".into());
    }
    Ok(())
}

fn touches_of(
    ScheduledNest { nest, schedule, .. }: &ScheduledNest,
    member: usize,
    band: usize,
) -> Vec<Touch> {
    let exprs = &nest.exprs;
    let counters = Vec::from_iter((0..nest.roles.len()).map(|axis| {
        let (length, first) = (schedule.chunk_extents[axis], band % schedule.cuts[axis]);
        Range {
            min: (first * length) as i128,
            max: ((first + 1) * length).min(exprs.extents()[axis]) as i128 - 1,
        }
    }));
    let touch = |storage, offset: &Index, like, is_write| {
        let (elements, width) = (bounds(exprs, offset, &counters), exprs.element(like).bytes() as i128);
        let bytes = Range {
            min: elements.min.saturating_mul(width),
            max: elements.max.saturating_mul(width).saturating_add(width - 1),
        };
        Touch { member, band, storage, is_write, bytes }
    };
    let loads = nest.evaluated().into_iter().filter_map(|id| match &exprs[id] {
        Expr::Load { storage, offset, .. } => Some(touch(*storage, offset, id, false)),
        _ => None,
    });
    loads.chain(nest.writes().map(|write| touch(write.storage, &write.offset, write.value, true))).collect()
}

fn bounds(exprs: &Exprs, index: &Index, counters: &[Range]) -> Range {
    index.terms.iter().fold(Range::point(index.constant.into()), |sum, term| {
        let atom = match term.atom {
            Atom::Axis(axis) => counters[axis],
            other => exprs.range(&other.into()),
        };
        let [a, b] = [atom.min, atom.max].map(|end| end.saturating_mul(term.coefficient.into()));
        Range { min: sum.min.saturating_add(a.min(b)), max: sum.max.saturating_add(a.max(b)) }
    })
}

#[cfg(test)]
mod tests {
    use wootz_ir::{Builder, ElementType, TensorType};
    use wootz_vir::{Isa, Machine};

    use super::*;
    use crate::{KernelCode, Options, Step};

    /// Audits the kernel that sums each row and then scales it, after a `change`.
    fn audited(change: impl FnOnce(&mut Banded)) -> Result<(), String> {
        let ty = TensorType::new(ElementType::F32, &[1024, 512]);
        let scale =
            Builder::function("scale", &[ty], |_, x| vec![x[0] * x[0].sum(&[1]).extend(&x[0].dims())]);
        let options = Options {
            machine: Machine::of(Isa::Avx2),
            donations: Vec::new(),
            is_all_hot: false,
            fast_math: false,
        };
        let mut block = crate::plan(&scale.unwrap(), &options).unwrap().entry;
        let kernel = |step| if let Step::Kernel(kernel) = step { Some(kernel.code) } else { None };
        let Some(KernelCode::Banded(mut banded)) =
            std::mem::take(&mut block.steps).into_iter().find_map(kernel)
        else {
            panic!("the kernel is not in bands")
        };
        change(&mut banded);
        audit(&block, &banded)
    }

    #[test]
    fn each_kind_of_fault_is_found() {
        assert_eq!(audited(|_| {}), Ok(()));
        let faults = [
            (
                audited(|banded| banded.members[0].nest.reductions[0].outputs[0].offset.constant += 1),
                "what band",
            ),
            (audited(|banded| banded.members[1].schedule.chunk_extents[0] *= 2), "what band"),
            (audited(|banded| banded.locals[0].band_bytes /= 2), "outside its band"),
            (audited(|banded| banded.workspaces.as_mut().unwrap().worker_bytes = 1), "too little scratch"),
        ];
        for (outcome, words) in faults {
            assert!(outcome.as_ref().is_err_and(|fault| fault.contains(words)), "{outcome:?} for `{words}`");
        }
    }
}
