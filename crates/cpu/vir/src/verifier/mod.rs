//! Checks that a module is one that a back end can rely on. A build with debug assertions checks every module.
//!
//! Values
//!
//! - A type has at least one lane.
//! - A constant has a number for each lane, with no bit beyond the lane's width.
//! - A value is defined once: as a constant, a parameter or a result.
//! - A value is used only after its definition, and inside the body that has it.
//!
//! Instructions
//!
//! - Operands and results have the number and the types that the [`Op`] asks for.
//! - A lane that an op names exists.
//! - A `Bool` is never loaded or stored.
//! - No integer is divided by a constant zero.
//! - The machine has each op that is used: fused multiply-add, rounding and half conversion are optional.
//!
//! Control flow
//!
//! - A loop's operands, its body's parameters and what that yields have the same types.
//! - A `BreakIf` is inside a loop, and gives the types of the innermost one's results.
//! - A `ReturnIf` gives the types of the function's results.
//! - The bodies of an `If` have no parameters, and yield the types of its results.
//! - A stack slot is made in the outermost body, so that a frame has a fixed size.
//!
//! The module
//!
//! - A function uses only functions that come before it, so there is no recursion.
//! - A call's arguments and results have its callee's types.
//! - Data that is used exists.

mod lanewise;
#[cfg(test)]
mod tests;

use crate::{Binary, Body, Function, FunctionId, Instruction, Module, Op, Scalar, Ty, Value, ValueInfo};

const BOOL: Ty = Ty { scalar: Scalar::Bool, lanes: 1 };
const INDEX: Ty = Ty { scalar: Scalar::I64, lanes: 1 };
const POINTER: Ty = Ty { scalar: Scalar::Ptr, lanes: 1 };

/// The error says which invariant is broken, and where.
type Verdict<T = ()> = Result<T, String>;

pub(crate) fn verify(module: &Module) -> Verdict {
    module.functions.iter().enumerate().try_for_each(|(position, (name, function))| {
        let scopes = vec![Scope::Undefined; function.values.len()];
        let mut verifier = Verifier { module, id: FunctionId(position), function, scopes };
        verifier.function().map_err(|fault| format!("{fault}, in function {position} ({name})"))
    })
}

fn ensure(holds: bool, fault: &str) -> Verdict {
    if holds { Ok(()) } else { Err(fault.into()) }
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Undefined,
    Visible,
    Ended,
}

/// What is around an instruction.
#[derive(Clone, Copy)]
struct Setting<'a> {
    is_outermost: bool,
    /// The types of the innermost loop's results.
    loop_results: Option<&'a [Ty]>,
}

struct Verifier<'m> {
    module: &'m Module,
    id: FunctionId,
    function: &'m Function,
    scopes: Vec<Scope>,
}

impl<'m> Verifier<'m> {
    fn function(&mut self) -> Verdict {
        for (ValueInfo { ty, constant }, scope) in self.function.values.iter().zip(&mut self.scopes) {
            ensure(ty.lanes > 0, "a type has no lanes")?;
            if let Some(lanes) = constant {
                let fits = |bits: &u64| bits.leading_zeros() >= 64 - ty.scalar.bits();
                ensure(
                    lanes.len() == ty.lanes && lanes.iter().all(fits),
                    "a constant does not fit its type",
                )?;
                *scope = Scope::Visible;
            }
        }
        self.body(&self.function.body, Setting { is_outermost: true, loop_results: None }).map(drop)
    }

    fn types(&self, values: &[Value]) -> Verdict<Vec<Ty>> {
        let exists = |value: &Value| (value.0 as usize) < self.scopes.len();
        ensure(values.iter().all(exists), "a value does not exist")?;
        Ok(self.function.types(values))
    }

    fn define(&mut self, values: &[Value]) -> Verdict {
        self.types(values)?;
        values.iter().try_for_each(|value| {
            let before = std::mem::replace(&mut self.scopes[value.0 as usize], Scope::Visible);
            ensure(before == Scope::Undefined, "a value is defined twice")
        })
    }

    fn used(&self, values: &[Value]) -> Verdict<Vec<Ty>> {
        let types = self.types(values)?;
        let is_visible = |value: &Value| self.scopes[value.0 as usize] == Scope::Visible;
        ensure(values.iter().all(is_visible), "a value is used where it is not visible")?;
        Ok(types)
    }

    /// Gives the types that the body yields.
    fn body(&mut self, body: &Body, setting: Setting) -> Verdict<Vec<Ty>> {
        self.define(&body.parameters)?;
        for instruction in &body.instructions {
            self.instruction(instruction, setting)?;
            self.define(&instruction.results)?;
        }
        let yielded = self.used(&body.yielded)?;
        let own = body.parameters.iter().chain(body.instructions.iter().flat_map(|each| &each.results));
        own.for_each(|value| self.scopes[value.0 as usize] = Scope::Ended);
        Ok(yielded)
    }

    fn instruction(&mut self, instruction: &Instruction, setting: Setting) -> Verdict {
        let (operands, results) = (self.used(&instruction.operands)?, self.types(&instruction.results)?);
        let nested = Setting { is_outermost: false, ..setting };
        match &instruction.op {
            Op::Loop(body) => {
                let next = self.body(body, Setting { loop_results: Some(&results), ..nested })?;
                let is_steady = self.types(&body.parameters)? == operands && next == operands;
                ensure(is_steady, "a loop's state changes its types")
            }
            Op::If { then, otherwise, .. } => {
                ensure(operands == [BOOL], "the condition of an If is not one Bool")?;
                [then, otherwise].into_iter().try_for_each(|body| {
                    ensure(body.parameters.is_empty(), "a branch has parameters")?;
                    ensure(
                        self.body(body, nested)? == results,
                        "a branch does not yield the results of its If",
                    )
                })
            }
            op => self
                .plain(instruction, &operands, &results, setting)
                .map_err(|fault| format!("{fault}: {op:?} from {operands:?} to {results:?}")),
        }
    }

    /// Checks an instruction that has no bodies.
    fn plain(&self, instruction: &Instruction, operands: &[Ty], results: &[Ty], setting: Setting) -> Verdict {
        let in_memory = |ty: Ty| ensure(ty.scalar != Scalar::Bool, "a Bool is in memory");
        match (&instruction.op, operands, results) {
            (Op::Load, [POINTER], &[ty]) | (Op::Store, &[POINTER, ty], []) => in_memory(ty),
            (Op::AtomicLoad, [POINTER], &[ty]) if ty.lanes == 1 => in_memory(ty),
            (Op::MaskedLoad, &[POINTER, mask], &[ty]) if lanewise::is_mask_of(mask, ty) => in_memory(ty),
            (Op::Offset, [POINTER, INDEX], [POINTER])
            | (Op::Copy, [POINTER, POINTER, INDEX], [])
            | (Op::Prefetch, [POINTER], [])
            | (Op::Clock, [], [INDEX])
            | (Op::CallIndirect, [POINTER, ..], _) => Ok(()),
            (Op::StackSlot { .. }, [], [POINTER]) => ensure(setting.is_outermost, "a stack slot is nested"),
            (Op::DataAddress(data), [], [POINTER]) => {
                ensure(data.0 < self.module.data.len(), "the data does not exist")
            }
            (&Op::FunctionAddress(id), [], [POINTER]) => self.callee(id).map(drop),
            // The top of one stack gives way to that of the other, so the types are the callee's all the same.
            (&Op::Call(id), _, _) | (&Op::CallOnStack(id), [POINTER, ..], _) => {
                let callee = self.callee(id)?;
                let matches = callee.types(&callee.body.parameters) == operands
                    && callee.types(&callee.body.yielded) == results;
                ensure(matches, "a call does not match its callee")
            }
            (Op::BreakIf, [BOOL, given @ ..], []) => {
                let wanted = setting.loop_results.ok_or("a BreakIf is outside every loop")?;
                ensure(given == wanted, "a BreakIf does not give its loop's results")
            }
            (Op::ReturnIf, [BOOL, given @ ..], []) => {
                let wanted = self.types(&self.function.body.yielded)?;
                ensure(given == wanted, "a ReturnIf does not give the function's results")
            }
            (op, _, _) => {
                lanewise::verify(op, operands, results, self.module.machine)?;
                ensure(!self.divides_by_zero(instruction), "an integer is divided by zero")
            }
        }
    }

    fn callee(&self, id: FunctionId) -> Verdict<&'m Function> {
        ensure(id.0 < self.id.0, "a function does not come before its user")?;
        Ok(&self.module.functions[id.0].1)
    }

    fn divides_by_zero(&self, instruction: &Instruction) -> bool {
        use Binary::{Divide, DivideUnsigned, Remainder, RemainderUnsigned};
        let Op::Binary(Divide | DivideUnsigned | Remainder | RemainderUnsigned) = instruction.op else {
            return false;
        };
        let divisor = &self.function.values[instruction.operands[1].0 as usize];
        !divisor.ty.scalar.is_float() && divisor.constant.as_ref().is_some_and(|lanes| lanes.contains(&0))
    }
}
