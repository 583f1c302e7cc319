//! A program, its glue and its data as one object, in the format and the calling convention of any system.

use inkwell::context::Context;
use inkwell::module::Linkage;
use inkwell::targets::FileType;
use wootz_vir::{Effort, FunctionId, Module};

use crate::generator::Generator;
use crate::partition::{LinkedModule, Visibility};
use crate::{Result, System, Tuning, stack, system, unit};

/// The glue's items of data are names, as for [`crate::open_object`]. These three kinds are defined in the object.
pub struct Library<'l> {
    pub system: System,
    pub tuning: Tuning,
    pub glue: &'l Module,
    pub exports: &'l [(FunctionId, String)],
    /// The name of its entry, the program, and that entry.
    pub program: Option<(&'l str, &'l Module, FunctionId)>,
    pub read_only: &'l [(&'l str, &'l [u8])],
    /// So many writable bytes.
    pub zeros: &'l [(&'l str, usize)],
}

impl Library<'_> {
    /// The object, and the most that a call takes of a thread's stack, apart from the user's functions.
    pub fn compile(&self) -> Result<(Vec<u8>, usize)> {
        let (context, generator) =
            (Context::create(), Generator::borrow_for(self.glue.machine, self.system, Effort::Full)?);
        let module = context.create_module("wootz");
        generator.describe_in(&module);
        module.set_inline_assembly(system::support_code(self.system));

        let read_only =
            self.read_only.iter().map(|&(name, bytes)| (name, context.const_string(bytes, false), true));
        let zeros = (self.zeros.iter())
            .map(|&(name, bytes)| (name, context.i8_type().array_type(bytes as u32).const_zero(), false));
        for (name, value, is_constant) in read_only.chain(zeros) {
            let global = module.add_global(value.get_type(), None, name);
            global.set_initializer(&value);
            global.set_constant(is_constant);
            global.set_linkage(Linkage::Internal);
            global.set_alignment(unit::ALIGNMENT);
        }

        let linked =
            |module, linkage| LinkedModule::with(module, linkage, self.tuning).in_library(self.system);
        let program =
            self.program.map(|(name, module, entry)| (linked(module, Visibility::Inner(entry, name)), entry));
        let glue = linked(self.glue, Visibility::Open(self.exports));
        for part in program.iter().map(|program| &program.0).chain([&glue]) {
            unit::lower_into(&context, &module, &generator, part, &part.in_full())?;
        }
        let (object, frames) = stack::with_frames(&context, || generator.emit(&module, FileType::Object))?;

        // The program calls back into the glue, which through the host's pool calls its own task, and that the program's.
        let outer = self.exports.iter().map(|export| stack::measure(&glue, export.0, &frames));
        let outer = outer.map(|used| used.entry + used.task).max().unwrap_or(0);
        let inner = program.map_or(0, |(program, entry)| stack::measure(&program, entry, &frames).entry);
        Ok((object, outer + inner))
    }
}
