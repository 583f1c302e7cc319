//! Calls of what a module names but does not define: a function, or instructions that the vector IR lacks.

use inkwell::GlobalVisibility;
use inkwell::types::FunctionType;
use inkwell::values::PointerValue;
use wootz_vir::{DataId, Function, Op, Value};

use crate::partition::{Visibility, bodies};
use crate::unit::Declarations;

/// An item of data for [`crate::open_object`], a call of which becomes `assembly`, in place. `constraints` are LLVM's.
pub fn instructions(assembly: &str, constraints: &str) -> Vec<u8> {
    format!("{assembly}\0{constraints}").into()
}

/// The addresses of data that `function` calls.
pub fn called(function: &Function) -> Vec<(Value, DataId)> {
    let bodies = bodies(function);
    let all = || bodies.iter().flat_map(|body| &body.instructions);
    let callees = Vec::from_iter(all().filter(|it| it.op == Op::CallIndirect).map(|call| call.operands[0]));
    let named = all().filter_map(|it| match it.op {
        Op::DataAddress(data) if callees.contains(&it.results[0]) => Some((it.results[0], data)),
        _ => None,
    });
    named.collect()
}

impl<'c> Declarations<'_, 'c> {
    /// WebAssembly can call only what is declared as a function, and of the right type.
    pub fn callee(&self, id: DataId, signature: FunctionType<'c>) -> PointerValue<'c> {
        let name = String::from_utf8_lossy(&self.program.module.data[id.0]);
        if let Some((assembly, constraints)) = name.split_once('\0') {
            let (assembly, constraints) = (assembly.into(), constraints.into());
            return self.context.create_inline_asm(
                signature,
                assembly,
                constraints,
                true,
                false,
                None,
                false,
            );
        }
        let declared = self.module.get_function(&name);
        let declared =
            declared.unwrap_or_else(|| self.module.add_function(&name, signature, None)).as_global_value();
        if let Visibility::Around(_) = self.program.linkage {
            declared.set_visibility(GlobalVisibility::Hidden);
        }
        declared.as_pointer_value()
    }
}
