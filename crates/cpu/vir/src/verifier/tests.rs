//! Each test breaks one invariant, and expects the verifier to name it.

use super::{BOOL, INDEX, POINTER, verify};
use crate::Scalar::{Bool, F32, F64, I8, I16, I32, I64};
use crate::{
    Binary, Body, Builder, Cast, Condition, DataId, Dot, Effort, Function, FunctionId, Isa, Machine, Module,
    ModuleBuilder, Op, Ty, Unary, V, Value,
};

const FLOATS: Ty = Ty { scalar: F32, lanes: 4 };
const INTEGERS: Ty = Ty { scalar: I32, lanes: 4 };
const MASK: Ty = Ty { scalar: Bool, lanes: 4 };

/// A module of a function from an index to an index, and then the given function. Nothing has checked it.
fn module(parameters: &[Ty], body: impl for<'b> FnOnce(&'b Builder<'b>, &[V<'b>]) -> Vec<V<'b>>) -> Module {
    let module = ModuleBuilder::new(Machine::of(Isa::Avx2));
    module.define("callee", Effort::Full, &[INDEX], |_, x| vec![x[0] + 1]);
    module.define("tested", Effort::Full, parameters, body);
    module.module.into_inner()
}

/// A module whose last function is one instruction.
fn single(op: Op, operands: &[Ty], results: &[Ty]) -> Module {
    module(operands, |b, x| b.ordered(op, x, results))
}

/// A valid module, changed. Its last function is a loop and then a branch, which each add to a parameter.
fn changed(change: impl FnOnce(&mut Function)) -> Module {
    let mut module = module(&[INDEX, BOOL, FLOATS], |b, x| {
        let looped = b.repeat(&[x[0]], |state| {
            let next = state[0] + 1;
            b.break_if(x[1], &[next]);
            vec![next]
        });
        b.branch(x[1], || vec![looped[0] + x[0]], || vec![x[0]])
    });
    assert_eq!(verify(&module), Ok(()));
    change(&mut module.functions[1].1);
    module
}

/// The body of the loop, or the first of the branch.
fn nested(function: &mut Function, position: usize) -> &mut Body {
    match &mut function.body.instructions[position].op {
        Op::Loop(body) | Op::If { then: body, .. } => body,
        op => panic!("{op:?} has no body"),
    }
}

const LOOP: usize = 0;
const BRANCH: usize = 1;
const VECTOR_PARAMETER: Value = Value(2);

#[track_caller]
fn refuses(module: Module, fault: &str) {
    let found = verify(&module).unwrap_err();
    assert!(found.starts_with(fault) && found.ends_with("in function 1 (tested)"), "{found}");
}

#[test]
fn a_type_has_lanes() {
    refuses(module(&[F32.lanes(0)], |_, _| vec![]), "a type has no lanes");
}

#[test]
fn a_constant_fits_its_type() {
    for (ty, bits) in [(I8.into(), 256), (BOOL, 2), (INTEGERS, 1)] {
        let mut module = module(&[], |b, _| vec![b.bits(ty, 0)]);
        module.functions[1].1.values[0].constant = Some([bits].into());
        refuses(module, "a constant does not fit its type");
    }
}

#[test]
fn a_value_is_defined_once() {
    refuses(changed(|f| f.body.instructions[LOOP].results[0] = Value(0)), "a value is defined twice");
    refuses(changed(|f| f.values[0].constant = Some([0].into())), "a value is defined twice");
    refuses(changed(|f| f.body.yielded[0] = Value(99)), "a value does not exist");
}

#[test]
fn a_value_is_used_where_it_is_visible() {
    let fault = "a value is used where it is not visible";
    refuses(changed(|f| f.body.instructions.swap(LOOP, BRANCH)), fault);
    for position in [LOOP, BRANCH] {
        refuses(changed(|f| f.body.yielded[0] = nested(f, position).yielded[0]), fault);
    }
    refuses(changed(|f| nested(f, LOOP).yielded[0] = f.body.instructions[LOOP].results[0]), fault);
}

#[test]
fn ops_have_their_types() {
    let (float, double) = (F32.into(), F64.lanes(4));
    let cases: &[(Op, &[Ty], &[Ty])] = &[
        (Op::Unary(Unary::Sqrt), &[INTEGERS], &[INTEGERS]),
        (Op::Unary(Unary::Popcount), &[FLOATS], &[FLOATS]),
        (Op::Unary(Unary::Abs), &[FLOATS], &[]),
        (Op::Binary(Binary::Add), &[FLOATS], &[FLOATS]),
        (Op::Binary(Binary::Add), &[FLOATS, float], &[FLOATS]),
        (Op::Binary(Binary::Add), &[POINTER; 2], &[POINTER]),
        (Op::Binary(Binary::Remainder), &[FLOATS; 2], &[FLOATS]),
        (Op::Binary(Binary::Xor), &[FLOATS; 2], &[FLOATS]),
        (Op::Fma, &[INTEGERS; 3], &[INTEGERS]),
        (Op::Dot(Dot::I16), &[FLOATS, INTEGERS, INTEGERS], &[FLOATS]),
        (Op::Dot(Dot::Bf16), &[FLOATS; 3], &[FLOATS]),
        (Op::Compare(Condition::Eq), &[FLOATS; 2], &[BOOL]),
        (Op::Compare(Condition::Lt), &[POINTER; 2], &[BOOL]),
        (Op::Compare(Condition::LtUnsigned), &[FLOATS; 2], &[MASK]),
        (Op::Select, &[Bool.lanes(2), FLOATS, FLOATS], &[FLOATS]),
        (Op::Select, &[MASK, FLOATS, INTEGERS], &[FLOATS]),
        (Op::Cast(Cast::Bits), &[FLOATS], &[double]),
        (Op::Cast(Cast::Signed), &[FLOATS], &[I64.lanes(2)]),
        (Op::Cast(Cast::Unsigned), &[POINTER], &[INDEX]),
        (Op::Cast(Cast::HalfToFloat), &[INTEGERS], &[FLOATS]),
        (Op::Cast(Cast::FloatToHalf), &[double], &[I16.lanes(4)]),
        (Op::Splat, &[INDEX], &[FLOATS]),
        (Op::Extract { lane: 0 }, &[float], &[float]),
        (Op::Insert { lane: 0 }, &[FLOATS, INDEX], &[FLOATS]),
        (Op::Shuffle([0, 1].into()), &[FLOATS; 2], &[FLOATS]),
        (Op::Any, &[FLOATS], &[BOOL]),
        (Op::Offset, &[POINTER, I32.into()], &[POINTER]),
        (Op::Load, &[INDEX], &[FLOATS]),
        (Op::MaskedLoad, &[POINTER, BOOL], &[FLOATS]),
        (Op::AtomicLoad, &[POINTER], &[INTEGERS]),
        (Op::Store, &[FLOATS, POINTER], &[]),
        (Op::Copy, &[POINTER; 3], &[]),
        (Op::Prefetch, &[INDEX], &[]),
        (Op::Clock, &[], &[float]),
        (Op::CallIndirect, &[INDEX], &[]),
        (Op::CallOnStack(FunctionId(0)), &[INDEX], &[INDEX]),
        (Op::ReturnIf, &[MASK], &[]),
    ];
    for (op, operands, results) in cases {
        refuses(single(op.clone(), operands, results), "an op has the wrong operands or results");
    }
}

#[test]
fn lanes_exist() {
    let (fault, float) = ("a lane does not exist", F32.into());
    refuses(single(Op::Extract { lane: 4 }, &[FLOATS], &[float]), fault);
    refuses(single(Op::Insert { lane: 4 }, &[FLOATS, float], &[FLOATS]), fault);
    refuses(single(Op::Shuffle([0, 1, 2, 8].into()), &[FLOATS; 2], &[FLOATS]), fault);
    assert_eq!(verify(&single(Op::Shuffle([0, 1, 2, 7].into()), &[FLOATS; 2], &[FLOATS])), Ok(()));
}

#[test]
fn a_bool_stays_in_registers() {
    let fault = "a Bool is in memory";
    refuses(single(Op::Load, &[POINTER], &[MASK]), fault);
    refuses(single(Op::MaskedLoad, &[POINTER, MASK], &[MASK]), fault);
    refuses(single(Op::AtomicLoad, &[POINTER], &[BOOL]), fault);
    refuses(single(Op::Store, &[POINTER, BOOL], &[]), fault);
}

#[test]
fn no_integer_is_divided_by_zero() {
    let divided = module(&[INTEGERS], |b, x| vec![x[0] % b.constant_lanes(I32, [1, 2, 0, 4])]);
    refuses(divided, "an integer is divided by zero");
    assert_eq!(verify(&module(&[FLOATS], |_, x| vec![x[0] / 0.0])), Ok(()));
}

#[test]
fn the_machine_has_the_ops() {
    for module in [
        single(Op::Fma, &[FLOATS; 3], &[FLOATS]),
        single(Op::Unary(Unary::Floor), &[FLOATS], &[FLOATS]),
        single(Op::Cast(Cast::FloatToHalf), &[FLOATS], &[I16.lanes(4)]),
    ] {
        assert_eq!(verify(&module), Ok(()));
        refuses(Module { machine: Machine::of(Isa::Sse2), ..module }, "the machine lacks an op");
    }
    refuses(single(Op::Dot(Dot::U8ByI8), &[INTEGERS; 3], &[INTEGERS]), "the machine lacks an op");
}

#[test]
fn a_loop_keeps_its_types() {
    let fault = "a loop's state changes its types";
    refuses(changed(|f| f.body.instructions[LOOP].operands[0] = VECTOR_PARAMETER), fault);
    refuses(changed(|f| nested(f, LOOP).yielded[0] = VECTOR_PARAMETER), fault);
}

#[test]
fn a_break_gives_the_results_of_its_loop() {
    refuses(single(Op::BreakIf, &[BOOL], &[]), "a BreakIf is outside every loop");
    let wrong = changed(|f| nested(f, LOOP).instructions[1].operands[1] = VECTOR_PARAMETER);
    refuses(wrong, "a BreakIf does not give its loop's results");
}

#[test]
fn a_return_gives_the_results_of_its_function() {
    refuses(single(Op::ReturnIf, &[BOOL, INDEX], &[]), "a ReturnIf does not give the function's results");
}

#[test]
fn branches_yield_the_results_of_their_if() {
    let wrong = changed(|f| nested(f, BRANCH).yielded[0] = VECTOR_PARAMETER);
    refuses(wrong, "a branch does not yield the results of its If");
    refuses(changed(|f| nested(f, BRANCH).parameters.push(Value(0))), "a branch has parameters");
    let wrong = changed(|f| f.body.instructions[BRANCH].operands[0] = Value(0));
    refuses(wrong, "the condition of an If is not one Bool");
}

#[test]
fn stack_slots_are_outermost() {
    let module = module(&[BOOL], |b, x| {
        b.when(x[0], || b.ordered(Op::StackSlot { bytes: 8 }, &[], &[POINTER])[0].prefetch());
        vec![]
    });
    refuses(module, "a stack slot is nested");
}

#[test]
fn functions_come_before_their_users() {
    let fault = "a function does not come before its user";
    refuses(single(Op::Call(FunctionId(1)), &[], &[]), fault);
    refuses(single(Op::FunctionAddress(FunctionId(2)), &[], &[POINTER]), fault);
}

#[test]
fn calls_match_their_callees() {
    let (call, fault) = (Op::Call(FunctionId(0)), "a call does not match its callee");
    assert_eq!(verify(&single(call.clone(), &[INDEX], &[INDEX])), Ok(()));
    refuses(single(call.clone(), &[POINTER], &[INDEX]), fault);
    refuses(single(call, &[INDEX], &[]), fault);
    refuses(single(Op::CallOnStack(FunctionId(0)), &[POINTER], &[INDEX]), fault);
}

#[test]
fn data_exists() {
    refuses(single(Op::DataAddress(DataId(0)), &[], &[POINTER]), "the data does not exist");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a build with debug assertions verifies")]
#[should_panic(expected = "(part)")]
fn finishing_a_module_verifies_the_parts_of_an_outlined_function() {
    let module = ModuleBuilder::new(Machine::of(Isa::Sse2));
    module.define("long", Effort::Quick, &[FLOATS], |_, x| {
        vec![(0..5_000).fold(x[0], |sum, _| sum + x[0]).unary(Unary::Floor)]
    });
    module.finish();
}
