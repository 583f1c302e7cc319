//! The devices that a program is loaded on.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use wootz_engine::Native;
use wootz_pjrt::c;
use wootz_pjrt::options::{CompileOptions, DeviceAssignment};
use wootz_runtime::exchange::{Channel, Placement, Schedule};
use wootz_stablehlo::Grid;

use crate::client::Client;
use crate::device::Device;
use crate::error::{Error, Result};

/// A program's devices, in every process. A device's rank is `replica * partitions + partition`.
pub struct Assignment {
    pub grid: Grid,
    pub by_rank: Vec<&'static Device>,
}

impl Assignment {
    pub fn new(client: &Client, options: &CompileOptions) -> Result<Self> {
        let build = options.build.clone().unwrap_or_default();
        let [replicas, partitions] = [build.replicas, build.partitions].map(|count| count.max(1) as usize);
        let (grid, count) = (Grid { replicas, partitions }, replicas.saturating_mul(partitions));
        let Some(assignment) = build.assignment else {
            return Ok(Self { grid, by_rank: client.first_devices(count)?.into() });
        };
        let columns = &assignment.partitions;
        if columns.len() != partitions || columns.iter().any(|column| column.device_ids.len() != replicas) {
            return Err(Error::invalid(format!(
                "the device assignment is not for {replicas} replicas of {partitions} partitions"
            )));
        }
        let by_rank =
            (0..count).map(|rank| client.device(columns[rank % partitions].device_ids[rank / partitions]));
        Ok(Self { grid, by_rank: by_rank.collect::<Result<_>>()? })
    }

    pub fn ids(&self) -> Vec<i64> {
        self.by_rank.iter().map(|device| device.id.into()).collect()
    }

    pub fn proto(&self) -> DeviceAssignment {
        DeviceAssignment::from_ranks(&self.ids(), self.grid.partitions)
    }
}

/// This process's part in a program.
pub struct LocalDevices {
    pub assignment: Assignment,
    /// In the order of their ranks.
    pub devices: Vec<&'static Device>,
    pub logical_ids: Vec<c::LogicalDeviceIds>,
    pub schedule: Arc<Schedule>,
    pub channel: Option<Arc<Channel>>,
}

impl LocalDevices {
    pub fn new(client: &Client, assignment: Assignment, code: &Native) -> Result<Self> {
        // The first device of each process speaks for it, whatever their order in the program. XLA keeps
        // connections for each order of devices, and the last process comes first so that ours are not those
        // of its own programs, which may be running.
        let mut speakers = BTreeMap::new();
        for device in &assignment.by_rank {
            let speaker = speakers.entry(Reverse(device.process)).or_insert(device.id);
            *speaker = device.id.min(*speaker);
        }
        let processes = Vec::from_iter(speakers.keys().copied());
        let number = |process| processes.binary_search(&Reverse(process)).unwrap_or(processes.len());
        let placement = Placement {
            processes: assignment.by_rank.iter().map(|device| number(device.process)).collect(),
            own_process: number(client.process),
        };
        let schedule = Arc::new(code.schedule(&placement));
        let devices = Vec::from_iter(schedule.ranks().iter().map(|&rank| assignment.by_rank[rank]));
        let logical_id = |&rank: &usize| c::LogicalDeviceIds {
            replica: (rank / assignment.grid.partitions) as i32,
            partition: (rank % assignment.grid.partitions) as i32,
        };
        let logical_ids = schedule.ranks().iter().map(logical_id).collect();
        let channel = (schedule.crosses_processes() && !devices.is_empty())
            .then(|| client.channel(speakers.into_values().collect(), placement.own_process))
            .transpose()?;
        Ok(Self { assignment, devices, logical_ids, schedule, channel })
    }
}
