//! Compiles the vector IR to object files. This is the only crate that knows LLVM.
//!
//! No IR pass runs, and no process-wide option of LLVM's is set. The objects for an image are position-independent
//! ELF, have nothing writable and refer only to each other. The entry is their one symbol that is not hidden.
//! A [`Library`] is one object for any [`System`].

mod dot;
mod function;
mod generator;
mod lanewise;
mod library;
mod partition;
mod root;
mod stack;
mod symbols;
mod system;
mod unit;

use inkwell::builder::BuilderError;
use inkwell::context::Context;
use inkwell::targets::FileType;
use wootz_vir::{Effort, FunctionId, Machine, Module, ModuleBuilder, Scalar, StackUse, threads};

use crate::generator::Generator;
pub use crate::generator::{host_processor, version};
pub use crate::library::Library;
use crate::partition::{LinkedModule, Unit, Visibility};
pub use crate::symbols::instructions;
pub use crate::system::System;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("LLVM failed: {0}")]
    Llvm(String),
}

impl From<BuilderError> for Error {
    fn from(error: BuilderError) -> Self {
        Self::Llvm(error.to_string())
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Which processor the instructions are scheduled for. It enables no instruction and changes no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    /// This one, if the code is for its best instruction set.
    Host,
    Generic,
}

/// The object files of one entry.
#[derive(Debug, PartialEq, Eq)]
pub struct Objects {
    pub files: Vec<Vec<u8>>,
    pub stack: StackUse,
}

impl AsRef<[Vec<u8>]> for Objects {
    fn as_ref(&self) -> &[Vec<u8>] {
        &self.files
    }
}

/// Compiles `entry` and all that it uses, on as many threads as the work is worth.
pub fn compile(module: &Module, entry: FunctionId) -> Result<Objects> {
    compile_for(module, entry, Tuning::Host, None)
}

/// Like [`compile`], but the objects do not depend on how many threads there are.
pub fn compile_reproducibly(module: &Module, entry: FunctionId, tuning: Tuning) -> Result<Objects> {
    const ASSUMED_THREADS: usize = 4;
    compile_for(module, entry, tuning, Some(ASSUMED_THREADS))
}

fn compile_for(
    module: &Module,
    entry: FunctionId,
    tuning: Tuning,
    assumed_threads: Option<usize>,
) -> Result<Objects> {
    let program = LinkedModule::with(module, Visibility::Closed(entry), tuning);
    let threads = threads::available();
    let units = program.units(assumed_threads.unwrap_or(threads));
    let emitted = threads::map(&units, threads, |unit| emit(&program, unit, FileType::Object));
    let (files, frames): (_, Vec<_>) = emitted.into_iter().collect::<Result<_>>()?;
    Ok(Objects { files, stack: stack::measure(&program, entry, &frames.concat()) })
}

/// One object that is to be linked around an image. Each item of the module's data is taken as the name of a
/// symbol in that image, and its address is that symbol's.
pub fn object_around(module: &Module, entry: FunctionId) -> Result<Vec<u8>> {
    let program = LinkedModule::with(module, Visibility::Around(entry), Tuning::Generic);
    Ok(emit(&program, &program.whole(), FileType::Object)?.0)
}

/// One object for a system's linker, which defines `exports` by their names. Each item of the module's data
/// is taken as the name of a symbol that is defined elsewhere, and its address is that symbol's.
pub fn open_object(module: &Module, exports: &[(FunctionId, String)]) -> Result<Vec<u8>> {
    let program = LinkedModule::with(module, Visibility::Open(exports), Tuning::Generic);
    Ok(emit(&program, &program.whole(), FileType::Object)?.0)
}

/// Pages LLVM in and makes its target machines, which otherwise adds about 10 ms to a process's first
/// compilation. It can run beside other start-up work, but must end before the process does.
pub fn warm_up(machine: Machine) -> Result<()> {
    let module = ModuleBuilder::new(machine);
    let vector = Scalar::F32.lanes(machine.vector_bytes / 4);
    let kernel = module.shared("kernel", &[Scalar::Ptr.into()], |b, pointer| {
        b.counted(b.index(0)..b.index(1024), 64, &[], |offset, _| {
            let place = pointer[0].offset(offset);
            place.store(place.load(vector).max(0.0).mul_add(2.0, 1.0));
            Vec::new()
        })
    });
    let entry = module.define("entry", Effort::Quick, &[Scalar::Ptr.into()], |b, x| b.call(kernel, x));
    compile(&module.finish(), entry).map(drop)
}

/// The LLVM IR of `entry` and all that it uses: one module for each optimisation level.
pub fn llvm_ir(module: &Module, entry: FunctionId) -> Result<String> {
    let program = LinkedModule::new(module, entry);
    let print = |unit: &Unit| {
        let (context, generator) = (Context::create(), Generator::borrow(module.machine, unit.level)?);
        Ok(unit::lower(&context, &generator, &program, unit)?.to_string())
    };
    program.units(1).iter().map(print).collect()
}

/// The assembly of `entry` and all that it uses.
pub fn assembly(module: &Module, entry: FunctionId) -> Result<String> {
    let program = LinkedModule::new(module, entry);
    let print = |unit| Ok(String::from_utf8_lossy(&emit(&program, unit, FileType::Assembly)?.0).into_owned());
    program.units(1).iter().map(print).collect()
}

fn emit(
    program: &LinkedModule,
    unit: &Unit,
    file_type: FileType,
) -> Result<(Vec<u8>, Vec<stack::StackFrame>)> {
    let (context, generator) = (Context::create(), Generator::borrow(program.module.machine, unit.level)?);
    let module = unit::lower(&context, &generator, program, unit)?;
    stack::with_frames(&context, || generator.emit(&module, file_type))
}
