//! Finds the functions that the entry needs, and shares them out over units that compile in parallel.

use std::cmp::Reverse;

use wootz_vir::{Body, DataId, Effort, Function, FunctionId, Module, Op};

use crate::{Tuning, copy};

/// Past these counts of instructions, in one body and in all, the optimising register allocator, the
/// scheduler and machine LICM take quadratic time, and a function is compiled as `Effort::Quick`.
const LONGEST_FULL_BODY: usize = 10_000;
const LONGEST_FULL_FUNCTION: usize = 30_000;
/// So do they past this many bodies, as in a wide switch inside a loop.
const MOST_FULL_BODIES: usize = 1024;

/// Estimated microseconds of compile time. A unit has a fixed cost, so a smaller one is not worth making.
const SMALLEST_UNIT: usize = 2_000;
/// With this much work for each thread, finer units make up for wrong estimates.
const LARGE_UNIT: usize = 60_000;

/// What a module shows to the outside.
#[derive(Clone, Copy)]
pub enum Visibility<'m> {
    /// Only this entry, and it refers to nothing outside.
    Closed(FunctionId),
    /// Only this entry. Each item of data is the name of a symbol in the image that it will be linked around.
    Around(FunctionId),
    /// These functions, by these names. Each item of data is the name of a symbol defined elsewhere.
    Open(&'m [(FunctionId, String)]),
}

/// A module as seen from outside.
pub struct LinkedModule<'m> {
    pub module: &'m Module,
    pub linkage: Visibility<'m>,
    pub tuning: Tuning,
    /// Its id is the one after the module's last.
    copy_routine: Function,
    /// The functions in use, costliest first.
    needed: Vec<NeededFunction>,
}

struct NeededFunction {
    id: FunctionId,
    level: Effort,
    cost: usize,
    /// The data that it is the first to use.
    data: Vec<DataId>,
}

/// What one object file defines.
pub struct Unit {
    pub level: Effort,
    cost: usize,
    pub functions: Vec<FunctionId>,
    pub data: Vec<DataId>,
}

impl<'m> LinkedModule<'m> {
    pub fn new(module: &'m Module, entry: FunctionId) -> Self {
        Self::with(module, Visibility::Closed(entry), Tuning::Host)
    }

    pub fn with(module: &'m Module, linkage: Visibility<'m>, tuning: Tuning) -> Self {
        let mut program =
            Self { module, linkage, tuning, copy_routine: copy::routine(module.machine), needed: Vec::new() };
        let mut function_seen = vec![false; module.functions.len() + 1];
        let mut data_seen = vec![false; module.data.len()];
        let mut pending = match linkage {
            Visibility::Closed(entry) | Visibility::Around(entry) => vec![entry],
            Visibility::Open(exports) => exports.iter().map(|export| export.0).collect(),
        };
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut function_seen[id.0], true) {
                continue;
            }
            let function = program.function(id);
            let (bodies, mut data) = (bodies(function), Vec::new());
            for instruction in bodies.iter().flat_map(|body| &body.instructions) {
                match instruction.op {
                    Op::Call(callee) | Op::CallOnStack(callee) | Op::FunctionAddress(callee) => {
                        pending.push(callee)
                    }
                    Op::DataAddress(id) if !std::mem::replace(&mut data_seen[id.0], true) => data.push(id),
                    ref op if copy::calls_routine(function, op, &instruction.operands) => {
                        pending.push(program.copy_routine());
                    }
                    _ => {}
                }
            }
            let (level, cost) = level_and_cost(function.effort, &bodies);
            program.needed.push(NeededFunction { id, level, cost, data });
        }
        program.needed.sort_by_key(|needed| Reverse(needed.cost));
        program
    }

    pub fn copy_routine(&self) -> FunctionId {
        FunctionId(self.module.functions.len())
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        self.module.functions.get(id.0).map_or(&self.copy_routine, |(_, function)| function)
    }

    /// A unique name that assemblers and profilers accept, and whether it is seen from outside.
    pub fn symbol(&self, id: FunctionId) -> (String, bool) {
        let name = self.module.functions.get(id.0).map_or("copy", |(name, _)| name);
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        match self.linkage {
            Visibility::Closed(entry) | Visibility::Around(entry) => {
                (format!("{name}_{}", id.0), id == entry)
            }
            Visibility::Open(exports) => match exports.iter().find(|export| export.0 == id) {
                Some((_, name)) => (name.clone(), true),
                // The dot keeps it apart from every name that C can give an import.
                None => (format!("{name}.{}", id.0), false),
            },
        }
    }

    /// One unit with every function and no data, at the lowest level that any asks for.
    pub fn whole(&self) -> Unit {
        let is_quick = self.needed.iter().any(|needed| needed.level == Effort::Quick);
        Unit {
            level: if is_quick { Effort::Quick } else { Effort::Full },
            cost: self.needed.iter().map(|needed| needed.cost).sum(),
            functions: self.needed.iter().map(|needed| needed.id).collect(),
            data: Vec::new(),
        }
    }

    /// Units for `threads` threads, costliest first.
    pub fn units(&self, threads: usize) -> Vec<Unit> {
        let mut all = Vec::new();
        for level in [Effort::Full, Effort::Quick] {
            let functions = || self.needed.iter().filter(|needed| needed.level == level);
            let cost: usize = functions().map(|needed| needed.cost).sum();
            let rounds = if threads == 1 { 1 } else { (cost / (threads * LARGE_UNIT)).clamp(1, 4) };
            let count = (cost / SMALLEST_UNIT).clamp(1, threads * rounds).min(functions().count());
            let empty = |_| Unit { level, cost: 0, functions: Vec::new(), data: Vec::new() };
            let mut units: Vec<_> = (0..count).map(empty).collect();
            for needed in functions() {
                let lightest = units.iter_mut().min_by_key(|unit| unit.cost).expect("there is a unit");
                lightest.cost += needed.cost;
                lightest.functions.push(needed.id);
                lightest.data.extend(&needed.data);
            }
            all.extend(units);
        }
        all.sort_by_key(|unit| Reverse(unit.cost));
        all
    }
}

pub fn bodies(function: &Function) -> Vec<&Body> {
    let (mut bodies, mut visited) = (vec![&function.body], 0);
    while let Some(&body) = bodies.get(visited) {
        bodies.extend(body.instructions.iter().flat_map(|instruction| instruction.op.bodies()));
        visited += 1;
    }
    bodies
}

fn level_and_cost(effort: Effort, bodies: &[&Body]) -> (Effort, usize) {
    let lengths = || bodies.iter().map(|body| body.instructions.len());
    let total: usize = lengths().sum();
    let is_huge = total > LONGEST_FULL_FUNCTION
        || bodies.len() > MOST_FULL_BODIES
        || lengths().any(|length| length > LONGEST_FULL_BODY);
    if effort == Effort::Quick || is_huge {
        (Effort::Quick, 100 + 8 * total)
    } else {
        (Effort::Full, 300 * bodies.len() + 55 * total)
    }
}
