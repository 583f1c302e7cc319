//! The machines that routines are scheduled for in tests.

use wootz_jit::ALL_ISAS;
use wootz_vir::{Machine, ModuleBuilder};

/// Each real machine, and an invented one.
pub fn runnable() -> Vec<Machine> {
    let real = ALL_ISAS.map(|isa| Machine::of(isa).on_host());
    [&real[..], &[Machine::invented(Machine::host().isa)]].concat()
}

/// The names of the functions that `emit` defines, which show what paths it took.
pub fn functions<T>(machine: Machine, emit: impl FnOnce(&ModuleBuilder) -> T) -> Vec<String> {
    let module = ModuleBuilder::new(machine);
    emit(&module);
    module.finish().functions.into_iter().map(|(name, _)| name).collect()
}
