//! The schedule of a nest that does one window of a product at each call.

use crate::buffers::Succession;
use crate::nest::Bounded;
use crate::setting::Setting;
use crate::{KernelInfo, Nest, Schedule, ScheduledNest, Storage};

#[derive(Debug)]
pub struct WindowNest {
    /// Its cycles are those of all the calls.
    pub scheduled: ScheduledNest,
    /// It has no bytes, and stands for the window.
    pub storage: Storage,
    pub bounds: Vec<Bounded>,
}

impl WindowNest {
    pub(crate) fn new(
        (nest, bounds): (Nest, Vec<Bounded>),
        storage: Storage,
        name: &str,
        setting: Setting,
    ) -> Self {
        let (mut extents, mut calls) = (nest.exprs.extents().to_vec(), 1u64);
        for bound in &bounds {
            calls = calls.saturating_mul(extents[bound.axis].div_ceil(bound.lengths[0]) as u64);
            extents[bound.axis] = bound.lengths[0];
        }
        let one_call = Nest { exprs: nest.exprs.with_extents(extents.clone()), ..nest.clone() };
        let mut each = setting;
        (each.machine, each.repeats) = (setting.machine.one_core(), setting.repeats.saturating_mul(calls));
        let plain = Schedule::new(&one_call, each);
        let mut schedule = Schedule {
            cuts: vec![1; extents.len()],
            chunk_extents: extents,
            cycles: plain.cycles * calls as f64,
            ..plain
        };

        let mut overwritable = nest.overwritable();
        overwritable.retain(|&Succession { old, new }| old != storage && new != storage);
        if let Some(bound) = bounds.iter().find(|bound| Some(bound.axis) == schedule.vector_axis) {
            // The last vector of a range moves back to end with it, which work in place cannot bear.
            let [longest, shortest] = bound.lengths;
            let even = 1 << (longest | shortest).trailing_zeros();
            let stays_whole =
                schedule.lanes.is_power_of_two() && even * size_of::<f32>() >= setting.machine.vector_bytes;
            let most = if stays_whole && !overwritable.is_empty() { even } else { shortest };
            if schedule.lanes > most {
                schedule.cycles *= (setting.machine.vector_bytes / size_of::<f32>()).div_ceil(most) as f64;
                schedule.lanes = 1 << most.ilog2();
            }
            overwritable.retain(|_| bound.lengths.iter().all(|length| length.is_multiple_of(schedule.lanes)));
        }
        let info = KernelInfo { name: name.into(), location: None, flops: 0, bytes: 0, chunks: 1 };
        Self { scheduled: ScheduledNest { info, nest, schedule, overwritable, rows: None }, storage, bounds }
    }

    /// Whether the last vector of some call moves back over the one before it.
    pub fn repeats_lanes(&self) -> bool {
        let is_uneven = |bound: &Bounded| {
            bound
                .lengths
                .iter()
                .any(|length| !length.is_multiple_of(self.scheduled.schedule.lanes_on(bound.axis)))
        };
        self.bounds.iter().any(is_uneven)
    }

    /// The storages whose addresses it takes from an array.
    pub fn arguments(&self) -> Vec<Storage> {
        self.scheduled.nest.storages().into_iter().filter(|&storage| storage != self.storage).collect()
    }
}
