//! Planted faults must be found and named, and rounding must not be taken for one.

use wootz_compile::{Options, machine_of_process};
use wootz_ir::{
    BinaryOp, Builder, Computation, ElementType, FftKind, Literal, Op, Tensor, TensorType, UnaryOp,
};
use wootz_optimize::rebuild::rebuild;
use wootz_optimize::{PIPELINE, Pass};
use wootz_plan::Plan;
use wootz_runtime::ThreadPool;
use wootz_verify::{Compiler, Error, Verified, verify};
use wootz_vir::{self as vir, Binary};

/// A product, a loop that has a kernel and some scalar arithmetic in it, and a sum.
const PROGRAM: &str = "
func.func @main(%x: tensor<40x40xf32>, %w: tensor<40x40xf32>) -> (tensor<40xf32>, tensor<f32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %last = stablehlo.constant dense<20.0> : tensor<f32>
  %p = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<40x40xf32>, tensor<40x40xf32>) -> tensor<40x40xf32>
  %end:3 = stablehlo.while(%i = %zero, %h = %p, %s = %last) : tensor<f32>, tensor<40x40xf32>, tensor<f32> cond {
    %more = stablehlo.compare LT, %i, %last : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<f32>
    %t = stablehlo.tanh %h : tensor<40x40xf32>
    %u = stablehlo.subtract %t, %x : tensor<40x40xf32>
    %r = stablehlo.sqrt %s : tensor<f32>
    %q = stablehlo.add %r, %next : tensor<f32>
    stablehlo.return %next, %u, %q : tensor<f32>, tensor<40x40xf32>, tensor<f32>
  }
  %sums = stablehlo.reduce(%end#1 init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<40x40xf32>, tensor<f32>) -> tensor<40xf32>
  return %sums, %end#2 : tensor<40xf32>, tensor<f32>
}";

/// The logistic map, from values that are rounded differently. It doubles an error at each trip.
const CHAOS: &str = "
func.func @main(%x: tensor<200xf32>) -> tensor<200xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %last = stablehlo.constant dense<60> : tensor<i32>
  %rate = stablehlo.constant dense<3.9> : tensor<200xf32>
  %start = stablehlo.logistic %x : tensor<200xf32>
  %end:2 = stablehlo.while(%i = %zero, %y = %start) : tensor<i32>, tensor<200xf32> cond {
    %more = stablehlo.compare LT, %i, %last : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %square = stablehlo.multiply %y, %y : tensor<200xf32>
    %rest = stablehlo.subtract %y, %square : tensor<200xf32>
    %z = stablehlo.multiply %rate, %rest : tensor<200xf32>
    stablehlo.return %next, %z : tensor<i32>, tensor<200xf32>
  }
  return %end#1 : tensor<200xf32>
}";

fn run(text: &str, compiler: Compiler) -> Result<Verified, Error> {
    let program =
        wootz_stablehlo::parse("model.mlir", text.as_bytes()).unwrap().specialize("main", &[]).unwrap();
    run_on_random_floats(&program, compiler)
}

fn run_on_random_floats(program: &Computation, compiler: Compiler) -> Result<Verified, Error> {
    let mut random = fastrand::Rng::with_seed(1);
    let draw = |ty: TensorType| {
        Literal::from_slice(&ty.dims, &Vec::from_iter((0..ty.count()).map(|_| random.f32() * 2.0 - 1.0)))
            .unwrap()
    };
    let arguments = Vec::from_iter(program.types(program.parameters()).into_iter().map(draw));
    verify(
        &ThreadPool::new(2),
        program,
        &arguments,
        &Options::new(machine_of_process(None).unwrap()),
        compiler,
    )
}

#[track_caller]
fn culprit(text: &str, compiler: Compiler) -> String {
    match run(text, compiler) {
        Err(Error::Differs { culprit, .. }) => culprit,
        other => panic!("the fault was not found: {other:?}"),
    }
}

/// Blames a back end that changes the ops of the functions whose names start with `function`.
#[track_caller]
fn culprit_with(text: &str, function: &str, right: vir::Op, wrong: vir::Op) -> String {
    fn replace(body: &mut vir::Body, right: &vir::Op, wrong: &vir::Op) {
        for instruction in &mut body.instructions {
            match &mut instruction.op {
                vir::Op::Loop(body) => replace(body, right, wrong),
                op if op == right => *op = wrong.clone(),
                _ => {}
            }
        }
    }
    let lower = |plan: &Plan| {
        let (mut module, entry) = wootz_kernel::lower(plan, false);
        for (_, function) in module.functions.iter_mut().filter(|(name, _)| name.starts_with(function)) {
            replace(&mut function.body, &right, &wrong);
        }
        (module, entry)
    };
    // SAFETY: each test swaps one arithmetic op on floats for another, which changes no address.
    culprit(text, unsafe { Compiler::default().with_lowering(&lower) })
}

fn with_pass(position: usize, run: fn(&Computation) -> wootz_ir::Result<Computation>) -> Vec<Pass> {
    [&PIPELINE[..position], &[Pass::new("planted", run)], &PIPELINE[position..]].concat()
}

#[test]
fn rounding_is_no_fault() {
    let tame = run(PROGRAM, Compiler::default()).unwrap();
    assert!(tame.difference > 0.0 && tame.to_string().ends_with("which rounding explains"), "{tame}");
    let wild = run(CHAOS, Compiler::default()).unwrap();
    assert!(wild.difference > 0.1 && wild.to_string().ends_with("each kernel is right by itself"), "{wild}");
}

#[test]
fn what_each_kind_of_op_leaves_open_is_no_fault() {
    let programs: [for<'b> fn(Tensor<'b>) -> Vec<Tensor<'b>>; 6] = [
        |x| x.eigh(true).into(),
        |x| x.svd(false).into(),
        |x| vec![x.matmul(x.transpose(&[1, 0])).apply(Op::Cholesky { lower: true })],
        |x| {
            vec![
                x.apply(Op::Fft { kind: FftKind::RealForward, lengths: [12][..].into() }).unary(UnaryOp::Log),
            ]
        },
        |x| vec![x.unary(UnaryOp::Exp).convert(ElementType::Bf16).sum(&[0, 1])],
        // Nothing is left but the rounding, and its sign.
        |x| vec![(x.sum(&[0]).sum(&[0]) - x.sum(&[1]).sum(&[0])).unary(UnaryOp::Sign)],
    ];
    for (index, body) in programs.into_iter().enumerate() {
        let program =
            Builder::function("main", &[TensorType::new(ElementType::F32, &[12, 12])], |_, x| body(x[0]));
        let outcome = run_on_random_floats(&program.unwrap(), Compiler::default());
        assert!(outcome.is_ok(), "program {index}: {outcome:?}");
    }
}

#[test]
fn a_pass_that_errs_by_a_thousandth_is_named() {
    let passes = with_pass(2, |function| {
        rebuild(function, |_, op, x| {
            Ok((*op == Op::Unary(UnaryOp::Tanh)).then(|| vec![x[0].unary(UnaryOp::Tanh) * 1.001]))
        })
    });
    let culprit = culprit(PROGRAM, Compiler::default().with_passes(&passes));
    assert!(culprit.starts_with("the pass 03-planted, after which result 0 has"), "{culprit}");
}

#[test]
fn exact_arithmetic_may_not_be_off_by_one_bit() {
    let third = "func.func @main(%x: tensor<99xf32>) -> tensor<99xf32> {
      %three = stablehlo.constant dense<3.0> : tensor<99xf32>
      %y = stablehlo.divide %x, %three : tensor<99xf32>
      return %y : tensor<99xf32>
    }";
    assert_eq!(run(third, Compiler::default()).unwrap().difference, 0.0);
    let passes = with_pass(0, |function| {
        rebuild(function, |_, op, x| {
            Ok((*op == Op::Binary(BinaryOp::Divide)).then(|| vec![x[0] * (x[1].full_like(1.0) / x[1])]))
        })
    });
    let culprit = culprit(third, Compiler::default().with_passes(&passes));
    assert!(culprit.starts_with("the pass 01-planted"), "{culprit}");
}

#[test]
fn a_kernel_in_a_loop_is_named_with_its_line() {
    let culprit =
        culprit_with(PROGRAM, "subtract", vir::Op::Binary(Binary::Subtract), vir::Op::Binary(Binary::Add));
    assert!(
        culprit.starts_with("kernel")
            && culprit.contains("(subtract over")
            && culprit.contains(") at model.mlir:13:"),
        "{culprit}"
    );
}

#[test]
fn arithmetic_in_registers_is_named_with_its_line() {
    let culprit =
        culprit_with(PROGRAM, "", vir::Op::Unary(vir::Unary::Sqrt), vir::Op::Unary(vir::Unary::Floor));
    assert!(culprit.starts_with("the code for small tensors at model.mlir:14:"), "{culprit}");
}

#[test]
fn chaos_does_not_hide_a_fault_in_a_batch() {
    let culprit = culprit_with(CHAOS, "", vir::Op::Binary(Binary::Divide), vir::Op::Binary(Binary::Min));
    assert!(culprit.starts_with("the code for small tensors at model.mlir:7:"), "{culprit}");
}
