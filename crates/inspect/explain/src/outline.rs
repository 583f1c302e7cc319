//! A plan as people read it: numbered blocks, each a list of steps with what they compute and depend on.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wootz_ir::{Location, Op, Value};
use wootz_plan::{AxisRole, Block, Expr, KernelCode, Place, Plan, Rows, ScheduledNest, Step, Storage};
use wootz_stablehlo::Listing;

use crate::memory::size;

pub struct Section<'p> {
    pub title: String,
    pub block: &'p Block,
    pub rows: Vec<Row>,
}

/// A step, or a run of straight-line steps.
#[derive(Default)]
pub struct Row {
    pub title: String,
    pub location: Location,
    pub kernel: Option<usize>,
    pub schedule: Option<String>,
    pub independent: Option<Rows>,
    /// The ops that are fused into a kernel, as StableHLO.
    pub ops: Vec<String>,
    pub reads: BTreeSet<Storage>,
    pub writes: BTreeSet<Storage>,
    /// The earlier rows whose results it takes.
    pub inputs: BTreeSet<usize>,
    /// The sections that it runs, and what they are to it.
    pub nested: Vec<(String, usize)>,
}

/// The entry, and then each block that it leads to.
pub fn sections(plan: &Plan) -> Vec<Section<'_>> {
    let mut sections =
        vec![Section { title: "block 0: the entry".into(), block: &plan.entry, rows: Vec::new() }];
    let mut numbers = FxHashMap::<*const Block, usize>::default();
    let mut current = 0;
    while let Some(&Section { block, .. }) = sections.get(current) {
        let mut rows = Outline::default();
        let is_empty = |step: &Step| matches!(step, Step::Straight { code, .. } if code.tensors.is_empty());
        for step in block.steps.iter().filter(|step| !is_empty(step)) {
            let position = rows.add(plan, block, step);
            for (role, block) in nested(step) {
                let number = *numbers.entry(block).or_insert(sections.len());
                if number == sections.len() {
                    let title = format!("block {number}: {role} of step {position} in block {current}");
                    sections.push(Section { title, block, rows: Vec::new() });
                }
                rows.rows[position].nested.push((role, number));
            }
        }
        sections[current].rows = rows.rows;
        current += 1;
    }
    sections
}

fn nested(step: &Step) -> Vec<(String, &Block)> {
    match step {
        Step::While { condition, body, .. } => {
            vec![("condition".into(), &**condition), ("body".into(), &**body)]
        }
        Step::Case { branches, .. } => {
            branches.iter().enumerate().map(|(index, branch)| (format!("branch {index}"), branch)).collect()
        }
        Step::Batch { body, .. } => vec![("band".into(), body)],
        Step::Call { callee, .. } => vec![("callee".into(), callee)],
        _ => Vec::new(),
    }
}

#[derive(Default)]
struct Outline {
    rows: Vec<Row>,
    ends_straight: bool,
    writers: FxHashMap<Storage, Vec<usize>>,
    definers: FxHashMap<Value, usize>,
    /// What was last written to each place.
    tenants: FxHashMap<Place, Storage>,
}

impl Outline {
    /// Returns the position of the step's row.
    fn add(&mut self, plan: &Plan, block: &Block, step: &Step) -> usize {
        let is_straight = matches!(step, Step::Straight { .. });
        if !(std::mem::replace(&mut self.ends_straight, is_straight) && is_straight) {
            self.rows.push(Row { independent: step.rows().cloned(), ..describe(plan, block, step) });
        }
        let position = self.rows.len() - 1;
        let row = &mut self.rows[position];
        row.location = row.location.take().or_else(|| location_of_results(block, step));

        let in_use = |&storage: &Storage| block.bytes[storage] > 0;
        let (mut reads, mut writes) = (step.reads(), step.writes());
        [&mut reads, &mut writes].into_iter().for_each(|storages| storages.retain(in_use));
        // An update takes over the memory of its operand, and a copy of a result knows only its place.
        let tenant = |&storage: &Storage| self.tenants.get(&block.places[storage]).copied();
        let is_copy = matches!(step, Step::Copy { .. });
        let reads = reads
            .iter()
            .map(|read| tenant(read).filter(|_| is_copy || writes.contains(read)).unwrap_or(*read));
        let updated = writes.iter().filter(|&&written| is_update(block, written)).filter_map(tenant);
        for read in reads.chain(updated) {
            row.reads.insert(read);
            row.inputs.extend(self.writers.get(&read).into_iter().flatten());
        }
        row.inputs.extend(registers_read(step).iter().filter_map(|value| self.definers.get(value)));
        row.inputs.remove(&position);

        for written in writes {
            row.writes.insert(written);
            self.writers.entry(written).or_default().push(position);
            self.tenants.insert(block.places[written], written);
        }
        self.definers.extend(step.defines().iter().map(|&value| (value, position)));
        position
    }
}

/// The value that a storage holds, unless it is a temporary.
pub fn value_in(block: &Block, storage: Storage) -> Option<Value> {
    block.function.values().nth(storage.index())
}

fn is_update(block: &Block, storage: Storage) -> bool {
    let producer = value_in(block, storage).and_then(|value| block.function.producer(value));
    producer.is_some_and(|node| matches!(node.op, Op::DynamicUpdateSlice | Op::Scatter { .. }))
}

fn location_of_results(block: &Block, step: &Step) -> Location {
    let stored = step.writes().into_iter().filter_map(|storage| value_in(block, storage));
    let mut results = step.defines().iter().copied().chain(stored);
    results.find_map(|value| block.function.producer(value)?.location.clone())
}

fn registers_read(step: &Step) -> Vec<Value> {
    let (Step::Straight { code, .. }
    | Step::While { initial: code, .. }
    | Step::Case { arguments: code, .. }
    | Step::Check { predicate: code, .. }) = step
    else {
        return Vec::new();
    };
    let register = |id| if let Expr::Register { value, .. } = code.exprs[id] { Some(value) } else { None };
    code.evaluated().into_iter().filter_map(register).collect()
}

fn describe(plan: &Plan, block: &Block, step: &Step) -> Row {
    let row = |title: &str, location: &Location| Row {
        title: title.into(),
        location: location.clone(),
        ..Row::default()
    };
    match step {
        Step::Straight { .. } => row("small tensors in registers", &None),
        Step::Copy { bytes, .. } => row(&format!("copy of {}", size(*bytes)), &None),
        Step::Poll => row("stop if cancelled", &None),
        Step::While { .. } => row("loop", &None),
        Step::Case { .. } => row("branch", &None),
        Step::Call { .. } => row("call", &None),
        Step::Batch { sharing, .. } => {
            let info = &plan.interface.kernels[sharing.counter];
            let threads = self::sharing(sharing.chunks, true);
            Row {
                kernel: Some(sharing.counter),
                schedule: Some(format!("in {} bands of {}; {threads}", sharing.bands, sharing.height)),
                ..row(&format!("kernel {}: {}", sharing.counter, info.name), &info.location)
            }
        }
        Step::Check { check, .. } => {
            let check = &plan.interface.checks[*check];
            row(&format!("check: {}", check.message), &check.location)
        }
        Step::Host { call, .. } => {
            let call = &plan.interface.host_calls[*call];
            match &call.op {
                Op::CustomCall(custom) => row(&format!("custom call {}", custom.target), &call.location),
                Op::Outfeed => row("outfeed", &call.location),
                Op::Rank => row("rank", &call.location),
                Op::Exchange(_) => row("exchange", &call.location),
                _ => row("infeed", &call.location),
            }
        }
        Step::Kernel(kernel) => {
            let (info, function) = (&plan.interface.kernels[kernel.counter], &block.function);
            let listing = Listing { locations: false, elides_constants: true };
            let print = |&node: &usize| listing.print_node(function, &function.nodes()[node]);
            let schedule = match &kernel.code {
                KernelCode::Nest(scheduled) => {
                    format!(
                        "{}; {}",
                        loops(scheduled),
                        sharing(scheduled.schedule.chunks(), scheduled.schedule.is_parallel)
                    )
                }
                KernelCode::Banded(banded) => {
                    let members = Vec::from_iter(banded.members.iter().map(loops)).join(", then ");
                    format!(
                        "in {} bands: {members}; {}",
                        banded.bands(),
                        sharing(banded.bands(), banded.is_parallel())
                    )
                }
                KernelCode::Abreast(abreast) => {
                    let members = Vec::from_iter(abreast.members.iter().map(loops)).join(", beside ");
                    format!("{members}; {}", sharing(abreast.chunks, true))
                }
                KernelCode::Routine { routine, windows, .. } => {
                    let roles =
                        ["its left operand", "its right operand", "its epilogue"].into_iter().zip(&**windows);
                    let nests =
                        roles.filter_map(|(role, window)| Some((role, loops(&window.as_ref()?.scheduled))));
                    nests.fold(routine.kind().into(), |text: String, (role, loops)| {
                        format!("{text}; {role} by blocks: {loops}")
                    })
                }
            };
            Row {
                kernel: Some(kernel.counter),
                schedule: Some(schedule),
                ops: kernel.nodes.iter().map(print).collect(),
                ..row(&format!("kernel {}: {}", kernel.counter, info.name), &info.location)
            }
        }
    }
}

/// The loops from the outermost in.
fn loops(ScheduledNest { nest, schedule, .. }: &ScheduledNest) -> String {
    let describe = |&axis: &usize| {
        let verb = match nest.roles[axis] {
            AxisRole::Parallel => "for",
            AxisRole::Reduced => "fold",
            AxisRole::Ordered => "in order",
        };
        let extent = nest.exprs.extents()[axis];
        match schedule.lanes_on(axis) {
            1 => format!("{verb} {extent}"),
            lanes => format!("{verb} {extent} by {lanes} lanes"),
        }
    };
    let loops = Vec::from_iter(schedule.order.iter().map(describe)).join(", ");
    if loops.is_empty() { "no loop".into() } else { loops }
}

fn sharing(chunks: usize, is_parallel: bool) -> String {
    if is_parallel && chunks > 1 { format!("{chunks} chunks for the threads") } else { "one thread".into() }
}
