//! A library's code, and the one object file in which it is joined with its glue.

use wootz_compile::BackEnd;
use wootz_ir::Failure;
use wootz_link::{Blob, Contents, Image};
use wootz_llvm::{Library, System};
use wootz_plan::Interface;
use wootz_vir::{FunctionId, Isa, Module};

use crate::description::{EntryDescription, LibraryDescription};
use crate::{Processor, Result};

/// The glue's names for the program's entry and for the library's data. The dots keep them apart from the names of
/// custom calls.
pub const IMAGE: &str = "wootz.entry";
pub const POOL: &str = "wootz.constants";

/// Code reaches data by 32-bit distances, and the rest of the program needs some of that room.
const MOST_BYTES: usize = 1900 << 20;
const MOST_WASM_PARAMETERS: usize = 1000;

pub enum Code {
    /// On a system that has the JIT, what the JIT would run.
    Image(Image),
    /// Any other system has its own relocations, imports and unwind tables. LLVM knows them, so it compiles the program
    /// along with the glue.
    Vector(Module, FunctionId),
}

/// All of a library but its program.
pub struct Surroundings<'s> {
    /// What profilers and debuggers call the object.
    pub name: &'s str,
    pub glue: Module,
    pub exports: &'s [(FunctionId, String)],
    pub pool: &'s [u8],
    /// The names of the glue's variables, and their bytes.
    pub zeros: &'s [(&'s str, usize)],
}

pub struct Object {
    pub bytes: Vec<u8>,
    /// The functions that it exports.
    pub symbols: Vec<String>,
    /// The most that a call takes of a thread's stack, unless the program is an image, which keeps to a fixed bound.
    pub stack_bytes: Option<usize>,
}

impl Code {
    /// The interface may get more scratch.
    pub fn new(
        module: Module,
        entry: FunctionId,
        interface: &mut Interface,
        processor: Processor,
    ) -> Result<Self> {
        match processor.system == System::Linux && processor.machine.pointer_bytes == 8 {
            true => {
                BackEnd::ReproducibleLlvm(processor.tuning).image(&module, entry, interface).map(Self::Image)
            }
            false => Ok(Self::Vector(module, entry)),
        }
    }
}

/// A call's buffers and the library's data are all in memory at once, and a difference of two pointers has a sign.
pub fn check_room(description: &LibraryDescription, data_bytes: usize) -> Result<()> {
    let of_call = |entry: &EntryDescription| {
        entry.buffers.iter().map(|each| each.ty.bytes()).fold(data_bytes, usize::saturating_add)
    };
    let (needed, processor) =
        (description.entries.iter().map(of_call).max().unwrap_or(0), description.options.processor);
    let room = 1 << (8 * processor.machine.pointer_bytes - 1);
    if needed < room {
        return Ok(());
    }
    Err(Failure::unsupported(format!(
        "the arguments, results, constants and scratch take {} MiB, but a program for {} must keep under {} MiB",
        needed >> 20,
        processor.description(),
        room >> 20
    )))
}

impl Object {
    pub fn new(code: Option<&Code>, parts: Surroundings, processor: Processor) -> Result<Self> {
        let Surroundings { name, glue, exports, pool, zeros } = parts;
        let image = if let Some(Code::Image(image)) = code { Some(image) } else { None };
        if pool.len() + image.map_or(0, |image| image.bytes.len()) > MOST_BYTES {
            return Err(Failure::unsupported(format!(
                "the constants take {} MiB, but a library holds at most {} MiB: pass weights as arguments instead",
                pool.len() >> 20,
                MOST_BYTES >> 20
            )));
        }
        // No engine would load a module with such a plain call, which only a caller with no header could want.
        let fits = |export: &&(FunctionId, String)| {
            processor.machine.isa != Isa::Wasm
                || glue.functions[export.0.0].1.body.parameters.len() <= MOST_WASM_PARAMETERS
        };
        let exports = &Vec::from_iter(exports.iter().filter(fits).cloned());
        let symbols = exports.iter().map(|export| export.1.clone()).collect();
        if let Some(image) = image {
            let contents = [(IMAGE, Contents::Image(image)), (POOL, Contents::ReadOnly(pool))];
            let zeros = zeros.iter().map(|&(name, bytes)| (name, Contents::Zeros(bytes)));
            let blobs = Vec::from_iter(
                contents.into_iter().chain(zeros).map(|(name, contents)| Blob { name, contents }),
            );
            let object = wootz_llvm::open_object(&glue, exports).map_err(Failure::internal)?;
            let bytes = wootz_link::wrap(name, &object, &blobs).map_err(Failure::internal)?;
            return Ok(Self { bytes, symbols, stack_bytes: None });
        }
        let program =
            if let Some(Code::Vector(module, entry)) = code { Some((IMAGE, module, *entry)) } else { None };
        let Processor { system, tuning, .. } = processor;
        let library =
            Library { system, tuning, glue: &glue, exports, program, read_only: &[(POOL, pool)], zeros };
        let (mut bytes, stack_bytes) = library.compile().map_err(Failure::internal)?;
        if system == System::None && processor.machine.isa != Isa::Wasm {
            wootz_link::hide_stack_note(&mut bytes).map_err(Failure::internal)?;
        }
        Ok(Self { bytes, symbols, stack_bytes: Some(stack_bytes.next_multiple_of(wootz_abi::ALIGNMENT)) })
    }
}
