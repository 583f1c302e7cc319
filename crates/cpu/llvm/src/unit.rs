//! One LLVM module: its types, declarations and data.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::{Linkage, Module};
use inkwell::types::{BasicMetadataTypeEnum, BasicType, BasicTypeEnum, FunctionType};
use inkwell::values::{FunctionValue, GlobalValue};
use inkwell::{AddressSpace, GlobalVisibility};
use wootz_vir::{DataId, FunctionId, Scalar, Ty, Value};

use crate::generator::Generator;
use crate::partition::{LinkedModule, Unit, Visibility};
use crate::{Error, Result, System, function, stack, system};

/// Of data and stack slots.
pub const ALIGNMENT: u32 = 64;

pub struct Declarations<'a, 'c> {
    pub context: &'c Context,
    pub program: &'a LinkedModule<'a>,
    pub module: &'a Module<'c>,
}

pub fn lower<'c>(
    context: &'c Context,
    generator: &Generator,
    program: &LinkedModule,
    unit: &Unit,
) -> Result<Module<'c>> {
    let module = context.create_module("wootz");
    generator.describe_in(&module);
    lower_into(context, &module, generator, program, unit)?;
    Ok(module)
}

pub fn lower_into<'c>(
    context: &'c Context,
    module: &Module<'c>,
    generator: &Generator,
    program: &LinkedModule,
    unit: &Unit,
) -> Result<()> {
    let declarations = Declarations { context, program, module };
    for &id in &unit.data {
        declarations.data(id).set_initializer(&context.const_string(&program.module.data[id.0], false));
    }
    let attributes = declarations.attributes(generator);
    for &id in &unit.functions {
        let definition = declarations.function(id);
        attributes.iter().for_each(|&attribute| definition.add_attribute(AttributeLoc::Function, attribute));
        function::define(&declarations, program.function(id), definition, unit.level)?;
    }
    if cfg!(debug_assertions) {
        module.verify().map_err(|message| Error::Llvm(message.to_string()))?;
    }
    Ok(())
}

impl<'c> Declarations<'_, 'c> {
    /// Those of every function.
    fn attributes(&self, generator: &Generator) -> Vec<Attribute> {
        const ASYNCHRONOUS: u64 = 2;
        let (program, machine) = (self.program, self.program.module.machine);
        let (system, (processor, features)) =
            (program.library.unwrap_or(System::Linux), system::processor(machine));
        let mut texts = system::attributes(machine.isa, system);
        texts.push(("tune-cpu", generator.tuning(program.tuning)));
        if program.library.is_some() {
            // A program may have more instructions than the glue beside it.
            texts.extend([("target-cpu", processor), ("target-features", &features)]);
        }
        if program.library.is_some() || !program.has_names() {
            texts.push(stack::REPORT_FRAME);
        }
        let flags = [
            Some(("nounwind", 0)),
            system::has_unwind_tables(machine.isa, system).then_some(("uwtable", ASYNCHRONOUS)),
            machine.is_small.then_some(("optsize", 0)),
        ];
        let flag = |(name, value)| {
            self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value)
        };
        let texts = texts.into_iter().map(|(key, value)| self.context.create_string_attribute(key, value));
        flags.into_iter().flatten().map(flag).chain(texts).collect()
    }

    /// Keeps a definition to the image, or to the one object of a library.
    fn hide(&self, definition: GlobalValue) {
        match self.program.library {
            Some(_) => definition.set_linkage(Linkage::Internal),
            None => definition.set_visibility(GlobalVisibility::Hidden),
        }
    }

    pub fn ty(&self, ty: impl Into<Ty>) -> BasicTypeEnum<'c> {
        let Ty { scalar, lanes } = ty.into();
        let context = self.context;
        let element = match scalar {
            Scalar::Bool => context.bool_type().into(),
            Scalar::I8 => context.i8_type().into(),
            Scalar::I16 => context.i16_type().into(),
            Scalar::I32 => context.i32_type().into(),
            Scalar::I64 => context.i64_type().into(),
            Scalar::F32 => context.f32_type().into(),
            Scalar::F64 => context.f64_type().into(),
            Scalar::Ptr => context.ptr_type(AddressSpace::default()).into(),
        };
        if lanes == 1 { element } else { vector_of(element, lanes) }
    }

    /// Several results are returned as a structure.
    pub fn signature(
        &self,
        function: &wootz_vir::Function,
        parameters: &[Value],
        results: &[Value],
    ) -> FunctionType<'c> {
        let ty = |&value| self.ty(function.ty(value));
        let parameters: Vec<BasicMetadataTypeEnum> =
            parameters.iter().map(|value| ty(value).into()).collect();
        match &results.iter().map(ty).collect::<Vec<_>>()[..] {
            [] => self.context.void_type().fn_type(&parameters, false),
            [result] => result.fn_type(&parameters, false),
            results => self.context.struct_type(results, false).fn_type(&parameters, false),
        }
    }

    pub fn function(&self, id: FunctionId) -> FunctionValue<'c> {
        let (symbol, is_exported) = self.program.symbol(id);
        self.module.get_function(&symbol).unwrap_or_else(|| {
            let function = self.program.function(id);
            let signature = self.signature(function, &function.body.parameters, &function.body.yielded);
            let declared = self.module.add_function(&symbol, signature, None);
            if !is_exported {
                self.hide(declared.as_global_value());
            }
            declared
        })
    }

    pub fn data(&self, id: DataId) -> GlobalValue<'c> {
        if self.program.has_names() {
            let symbol = String::from_utf8_lossy(&self.program.module.data[id.0]);
            let declare = || self.module.add_global(self.context.i8_type(), None, &symbol);
            let declared = self.module.get_global(&symbol).unwrap_or_else(declare);
            if let Visibility::Around(_) = self.program.linkage {
                declared.set_visibility(GlobalVisibility::Hidden);
            }
            return declared;
        }
        let symbol = format!("wootz.data.{}", id.0);
        self.module.get_global(&symbol).unwrap_or_else(|| {
            let bytes = self.context.i8_type().array_type(self.program.module.data[id.0].len() as u32);
            let declared = self.module.add_global(bytes, None, &symbol);
            declared.set_constant(true);
            declared.set_alignment(ALIGNMENT);
            self.hide(declared);
            declared
        })
    }

    pub fn intrinsic(&self, name: &str, overloads: &[BasicTypeEnum<'c>]) -> Result<FunctionValue<'c>> {
        let declared = Intrinsic::find(name).and_then(|found| found.get_declaration(self.module, overloads));
        declared.ok_or_else(|| Error::Llvm(format!("it has no intrinsic {name}")))
    }
}

pub fn vector_of(element: BasicTypeEnum<'_>, lanes: usize) -> BasicTypeEnum<'_> {
    match element {
        BasicTypeEnum::IntType(integer) => integer.vec_type(lanes as u32).into(),
        BasicTypeEnum::FloatType(float) => float.vec_type(lanes as u32).into(),
        pointer => pointer.into_pointer_type().vec_type(lanes as u32).into(),
    }
}
