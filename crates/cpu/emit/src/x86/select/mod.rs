//! Chooses the instructions for one legal function.
//!
//! Each op is selected where it stands. Its readers may look through it, as an address does through an offset,
//! and what nobody then reads is dropped later. Some values also have a *twin* in another class of register, for the
//! readers that want it there:
//!
//! | Value | Twin |
//! | --- | --- |
//! | an integer made from the bits of floats | the first lane of a vector register |
//! | a `Bool` made by comparing floats | the same, as a mask; with AVX-512, a mask register |
//! | a vector's mask, with AVX-512 | a mask register |

mod calls;
mod casts;
mod conditions;
mod control;
mod floats;
mod lanes;
mod memory;
mod pattern;
mod scalars;
mod shuffle;
mod supported;
mod vectors;

use iced_x86::Mnemonic;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wootz_vir::{Binary, Body, Cast, Function, FunctionId, Instruction, Op, Scalar, Ty, Unary, Value};

use super::opcode::{Opcode, op};
use super::{Callee, X86, encode};
use crate::code::{Code, Constant, Label, RegionId, Step};
use crate::instruction::{Class, Kind, Selected, Temp, View};

type Operand = View<Temp>;

/// What a function needs besides registers.
#[derive(Default)]
pub struct Needs {
    pub local_bytes: usize,
    /// For the arguments and results of its calls.
    pub argument_bytes: usize,
    pub has_calls: bool,
    pub reads_caller: bool,
    /// The most stack that a direct callee takes.
    pub callee_depth: usize,
    /// Whether it uses the upper halves of vector registers, and whether it clears them before it returns.
    pub is_dirty: bool,
    pub cleans_up: bool,
}

/// `is_public` says that code which is not ours may call the function.
pub(super) fn select(
    x86: X86,
    function: &Function,
    callees: &dyn Fn(FunctionId) -> Callee,
    is_public: bool,
) -> (Code<Opcode>, Needs) {
    let mut selector = Selector {
        x86,
        function,
        callees,
        code: Code::with_capacity(function.values.len() * 3 / 2),
        needs: Needs::default(),
        values: vec![Known::default(); function.values.len()],
        literals: FxHashMap::default(),
        constants: FxHashMap::default(),
        shared: FxHashMap::default(),
        effects: 0,
        are_floats: Vec::new(),
        region: 0,
        innermost_loop: 0,
        exits: Vec::new(),
    };
    selector.count_reads(&function.body);
    selector.whole_function(is_public);
    (selector.code, selector.needs)
}

#[derive(Clone, Copy, Default)]
struct Known<'f> {
    definition: Option<&'f Instruction>,
    /// The innermost loop that it is defined in.
    innermost_loop: RegionId,
    /// How many effects came before it.
    effects: u32,
    reads: u32,
    /// Whether an insertion in its own body has it as the vector.
    is_inserted_into: bool,
    /// Whether it is a vector whose lanes are each -1 or 0.
    is_mask: bool,
    temp: Option<Temp>,
    twin: Option<Operand>,
}

struct Selector<'f> {
    x86: X86,
    function: &'f Function,
    callees: &'f dyn Fn(FunctionId) -> Callee,
    code: Code<Opcode>,
    needs: Needs,
    values: Vec<Known<'f>>,
    literals: FxHashMap<(Class, SmallVec<[u8; 64]>), Temp>,
    constants: FxHashMap<Constant, Temp>,
    /// The results of [`shared`](Self::shared) since the last label, by mnemonic, immediate and inputs.
    shared: FxHashMap<(Mnemonic, Option<i64>, [Operand; 2]), Operand>,
    /// For each temporary, whether the units for floats made it. Those pass a value on to each other more quickly.
    are_floats: Vec<bool>,
    /// How many stores, calls and labels there have been.
    effects: u32,
    region: RegionId,
    innermost_loop: RegionId,
    /// The end of the function, then the ends of the open loops.
    exits: Vec<Label>,
}

fn size(ty: Ty) -> usize {
    ty.lanes * ty.scalar.bytes()
}

fn class(ty: Ty) -> Class {
    if ty.lanes > 1 || ty.scalar.is_float() { Class::Vector } else { Class::General }
}

/// How much of a register holds the type, and how much of that is worth keeping.
fn widths(ty: Ty) -> [usize; 2] {
    [size(ty).max(if class(ty) == Class::Vector { 16 } else { 4 }), size(ty).max(8)]
}

/// Of those for lanes of 1, 2, 4 and 8 bytes, the one for `scalar`.
fn by_size(scalar: Scalar, mnemonics: [Mnemonic; 4]) -> Mnemonic {
    mnemonics[scalar.bytes().ilog2() as usize]
}

impl<'f> Selector<'f> {
    fn count_reads(&mut self, body: &Body) {
        let mut inserted = SmallVec::<[Value; 8]>::new();
        for instruction in &body.instructions {
            instruction.operands.iter().for_each(|operand| self.values[operand.0 as usize].reads += 1);
            instruction.op.bodies().for_each(|body| self.count_reads(body));
            if let Op::Insert { .. } = instruction.op {
                if let Some(at) = inserted.iter().rposition(|&earlier| earlier == instruction.operands[0]) {
                    self.values[inserted.remove(at).0 as usize].is_inserted_into = true;
                }
                inserted.drain(..inserted.len().saturating_sub(7));
                inserted.push(instruction.results[0]);
            }
        }
        body.yielded.iter().for_each(|value| self.values[value.0 as usize].reads += 1);
    }

    fn known(&self, value: Value) -> &Known<'f> {
        &self.values[value.0 as usize]
    }

    fn ty(&self, value: Value) -> Ty {
        self.function.ty(value)
    }

    /// The op that defines `value`, and its operands.
    fn definition(&self, value: Value) -> Option<(&'f Op, &'f [Value])> {
        self.known(value).definition.map(|instruction| (&instruction.op, &instruction.operands[..]))
    }

    /// The same, unless to look through it would redo in every trip what was done before the loop.
    fn near_definition(&self, value: Value) -> Option<(&'f Op, &'f [Value])> {
        self.definition(value).filter(|_| self.known(value).innermost_loop == self.innermost_loop)
    }

    fn constant_lanes(&self, value: Value) -> Option<&'f [u64]> {
        self.function.values[value.0 as usize].constant.as_deref()
    }

    /// The signed number in every lane of a constant. True is 1.
    fn number(&self, value: Value) -> Option<i64> {
        let (lanes, unused) = (self.constant_lanes(value)?, 64 - 8 * self.ty(value).scalar.bytes());
        lanes.iter().all(|&lane| lane == lanes[0]).then_some((lanes[0] as i64) << unused >> unused)
    }

    fn immediate(&self, value: Value) -> Option<i64> {
        self.number(value).filter(|&number| i32::try_from(number).is_ok())
    }

    fn get(&mut self, value: Value) -> Operand {
        let ty = self.ty(value);
        let register = match (self.known(value).temp, self.constant_lanes(value)) {
            (Some(temp), _) => temp,
            (None, Some(lanes)) => {
                let constant = match class(ty) {
                    Class::General => self.constant(Constant::Integer(lanes[0] as i64)),
                    _ => self.lanes(
                        ty.scalar,
                        if ty.lanes == 1 { 8 } else { widths(ty)[0] },
                        lanes.iter().copied().cycle(),
                    ),
                };
                *self.values[value.0 as usize].temp.insert(constant.register)
            }
            (None, None) => self.pointer(value).register,
        };
        View { register, class: class(ty), bytes: widths(ty)[0] as u8 }
    }

    fn set(&mut self, value: Value, operand: Operand) {
        self.values[value.0 as usize].temp = Some(operand.register);
    }

    fn constant(&mut self, constant: Constant) -> Operand {
        let new = || self.code.temp(Class::General, 8, Some(constant.clone())).register;
        View {
            register: *self.constants.entry(constant.clone()).or_insert_with(new),
            class: Class::General,
            bytes: 8,
        }
    }

    fn literal(&mut self, class: Class, bytes: SmallVec<[u8; 64]>) -> Operand {
        let (code, length) = (&mut self.code, bytes.len());
        let register = *self.literals.entry((class, bytes)).or_insert_with_key(|(_, bytes)| {
            let start = code.literals.len() as u32;
            code.literals.extend_from_slice(bytes);
            code.temp(class, length, Some(Constant::Literal(start..start + length as u32))).register
        });
        View { register, class, bytes: length as u8 }
    }

    /// A constant vector of so many bytes.
    fn lanes(&mut self, scalar: Scalar, bytes: usize, lanes: impl Iterator<Item = u64>) -> Operand {
        let mut all = SmallVec::new();
        lanes
            .take(bytes / scalar.bytes())
            .for_each(|lane| all.extend_from_slice(&lane.to_le_bytes()[..scalar.bytes()]));
        self.literal(Class::Vector, all)
    }

    fn repeated(&mut self, scalar: Scalar, bytes: usize, lane: u64) -> Operand {
        self.lanes(scalar, bytes, std::iter::repeat(lane))
    }

    fn mask_bits(&mut self, bits: u64) -> Operand {
        self.literal(Class::Mask, bits.to_le_bytes()[..].into())
    }

    fn push(&mut self, instruction: Selected<X86>) {
        debug_assert!(encode::exists(self.x86, &instruction), "{instruction:?} has no encoding");
        self.effects += u32::from(instruction.kind == Kind::Effect);
        self.code.steps.push(Step::Plain(instruction));
    }

    /// A new temporary, of which so many bytes are written and kept.
    fn temp(&mut self, class: Class, [written, kept]: [usize; 2]) -> Operand {
        self.needs.is_dirty |= written > 16;
        self.code.temp(class, kept, None).sized(written)
    }

    fn emit(&mut self, instruction: Selected<X86>, result: Operand, inputs: &[Operand]) -> Operand {
        self.push(instruction.writing(result).reading(inputs));
        result
    }

    /// Adds an instruction whose result is of type `ty`.
    fn typed(&mut self, instruction: Selected<X86>, ty: Ty, inputs: &[Operand]) -> Operand {
        let result = self.temp(class(ty), widths(ty));
        self.emit(instruction, result, inputs)
    }

    /// Adds an instruction that writes so many bytes of a register.
    fn sized(
        &mut self,
        instruction: Selected<X86>,
        class: Class,
        bytes: usize,
        inputs: &[Operand],
    ) -> Operand {
        let result = self.temp(class, [bytes, bytes.max(8)]);
        self.emit(instruction, result, inputs)
    }

    /// The same, unless the straight code so far has one like it. Different ops often share a step.
    fn shared(
        &mut self,
        instruction: Selected<X86>,
        class: Class,
        bytes: usize,
        inputs: &[Operand],
    ) -> Operand {
        let key = (instruction.opcode.mnemonic, instruction.immediate, [inputs[0], inputs[inputs.len() - 1]]);
        if let Some(&known) = self.shared.get(&key) {
            return known;
        }
        let result = self.sized(instruction, class, bytes, inputs);
        *self.shared.entry(key).or_insert(result)
    }

    /// Adds an instruction whose result is like its first input.
    fn alike(&mut self, instruction: Selected<X86>, inputs: &[Operand]) -> Operand {
        self.sized(instruction, inputs[0].class, inputs[0].bytes(), inputs)
    }

    fn simple(&mut self, mnemonic: Mnemonic, inputs: &[Operand]) -> Operand {
        self.alike(op(mnemonic), inputs)
    }

    /// Of those for AVX2 and for AVX-512, the one for this processor. Only the second reaches all of its registers.
    fn by_level(&self, mnemonics: [Mnemonic; 2]) -> Mnemonic {
        mnemonics[usize::from(self.x86.has_avx512())]
    }

    fn note_float(&mut self, operand: Operand) {
        self.are_floats.resize(self.code.temps.len(), false);
        self.are_floats[operand.register.index()] = true;
    }

    fn body(&mut self, body: &'f Body) {
        for instruction in &body.instructions {
            for result in &instruction.results {
                let known = &mut self.values[result.0 as usize];
                (known.definition, known.innermost_loop, known.effects) =
                    (Some(instruction), self.innermost_loop, self.effects);
            }
            self.instruction(instruction);
        }
    }

    fn instruction(&mut self, Instruction { op, operands: x, results }: &'f Instruction) {
        match op {
            Op::Loop(body) => self.repeat(body, x, results),
            Op::If { then, otherwise, rare } => self.branch(x[0], [then, otherwise], *rare, results),
            Op::BreakIf => self.leave_if(self.exits.len() - 1, x),
            Op::ReturnIf => self.leave_if(0, x),
            Op::Call(_) | Op::CallIndirect | Op::CallOnStack(_) => self.call(op, x, results),
            Op::Store => self.store(x[0], x[1]),
            Op::Prefetch => self.prefetch(x[0]),
            Op::Copy => unreachable!("a legal module has no copy"),
            _ => {
                let (operand, twin) = self.value(op, x, results[0]);
                let is_mask = match op {
                    Op::Compare(_) => true,
                    Op::Binary(Binary::And | Binary::Or | Binary::Xor)
                    | Op::Shuffle(_)
                    | Op::Cast(Cast::Signed) => {
                        x.iter().all(|&value| self.known(value).is_mask || self.number(value) == Some(-1))
                    }
                    _ => false,
                };
                let known = &mut self.values[results[0].0 as usize];
                known.is_mask = is_mask;
                (known.temp, known.twin) = (operand.map(|operand| operand.register), twin);
            }
        }
    }

    /// The result of an op that has one, unless that is left to its readers, and its twin.
    fn value(&mut self, op: &'f Op, x: &'f [Value], result: Value) -> (Option<Operand>, Option<Operand>) {
        let ty = self.ty(result);
        let twin = self.twin(op, x, ty);
        let operand = match *op {
            Op::Offset if self.is_small_offset(x[1]) => return (None, None),
            Op::Insert { .. } if self.known(result).is_inserted_into && self.known(result).reads == 1 => {
                return (None, None);
            }
            Op::Unary(Unary::Negate)
                if ty.lanes > 1
                    && let Some(mask) = self.mask_behind(x[0]) =>
            {
                return (Some(self.get(mask)), self.known(mask).twin);
            }
            _ if let Some(mask) = twin.filter(|_| ty.lanes > 1) => self.spread(mask, ty),
            Op::Unary(op) if ty.scalar.is_float() => self.float_unary(op, x[0], ty),
            Op::Binary(op) if ty.scalar.is_float() => self.float_binary(op, [x[0], x[1]], ty),
            Op::Fma => self.fused([x[0], x[1], x[2]], ty),
            Op::Unary(op) if ty.lanes == 1 => self.scalar_unary(op, x[0]),
            Op::Binary(op) if ty.lanes == 1 => self.scalar_binary(op, [x[0], x[1]], ty),
            Op::Unary(op) => self.vector_unary(op, x[0], ty),
            Op::Binary(op) => self.vector_binary(op, [x[0], x[1]], ty),
            Op::Dot(dot) => self.dot(dot, [x[0], x[1], x[2]]),
            Op::Compare(condition) if ty.lanes > 1 => self.compare_lanes(condition, [x[0], x[1]]),
            Op::Compare(_) | Op::Any => self.flag(op, x),
            Op::Select => self.choose(x[0], [x[1], x[2]], ty),
            Op::Cast(cast) => self.cast(cast, x[0], ty),
            Op::Splat => self.splat(x[0], ty),
            Op::Extract { lane } => self.extract(x[0], lane),
            Op::Insert { .. } => self.insertions(result),
            Op::Shuffle(ref picks) => self.shuffle([x[0], x[1]], picks, ty),
            Op::Offset => self.pointer(result),
            Op::Load | Op::AtomicLoad => self.load(x[0], ty, *op == Op::AtomicLoad),
            Op::MaskedLoad => self.masked_load(x[0], x[1], ty),
            Op::StackSlot { bytes } => self.local(bytes),
            Op::DataAddress(data) => self.constant(Constant::Address(data.into(), 0)),
            Op::FunctionAddress(function) => self.constant(Constant::Address(function.into(), 0)),
            Op::Clock => self.clock(),
            _ => unreachable!("{op:?} has no single result"),
        };
        if ty.scalar.is_float() || matches!(op, Op::Compare(_)) && self.ty(x[0]).scalar.is_float() {
            self.note_float(twin.unwrap_or(operand));
        }
        (Some(operand), twin)
    }

    fn twin(&mut self, op: &Op, x: &[Value], ty: Ty) -> Option<Operand> {
        match ty.scalar {
            Scalar::F32 | Scalar::F64 | Scalar::Ptr => None,
            Scalar::Bool => self.mask_twin(op, x, ty),
            _ if ty.lanes == 1 => self.integer_twin(op, x, ty),
            _ if self.x86.has_avx512() => self.mask_twin(op, x, ty),
            _ => None,
        }
    }
}
