//! Eigenvalues and singular values. Vectors are not unique, so the results are held to their definition.

use wootz::num_complex::Complex64;
use wootz_engine::Executable;
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::ElementType::{C64, C128, F32, F64};
use wootz_ir::{Builder, ElementType, Literal, Op, Tensor, TensorType};

use crate::native;

/// Makes the matrices of a test from a batch of random ones.
type Shape = for<'b> fn(Tensor<'b>) -> Tensor<'b>;

const SHAPES: [Shape; 6] = [
    |x| x,
    |x| x.full_like(0.0),
    |x| x.full_like(1.0),
    // Repeated values, and squares that would overflow or vanish.
    |x| identity(x) * 3.0 + x * 1e-9,
    |x| x * 1e30,
    |x| x * 1e-30,
];

fn apply(operands: &[Literal], body: impl for<'b> FnOnce(&[Tensor<'b>]) -> Vec<Tensor<'b>>) -> Vec<Literal> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty().clone()).collect();
    evaluate(&Builder::function("main", &types, |_, x| body(x)).unwrap(), operands, &mut NoHost).unwrap()
}

fn identity(like: Tensor) -> Tensor {
    let [i, j] = [1, 2].map(|axis| like.builder().iota(ElementType::I32, &like.dims(), axis));
    i.eq(j).select(like.full_like(1.0), 0.0)
}

fn adjoint(x: Tensor) -> Tensor {
    x.transpose(&[0, 2, 1]).conj()
}

fn norm(x: Tensor) -> Tensor {
    (x * x.conj()).real().sum(&[0, 1, 2]).sqrt()
}

/// How far the columns are from orthonormal.
fn skew(x: Tensor) -> Tensor {
    let gram = adjoint(x).matmul(x);
    norm(gram - identity(gram)) / norm(identity(gram))
}

/// How far `left diag(values) right` is from `a`.
fn residual<'b>(a: Tensor<'b>, left: Tensor<'b>, values: Tensor<'b>, right: Tensor<'b>) -> Tensor<'b> {
    let (left, right) = (left.slice_axis(2, 0..values.dims()[1]), right.slice_axis(1, 0..values.dims()[1]));
    norm((left * values.broadcast(&left.dims(), &[0, 2])).matmul(right) - a) / norm(a).max(1e-300)
}

/// Runs `op` on each engine, for matrices of each of `SHAPES`. `errors` is given the matrices and the
/// results, all widened.
fn check(
    op: Op,
    ty: TensorType,
    errors: impl for<'b> Fn(&[Tensor<'b>]) -> Vec<Tensor<'b>>,
    is_ordered: impl Fn(&[Literal]) -> bool,
) {
    let function =
        Builder::function("main", std::slice::from_ref(&ty), |b, x| b.apply_many(op.clone(), x).unwrap());
    let mut rng = fastrand::Rng::with_seed(ty.count() as u64);
    let random = Vec::from_iter((0..ty.count()).map(|_| Complex64::new(rng.f64() - 0.5, rng.f64() - 0.5)));
    let random = [Literal::from_slice(&ty.dims, &random).unwrap()];
    let epsilon = if ty.element.real() == F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let bound = epsilon * (4.0 + 3.0 * (ty.dims[1].max(ty.dims[2]) as f64).sqrt());
    let function = function.unwrap();
    let engines = [
        ("native", native::compile(&function, &native::options())),
        ("interpreted", Executable::interpreted(&function)),
    ];
    for (engine, executable) in engines {
        let executable = executable.unwrap();
        for (case, shape) in SHAPES.iter().enumerate() {
            let a = apply(&random, |x| vec![shape(x[0]).convert(ty.element)]);
            let results = native::run(&executable, &a).unwrap();
            assert!(is_ordered(&results), "{op:?} of {ty}, case {case}, {engine}: {results:?}");
            let all = [a, results].concat();
            for error in apply(&all, |x| errors(&Vec::from_iter(x.iter().map(|x| x.convert(C128))))) {
                let error = error.float_at(0).unwrap();
                assert!(error <= bound, "{op:?} of {ty}, case {case}, {engine}: {} epsilon", error / epsilon);
            }
        }
        let infinite =
            apply(&random, |x| vec![identity(x[0]).eq(0.0).select(x[0], f64::INFINITY).convert(ty.element)]);
        let results = native::run(&executable, &infinite).unwrap();
        let numbers = apply(&results, |x| x.iter().map(|&x| x.eq(x)).collect());
        assert!(numbers.iter().all(|is_number| !is_number.bytes().contains(&1)), "{results:?}");
    }
}

fn is_sorted(values: &Literal, in_order: fn(f64, f64) -> bool) -> bool {
    let (count, at) = (values.ty().dims[1], |position| values.float_at(position).unwrap());
    (1..values.ty().count()).all(|next| next % count == 0 || in_order(at(next - 1), at(next)))
}

#[test]
fn eigenvectors_are_orthonormal_and_give_the_matrix_back() {
    for (element, batch, order, lower) in [
        (F32, 1, 1, true),
        (F64, 3, 2, false),
        (F32, 37, 3, true),
        (C64, 2, 6, false),
        (C128, 2, 17, true),
        (C64, 11, 7, true),
        (F64, 9, 12, false),
        (F32, 1, 40, false),
    ] {
        check(
            Op::Eigh { lower },
            TensorType::new(element, &[batch, order, order]),
            |x| {
                let [i, j] = [1, 2].map(|axis| x[0].builder().iota(ElementType::I32, &x[0].dims(), axis));
                let triangle = if lower { i.gt(j) } else { i.lt(j) }.select(x[0], 0.0);
                let a = i.eq(j).select(x[0].real().convert(C128), triangle + adjoint(triangle));
                vec![skew(x[1]), residual(a, x[1], x[2], adjoint(x[1]))]
            },
            |results| is_sorted(&results[1], |a, b| a <= b),
        );
    }
}

#[test]
fn singular_vectors_are_orthonormal_and_give_the_matrix_back() {
    for (element, dims, full) in [
        (F64, [1, 1, 1], true),
        (F32, [21, 3, 3], false),
        (F64, [2, 5, 1], true),
        (C64, [2, 2, 7], true),
        (C128, [2, 23, 14], false),
        (C64, [9, 5, 8], true),
        (F64, [5, 32, 11], true),
        (F32, [19, 6, 1], false),
        (F32, [1, 35, 50], true),
    ] {
        check(
            Op::Svd { full },
            TensorType::new(element, &dims),
            |x| vec![skew(x[2]), skew(adjoint(x[3])), residual(x[0], x[2], x[1], x[3])],
            |results| is_sorted(&results[0], |a, b| a >= b && b >= 0.0),
        );
    }
}
