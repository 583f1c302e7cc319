//! Where a block's buffers are and when they are in use, and what a whole run needs.

use std::collections::BTreeMap;

use wootz_abi::Role;
use wootz_plan::{Block, Place, Plan, Storage};

use crate::outline::{Section, value_in};

pub struct BufferRow {
    pub name: String,
    pub ty: String,
    pub bytes: usize,
    pub place: Place,
    /// The first and last rows that touch it.
    pub first: usize,
    pub last: usize,
}

impl BufferRow {
    /// Under [`BUFFER_COLUMNS`].
    pub fn cells(&self) -> [String; 5] {
        let place = match self.place {
            Place::Parameter(index) => format!("parameter {index}"),
            Place::Result(index) => format!("result {index}"),
            Place::Constant(index) => format!("constant {index}"),
            Place::Scratch { offset } => format!("scratch + {offset}"),
        };
        [
            self.name.clone(),
            self.ty.clone(),
            size(self.bytes),
            place,
            format!("{} to {}", self.first, self.last),
        ]
    }
}

pub const BUFFER_COLUMNS: [&str; 5] = ["value", "type", "size", "place", "steps"];

/// A value is called as in the optimised IR.
pub fn name(block: &Block, storage: Storage) -> String {
    format!("{}{}", if value_in(block, storage).is_some() { "%" } else { "t" }, storage.index())
}

/// In the order of their first use.
pub fn buffers(Section { block, rows, .. }: &Section) -> Vec<BufferRow> {
    let mut lifetimes = BTreeMap::new();
    for (position, row) in rows.iter().enumerate() {
        for &storage in row.reads.union(&row.writes) {
            lifetimes.entry(storage).or_insert((position, position)).1 = position;
        }
    }
    let buffer = |(storage, (first, last))| BufferRow {
        name: name(block, storage),
        ty: value_in(block, storage).map_or("temporary".into(), |value| block.function.ty(value).to_string()),
        bytes: block.bytes[storage],
        place: block.places[storage],
        first,
        last,
    };
    let mut buffers = Vec::from_iter(lifetimes.into_iter().map(buffer));
    buffers.sort_by_key(|buffer| buffer.first);
    buffers
}

/// How much scratch a block has, and how much of it is in use at the fullest step.
pub fn scratch_use(block: &Block, buffers: &[BufferRow]) -> String {
    let mut events = Vec::new();
    for buffer in buffers {
        if let Place::Scratch { offset } = buffer.place {
            events.extend(
                [(buffer.first, false), (buffer.last, true)].map(|when| (when, offset, buffer.bytes)),
            );
        }
    }
    events.sort_unstable();
    // Memory that a step overwrites in place has two tenants, and counts once.
    let (mut tenants, mut live, mut fullest) = (BTreeMap::new(), 0u128, (0, 0));
    for ((step, ends), offset, bytes) in events {
        let count = tenants.entry((offset, bytes)).or_insert(0);
        *count += if ends { -1 } else { 1 };
        match (ends, *count) {
            (false, 1) => live += bytes as u128,
            (true, 0) => live -= bytes as u128,
            _ => {}
        }
        if live > fullest.0 {
            fullest = (live, step);
        }
    }
    match (fullest.0.min(block.scratch_bytes as u128) as usize, fullest.1) {
        (0, _) => "no scratch".into(),
        (live, step) => {
            format!("{} of scratch, with {} in use at step {step}", size(block.scratch_bytes), size(live))
        }
    }
}

/// The memory of a run on one thread by its purpose, then the sum, and the most that each further thread adds.
pub fn totals(plan: &Plan) -> [(&'static str, usize); 7] {
    const PEAK: usize = 5;
    let mut totals =
        ["parameters", "donated", "results", "constants", "scratch", "peak memory", "further thread"]
            .map(|name| (name, 0usize));
    for allocation in &plan.interface.allocations {
        let purpose = match allocation.role {
            Role::Parameter(_) => 0,
            Role::Donated { .. } => 1,
            Role::Result(_) => 2,
            Role::Constant(_) => 3,
            Role::Scratch => 4,
            Role::Workspaces { worker_bytes } => {
                totals[PEAK + 1].1 += worker_bytes;
                4
            }
        };
        for row in [purpose, PEAK] {
            totals[row].1 = totals[row].1.saturating_add(allocation.bytes_for(1));
        }
    }
    totals
}

pub fn size(bytes: usize) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|&(_, shift)| bytes >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}
