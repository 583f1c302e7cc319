//! The speed-up to expect on many cores, modelled from runs on one thread.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Map, Value, json};
use wootz_machine::Machine;
use wootz_runtime::JobTimes;

use crate::show;

const CORES: [usize; 2] = [16, 64];
/// Turns the machine's cycles into time.
const CYCLES_PER_SECOND: f64 = 3e9;

pub struct SpeedUp {
    jobs: JobTimes,
    runs: usize,
    /// That of all the runs, with their jobs.
    seconds: f64,
}

impl SpeedUp {
    /// `times` has the seconds of each of the runs that made the `jobs`.
    pub fn new(jobs: JobTimes, times: &[f64]) -> Self {
        Self { jobs, runs: times.len(), seconds: times.iter().sum() }
    }

    fn seconds_on(&self, cores: usize) -> f64 {
        let fork = Duration::from_secs_f64(Machine::host().fork_cycles as f64 / CYCLES_PER_SECOND);
        let serial = self.seconds - self.jobs.seconds_on(1, fork);
        (serial + self.jobs.seconds_on(cores, fork)) / self.runs as f64
    }

    fn work(&self) -> f64 {
        self.seconds_on(1)
    }

    fn longest_path(&self) -> f64 {
        self.seconds_on(usize::MAX)
    }

    fn on(&self, cores: usize) -> f64 {
        self.work() / self.seconds_on(cores)
    }

    pub fn add_to(&self, report: &mut Value) {
        (report["work_s"], report["longest_path_s"]) = (json!(self.work()), json!(self.longest_path()));
        report["speed_up"] =
            Map::from_iter(CORES.map(|cores| (cores.to_string(), json!(self.on(cores))))).into();
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let [work, path] = [self.work(), self.longest_path()].map(show::duration);
        let expected = CORES.map(|cores| format!("{:.1} on {cores} cores", self.on(cores))).join(", ");
        Ok(writeln!(out, "work       {work} (longest path {path})\nspeed-up   {expected} (a model)")?)
    }
}
