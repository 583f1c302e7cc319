//! Compiles IR and runs it, with no client in between.

use std::sync::LazyLock;

pub use wootz_compile::Options;
use wootz_compile::{Extensions, Isa, Machine, machine_of_process};
use wootz_engine::{Connections, Executable, Result};
use wootz_ir::{Computation, Literal};
use wootz_runtime::{ThreadPool, as_compiler};

/// For the instruction set that `WOOTZ_ISA` names, or else the best.
pub fn options() -> Options {
    Options::new(machine_of_process(None).unwrap())
}

/// The level with the widest vectors, and all its extensions.
pub fn widest() -> Machine {
    Machine::of(Isa::Avx512).with(Extensions::ALL)
}

/// Each level that this processor runs, with its extensions too if it has any; the plans of the [`widest`]; and a
/// machine whose sizes no real processor has.
pub fn machines() -> Vec<Machine> {
    let extended = |isa| [Machine::of(isa).with(Extensions::available(isa)), Machine::of(isa)];
    let mut machines = Vec::from_iter(Isa::available().into_iter().flat_map(extended));
    machines.dedup();
    machines.extend((!widest().runs_here()).then(|| widest().on_host()));
    [machines, vec![Machine::invented(Machine::host().isa)]].concat()
}

pub fn compile(function: &Computation, options: &Options) -> Result<Executable> {
    Executable::load(&as_compiler(|| wootz_explain::compile(function.name(), function, options))?)
}

/// The process's threads, and nothing else.
pub fn threads<'a>() -> Connections<'a> {
    static POOL: LazyLock<ThreadPool> =
        LazyLock::new(|| ThreadPool::new(ThreadPool::default_threads().unwrap()));
    Connections { pool: Some(&POOL), ..Connections::default() }
}

pub fn run(executable: &Executable, arguments: &[Literal]) -> Result<Vec<Literal>> {
    executable.run_literals(arguments, threads())
}

pub fn kernel_names(executable: &Executable) -> Vec<String> {
    executable.native().unwrap().manifest().kernels.iter().map(|kernel| kernel.name.clone()).collect()
}
