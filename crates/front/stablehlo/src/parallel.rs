//! `interpreter.run_parallel`, with which StableHLO's own tests ask their host to run programs on several devices.

use crate::attribute::{Attribute, FromAttribute};
use crate::tree::Operation;
use crate::{Grid, Program, Result};

/// What one such op runs. In the IR, the op is a call to the host.
#[derive(Clone, Debug)]
pub struct ParallelRun {
    /// Tells it from the others of its file.
    pub id: u64,
    pub grid: Grid,
    /// The name of each device's function, by rank.
    pub programs: Vec<String>,
    /// The names of functions that each give one item of the infeed.
    pub infeed: Vec<String>,
}

impl ParallelRun {
    /// The name of the op, and of the host's function.
    pub const TARGET: &str = "interpreter.run_parallel";
    /// The call's one attribute.
    pub const ID: &str = "id";

    pub(crate) fn of(op: &Operation) -> Result<Self> {
        let rows = op.attributes.list::<&[Attribute]>("programs")?;
        let partitions = rows.first().map_or(0, |row| row.len());
        ensure!(
            partitions > 0 && rows.iter().all(|row| row.len() == partitions),
            "`programs` must be a full table"
        );
        let programs = rows.iter().copied().flatten().map(|name| <&str>::read(name).map(String::from));
        Ok(Self {
            id: op.offset as u64,
            grid: Grid { replicas: rows.len(), partitions },
            programs: programs
                .collect::<Option<_>>()
                .ok_or_else(|| invalid!("`programs` must name functions"))?,
            infeed: op.attributes.list::<&str>("infeed")?.into_iter().map(String::from).collect(),
        })
    }
}

impl Program {
    /// Those in the body of `function` itself.
    pub fn parallel_runs(&self, function: &str) -> Result<Vec<ParallelRun>> {
        let operations = self.function(function)?.body.into_iter().flat_map(|body| &body.operations);
        operations.filter(|op| op.name == ParallelRun::TARGET).map(ParallelRun::of).collect()
    }
}
