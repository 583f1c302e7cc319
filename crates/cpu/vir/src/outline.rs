//! Cuts a very long function into parts that it calls in turn.
//!
//! A back end sweeps a function many times, so it is quicker on one that fits the cache, and it can compile the
//! parts in parallel. A value that crosses a cut waits in a *frame* on the caller's stack.

use rustc_hash::FxHashMap;

use crate::{Body, Builder, Cast, Function, Instruction, ModuleBuilder, Op, Scalar, Ty, V, Value};

/// About how many instructions a part has.
const PART_SIZE: usize = 2_000;

/// A function that does what `whole` does by calling its parts, unless it would have only one.
pub(crate) fn outline(module: &ModuleBuilder, whole: &Function) -> Option<Function> {
    let parts = Some(cut(&whole.body.instructions)).filter(|parts| parts.len() > 1)?;
    let layout = FrameLayout::new(whole, &parts);

    // A part's first result says whether the whole returns there, with the others.
    let define = |part: &&[Instruction]| {
        let function = module.build(whole.effort, &[Scalar::Ptr.into()], |b, frame| {
            let mut copier = Copier::new(whole, &layout, frame[0]);
            part.iter().filter(|instruction| !is_slot(instruction)).for_each(|each| copier.outermost(each));
            [Scalar::Bool.into()]
                .into_iter()
                .chain(whole.types(&whole.body.yielded))
                .map(|ty| b.bits(ty, 0))
                .collect()
        });
        module.add("part", function)
    };
    let functions = Vec::from_iter(parts.iter().map(define));

    Some(module.build(whole.effort, &whole.types(&whole.body.parameters), |b, parameters| {
        let frame = b.stack_slot(layout.bytes);
        let mut copier = Copier::new(whole, &layout, frame);
        whole.body.parameters.iter().zip(parameters).for_each(|(&old, &new)| copier.export(old, new));
        whole.body.instructions.iter().filter(|each| is_slot(each)).for_each(|slot| copier.outermost(slot));
        for function in functions {
            let results = b.call(function, &[frame]);
            b.return_if(results[0], &results[1..]);
        }
        whole.body.yielded.iter().for_each(|&value| copier.import(value));
        copier.get(&whole.body.yielded)
    }))
}

/// Stack memory must outlast the part that asks for it, so the caller takes these.
fn is_slot(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::StackSlot { .. })
}

fn cut(instructions: &[Instruction]) -> Vec<&[Instruction]> {
    let sizes = Vec::from_iter(instructions.iter().map(size));
    let total: usize = sizes.iter().sum();
    let share = total.div_ceil((total / PART_SIZE).max(1));
    let (mut sizes, mut filled) = (sizes.into_iter(), 0);
    let ends_part = |_: &Instruction| {
        filled = if filled < share { filled } else { 0 } + sizes.next().unwrap_or(0);
        filled >= share
    };
    instructions.split_inclusive(ends_part).collect()
}

fn size(instruction: &Instruction) -> usize {
    1 + instruction.op.bodies().flat_map(|body| &body.instructions).map(size).sum::<usize>()
}

fn for_each_use(instruction: &Instruction, visit: &mut impl FnMut(Value)) {
    instruction.operands.iter().for_each(|&value| visit(value));
    for body in instruction.op.bodies() {
        body.instructions.iter().for_each(|nested| for_each_use(nested, visit));
        body.yielded.iter().for_each(|&value| visit(value));
    }
}

#[derive(Default)]
struct FrameLayout {
    offsets: FxHashMap<Value, usize>,
    bytes: usize,
}

impl FrameLayout {
    fn new(whole: &Function, parts: &[&[Instruction]]) -> Self {
        // Which function defines each value of the outermost body. Parts count from 1, and 0 is their caller.
        let mut owners: Vec<Option<u32>> = vec![None; whole.values.len()];
        whole.body.parameters.iter().for_each(|value| owners[value.0 as usize] = Some(0));
        let mut layout = Self::default();
        for (part, instructions) in (1..).zip(parts) {
            for instruction in *instructions {
                for_each_use(instruction, &mut |value| {
                    if owners[value.0 as usize].is_some_and(|owner| owner != part) {
                        layout.reserve(value, whole.ty(value));
                    }
                });
                let owner = if is_slot(instruction) { 0 } else { part };
                instruction.results.iter().for_each(|value| owners[value.0 as usize] = Some(owner));
            }
        }
        for &value in whole.body.yielded.iter().filter(|value| owners[value.0 as usize].is_some()) {
            layout.reserve(value, whole.ty(value));
        }
        layout
    }

    fn reserve(&mut self, value: Value, ty: Ty) {
        self.offsets.entry(value).or_insert_with(|| {
            let end = self.bytes + ty.lanes * ty.scalar.bytes();
            std::mem::replace(&mut self.bytes, end)
        });
    }
}

/// Copies instructions of the whole into one of the new functions.
struct Copier<'w, 'b> {
    whole: &'w Function,
    layout: &'w FrameLayout,
    builder: &'b Builder<'b>,
    frame: V<'b>,
    copies: FxHashMap<Value, V<'b>>,
}

impl<'w, 'b> Copier<'w, 'b> {
    fn new(whole: &'w Function, layout: &'w FrameLayout, frame: V<'b>) -> Self {
        Self { whole, layout, builder: frame.builder(), frame, copies: FxHashMap::default() }
    }

    fn place(&self, value: Value) -> Option<V<'b>> {
        self.layout.offsets.get(&value).map(|&offset| self.frame.offset(offset as i64))
    }

    fn import(&mut self, old: Value) {
        if !self.copies.contains_key(&old)
            && let Some(place) = self.place(old)
        {
            let new = match self.whole.ty(old) {
                Ty { scalar: Scalar::Bool, lanes } => place.load(Scalar::I8.lanes(lanes)).ne(0),
                ty => place.load(ty),
            };
            self.copies.insert(old, new);
        }
    }

    fn export(&self, old: Value, new: V<'b>) {
        if let Some(place) = self.place(old) {
            place.store(if new.scalar() == Scalar::Bool {
                new.cast(Cast::Unsigned, Scalar::I8)
            } else {
                new
            });
        }
    }

    fn get(&self, values: &[Value]) -> Vec<V<'b>> {
        let copy = |value: &Value| {
            let info = &self.whole.values[value.0 as usize];
            match &info.constant {
                Some(lanes) => self.builder.constant_lanes(info.ty.scalar, lanes.iter().copied()),
                None => self.copies[value],
            }
        };
        values.iter().map(copy).collect()
    }

    fn outermost(&mut self, instruction: &Instruction) {
        for_each_use(instruction, &mut |value| self.import(value));
        self.instruction(instruction);
        instruction.results.iter().for_each(|old| self.export(*old, self.copies[old]));
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let (b, mut operands) = (self.builder, self.get(&instruction.operands));
        let op = match &instruction.op {
            Op::Loop(body) => Op::Loop(self.body(body)),
            Op::If { then, otherwise, rare } => {
                Op::If { then: self.body(then), otherwise: self.body(otherwise), rare: *rare }
            }
            Op::ReturnIf => {
                operands.insert(1, b.bits(Scalar::Bool, 1));
                Op::ReturnIf
            }
            op => op.clone(),
        };
        let results = b.ordered(op, &operands, &self.whole.types(&instruction.results));
        self.copies.extend(instruction.results.iter().copied().zip(results));
    }

    fn body(&mut self, body: &Body) -> Box<Body> {
        let b = self.builder;
        b.nested_body(|| {
            let parameters = b.parameters(&self.whole.types(&body.parameters));
            self.copies.extend(body.parameters.iter().copied().zip(parameters));
            body.instructions.iter().for_each(|instruction| self.instruction(instruction));
            self.get(&body.yielded)
        })
    }
}
