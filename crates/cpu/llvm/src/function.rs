//! Lowers one function: its control flow, calls and memory accesses.

use inkwell::AtomicOrdering;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::types::{BasicTypeEnum, VectorType};
use inkwell::values::{
    BasicMetadataValueEnum, BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, InstructionValue,
    PhiValue,
};
use wootz_vir::{Binary, Body, Cast, DataId, Effort, Function, Instruction, Isa, Op, Scalar, Ty, Value};

use crate::unit::{ALIGNMENT, Declarations, vector_of};
use crate::{Error, Result, symbols};

pub type Llvm<'c> = BasicValueEnum<'c>;

/// At the quick level a basic block ends after this many instructions. An op that the fast selector
/// lacks sends its block to the general one, which is worse than linear in the block's length.
const LONGEST_QUICK_BLOCK: usize = 400;

pub struct FunctionLowering<'a, 'c> {
    pub unit: &'a Declarations<'a, 'c>,
    pub builder: Builder<'c>,
    function: &'a Function,
    level: Effort,
    values: Vec<Option<Llvm<'c>>>,
    /// The addresses that stand for functions outside the module.
    callees: Vec<(Value, DataId)>,
    /// The end of the function, then the ends of the open loops.
    exits: Vec<Join<'c>>,
    /// The first block. Stack slots that are made here are part of the frame.
    prologue: BasicBlock<'c>,
}

/// A basic block with parameters.
#[derive(Clone)]
struct Join<'c> {
    block: BasicBlock<'c>,
    phis: Vec<PhiValue<'c>>,
}

pub fn define<'a, 'c>(
    unit: &'a Declarations<'a, 'c>,
    function: &'a Function,
    definition: FunctionValue<'c>,
    level: Effort,
) -> Result<()> {
    let (builder, prologue) =
        (unit.context.create_builder(), unit.context.append_basic_block(definition, ""));
    builder.position_at_end(prologue);
    let values = vec![None; function.values.len()];
    let callees = if unit.program.has_names() { symbols::called(function) } else { Vec::new() };
    let mut this =
        FunctionLowering { unit, builder, function, level, values, callees, exits: Vec::new(), prologue };
    this.bind(&function.body.parameters, definition.get_param_iter());
    let exit = this.join(&function.body.yielded)?;
    this.exits.push(exit.clone());
    this.body(&function.body, &exit)?;
    match &this.enter(&exit)[..] {
        [] => this.builder.build_return(None)?,
        [result] => this.builder.build_return(Some(result))?,
        results => this.builder.build_aggregate_return(results)?,
    };
    Ok(())
}

impl<'c> FunctionLowering<'_, 'c> {
    pub fn isa(&self) -> Isa {
        self.unit.program.module.machine.isa
    }

    fn bind(&mut self, names: &[Value], values: impl IntoIterator<Item = Llvm<'c>>) {
        names.iter().zip(values).for_each(|(name, value)| self.values[name.0 as usize] = Some(value));
    }

    fn get(&mut self, names: &[Value]) -> Result<Vec<Llvm<'c>>> {
        let get = |&name: &Value| {
            if let Some(known) = self.values[name.0 as usize] {
                return Ok(known);
            }
            let info = &self.function.values[name.0 as usize];
            let bits = info.constant.as_ref().expect("a value is defined before it is used");
            let constant = self.constant(info.ty, bits)?;
            Ok(*self.values[name.0 as usize].insert(constant))
        };
        names.iter().map(get).collect()
    }

    pub fn constant(&self, ty: Ty, bits: &[u64]) -> Result<Llvm<'c>> {
        let integer = ty.scalar.as_integer();
        let lane_type = self.unit.ty(integer).into_int_type();
        let lanes: Vec<_> = bits.iter().map(|&lane| lane_type.const_int(lane, false)).collect();
        let value =
            if let [only] = lanes[..] { only.into() } else { VectorType::const_vector(&lanes).into() };
        self.reinterpret(value, integer.lanes(ty.lanes), ty)
    }

    pub fn integer(&self, scalar: Scalar, value: u64) -> Llvm<'c> {
        self.unit.ty(scalar).into_int_type().const_int(value, false).into()
    }

    fn current(&self) -> BasicBlock<'c> {
        self.builder.get_insert_block().expect("the builder is in a block")
    }

    /// A block right after the current one, since the quick level keeps the order that it is given.
    fn new_block(&self) -> BasicBlock<'c> {
        self.unit.context.insert_basic_block_after(self.current(), "")
    }

    /// A new block whose parameters have the types of `like`.
    fn join(&self, like: &[Value]) -> Result<Join<'c>> {
        let (here, block) = (self.current(), self.new_block());
        self.builder.position_at_end(block);
        let phi = |&value| Ok(self.builder.build_phi(self.unit.ty(self.function.ty(value)), "")?);
        let phis = like.iter().map(phi).collect::<Result<_>>()?;
        self.builder.position_at_end(here);
        Ok(Join { block, phis })
    }

    fn pass(&self, join: &Join<'c>, arguments: &[Llvm<'c>]) {
        join.phis.iter().zip(arguments).for_each(|(phi, value)| phi.add_incoming(&[(value, self.current())]));
    }

    fn jump(&self, join: &Join<'c>, arguments: &[Llvm<'c>]) -> Result<()> {
        self.pass(join, arguments);
        self.builder.build_unconditional_branch(join.block)?;
        Ok(())
    }

    fn enter(&self, join: &Join<'c>) -> Vec<Llvm<'c>> {
        self.builder.position_at_end(join.block);
        join.phis.iter().map(|phi| phi.as_basic_value()).collect()
    }

    fn branch(
        &self,
        condition: Llvm<'c>,
        then: BasicBlock<'c>,
        otherwise: BasicBlock<'c>,
        rare: bool,
    ) -> Result<()> {
        let branch = self.builder.build_conditional_branch(condition.into_int_value(), then, otherwise)?;
        if rare {
            let context = self.unit.context;
            let [seldom, often] = [1, 1 << 20].map(|weight| self.integer(Scalar::I32, weight).into());
            let weights =
                context.metadata_node(&[context.metadata_string("branch_weights").into(), seldom, often]);
            branch.set_metadata(weights, context.get_kind_id("prof")).map_err(failed)?;
        }
        Ok(())
    }

    /// Lowers `body`, and passes what it yields to `next`.
    fn body(&mut self, body: &Body, next: &Join<'c>) -> Result<()> {
        for (position, instruction) in (1..).zip(&body.instructions) {
            let operands = self.get(&instruction.operands)?;
            // A last test branches straight to `next`, or LLVM would step a loop's counters after it.
            if position == body.instructions.len() && instruction.op == Op::BreakIf {
                let (exit, yielded) = (self.exits[self.exits.len() - 1].clone(), self.get(&body.yielded)?);
                self.pass(&exit, &operands[1..]);
                self.pass(next, &yielded);
                return self.branch(operands[0], exit.block, next.block, false);
            }
            let results = self.instruction(instruction, &operands)?;
            self.bind(&instruction.results, results);
            if self.level == Effort::Quick && position % LONGEST_QUICK_BLOCK == 0 {
                let rest = self.join(&[])?;
                self.jump(&rest, &[])?;
                self.enter(&rest);
            }
        }
        let yielded = self.get(&body.yielded)?;
        self.jump(next, &yielded)
    }

    fn instruction(&mut self, instruction: &Instruction, x: &[Llvm<'c>]) -> Result<Vec<Llvm<'c>>> {
        let (function, unit) = (self.function, self.unit);
        let operand_type = |index: usize| function.ty(instruction.operands[index]);
        let result_type = || function.ty(instruction.results[0]);
        let pointer = || x[0].into_pointer_value();
        let b = &self.builder;
        let callee =
            |address: Value| self.callees.iter().find(|callee| callee.0 == address).map(|callee| callee.1);
        let routine = unit.program.routine_for(function, instruction).map(|id| unit.function(id));
        let result = match &instruction.op {
            Op::Unary(_) if let Some(routine) = routine => {
                self.call_on_lanes(routine, x[0], result_type())?
            }
            &Op::Unary(op) => self.unary(op, result_type().scalar, x[0])?,
            Op::Binary(Binary::ShiftRightUnsigned) if self.shifts_in_wide_lanes(instruction.operands[1]) => {
                let (narrow, wide) = (result_type(), Scalar::I32.lanes(result_type().lanes));
                let [value, count] =
                    [x[0], x[1]].map(|operand| self.cast(Cast::Unsigned, operand, narrow, wide));
                let shifted = self.binary(Binary::ShiftRightUnsigned, Scalar::I32, value?, count?)?;
                self.cast(Cast::Unsigned, shifted, wide, narrow)?
            }
            &Op::Binary(op) => self.binary(op, result_type().scalar, x[0], x[1])?,
            Op::Fma => self.lanewise_intrinsic("llvm.fma", x)?,
            &Op::Dot(dot) => self.dot(dot, x[0], [x[1], x[2]])?,
            &Op::Compare(condition) => {
                let flags = self.compare(condition, operand_type(0).scalar, x[0], x[1])?;
                self.as_mask(flags, result_type())?
            }
            Op::Select => self.select(self.as_flags(x[0], operand_type(0))?, x[1], x[2])?,
            &Op::Cast(cast) => self.cast(cast, x[0], operand_type(0), result_type())?,

            Op::Splat => self.splat(x[0], result_type())?,
            &Op::Extract { lane } => self.extract(x[0], lane)?,
            &Op::Insert { lane } => self.insert(x[0], x[1], lane)?,
            // At the quick level, LLVM 22 never ends on two shuffles that each repeat one byte of a truncated vector.
            Op::Shuffle(lanes)
                if result_type().scalar == Scalar::I8 && lanes.iter().all(|&lane| lane == lanes[0]) =>
            {
                let (lane, count) = (lanes[0] as usize, operand_type(0).lanes);
                self.splat(self.extract(x[lane / count], lane % count)?, result_type())?
            }
            Op::Shuffle(lanes) => self.shuffle(x[0], x[1], lanes)?,
            Op::Any => self.any(self.as_flags(x[0], operand_type(0))?)?,

            Op::Offset => {
                // SAFETY: one index is right for a pointer to bytes.
                unsafe { b.build_gep(unit.ty(Scalar::I8), pointer(), &[x[1].into_int_value()], "") }?.into()
            }
            Op::Load => {
                let (ty, value) = (result_type(), b.build_load(unit.ty(result_type()), pointer(), "")?);
                // x86's fast selector would fold the load into a blend, which reads 16 bytes.
                let must_not_fold = self.level == Effort::Quick && ty.scalar.is_float() && ty.lanes == 1;
                instruction_of(value).set_volatile(must_not_fold).map_err(failed)?;
                aligned(value, 1)?
            }
            Op::MaskedLoad => self.masked_load(x[0], self.as_flags(x[1], operand_type(1))?, result_type())?,
            Op::AtomicLoad => {
                let value = b.build_load(unit.ty(result_type()), pointer(), "")?;
                instruction_of(value).set_atomic_ordering(AtomicOrdering::Monotonic).map_err(failed)?;
                aligned(value, result_type().scalar.bytes() as u32)?
            }
            Op::Store => {
                // For NEON, LLVM 22 folds a narrowing into a store of three bytes, and picks the wrong ones from 64-bit
                // lanes. It finds narrowings through other ops too, so no such store may fold.
                let must_not_fold = self.isa() == Isa::Neon && operand_type(1) == Scalar::I8.lanes(3);
                let store = b.build_store(pointer(), x[1])?;
                store.set_volatile(must_not_fold).map_err(failed)?;
                store.set_alignment(1).map_err(failed)?;
                return Ok(Vec::new());
            }
            Op::Copy if let Some(routine) = routine => return self.call(routine, x),
            Op::Copy => {
                let types: Vec<_> = x.iter().map(|operand| operand.get_type()).collect();
                let is_volatile = self.integer(Scalar::Bool, 0);
                return self
                    .call(unit.intrinsic("llvm.memcpy.inline", &types)?, &[x, &[is_volatile]].concat());
            }
            Op::Prefetch => {
                let [read, all_levels, data] = [0, 3, 1].map(|flag| self.integer(Scalar::I32, flag));
                let prefetch = unit.intrinsic("llvm.prefetch", &[x[0].get_type()])?;
                return self.call(prefetch, &[x[0], read, all_levels, data]);
            }
            &Op::StackSlot { bytes } => self.stack_slot(bytes)?,
            Op::DataAddress(_) if callee(instruction.results[0]).is_some() => {
                unit.ty(Scalar::Ptr).const_zero()
            }
            &Op::DataAddress(data) => unit.data(data).as_pointer_value().into(),
            &Op::FunctionAddress(id) => unit.function(id).as_global_value().as_pointer_value().into(),
            // The 32-bit instruction sets have no clock that any program may read.
            Op::Clock if matches!(self.isa(), Isa::Armv7 | Isa::CortexM4 | Isa::CortexM7 | Isa::Wasm) => {
                self.integer(Scalar::I64, 0)
            }
            Op::Clock => return self.call(unit.intrinsic("llvm.readcyclecounter", &[])?, &[]),

            &Op::Call(callee) => return self.call(unit.function(callee), x),
            Op::CallIndirect => {
                let signature = unit.signature(function, &instruction.operands[1..], &instruction.results);
                let address =
                    callee(instruction.operands[0]).map_or_else(pointer, |id| unit.callee(id, signature));
                return self.results(b.build_indirect_call(signature, address, &arguments(&x[1..]), "")?);
            }
            &Op::CallOnStack(callee) => return self.call_on_stack(unit.function(callee), x[0], &x[1..]),
            Op::Loop(body) => {
                let exit = self.join(&instruction.results)?;
                let header = self.join(&body.parameters)?;
                self.jump(&header, x)?;
                self.bind(&body.parameters, self.enter(&header));
                self.exits.push(exit.clone());
                self.body(body, &header)?;
                self.exits.pop();
                return Ok(self.enter(&exit));
            }
            op @ (Op::BreakIf | Op::ReturnIf) => {
                let is_return = *op == Op::ReturnIf;
                let exit = &self.exits[if is_return { 0 } else { self.exits.len() - 1 }];
                let rest = self.new_block();
                self.pass(exit, &x[1..]);
                self.branch(x[0], exit.block, rest, is_return)?;
                b.position_at_end(rest);
                return Ok(Vec::new());
            }
            Op::If { then, otherwise, rare } => {
                let merge = self.join(&instruction.results)?;
                let (if_false, if_true) = (self.new_block(), self.new_block());
                self.branch(x[0], if_true, if_false, *rare)?;
                for (start, body) in [(if_true, then), (if_false, otherwise)] {
                    self.builder.position_at_end(start);
                    self.body(body, &merge)?;
                }
                return Ok(self.enter(&merge));
            }
        };
        Ok(vec![result])
    }

    pub fn call(&self, callee: FunctionValue<'c>, operands: &[Llvm<'c>]) -> Result<Vec<Llvm<'c>>> {
        self.results(self.builder.build_call(callee, &arguments(operands), "")?)
    }

    /// WebAssembly shifts all lanes by one count. For other counts LLVM 22 goes lane by lane, and forgets to clear the
    /// high bits of a narrow one.
    fn shifts_in_wide_lanes(&self, counts: Value) -> bool {
        let info = &self.function.values[counts.0 as usize];
        let is_uniform =
            info.constant.as_ref().is_some_and(|lanes| lanes.iter().all(|&lane| lane == lanes[0]));
        self.isa() == Isa::Wasm
            && info.ty.lanes > 1
            && matches!(info.ty.scalar, Scalar::I8 | Scalar::I16)
            && !is_uniform
    }

    fn call_on_lanes(&self, callee: FunctionValue<'c>, x: Llvm<'c>, ty: Ty) -> Result<Llvm<'c>> {
        if ty.lanes == 1 {
            return Ok(self.call(callee, &[x])?[0]);
        }
        (0..ty.lanes).try_fold(x, |done, lane| {
            self.insert(done, self.call(callee, &[self.extract(x, lane)?])?[0], lane)
        })
    }

    fn call_on_stack(
        &self,
        callee: FunctionValue<'c>,
        top: Llvm<'c>,
        rest: &[Llvm<'c>],
    ) -> Result<Vec<Llvm<'c>>> {
        // An allocation whose size is not a constant makes LLVM address the frame without the stack pointer.
        let address =
            self.builder.build_ptr_to_int(top.into_pointer_value(), self.unit.context.i64_type(), "")?;
        let nothing = self.builder.build_and(address, address.get_type().const_int(15, false), "")?;
        self.builder.build_array_alloca(self.unit.ty(Scalar::I8), nothing, "")?;

        let set_pointer = self.unit.intrinsic("llvm.stackrestore", &[top.get_type()])?;
        let own = self.call(self.unit.intrinsic("llvm.stacksave", &[top.get_type()])?, &[])?;
        self.call(set_pointer, &[top])?;
        let results = self.call(callee, &[&own, rest].concat())?;
        self.call(set_pointer, &own)?;
        Ok(results)
    }

    fn results(&self, call: CallSiteValue<'c>) -> Result<Vec<Llvm<'c>>> {
        match call.try_as_basic_value().basic() {
            Some(Llvm::StructValue(all)) => (0..all.get_type().count_fields())
                .map(|field| Ok(self.builder.build_extract_value(all, field, "")?))
                .collect(),
            result => Ok(Vec::from_iter(result)),
        }
    }

    fn masked_load(&self, pointer: Llvm<'c>, mask: Llvm<'c>, ty: Ty) -> Result<Llvm<'c>> {
        // The intrinsic takes only vectors, so a scalar goes as a vector of one lane.
        let as_vector = |scalar: Scalar| vector_of(self.unit.ty(scalar), ty.lanes);
        let (vector, mask) =
            (as_vector(ty.scalar), self.builder.build_bit_cast(mask, as_vector(Scalar::Bool), "")?);
        let load = self.unit.intrinsic("llvm.masked.load", &[vector, pointer.get_type()])?;
        let loaded = self.call(load, &[pointer, mask, BasicTypeEnum::const_zero(vector)])?[0];
        Ok(self.builder.build_bit_cast(loaded, self.unit.ty(ty), "")?)
    }

    fn stack_slot(&self, bytes: usize) -> Result<Llvm<'c>> {
        let here = self.current();
        match self.prologue.get_first_instruction() {
            Some(first) => self.builder.position_before(&first),
            None => self.builder.position_at_end(self.prologue),
        }
        let count = self.integer(Scalar::I64, bytes as u64).into_int_value();
        let slot = self.builder.build_array_alloca(self.unit.ty(Scalar::I8), count, "")?;
        self.builder.position_at_end(here);
        // With no cache lines to keep to, a small processor needs only what its accesses do.
        aligned(slot.into(), if self.unit.program.module.machine.is_small { 8 } else { ALIGNMENT })
    }
}

fn arguments<'c>(operands: &[Llvm<'c>]) -> Vec<BasicMetadataValueEnum<'c>> {
    operands.iter().map(|&operand| operand.into()).collect()
}

fn instruction_of(access: Llvm<'_>) -> InstructionValue<'_> {
    access.as_instruction_value().expect("the builder does not fold memory accesses")
}

fn aligned(access: Llvm<'_>, bytes: u32) -> Result<Llvm<'_>> {
    instruction_of(access).set_alignment(bytes).map_err(failed)?;
    Ok(access)
}

pub fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Llvm(cause.to_string())
}
