//! Rewrites a module so that a back end has only to select instructions. No result's bits change.
//!
//! ```text
//! %m: boolx12 = compare.lt %x, %y        %m0: i32x8 = compare.lt %x0, %y0
//! %z: f32x12 = select %m, %x, 0.0   ─►   %m1: i32x8 = compare.lt %x1, %y1
//!                                        %z0: f32x8 = select %m0, %x0, 0.0
//!                                        %z1: f32x8 = select %m1, %x1, 0.0
//! ```
//!
//! In a legal module:
//!
//! - A vector has a power of two of lanes, and fits one register. None of two bytes is loaded or stored.
//! - No vector is of `Bool`. A mask is one of integers, as wide as the lanes that it chooses between.
//! - No integer is divided by a constant, nor multiplied by a constant power of two.
//! - There is no `Copy`, and no op that the [`Instructions`] lack.

mod divide;
mod expand;
mod fold;
mod known;
mod lanes;
mod memory;
mod simplify;
mod wide;

use std::cell::RefCell;

use smallvec::SmallVec;

use self::memory::Memory;
use self::wide::{Splitter, Wide};
use crate::{
    Binary, Body, Builder, Cast, Effort, Function, FunctionId, Instruction, Module, ModuleBuilder, Op,
    Scalar, Ty, V, Value, copy,
};

/// What a back end can select instructions for.
pub trait Instructions: Sync {
    fn register_bytes(&self) -> usize;

    /// Is asked of arithmetic, comparisons, casts and masked loads, but never of `Bool` vectors. Every back end
    /// has what the others are spelt out in: see `expand`.
    fn has(&self, operation: Operation<'_>) -> bool;
}

/// An op, with all that decides whether there is an instruction for it.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'o> {
    pub op: &'o Op,
    /// Of the first operand.
    pub from: Scalar,
    pub to: Scalar,
    pub is_vector: bool,
    /// Whether the second operand is a constant with the same bits in every lane.
    pub is_by_constant: bool,
}

const COPY_ROUTINE: FunctionId = FunctionId(0);

const SHIFT_LEFT: Op = Op::Binary(Binary::ShiftLeft);

/// The legal module, and what `entry` is in it.
pub fn legalize(module: &Module, entry: FunctionId, instructions: &dyn Instructions) -> (Module, FunctionId) {
    let legal = LegalModule::new(module, instructions);
    let functions = legal.ids().map(|id| (legal.source(id).0.clone(), legal.function(id))).collect();
    (Module { machine: module.machine, functions, data: module.data.clone() }.verified(), legal.moved(entry))
}

/// A legal module whose functions are made on demand, and on any thread.
pub struct LegalModule<'m> {
    module: &'m Module,
    instructions: &'m dyn Instructions,
    /// The routine behind `Copy` goes first, if the module needs it, and every other function then moves up by one.
    copy_routine: Option<(String, Function)>,
}

impl<'m> LegalModule<'m> {
    pub fn new(module: &'m Module, instructions: &'m dyn Instructions) -> Self {
        let copies = module.functions.iter().any(|(_, function)| copy::is_in(function, &function.body));
        let copy_routine = copies.then(|| ("copy".into(), copy::routine(module.machine)));
        Self { module, instructions, copy_routine }
    }

    /// How many functions go before the old module's.
    pub fn added(&self) -> usize {
        usize::from(self.copy_routine.is_some())
    }

    pub fn ids(&self) -> impl Iterator<Item = FunctionId> {
        (0..self.added() + self.module.functions.len()).map(FunctionId)
    }

    /// The name of a function, and what it is made from.
    pub fn source(&self, id: FunctionId) -> &(String, Function) {
        self.copy_routine.iter().chain(&self.module.functions).nth(id.0).expect("the module has the function")
    }

    /// Where one of the old module's functions is.
    pub fn moved(&self, old: FunctionId) -> FunctionId {
        FunctionId(old.0 + self.added())
    }

    pub fn function(&self, id: FunctionId) -> Function {
        let (_, old) = self.source(id);
        let splitter = Splitter { register_bytes: self.instructions.register_bytes() };
        let parameters = splitter.layout(&old.types(&old.body.parameters));
        let types = splitter.part_types(&parameters);
        ModuleBuilder::new(self.module.machine).build(old.effort, &types, |b, parts| {
            let memory = Memory::default();
            let legalizer = Legalizer::new(self, old, b, &memory);
            legalizer.bind(&old.body.parameters, splitter.regrouped(parts, &parameters));
            legalizer.body(&old.body, &old.body.yielded, &splitter.layout(&old.types(&old.body.yielded)))
        })
    }
}

/// Copies the instructions of one old function into a builder.
struct Legalizer<'o, 'b> {
    module: &'o LegalModule<'o>,
    old: &'o Function,
    builder: &'b Builder<'b>,
    splitter: Splitter,
    memory: &'o Memory<'b>,
    /// What each old value has become.
    values: RefCell<Vec<Option<Wide<'b>>>>,
    /// The layout of the results of each open loop.
    exits: RefCell<Vec<Vec<Ty>>>,
}

impl<'o, 'b> Legalizer<'o, 'b> {
    fn new(
        module: &'o LegalModule<'o>,
        old: &'o Function,
        builder: &'b Builder<'b>,
        memory: &'o Memory<'b>,
    ) -> Self {
        let splitter = Splitter { register_bytes: module.instructions.register_bytes() };
        let values = RefCell::new(vec![None; old.values.len()]);
        Self { module, old, builder, splitter, memory, values, exits: RefCell::default() }
    }

    fn bind(&self, names: &[Value], values: impl IntoIterator<Item = Wide<'b>>) {
        let mut known = self.values.borrow_mut();
        names.iter().zip(values).for_each(|(name, value)| known[name.0 as usize] = Some(value));
    }

    fn get(&self, name: Value) -> Wide<'b> {
        let constant = || {
            let info = &self.old.values[name.0 as usize];
            let lanes = info.constant.as_ref().expect("a value is defined before it is used");
            self.splitter.constant(self.builder, info.ty, lanes)
        };
        self.values.borrow_mut()[name.0 as usize].get_or_insert_with(constant).clone()
    }

    /// The parts of `values`, with masks as wide as `layout` has them.
    fn parts(&self, values: &[Value], layout: &[Ty]) -> Vec<V<'b>> {
        let parts = |(&value, ty): (&Value, &Ty)| self.splitter.mask_of(self.get(value), ty.scalar).parts;
        values.iter().zip(layout).flat_map(parts).collect()
    }

    /// The layout in which `values`, which `body` makes, leave it. A mask keeps the width that it is made with.
    fn layout_from(&self, body: &Body, values: &[Value]) -> Vec<Ty> {
        let each = |&value: &Value| {
            let ty = self.old.ty(value);
            let made = (ty.scalar == Scalar::Bool && ty.lanes > 1).then(|| self.mask_width(body, value));
            made.flatten().map_or(self.splitter.laid_out(ty), |scalar| scalar.lanes(ty.lanes))
        };
        values.iter().map(each).collect()
    }

    /// That of a comparison which the mask comes from, if there is one near the end of the body.
    fn mask_width(&self, body: &Body, mask: Value) -> Option<Scalar> {
        const REACH: usize = 256;
        let mut sources = vec![mask];
        body.instructions.iter().rev().take(REACH).find_map(|Instruction { op, operands, results }| {
            results.first().filter(|result| sources.contains(result))?;
            if let Op::Binary(_) | Op::Select | Op::Shuffle(_) = op {
                sources.extend(operands);
            }
            let compared = matches!(op, Op::Compare(_)).then(|| self.old.ty(operands[0]).scalar)?;
            (compared.bytes() > 1).then_some(compared.as_integer())
        })
    }

    /// Gives the parts of `yielded`.
    fn body(&self, body: &Body, yielded: &[Value], layout: &[Ty]) -> Vec<V<'b>> {
        self.memory.forget();
        body.instructions.iter().for_each(|instruction| self.instruction(instruction));
        self.parts(yielded, layout)
    }

    fn instruction(&self, Instruction { op, operands, results }: &Instruction) {
        let (b, splitter) = (self.builder, self.splitter);
        let by_type = |values: &[Value]| splitter.layout(&self.old.types(values));
        // An op that passes values on, or has an effect, stays where it is.
        let stay = |op: Op, parts: &[V<'b>], layout: &[Ty]| {
            self.bind(
                results,
                splitter.regrouped(&b.ordered(op, parts, &splitter.part_types(layout)), layout),
            );
        };
        let all_parts = || self.parts(operands, &by_type(operands));
        match op {
            Op::Loop(body) => self.repeat(body, operands, results),
            Op::If { then, otherwise, rare } => {
                let layout = self.layout_from(then, &then.yielded);
                let [then, otherwise] = [(then, !rare), (otherwise, true)].map(|(body, is_usual)| {
                    b.side_of_branch(is_usual, || self.body(body, &body.yielded, &layout))
                });
                stay(Op::If { then, otherwise, rare: *rare }, &all_parts(), &layout);
            }
            Op::BreakIf => {
                let layout = self.exits.borrow().last().cloned().expect("a loop is open");
                b.break_if(self.get(operands[0]).parts[0], &self.parts(&operands[1..], &layout));
            }
            &Op::Call(callee) => stay(Op::Call(self.module.moved(callee)), &all_parts(), &by_type(results)),
            &Op::CallOnStack(callee) => {
                stay(Op::CallOnStack(self.module.moved(callee)), &all_parts(), &by_type(results))
            }
            Op::CallIndirect | Op::ReturnIf | Op::AtomicLoad | Op::Prefetch | Op::Clock => {
                stay(op.clone(), &all_parts(), &by_type(results))
            }
            Op::Copy => match copy::inline_size(self.old, operands[2]) {
                Some(bytes) => drop(self.expanded(&operands[..2], |x| {
                    copy::in_place(x[0], x[1], bytes as usize);
                    Vec::new()
                })),
                None => stay(Op::Call(COPY_ROUTINE), &all_parts(), &[]),
            },
            Op::Store => splitter.store(self.memory, self.get(operands[0]).parts[0], &self.get(operands[1])),
            _ => self.bind(results, [self.value(op, operands, self.old.ty(results[0]))]),
        }
        if matches!(
            op,
            Op::Loop(_) | Op::If { .. } | Op::Call(_) | Op::CallIndirect | Op::CallOnStack(_) | Op::Copy
        ) {
            self.memory.forget();
        }
    }

    fn repeat(&self, body: &Body, initial: &[Value], results: &[Value]) {
        // State that a trip hands on as it is, is no state.
        let (changing, steady): (Vec<_>, Vec<_>) =
            (0..initial.len()).partition(|&at| body.yielded[at] != body.parameters[at]);
        steady.iter().for_each(|&at| self.bind(&[body.parameters[at]], [self.get(initial[at])]));
        let [initial, parameters, yielded] = [initial, &body.parameters, &body.yielded]
            .map(|values| Vec::from_iter(changing.iter().map(|&at| values[at])));
        let (layout, exit) =
            (self.layout_from(body, &yielded), self.splitter.layout(&self.old.types(results)));
        self.exits.borrow_mut().push(exit.clone());
        let last = self.builder.repeat(&self.parts(&initial, &layout), |state| {
            self.bind(&parameters, self.splitter.regrouped(state, &layout));
            self.body(body, &yielded, &layout)
        });
        self.exits.borrow_mut().pop();
        self.bind(results, self.splitter.regrouped(&last, &exit));
    }

    /// The result of an op that has just one.
    fn value(&self, op: &Op, operands: &[Value], ty: Ty) -> Wide<'b> {
        let (b, splitter) = (self.builder, self.splitter);
        let mut x: SmallVec<[_; 3]> = operands.iter().map(|&operand| self.get(operand)).collect();
        let first = || x[0].parts[0];
        match *op {
            Op::Offset => first().offset(x[1].parts[0]).into(),
            Op::StackSlot { bytes } => b.stack_slot(bytes).into(),
            Op::DataAddress(data) => b.data_address(data).into(),
            Op::FunctionAddress(function) => b.function_address(self.module.moved(function)).into(),
            Op::Load => splitter.load(self.memory, first(), ty),
            Op::Splat => splitter.splat(first(), ty.lanes),
            Op::Extract { lane } => x[0].lane(self.memory, lane, ty.scalar),
            Op::Insert { lane } => x[0].with_lane(lane, x[1].parts[0]),
            Op::Shuffle(ref lanes) => {
                splitter.match_masks(&mut x);
                splitter.shuffle(&x[0], &x[1], lanes)
            }
            Op::Any => x[0].any(),
            Op::Select => splitter.select(&mut x),
            _ => self.lanewise(op, operands, &mut x, ty),
        }
    }

    /// An op that the back end may lack.
    fn lanewise(&self, op: &Op, operands: &[Value], x: &mut [Wide<'b>], ty: Ty) -> Wide<'b> {
        let (splitter, instructions, from) =
            (self.splitter, self.module.instructions, self.old.ty(operands[0]));
        let constant = x.get(1).and_then(Wide::known_bits);
        let is_vector = from.lanes > 1 || ty.lanes > 1;
        let operation =
            Operation { op, from: from.scalar, to: ty.scalar, is_vector, is_by_constant: constant.is_some() };
        if let (Op::Binary(Binary::Multiply), Some(factor)) = (op, constant)
            && !ty.scalar.is_float()
            && factor.is_power_of_two()
            && instructions.has(Operation { op: &SHIFT_LEFT, ..operation })
        {
            x[1] = splitter.splat(self.builder.bits(ty.scalar, factor.ilog2().into()), ty.lanes);
            return splitter.map(&SHIFT_LEFT, x);
        }
        if expand::is_needed(operation, instructions) {
            return self.expanded(operands, |x| vec![expand::expand(op, x, ty, instructions)]).remove(0);
        }
        match *op {
            Op::Cast(Cast::Bits) => splitter.reinterpret(&x[0], ty),
            Op::Cast(cast) => splitter.convert(self.memory, &x[0], cast, ty.scalar),
            Op::MaskedLoad => splitter.masked_load(x[0].parts[0], &x[1], ty),
            _ => {
                splitter.match_masks(x);
                splitter.map(op, x)
            }
        }
    }

    /// The results of `formula` of the operands. It is written for any types, and so is made legal in its turn.
    fn expanded(
        &self,
        operands: &[Value],
        formula: impl for<'f> FnOnce(&[V<'f>]) -> Vec<V<'f>>,
    ) -> Vec<Wide<'b>> {
        let given = Vec::from_iter(operands.iter().map(|&operand| self.get(operand)));
        let function =
            self.builder.module().build(Effort::Full, &self.old.types(operands), |b, parameters| {
                let known = |(&parameter, given): (&V<'_>, &Wide<'b>)| {
                    given.known_bits().map(|bits| (parameter.ty(), bits))
                };
                let constants = parameters.iter().zip(&given).map(known);
                let operands = parameters
                    .iter()
                    .zip(constants)
                    .map(|(&parameter, constant)| constant.map_or(parameter, |(ty, bits)| b.bits(ty, bits)));
                formula(&Vec::from_iter(operands))
            });
        let inner = Legalizer::new(self.module, &function, self.builder, self.memory);
        inner.bind(&function.body.parameters, given);
        function.body.instructions.iter().for_each(|instruction| inner.instruction(instruction));
        function.body.yielded.iter().map(|&result| inner.get(result)).collect()
    }
}
