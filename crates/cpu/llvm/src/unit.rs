//! One LLVM module: its types, declarations and data.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::types::{BasicMetadataTypeEnum, BasicType, BasicTypeEnum, FunctionType};
use inkwell::values::{FunctionValue, GlobalValue};
use inkwell::{AddressSpace, GlobalVisibility};
use wootz_vir::{DataId, FunctionId, Scalar, Ty, Value};

use crate::generator::Generator;
use crate::partition::{LinkedModule, Unit, Visibility};
use crate::{Error, Result, function, stack};

/// Of data and stack slots.
pub const ALIGNMENT: u32 = 64;

pub struct Declarations<'a, 'c> {
    pub context: &'c Context,
    pub program: &'a LinkedModule<'a>,
    module: Module<'c>,
}

pub fn lower<'c>(
    context: &'c Context,
    generator: &Generator,
    program: &LinkedModule,
    unit: &Unit,
) -> Result<Module<'c>> {
    let declarations = Declarations { context, program, module: context.create_module("wootz") };
    generator.describe_in(&declarations.module);
    for &id in &unit.data {
        declarations.data(id).set_initializer(&context.const_string(&program.module.data[id.0], false));
    }
    let attributes = [
        context.create_enum_attribute(Attribute::get_named_enum_kind_id("nounwind"), 0),
        context.create_string_attribute("tune-cpu", generator.tuning(program.tuning)),
        // A large frame touches each of its pages in turn, so that it cannot step over the guard page.
        context.create_string_attribute("probe-stack", "inline-asm"),
    ];
    for &id in &unit.functions {
        let definition = declarations.function(id);
        attributes.iter().for_each(|&attribute| definition.add_attribute(AttributeLoc::Function, attribute));
        if let Visibility::Closed(_) = program.linkage {
            let (key, value) = stack::REPORT_FRAME;
            definition.add_attribute(AttributeLoc::Function, context.create_string_attribute(key, value));
        }
        function::define(&declarations, program.function(id), definition, unit.level)?;
    }
    if cfg!(debug_assertions) {
        declarations.module.verify().map_err(|message| Error::Llvm(message.to_string()))?;
    }
    Ok(declarations.module)
}

impl<'c> Declarations<'_, 'c> {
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
                declared.as_global_value().set_visibility(GlobalVisibility::Hidden);
            }
            declared
        })
    }

    pub fn data(&self, id: DataId) -> GlobalValue<'c> {
        if let Visibility::Open(_) | Visibility::Around(_) = self.program.linkage {
            let symbol = String::from_utf8_lossy(&self.program.module.data[id.0]);
            let declare = || self.module.add_global(self.context.i8_type(), None, &symbol);
            let declared = self.module.get_global(&symbol).unwrap_or_else(declare);
            if let Visibility::Around(_) = self.program.linkage {
                declared.set_visibility(GlobalVisibility::Hidden);
            }
            return declared;
        }
        let symbol = format!("data.{}", id.0);
        self.module.get_global(&symbol).unwrap_or_else(|| {
            let bytes = self.context.i8_type().array_type(self.program.module.data[id.0].len() as u32);
            let declared = self.module.add_global(bytes, None, &symbol);
            declared.set_constant(true);
            declared.set_alignment(ALIGNMENT);
            declared.set_visibility(GlobalVisibility::Hidden);
            declared
        })
    }

    pub fn intrinsic(&self, name: &str, overloads: &[BasicTypeEnum<'c>]) -> Result<FunctionValue<'c>> {
        let declared = Intrinsic::find(name).and_then(|found| found.get_declaration(&self.module, overloads));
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
