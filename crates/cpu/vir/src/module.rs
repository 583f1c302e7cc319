//! A program: functions and the read-only data that they use.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::outline::outline;
use crate::verifier::verify;
use crate::{Builder, Effort, Function, Machine, Scalar, Ty, V};

/// An index into [`Module::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub usize);

/// An index into [`Module::data`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataId(pub usize);

/// A function comes after those that it uses. No two are equal, and their names need not differ.
#[derive(Debug)]
pub struct Module {
    pub machine: Machine,
    pub functions: Vec<(String, Function)>,
    pub data: Vec<Arc<[u8]>>,
}

impl Module {
    /// Checks the invariants, in a build with assertions.
    pub(crate) fn verified(self) -> Self {
        if cfg!(debug_assertions) {
            verify(&self).unwrap_or_else(|fault| panic!("the vector IR is not valid: {fault}"));
        }
        self
    }
}

/// Collects functions. One may be defined while another is being built.
pub struct ModuleBuilder {
    pub(crate) module: RefCell<Module>,
    by_hash: RefCell<FxHashMap<u64, FunctionId>>,
    by_name: RefCell<FxHashMap<String, FunctionId>>,
}

impl ModuleBuilder {
    pub fn new(machine: Machine) -> Self {
        let module = Module { machine, functions: Vec::new(), data: Vec::new() };
        Self { module: RefCell::new(module), by_hash: RefCell::default(), by_name: RefCell::default() }
    }

    pub fn machine(&self) -> Machine {
        self.module.borrow().machine
    }

    /// Builds a function from a closure over its parameters. One that equals an earlier one is that one.
    pub fn define(
        &self,
        name: &str,
        effort: Effort,
        parameters: &[Ty],
        body: impl for<'b> FnOnce(&'b Builder<'b>, &[V<'b>]) -> Vec<V<'b>>,
    ) -> FunctionId {
        let function = self.build(effort, parameters, body);
        // Code that is worth optimising must keep its values in registers.
        let outlined = (effort == Effort::Quick).then(|| outline(self, &function)).flatten();
        self.add(name, outlined.unwrap_or(function))
    }

    pub(crate) fn build(
        &self,
        effort: Effort,
        parameters: &[Ty],
        body: impl for<'b> FnOnce(&'b Builder<'b>, &[V<'b>]) -> Vec<V<'b>>,
    ) -> Function {
        let builder = Builder::new(self);
        let results = body(&builder, &builder.parameters(parameters));
        builder.finish(&results, effort)
    }

    pub(crate) fn add(&self, name: &str, function: Function) -> FunctionId {
        let hash = FxBuildHasher.hash_one(&function);
        let (functions, mut by_hash) = (&mut self.module.borrow_mut().functions, self.by_hash.borrow_mut());
        if let Some(&id) = by_hash.get(&hash).filter(|id| functions[id.0].1 == function) {
            return id;
        }
        let id = FunctionId(functions.len());
        functions.push((name.into(), function));
        by_hash.insert(hash, id);
        id
    }

    /// The subroutine called `name`, built on first use. The name must tell all that it depends on.
    pub fn shared(
        &self,
        name: &str,
        parameters: &[Ty],
        body: impl for<'b> FnOnce(&'b Builder<'b>, &[V<'b>]) -> Vec<V<'b>>,
    ) -> FunctionId {
        self.shared_with_effort(name, Effort::Full, parameters, body)
    }

    pub fn shared_with_effort(
        &self,
        name: &str,
        effort: Effort,
        parameters: &[Ty],
        body: impl for<'b> FnOnce(&'b Builder<'b>, &[V<'b>]) -> Vec<V<'b>>,
    ) -> FunctionId {
        if let Some(&id) = self.by_name.borrow().get(name) {
            return id;
        }
        let id = self.define(name, effort, parameters, body);
        self.by_name.borrow_mut().insert(name.into(), id);
        id
    }

    pub fn data(&self, bytes: &[u8]) -> DataId {
        let data = &mut self.module.borrow_mut().data;
        DataId(data.iter().position(|known| **known == *bytes).unwrap_or_else(|| {
            data.push(bytes.into());
            data.len() - 1
        }))
    }

    pub fn finish(self) -> Module {
        self.module.into_inner().verified()
    }
}

/// The most bytes of stack that a module's compiled code takes, not counting the host's functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackUse {
    /// From the entry, with any task that its own thread runs.
    pub entry: usize,
    /// From any task.
    pub task: usize,
}

/// Work for the thread pool: `task(arguments, chunk, worker)` for each of `0..chunks`.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub task: FunctionId,
    pub chunks: usize,
}

impl Job {
    /// A task takes the address of an array of pointers, the chunk's number and the worker's.
    pub const PARAMETERS: [Ty; 3] = [
        Ty { scalar: Scalar::Ptr, lanes: 1 },
        Ty { scalar: Scalar::I64, lanes: 1 },
        Ty { scalar: Scalar::I64, lanes: 1 },
    ];
}
