//! Work that threads share, on pools of any size.

use wootz_abi::{MOST_WORKERS, Role};
use wootz_engine::{Connections, Executable};
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{
    BinaryOp, Builder, Computation, Dims, ElementType, IndexingAxes, Literal, Op, Tensor, TensorType,
};
use wootz_runtime::ThreadPool;

use crate::native;

/// `X` in the body stands for the type of the parameter `%x`, and of the result `%y`.
fn program(ty: &str, body: &str) -> Computation {
    let text = format!("func.func @main(%x: X) -> X {{\n{body}\nreturn %y : X\n}}")
        .replace('X', &format!("tensor<{ty}>"));
    wootz_stablehlo::parse("threads.mlir", text.as_bytes()).unwrap().specialize("main", &[]).unwrap()
}

/// Small whole numbers, with which every sum is exact.
fn argument(ty: &TensorType) -> Literal {
    let mut rng = fastrand::Rng::with_seed(1);
    let numbers = (0..ty.count()).map(|_| rng.i32(-99..99));
    match ty.element.is_float() {
        true => Literal::from_slice(&ty.dims, &Vec::from_iter(numbers.map(|number| number as f32))),
        false => Literal::from_slice(&ty.dims, &Vec::from_iter(numbers)),
    }
    .unwrap()
}

/// Runs it on each pool, and returns the code and the result that they agree on.
fn on_any_pool(function: &Computation, input: &[Literal]) -> (Executable, Vec<Literal>) {
    let code = native::compile(function, &native::options()).unwrap();
    let alone = code.run_literals(input, Connections::default()).unwrap();
    for threads in [3, 48, MOST_WORKERS] {
        let pool = ThreadPool::new(threads);
        assert_eq!(pool.threads(), threads);
        for _ in 0..3 {
            let shared =
                code.run_literals(input, Connections { pool: Some(&pool), ..Connections::default() });
            assert!(shared.unwrap() == alone, "{threads} threads give other bits");
        }
    }
    (code, alone)
}

fn most_chunks(code: &Executable) -> usize {
    code.native().unwrap().manifest().kernels.iter().map(|kernel| kernel.chunks).max().unwrap()
}

/// Checks that it keeps a large pool busy, and that a small one pays only for its own threads.
fn check_workspaces(function: &Computation) {
    let (code, _) = on_any_pool(function, &[argument(function.ty(function.parameters()[0]))]);
    let workers = most_chunks(&code).min(MOST_WORKERS);
    assert!(workers > 32, "there is work for {workers}");
    let allocations = &code.native().unwrap().manifest().allocations;
    let workspaces = allocations.iter().find(|each| matches!(each.role, Role::Workspaces { .. })).unwrap();
    assert_eq!(workspaces.bytes_for(2) * workers / 2, workspaces.bytes);
}

const SORT: &str = r#"%y = "stablehlo.sort"(%x) <{dimension = -1 : i64, is_stable = true}> ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }) : (X) -> X"#;

#[test]
fn sorts_of_rows() {
    check_workspaces(&program("512x1000xi32", SORT));
}

#[test]
fn products() {
    check_workspaces(&program(
        "1280x1280xf32",
        "%y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1] : (X, X) -> X",
    ));
}

#[test]
fn bands() {
    let body = "%zero = stablehlo.constant dense<0.0> : tensor<f32>
        %e = stablehlo.sine %x : X
        %sum = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1] : (X, tensor<f32>) -> tensor<8192xf32>
        %wide = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<8192xf32>) -> X
        %y = stablehlo.divide %e, %wide : X";
    check_workspaces(&program("8192x1024xf32", body));
}

/// Checks it against the interpreter too, and returns into how many chunks it is cut.
fn check_values(function: &Computation) -> usize {
    let input = [argument(function.ty(function.parameters()[0]))];
    let (code, found) = on_any_pool(function, &input);
    assert!(found == evaluate(function, &input, &mut NoHost).unwrap());
    most_chunks(&code)
}

#[test]
fn one_long_sort() {
    assert!(check_values(&program("100003xi32", SORT)) > 1);
}

/// Scatters into 60 elements, which the argument's elements often miss. `operands` makes the tensor and the updates.
fn scatter_chunks(op: BinaryOp, element: ElementType, operands: impl Fn(Tensor) -> [Tensor; 2]) -> usize {
    let function =
        Builder::function("main", &[TensorType::new(ElementType::I32, &[531, 101])], |builder, x| {
            let [tensor, updates] = operands(x[0].reverse(&[1]).convert(element));
            let combiner = Builder::combiner(op, element).unwrap();
            let scatter = Op::Scatter { axes: IndexingAxes::of_vector(2), combiner };
            vec![builder.apply(scatter, &[tensor.at(0, 0).slice_axis(0, 0..60), x[0], updates])]
        });
    check_values(&function.unwrap())
}

#[test]
fn a_scatter_is_shared_if_its_order_cannot_matter() {
    use BinaryOp::*;
    use ElementType::*;
    for (op, element) in
        [(Add, I32), (Multiply, I64), (Maximum, I16), (Minimum, U32), (And, I32), (Xor, I32), (Maximum, F32)]
    {
        assert!(scatter_chunks(op, element, |x| [x, x]) > 1, "{op:?} of {element}");
    }
    assert!(scatter_chunks(Add, F32, |x| [x.full_like(0.0), x.full_like(1.0)]) > 1);

    assert_eq!(scatter_chunks(Subtract, I32, |x| [x, x]), 1);
    assert_eq!(scatter_chunks(Add, F32, |x| [x, x * 0.1]), 1);
    assert_eq!(scatter_chunks(Add, F32, |x| [x.full_like(0.0), x.full_like(0.1)]), 1);
    assert_eq!(scatter_chunks(Add, F32, |x| [x.full_like(16_777_200.0), x.full_like(1.0)]), 1);
}

#[test]
fn a_scatter_of_rows_is_shared_too() {
    let function =
        Builder::function("main", &[TensorType::new(ElementType::I32, &[9001, 19])], |builder, x| {
            let (first, all) = (Dims::from(&[0][..]), x[0].convert(ElementType::F32));
            let axes = IndexingAxes {
                window: [1][..].into(),
                collapsed: first.clone(),
                operand_batch: Dims::new(),
                indices_batch: Dims::new(),
                indexed: first,
                index_vector: 1,
            };
            let combiner = Builder::combiner(BinaryOp::Maximum, ElementType::F32).unwrap();
            let scatter = Op::Scatter { axes: Box::new(axes), combiner };
            vec![builder.apply(scatter, &[all.slice_axis(0, 0..60), x[0].at(1, 3), all])]
        });
    assert!(check_values(&function.unwrap()) > 1);
}

fn running_sum(length: usize, reverse: bool) -> Computation {
    let sum = Builder::function("main", &[TensorType::new(ElementType::F32, &[1, length])], |builder, x| {
        let combiner = Builder::combiner(BinaryOp::Add, ElementType::F32).unwrap();
        vec![builder.apply(Op::Scan { axis: 1, reverse, combiner }, &[x[0], x[0].scalar_like(5.0)])]
    });
    sum.unwrap()
}

#[test]
fn one_long_running_sum() {
    let is_shared = native::options().machine.vector_bytes >= 32;
    for (length, reverse) in [(1 << 15, false), (45_001, true)] {
        assert_eq!(check_values(&running_sum(length, reverse)) > 1, is_shared);
    }
}

#[test]
fn a_shared_running_sum_is_accurate_and_never_falls() {
    // Most terms are too small to move the sum, so any difference in rounding between two parts would show.
    let mut rng = fastrand::Rng::with_seed(1);
    let terms =
        Vec::from_iter((0..1_000_003).map(|_| if rng.u8(..) < 8 { rng.f32() } else { 1e-7 * rng.f32() }));
    let input = [Literal::from_slice(&[1, terms.len()], &terms).unwrap()];
    let (_, found) = on_any_pool(&running_sum(terms.len(), false), &input);
    let sums = found[0].as_slice::<f32>().unwrap();
    assert!(sums.is_sorted());
    let mut exact = 5.0;
    for (&term, &sum) in terms.iter().zip(sums) {
        exact += f64::from(term);
        assert!((f64::from(sum) - exact).abs() <= 8.0 * f64::from(f32::EPSILON) * exact, "{sum} for {exact}");
    }
}

/// The parts write one tensor, and the middle one writes it over its own operand while the others run.
#[test]
fn parts_of_a_concatenation_run_side_by_side_over_an_operand() {
    for (dims, axis) in [([370, 2], 0), ([2, 370], 1), ([90_000, 2], 0), ([2, 90_000], 1)] {
        let (input, length) = ([argument(&TensorType::new(ElementType::F32, &dims))], dims[axis]);
        let function = Builder::function("main", &[input[0].ty().clone()], |builder, x| {
            let half = x[0].slice_axis(axis, 0..length / 2);
            let operand = builder.concatenate(&[half + half, half * half], axis);
            let (first, last) = (length / 3, length * 2 / 3);
            let parts = [(x[0], 0..first), (operand, first..last), (x[0], last..length)]
                .map(|(whole, range)| whole.slice_axis(axis, range));
            // With this, no part can start before the operand is whole.
            let zero = builder.constant(Literal::from_integer(ElementType::F32, 0));
            let greatest = operand.reduce(BinaryOp::Maximum, zero, &[0, 1]);
            vec![builder.concatenate(&parts.map(|part| part * greatest.broadcast(&part.dims(), &[])), axis)]
        })
        .unwrap();
        let expected = evaluate(&function, &input, &mut NoHost).unwrap();
        let mut kernels = Vec::new();
        for machine in native::machines() {
            let code = native::compile(&function, &native::Options::new(machine)).unwrap();
            assert!(native::run(&code, &input).unwrap() == expected, "{dims:?} on {machine:?}");
            kernels.extend(native::kernel_names(&code));
        }
        assert!(kernels.iter().any(|name| name.contains("beside")), "{dims:?}: {kernels:?}");
    }
}
