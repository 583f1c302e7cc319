//! Builds one function, numbering and hoisting pure instructions as they come.

use std::cell::RefCell;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::{
    Binary, Body, DataId, Effort, Function, FunctionId, Instruction, Machine, ModuleBuilder, Op, Scalar, Ty,
    V, Value, ValueInfo, Values,
};

pub struct Builder<'m> {
    module: &'m ModuleBuilder,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    values: Vec<ValueInfo>,
    places: Vec<Place>,
    constants: FxHashMap<ValueInfo, Value>,
    /// The bodies being built, outermost first.
    open: Vec<OpenBody>,
}

/// Where a value is defined, for as long as it is visible.
#[derive(Clone, Copy)]
struct Place {
    /// The position of its body in `open`.
    level: u32,
    /// That of its instruction in the body, if it has one.
    position: Option<u32>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum BodyKind {
    /// Nothing is hoisted out of it.
    #[default]
    Closed,
    /// A side of a branch that is often taken. What costs next to nothing may leave it to get out of a loop.
    Usual,
    Loop,
}

#[derive(Default)]
struct OpenBody {
    body: Body,
    kind: BodyKind,
    /// The hash and position of each pure instruction. A table of whole instructions would outgrow the cache.
    known: HashTable<(u64, usize)>,
    /// The types that `BreakIf` has given this loop's results.
    loop_results: Vec<Ty>,
}

impl State {
    fn value(&mut self, info: ValueInfo, level: usize, position: Option<u32>) -> Value {
        self.values.push(info);
        self.places.push(Place { level: level as u32, position });
        Value(self.values.len() as u32 - 1)
    }

    /// Where an instruction goes whose operands are all visible from the body at `earliest` on.
    fn level_for(&self, earliest: usize, is_cheap: bool) -> usize {
        let mut level = self.open.len() - 1;
        for (at, open) in self.open.iter().enumerate().skip(earliest + 1).rev() {
            match open.kind {
                BodyKind::Loop => level = at - 1,
                BodyKind::Usual if is_cheap => {}
                BodyKind::Usual | BodyKind::Closed => break,
            }
        }
        level
    }

    fn append(&mut self, level: usize, op: Op, operands: Values, types: &[Ty]) -> Values {
        let position = Some(self.open[level].body.instructions.len() as u32);
        let results: Values =
            types.iter().map(|&ty| self.value(ValueInfo { ty, constant: None }, level, position)).collect();
        self.open[level].body.instructions.push(Instruction { op, operands, results: results.clone() });
        results
    }
}

impl<'b> Builder<'b> {
    pub(crate) fn new(module: &'b ModuleBuilder) -> Self {
        Self { module, state: RefCell::new(State { open: vec![OpenBody::default()], ..State::default() }) }
    }

    pub(crate) fn parameters(&'b self, types: &[Ty]) -> Vec<V<'b>> {
        let mut state = self.state.borrow_mut();
        let level = state.open.len() - 1;
        let values: Vec<_> =
            types.iter().map(|&ty| state.value(ValueInfo { ty, constant: None }, level, None)).collect();
        state.open[level].body.parameters.clone_from(&values);
        values.iter().zip(types).map(|(&value, &ty)| V { builder: self, value, ty }).collect()
    }

    pub(crate) fn finish(&self, results: &[V<'_>], effort: Effort) -> Function {
        let mut body = self.close(results).body;
        let values = self.state.take().values;
        remove_unused(&mut body, &mut vec![false; values.len()]);
        Function { values, body, effort }
    }

    pub fn module(&self) -> &'b ModuleBuilder {
        self.module
    }

    pub fn machine(&self) -> Machine {
        self.module.machine()
    }

    /// A constant with the low bits of one number in each lane.
    pub fn constant_lanes(&'b self, scalar: Scalar, lanes: impl IntoIterator<Item = u64>) -> V<'b> {
        let bits: SmallVec<_> =
            lanes.into_iter().map(|bits| bits & u64::MAX >> (64 - scalar.bits())).collect();
        let info = ValueInfo { ty: scalar.lanes(bits.len()), constant: Some(bits) };
        let mut state = self.state.borrow_mut();
        let value = state.constants.get(&info).copied().unwrap_or_else(|| {
            let value = state.value(info.clone(), 0, None);
            state.constants.insert(info.clone(), value);
            value
        });
        V { builder: self, value, ty: info.ty }
    }

    /// A constant with the same bits in every lane.
    pub fn bits(&'b self, ty: impl Into<Ty>, bits: u64) -> V<'b> {
        let ty = ty.into();
        self.constant_lanes(ty.scalar, std::iter::repeat_n(bits, ty.lanes))
    }

    pub fn float(&'b self, ty: impl Into<Ty>, value: f64) -> V<'b> {
        let ty = ty.into();
        assert!(ty.scalar.is_float(), "{ty:?} is no float type");
        self.bits(
            ty,
            if ty.scalar == Scalar::F32 { (value as f32).to_bits().into() } else { value.to_bits() },
        )
    }

    /// An `I64` constant, the type of indices and offsets.
    pub fn index(&'b self, value: i64) -> V<'b> {
        self.bits(Scalar::I64, value as u64)
    }

    /// The bits that every lane of `value` is known to have.
    pub(crate) fn known_bits(&self, value: Value) -> Option<u64> {
        let state = self.state.borrow();
        let lanes = state.values[value.0 as usize].constant.as_ref()?;
        lanes.iter().all(|&lane| lane == lanes[0]).then_some(lanes[0])
    }

    pub(crate) fn constant<T>(&self, value: Value, look: impl FnOnce(&[u64]) -> T) -> Option<T> {
        self.state.borrow().values[value.0 as usize].constant.as_deref().map(look)
    }

    /// What `look` makes of the op and the operands of the instruction that defines `value`. It must build nothing.
    pub(crate) fn definition<T>(
        &'b self,
        value: Value,
        look: impl FnOnce(&Op, &[V<'b>]) -> Option<T>,
    ) -> Option<T> {
        let state = self.state.borrow();
        let Place { level, position } = state.places[value.0 as usize];
        let Instruction { op, operands, .. } =
            &state.open[level as usize].body.instructions[position? as usize];
        // An op with more operands only passes them on, which tells nothing of its results.
        let operand = |&value: &Value| V { builder: self, value, ty: state.values[value.0 as usize].ty };
        (operands.len() <= 3)
            .then(|| look(op, &SmallVec::<[_; 3]>::from_iter(operands.iter().map(operand))))?
    }

    /// Adds an instruction that has no effect and cannot trap, unless an equal one is in scope. It goes
    /// outside each loop that its operands do not depend on, but never leaves the branch that it is in.
    pub(crate) fn pure(&'b self, op: Op, operands: &[V<'b>], ty: Ty) -> V<'b> {
        let mut state = self.state.borrow_mut();
        let operands: Values = operands.iter().map(|operand| operand.value).collect();
        let hash = FxBuildHasher.hash_one((&op, &operands, ty));
        let earliest =
            operands.iter().map(|operand| state.places[operand.0 as usize].level as usize).max().unwrap_or(0);
        let known = state.open[earliest..].iter().find_map(|open| {
            let mut alike = open.known.iter_hash(hash).map(|entry| &open.body.instructions[entry.1]);
            let result_type = |other: &Instruction| state.values[other.results[0].0 as usize].ty;
            alike.find(|other| other.op == op && other.operands == operands && result_type(other) == ty)
        });
        let value = known.map(|instruction| instruction.results[0]).unwrap_or_else(|| {
            let level = state.level_for(earliest, is_cheap(&op, ty));
            let open = &mut state.open[level];
            open.known.insert_unique(hash, (hash, open.body.instructions.len()), |entry| entry.0);
            state.append(level, op, operands, &[ty])[0]
        });
        V { builder: self, value, ty }
    }

    /// Adds an instruction exactly here.
    pub(crate) fn ordered(&'b self, op: Op, operands: &[V<'b>], types: &[Ty]) -> Vec<V<'b>> {
        let mut state = self.state.borrow_mut();
        let level = state.open.len() - 1;
        let results = state.append(level, op, operands.iter().map(|operand| operand.value).collect(), types);
        results.iter().zip(types).map(|(&value, &ty)| V { builder: self, value, ty }).collect()
    }

    pub fn stack_slot(&'b self, bytes: usize) -> V<'b> {
        let value =
            self.state.borrow_mut().append(0, Op::StackSlot { bytes }, Values::new(), &[Scalar::Ptr.into()])
                [0];
        V { builder: self, value, ty: Scalar::Ptr.into() }
    }

    pub fn data_address(&'b self, data: DataId) -> V<'b> {
        self.pure(Op::DataAddress(data), &[], Scalar::Ptr.into())
    }

    pub fn function_address(&'b self, function: FunctionId) -> V<'b> {
        self.pure(Op::FunctionAddress(function), &[], Scalar::Ptr.into())
    }

    pub fn clock(&'b self) -> V<'b> {
        self.ordered(Op::Clock, &[], &[Scalar::I64.into()])[0]
    }

    pub fn copy(&'b self, target: V<'b>, source: V<'b>, bytes: V<'b>) {
        self.ordered(Op::Copy, &[target, source, bytes], &[]);
    }

    pub fn call(&'b self, function: FunctionId, arguments: &[V<'b>]) -> Vec<V<'b>> {
        self.ordered(Op::Call(function), arguments, &self.result_types(function))
    }

    /// Calls a function that has one result and no effect, so that the call is numbered and hoisted.
    pub fn call_pure(&'b self, function: FunctionId, arguments: &[V<'b>]) -> V<'b> {
        self.pure(Op::Call(function), arguments, self.result_types(function)[0])
    }

    fn result_types(&self, function: FunctionId) -> Vec<Ty> {
        let callee = &self.module.module.borrow().functions[function.0].1;
        callee.types(&callee.body.yielded)
    }

    pub fn call_indirect(&'b self, address: V<'b>, arguments: &[V<'b>], results: &[Ty]) -> Vec<V<'b>> {
        self.ordered(Op::CallIndirect, &[&[address], arguments].concat(), results)
    }

    /// See [`Op::CallOnStack`].
    pub fn call_on_stack(&'b self, top: V<'b>, function: FunctionId, arguments: &[V<'b>]) -> Vec<V<'b>> {
        self.ordered(Op::CallOnStack(function), &[&[top], arguments].concat(), &self.result_types(function))
    }

    fn open(&self, kind: BodyKind) {
        self.state.borrow_mut().open.push(OpenBody { kind, ..OpenBody::default() });
    }

    fn close(&self, yielded: &[V<'_>]) -> OpenBody {
        let mut open = self.state.borrow_mut().open.pop().expect("a body is open");
        open.body.yielded = yielded.iter().map(|v| v.value).collect();
        open
    }

    /// A body that nothing is hoisted out of.
    pub(crate) fn nested_body(&self, body: impl FnOnce() -> Vec<V<'b>>) -> Box<Body> {
        self.side_of_branch(false, body)
    }

    pub(crate) fn side_of_branch(&self, is_usual: bool, body: impl FnOnce() -> Vec<V<'b>>) -> Box<Body> {
        self.open(if is_usual { BodyKind::Usual } else { BodyKind::Closed });
        Box::new(self.close(&body()).body)
    }

    /// Repeats `body`, from one state to the next, until it meets [`break_if`](Self::break_if).
    pub fn repeat(&'b self, initial: &[V<'b>], body: impl FnOnce(&[V<'b>]) -> Vec<V<'b>>) -> Vec<V<'b>> {
        self.open(BodyKind::Loop);
        let next = body(&self.parameters(&types(initial)));
        assert_eq!(types(&next), types(initial), "a loop's state keeps its types");
        let OpenBody { body, loop_results, .. } = self.close(&next);
        self.ordered(Op::Loop(Box::new(body)), initial, &loop_results)
    }

    /// Ends the innermost loop with the given results if `condition` holds.
    pub fn break_if(&'b self, condition: V<'b>, results: &[V<'b>]) {
        self.ordered(Op::BreakIf, &[&[condition], results].concat(), &[]);
        let mut state = self.state.borrow_mut();
        state
            .open
            .iter_mut()
            .rfind(|open| open.kind == BodyKind::Loop)
            .expect("a loop is open")
            .loop_results = types(results);
    }

    pub fn return_if(&'b self, condition: V<'b>, results: &[V<'b>]) {
        self.ordered(Op::ReturnIf, &[&[condition], results].concat(), &[]);
    }

    /// Runs `body` with `start`, `start + step` and so on, below `end`, and returns the last state.
    /// The body always runs once, so `start < end` must hold.
    pub fn counted(
        &'b self,
        range: std::ops::Range<V<'b>>,
        step: i64,
        initial: &[V<'b>],
        body: impl FnOnce(V<'b>, &[V<'b>]) -> Vec<V<'b>>,
    ) -> Vec<V<'b>> {
        if range
            .start
            .known_integer()
            .zip(range.end.known_integer())
            .is_some_and(|(start, end)| start + step >= end)
        {
            return body(range.start, initial);
        }
        self.repeat(&[&[range.start], initial].concat(), |state| {
            let next = body(state[0], &state[1..]);
            let position = state[0] + step;
            self.break_if(position.ge(range.end), &next);
            [&[position], &next[..]].concat()
        })
    }

    pub fn branch(
        &'b self,
        condition: V<'b>,
        then: impl FnOnce() -> Vec<V<'b>>,
        otherwise: impl FnOnce() -> Vec<V<'b>>,
    ) -> Vec<V<'b>> {
        self.weighted_branch(condition, false, then, otherwise)
    }

    /// The results of `then` in the rare case that `condition` holds, and `usual` otherwise.
    pub fn rarely(
        &'b self,
        condition: V<'b>,
        then: impl FnOnce() -> Vec<V<'b>>,
        usual: &[V<'b>],
    ) -> Vec<V<'b>> {
        self.weighted_branch(condition, true, then, || usual.to_vec())
    }

    /// A branch whose condition seldom holds.
    pub fn branch_rarely(
        &'b self,
        condition: V<'b>,
        then: impl FnOnce() -> Vec<V<'b>>,
        otherwise: impl FnOnce() -> Vec<V<'b>>,
    ) -> Vec<V<'b>> {
        self.weighted_branch(condition, true, then, otherwise)
    }

    pub fn when(&'b self, condition: V<'b>, then: impl FnOnce()) {
        let then = || {
            then();
            Vec::new()
        };
        self.branch(condition, then, Vec::new);
    }

    fn weighted_branch(
        &'b self,
        condition: V<'b>,
        rare: bool,
        then: impl FnOnce() -> Vec<V<'b>>,
        otherwise: impl FnOnce() -> Vec<V<'b>>,
    ) -> Vec<V<'b>> {
        if let Some(holds) = self.known_bits(condition.value) {
            return if holds != 0 { then() } else { otherwise() };
        }
        let (then, otherwise) = (self.nested_body(then), self.nested_body(otherwise));
        let [if_true, if_false] = [&then, &otherwise].map(|body| {
            let state = self.state.borrow();
            Vec::from_iter(body.yielded.iter().map(|value| state.values[value.0 as usize].ty))
        });
        assert_eq!(if_true, if_false, "both branches yield the same types");
        self.ordered(Op::If { then, otherwise, rare }, &[condition], &if_true)
    }
}

/// The arithmetic of addresses, and repeating a scalar.
fn is_cheap(op: &Op, ty: Ty) -> bool {
    let is_index = ty == Scalar::I64.into();
    matches!(op, Op::Offset | Op::Splat)
        || is_index && matches!(op, Op::Binary(Binary::Add | Binary::Multiply | Binary::ShiftLeft))
}

fn types(values: &[V<'_>]) -> Vec<Ty> {
    values.iter().map(|value| value.ty).collect()
}

/// Drops the instructions of `body` that have no effect and whose results nothing uses.
fn remove_unused(body: &mut Body, used: &mut [bool]) {
    body.yielded.iter().for_each(|value| used[value.0 as usize] = true);
    body.instructions.reverse();
    body.instructions.retain_mut(|instruction| {
        match &mut instruction.op {
            Op::Loop(body) => remove_unused(body, used),
            Op::If { then, otherwise, .. } => {
                remove_unused(then, used);
                remove_unused(otherwise, used);
            }
            Op::Call(_) | Op::CallIndirect | Op::CallOnStack(_) => {}
            _ if instruction.results.first().is_some_and(|result| !used[result.0 as usize]) => return false,
            _ => {}
        }
        instruction.operands.iter().for_each(|value| used[value.0 as usize] = true);
        true
    });
    body.instructions.reverse();
}
