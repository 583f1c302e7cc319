//! Lowers sums of products of narrow numbers to each instruction set's intrinsics.

use inkwell::types::BasicTypeEnum;
use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};
use wootz_vir::{Dot, Isa, Scalar};

use crate::Result;
use crate::function::{FunctionLowering, Llvm};
use crate::unit::vector_of;

impl<'c> FunctionLowering<'_, 'c> {
    pub fn dot(&self, dot: Dot, sum: Llvm<'c>, [a, b]: [Llvm<'c>; 2]) -> Result<Llvm<'c>> {
        let (machine, lanes) =
            (self.unit.program.module.machine, sum.into_vector_value().get_type().get_size());
        if machine.isa == Isa::Neon {
            let (name, factors) = match dot {
                Dot::Bf16 => ("bfdot", vector_of(self.unit.context.bf16_type().into(), 8)),
                Dot::U8 => ("udot", self.unit.ty(Scalar::I8.lanes(16))),
                _ => ("sdot", self.unit.ty(Scalar::I8.lanes(16))),
            };
            let intrinsic =
                self.unit.intrinsic(&format!("llvm.aarch64.neon.{name}"), &[sum.get_type(), factors])?;
            return self.call_on_bits(intrinsic, &[sum, a, b]);
        }
        if machine.isa == Isa::Wasm {
            let products = self.call_on_bits(self.unit.intrinsic("llvm.wasm.dot", &[])?, &[a, b])?;
            return Ok(self.builder.build_binop(Opcode::Add, sum, products, "")?);
        }
        if !machine.extensions.byte_dot && dot == Dot::I16 {
            let name = match lanes {
                4 => "llvm.x86.sse2.pmadd.wd",
                8 => "llvm.x86.avx2.pmadd.wd",
                _ => "llvm.x86.avx512.pmaddw.d.512",
            };
            let products = self.call_on_bits(self.unit.intrinsic(name, &[])?, &[a, b])?;
            return self.opaque(self.builder.build_binop(Opcode::Add, sum, products, "")?);
        }
        let (name, operands) = match dot {
            Dot::Bf16 => ("avx512bf16.dpbf16ps", [sum, a, b]),
            Dot::I16 => ("avx512.vpdpwssd", [sum, a, b]),
            Dot::I8ByU8 => ("avx512.vpdpbusd", [sum, b, a]),
            _ => ("avx512.vpdpbusd", [sum, a, b]),
        };
        self.call_on_bits(self.unit.intrinsic(&format!("llvm.x86.{name}.{}", 32 * lanes), &[])?, &operands)
    }

    /// `vector`, by way of an empty piece of assembly that stays in its place. LLVM would otherwise regroup a chain of integer sums into a tree,
    /// for which a register tile leaves no room.
    fn opaque(&self, vector: Llvm<'c>) -> Result<Llvm<'c>> {
        let ty = vector.into_vector_value().get_type();
        let signature = ty.fn_type(&[ty.into()], false);
        let code = self.unit.context.create_inline_asm(
            signature,
            String::new(),
            "=v,0".into(),
            true,
            false,
            None,
            false,
        );
        let call = self.builder.build_indirect_call(signature, code, &[vector.into()], "")?;
        Ok(call.try_as_basic_value().basic().expect("it has a result"))
    }

    /// Calls an intrinsic with the bits of `operands`, in whatever types it declares.
    fn call_on_bits(&self, intrinsic: FunctionValue<'c>, operands: &[Llvm<'c>]) -> Result<Llvm<'c>> {
        let types = intrinsic.get_param_iter().map(|parameter| parameter.get_type());
        let cast =
            |(&operand, ty): (&Llvm<'c>, BasicTypeEnum<'c>)| self.builder.build_bit_cast(operand, ty, "");
        let operands = operands.iter().zip(types).map(cast).collect::<std::result::Result<Vec<_>, _>>()?;
        Ok(self.call(intrinsic, &operands)?[0])
    }
}
