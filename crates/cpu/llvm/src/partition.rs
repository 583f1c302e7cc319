//! Finds the functions that the entry needs, and shares them out over units that compile in parallel.

use std::cmp::Reverse;

use wootz_vir::{Body, DataId, Effort, Function, FunctionId, Instruction, Module, Op, copy};

use crate::{System, Tuning, root};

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
    /// Only this entry, by this name, and only to the glue in the same object.
    Inner(FunctionId, &'m str),
    /// These functions, by these names. Each item of data is the name of a symbol defined elsewhere.
    Open(&'m [(FunctionId, String)]),
}

/// A module as seen from outside.
pub struct LinkedModule<'m> {
    pub module: &'m Module,
    pub linkage: Visibility<'m>,
    pub tuning: Tuning,
    /// That of the [`crate::Library`] that it is a part of, if any.
    pub library: Option<System>,
    /// The back end's own, by name. Their ids follow the module's last.
    routines: [(&'static str, Function); 2],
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
        let routines = [("copy", copy::routine(module.machine)), ("root", root::routine(module.machine))];
        let mut program = Self { module, linkage, tuning, library: None, routines, needed: Vec::new() };
        let mut function_seen = vec![false; program.function_count()];
        let mut data_seen = vec![false; module.data.len()];
        let mut pending = match linkage {
            Visibility::Closed(entry) | Visibility::Around(entry) | Visibility::Inner(entry, _) => {
                vec![entry]
            }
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
                    _ => pending.extend(program.routine_for(function, instruction)),
                }
            }
            let (level, cost) = level_and_cost(function.effort, &bodies);
            program.needed.push(NeededFunction { id, level, cost, data });
        }
        program.needed.sort_by_key(|needed| Reverse(needed.cost));
        program
    }

    pub fn in_library(self, system: System) -> Self {
        Self { library: Some(system), ..self }
    }

    /// The routine of the back end's own that an instruction of `function` calls.
    pub fn routine_for(
        &self,
        function: &Function,
        Instruction { op, operands, .. }: &Instruction,
    ) -> Option<FunctionId> {
        let calls = [
            copy::calls_routine(function, op, operands),
            root::calls_routine(self.module.machine, function, op, operands),
        ];
        calls.iter().position(|&calls| calls).map(|routine| FunctionId(self.module.functions.len() + routine))
    }

    pub fn function_count(&self) -> usize {
        self.module.functions.len() + self.routines.len()
    }

    fn named(&self, id: FunctionId) -> (&str, &Function) {
        match self.module.functions.get(id.0) {
            Some((name, function)) => (name, function),
            None => {
                let (name, function) = &self.routines[id.0 - self.module.functions.len()];
                (name, function)
            }
        }
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        self.named(id).1
    }

    /// A unique name that assemblers and profilers accept, and whether it is seen from outside.
    pub fn symbol(&self, id: FunctionId) -> (String, bool) {
        let name = self.named(id).0.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        match self.linkage {
            Visibility::Closed(entry) | Visibility::Around(entry) => {
                (format!("{name}_{}", id.0), id == entry)
            }
            Visibility::Inner(entry, its_name) if id == entry => (its_name.into(), false),
            Visibility::Inner(..) => (format!("wootz.{name}.{}", id.0), false),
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

    /// One unit with every function and all their data, at the higher level.
    pub fn in_full(&self) -> Unit {
        let data = self.needed.iter().flat_map(|needed| needed.data.iter().copied());
        Unit { level: Effort::Full, data: data.filter(|_| !self.has_names()).collect(), ..self.whole() }
    }

    /// Whether its items of data are names of symbols.
    pub fn has_names(&self) -> bool {
        matches!(self.linkage, Visibility::Open(_) | Visibility::Around(_))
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
