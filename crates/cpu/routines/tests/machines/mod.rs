//! The machines that routines are scheduled for in tests.

use wootz_jit::ALL_ISAS;
use wootz_vir::{Isa, Machine, ModuleBuilder};

/// Each real machine, and an invented one. Those that this processor does not run keep their sizes and take its
/// instructions, which split wide vectors.
pub fn runnable() -> Vec<Machine> {
    let Machine { isa, has_fma, has_rounding, has_half_conversion, .. } = Machine::host();
    let real = ALL_ISAS.map(Machine::of).map(|machine| match Isa::available().contains(&machine.isa) {
        true => machine,
        false => Machine { isa, has_fma, has_rounding, has_half_conversion, ..machine },
    });
    [&real[..], &[Machine::invented(isa)]].concat()
}

/// The names of the functions that `emit` defines, which show what paths it took.
pub fn functions<T>(machine: Machine, emit: impl FnOnce(&ModuleBuilder) -> T) -> Vec<String> {
    let module = ModuleBuilder::new(machine);
    emit(&module);
    module.finish().functions.into_iter().map(|(name, _)| name).collect()
}
