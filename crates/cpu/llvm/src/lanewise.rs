//! Lowers arithmetic, comparisons, casts and shuffles. No instruction gets a fast-math or no-wrap flag.

use std::num::NonZeroU32;

use inkwell::types::{BasicTypeEnum, VectorType};
use inkwell::values::{BasicValue, InstructionOpcode as Opcode};
use inkwell::{FloatPredicate, IntPredicate};
use wootz_vir::{ANY_LANE, Binary, Cast, Condition, Isa, Scalar, Ty, Unary};

use crate::Result;
use crate::function::{FunctionLowering, Llvm, failed};
use crate::unit::vector_of;

impl<'c> FunctionLowering<'_, 'c> {
    pub fn lanewise_intrinsic(&self, name: &str, operands: &[Llvm<'c>]) -> Result<Llvm<'c>> {
        Ok(self.call(self.unit.intrinsic(name, &[operands[0].get_type()])?, operands)?[0])
    }

    pub fn unary(&self, op: Unary, scalar: Scalar, x: Llvm<'c>) -> Result<Llvm<'c>> {
        let (b, may_be_poison) = (&self.builder, self.integer(Scalar::Bool, 0));
        let name = match op {
            Unary::Negate => {
                return Ok(match x {
                    _ if !scalar.is_float() => {
                        b.build_binop(Opcode::Sub, x.get_type().const_zero(), x, "")?
                    }
                    Llvm::VectorValue(x) => b.build_float_neg(x, "")?.into(),
                    _ => b.build_float_neg(x.into_float_value(), "")?.into(),
                });
            }
            Unary::Abs if scalar.is_float() => "llvm.fabs",
            Unary::Abs => return self.lanewise_intrinsic("llvm.abs", &[x, may_be_poison]),
            Unary::CountLeadingZeros => return self.lanewise_intrinsic("llvm.ctlz", &[x, may_be_poison]),
            Unary::Sqrt => "llvm.sqrt",
            Unary::Floor => "llvm.floor",
            Unary::Ceil => "llvm.ceil",
            Unary::Trunc => "llvm.trunc",
            Unary::RoundEven => "llvm.roundeven",
            Unary::Popcount => "llvm.ctpop",
        };
        self.lanewise_intrinsic(name, &[x])
    }

    pub fn binary(&self, op: Binary, scalar: Scalar, x: Llvm<'c>, y: Llvm<'c>) -> Result<Llvm<'c>> {
        let opcode = match (op, scalar.is_float()) {
            (Binary::Add, true) => Opcode::FAdd,
            (Binary::Subtract, true) => Opcode::FSub,
            (Binary::Multiply, true) => Opcode::FMul,
            (Binary::Divide, true) => Opcode::FDiv,
            (Binary::Min, true) => return self.select(self.compare(Condition::Lt, scalar, x, y)?, x, y),
            (Binary::Max, true) => return self.select(self.compare(Condition::Lt, scalar, y, x)?, x, y),
            (Binary::Add, _) => Opcode::Add,
            (Binary::Subtract, _) => Opcode::Sub,
            (Binary::Multiply, _) => Opcode::Mul,
            (Binary::MultiplyHigh, _) => return self.high_product(Opcode::SExt, scalar, x, y),
            (Binary::MultiplyHighUnsigned, _) => return self.high_product(Opcode::ZExt, scalar, x, y),
            (Binary::Divide, _) => Opcode::SDiv,
            (Binary::DivideUnsigned, _) => Opcode::UDiv,
            (Binary::Remainder, _) => Opcode::SRem,
            (Binary::RemainderUnsigned, _) => Opcode::URem,
            (Binary::Min, _) => return self.lanewise_intrinsic("llvm.smin", &[x, y]),
            (Binary::Max, _) => return self.lanewise_intrinsic("llvm.smax", &[x, y]),
            (Binary::MinUnsigned, _) => return self.lanewise_intrinsic("llvm.umin", &[x, y]),
            (Binary::MaxUnsigned, _) => return self.lanewise_intrinsic("llvm.umax", &[x, y]),
            (Binary::And, _) => Opcode::And,
            (Binary::Or, _) => Opcode::Or,
            (Binary::Xor, _) => Opcode::Xor,
            (Binary::ShiftLeft, _) => Opcode::Shl,
            (Binary::ShiftRight, _) => Opcode::AShr,
            (Binary::ShiftRightUnsigned, _) => Opcode::LShr,
        };
        Ok(self.builder.build_binop(opcode, x, y, "")?)
    }

    fn high_product(&self, extend: Opcode, scalar: Scalar, x: Llvm<'c>, y: Llvm<'c>) -> Result<Llvm<'c>> {
        let bits = NonZeroU32::new(2 * scalar.bits()).expect("a lane has bits");
        let shift = self
            .unit
            .context
            .custom_width_int_type(bits)
            .map_err(failed)?
            .const_int(scalar.bits().into(), false);
        let shift: Llvm = match x {
            Llvm::VectorValue(x) => {
                VectorType::const_vector(&vec![shift; x.get_type().get_size() as usize]).into()
            }
            _ => shift.into(),
        };
        let [a, b] = [x, y].map(|factor| self.convert(extend, factor, shift.get_type()));
        let product = self.builder.build_binop(Opcode::Mul, a?, b?, "")?;
        self.convert(Opcode::Trunc, self.builder.build_binop(Opcode::LShr, product, shift, "")?, x.get_type())
    }

    /// One-bit lanes as a mask of type `ty`.
    pub fn as_mask(&self, flags: Llvm<'c>, ty: Ty) -> Result<Llvm<'c>> {
        if ty.scalar == Scalar::Bool {
            Ok(flags)
        } else {
            self.convert(Opcode::SExt, flags, self.unit.ty(ty))
        }
    }

    /// The inverse of [`as_mask`](Self::as_mask).
    pub fn as_flags(&self, mask: Llvm<'c>, ty: Ty) -> Result<Llvm<'c>> {
        match ty.scalar {
            Scalar::Bool => Ok(mask),
            scalar => self.compare(Condition::Lt, scalar, mask, mask.get_type().const_zero()),
        }
    }

    pub fn compare(
        &self,
        condition: Condition,
        scalar: Scalar,
        x: Llvm<'c>,
        y: Llvm<'c>,
    ) -> Result<Llvm<'c>> {
        let (float, integer) = match condition {
            Condition::Eq => (FloatPredicate::OEQ, IntPredicate::EQ),
            Condition::Ne => (FloatPredicate::UNE, IntPredicate::NE),
            Condition::Lt => (FloatPredicate::OLT, IntPredicate::SLT),
            Condition::Le => (FloatPredicate::OLE, IntPredicate::SLE),
            Condition::LtUnsigned => (FloatPredicate::OLT, IntPredicate::ULT),
            Condition::LeUnsigned => (FloatPredicate::OLE, IntPredicate::ULE),
            Condition::Unordered if scalar.is_float() => (FloatPredicate::UNO, IntPredicate::NE),
            // No integer is unordered, as none differs from itself.
            Condition::Unordered => return self.compare(Condition::Ne, scalar, x, x),
        };
        let b = &self.builder;
        Ok(match (x, y) {
            (Llvm::VectorValue(x), Llvm::VectorValue(y)) if scalar.is_float() => {
                b.build_float_compare(float, x, y, "")?.into()
            }
            (Llvm::VectorValue(x), Llvm::VectorValue(y)) => b.build_int_compare(integer, x, y, "")?.into(),
            (Llvm::FloatValue(x), Llvm::FloatValue(y)) => b.build_float_compare(float, x, y, "")?.into(),
            (Llvm::PointerValue(x), Llvm::PointerValue(y)) => b.build_int_compare(integer, x, y, "")?.into(),
            _ => b.build_int_compare(integer, x.into_int_value(), y.into_int_value(), "")?.into(),
        })
    }

    pub fn select(&self, condition: Llvm<'c>, on_true: Llvm<'c>, on_false: Llvm<'c>) -> Result<Llvm<'c>> {
        if let Llvm::VectorValue(mask) = condition {
            return Ok(self.builder.build_select(mask, on_true, on_false, "")?);
        }
        let chosen = self.builder.build_select(condition.into_int_value(), on_true, on_false, "")?;
        // Conditions come from data, so LLVM is not to trade a conditional move for a branch.
        if let Some(select) = chosen.as_instruction_value() {
            let context = self.unit.context;
            select
                .set_metadata(context.metadata_node(&[]), context.get_kind_id("unpredictable"))
                .map_err(failed)?;
        }
        Ok(chosen)
    }

    fn convert(&self, opcode: Opcode, x: Llvm<'c>, to: BasicTypeEnum<'c>) -> Result<Llvm<'c>> {
        Ok(self.builder.build_cast(opcode, x, to, "")?)
    }

    pub fn reinterpret(&self, x: Llvm<'c>, from: Ty, to: Ty) -> Result<Llvm<'c>> {
        let addresses = |ty: Ty| Scalar::I64.lanes(ty.lanes);
        if from.scalar == Scalar::Ptr {
            let x = self.convert(Opcode::PtrToInt, x, self.unit.ty(addresses(from)))?;
            self.reinterpret(x, addresses(from), to)
        } else if to.scalar == Scalar::Ptr {
            self.convert(Opcode::IntToPtr, self.reinterpret(x, from, addresses(to))?, self.unit.ty(to))
        } else {
            self.convert(Opcode::BitCast, x, self.unit.ty(to))
        }
    }

    pub fn cast(&self, cast: Cast, x: Llvm<'c>, from: Ty, to: Ty) -> Result<Llvm<'c>> {
        let (result, widens) = (self.unit.ty(to), to.scalar.bits() > from.scalar.bits());
        let halves = || {
            let half = self.unit.context.f16_type().into();
            if to.lanes == 1 { half } else { vector_of(half, to.lanes) }
        };
        let signed = match cast {
            Cast::Bits => return self.reinterpret(x, from, to),
            // LLVM 22 makes a malformed copy of a scalar `i16` that is the first lane of a NEON vector and becomes a
            // half, and at the quick level emits it as a read of the flags. So the bits become halves in a vector.
            Cast::HalfToFloat if to.lanes == 1 && self.isa() == Isa::Neon => {
                let empty = self.unit.ty(Scalar::I16.lanes(4)).into_vector_type().get_poison();
                let vector =
                    self.convert(Opcode::BitCast, self.insert(empty.into(), x, 0)?, vector_of(halves(), 4))?;
                return self.convert(Opcode::FPExt, self.extract(vector, 0)?, result);
            }
            Cast::HalfToFloat => {
                return self.convert(Opcode::FPExt, self.convert(Opcode::BitCast, x, halves())?, result);
            }
            Cast::FloatToHalf => {
                return self.convert(Opcode::BitCast, self.convert(Opcode::FPTrunc, x, halves())?, result);
            }
            Cast::Signed => true,
            Cast::Unsigned => false,
        };
        let opcode = match (from.scalar.is_float(), to.scalar.is_float()) {
            (true, true) if widens => Opcode::FPExt,
            (true, true) => Opcode::FPTrunc,
            (true, false) if signed => Opcode::FPToSI,
            (true, false) => Opcode::FPToUI,
            (false, true) if signed => Opcode::SIToFP,
            (false, true) => Opcode::UIToFP,
            (false, false) if !widens => Opcode::Trunc,
            (false, false) if signed => Opcode::SExt,
            (false, false) => Opcode::ZExt,
        };
        self.convert(opcode, x, result)
    }

    pub fn extract(&self, vector: Llvm<'c>, lane: usize) -> Result<Llvm<'c>> {
        let lane = self.integer(Scalar::I32, lane as u64).into_int_value();
        Ok(self.builder.build_extract_element(vector.into_vector_value(), lane, "")?)
    }

    pub fn insert(&self, vector: Llvm<'c>, scalar: Llvm<'c>, lane: usize) -> Result<Llvm<'c>> {
        let lane = self.integer(Scalar::I32, lane as u64).into_int_value();
        Ok(self.builder.build_insert_element(vector.into_vector_value(), scalar, lane, "")?.into())
    }

    pub fn splat(&self, scalar: Llvm<'c>, ty: Ty) -> Result<Llvm<'c>> {
        let empty = self.unit.ty(ty).into_vector_type().get_poison().into();
        self.shuffle(self.insert(empty, scalar, 0)?, empty, &vec![0; ty.lanes])
    }

    pub fn shuffle(&self, x: Llvm<'c>, y: Llvm<'c>, lanes: &[u32]) -> Result<Llvm<'c>> {
        let lanes: Vec<_> = lanes
            .iter()
            .map(|&lane| if lane == ANY_LANE { 0 } else { lane })
            .map(|lane| self.integer(Scalar::I32, lane.into()))
            .collect();
        let (x, y) = (x.into_vector_value(), y.into_vector_value());
        Ok(self.builder.build_shuffle_vector(x, y, VectorType::const_vector(&lanes), "")?.into())
    }

    pub fn any(&self, mask: Llvm<'c>) -> Result<Llvm<'c>> {
        let lanes =
            NonZeroU32::new(mask.into_vector_value().get_type().get_size()).expect("a vector has lanes");
        let word = self.unit.context.custom_width_int_type(lanes).map_err(failed)?;
        let bits = self.convert(Opcode::BitCast, mask, word.into())?.into_int_value();
        Ok(self.builder.build_int_compare(IntPredicate::NE, bits, word.const_zero(), "")?.into())
    }
}
