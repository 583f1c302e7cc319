//! Target machines. Making one costs about as much as compiling a small kernel, so they are reused.

use std::sync::{Mutex, Once, PoisonError};

use inkwell::OptimizationLevel;
use inkwell::llvm_sys::target_machine::LLVMSetTargetMachineGlobalISel;
use inkwell::module::Module;
use inkwell::targets::{
    CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple,
};
use wootz_vir::{Effort, Extensions, Isa, Machine};

use crate::{Error, Result, System, Tuning, system};

struct Configured {
    key: (Isa, Extensions, System, Effort),
    machine: TargetMachine,
    tuning: String,
}

// SAFETY: a target machine belongs to no thread or context, and `Generator` gives it one user at a time.
unsafe impl Send for Configured {}

static IDLE: Mutex<Vec<Configured>> = Mutex::new(Vec::new());

/// A target machine, on loan until it is dropped.
pub struct Generator(Option<Configured>);

impl Generator {
    pub fn borrow(machine: Machine, level: Effort) -> Result<Self> {
        Self::borrow_for(machine, System::Linux, level)
    }

    pub fn borrow_for(machine: Machine, system: System, level: Effort) -> Result<Self> {
        let key = (machine.isa, machine.extensions, system, level);
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        let known = idle.iter().position(|known| known.key == key).map(|at| idle.swap_remove(at));
        drop(idle);
        Ok(Self(Some(known.map_or_else(|| configure(machine, system, level), Ok)?)))
    }

    fn get(&self) -> &Configured {
        self.0.as_ref().expect("the machine is held until the loan is dropped")
    }

    /// The processor to schedule for. It enables no instructions.
    pub fn tuning(&self, tuning: Tuning) -> &str {
        match tuning {
            Tuning::Host => &self.get().tuning,
            Tuning::Generic => "generic",
        }
    }

    pub fn describe_in(&self, module: &Module) {
        module.set_triple(&self.get().machine.get_triple());
        module.set_data_layout(&self.get().machine.get_target_data().get_data_layout());
    }

    pub fn emit(&self, module: &Module, file_type: FileType) -> Result<Vec<u8>> {
        let buffer = self.get().machine.write_to_memory_buffer(module, file_type);
        Ok(buffer.map_err(|message| Error::Llvm(message.to_string()))?.as_slice().to_vec())
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        IDLE.lock().unwrap_or_else(PoisonError::into_inner).extend(self.0.take());
    }
}

fn configure(target: Machine, system: System, level: Effort) -> Result<Configured> {
    let Machine { isa, extensions, .. } = target;
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let parts = InitializationConfig { disassembler: false, ..Default::default() };
        Target::initialize_x86(&parts);
        Target::initialize_aarch64(&parts);
        Target::initialize_arm(&parts);
        Target::initialize_webassembly(&parts);
    });

    let (processor, features) = system::processor(target);
    let relocation =
        if system == System::None || isa == Isa::Wasm { RelocMode::Static } else { RelocMode::PIC };
    let optimization = match level {
        Effort::Quick => OptimizationLevel::None,
        Effort::Full => OptimizationLevel::Less,
    };
    let triple = TargetTriple::create(&system::triple(isa, system));
    let machine = Target::from_triple(&triple)
        .map_err(|message| Error::Llvm(message.to_string()))?
        .create_target_machine(&triple, processor, &features, optimization, relocation, CodeModel::Small)
        .ok_or_else(|| Error::Llvm(format!("it has no target machine for {isa:?}")))?;
    // Calls cross between levels, and only with one selector are odd vectors sure to be passed alike.
    // SAFETY: the pointer is that of a live target machine, which nothing else uses yet.
    unsafe { LLVMSetTargetMachineGlobalISel(machine.as_mut_ptr(), 0) };

    let is_host = isa == Machine::host().isa;
    let tuning = if is_host { host_processor() } else { "generic".into() };
    Ok(Configured { key: (isa, extensions, system, level), machine, tuning })
}

/// The name of the processor that code for this process is tuned for.
pub fn host_processor() -> String {
    TargetMachine::get_host_cpu_name().to_string()
}

/// The major, minor and patch version of the LLVM that is loaded.
pub fn version() -> [u32; 3] {
    inkwell::support::get_llvm_version().into()
}
