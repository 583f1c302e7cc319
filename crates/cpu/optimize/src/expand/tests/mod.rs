//! The structural expansions must give what the interpreter gives for the ops that they replace.

mod empty;
mod fft;
mod linalg;
mod rng;
mod scalar_functions;
mod window;

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{BinaryOp, Builder, Computation, ElementType, Literal, Op, Result, TensorType};

use crate::{Options, optimize};

type Pass = fn(&Computation) -> Result<Computation>;

/// A tensor whose real parts and imaginary parts are drawn in turn from `next`.
pub fn generate(element: ElementType, dims: &[usize], mut next: impl FnMut() -> f64) -> Literal {
    let part = element.real();
    Literal::build(TensorType::new(element, dims), |bytes| {
        for slot in bytes.chunks_mut(part.bytes()) {
            slot.copy_from_slice(Literal::from_f64(part, next()).bytes());
        }
    })
    .unwrap()
}

fn uniform(rng: &mut fastrand::Rng, element: ElementType, dims: &[usize]) -> Literal {
    generate(element, dims, || rng.f64() * 2.0 - 1.0)
}

/// Small whole numbers, which tie often and add exactly.
fn whole(rng: &mut fastrand::Rng, element: ElementType, dims: &[usize]) -> Literal {
    generate(element, dims, || rng.i32(-3..8).into())
}

/// The real and imaginary parts of the elements, in order.
fn numbers(literal: &Literal) -> Vec<f64> {
    let part = literal.ty().element.real();
    let parts = TensorType::new(part, &[literal.bytes().len() / part.bytes()]);
    let parts = Literal::from_bytes(parts, literal.bytes()).unwrap();
    let number = |at| parts.float_at(at).or(parts.integer_at(at).map(|integer| integer as f64)).unwrap();
    (0..parts.ty().count()).map(number).collect()
}

fn binary(op: BinaryOp, element: ElementType) -> Computation {
    Builder::combiner(op, element).unwrap()
}

/// A function that applies `op` to its parameters.
pub fn wrap(op: &Op, operands: &[Literal]) -> Computation {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty().clone()).collect();
    Builder::function("main", &types, |builder, x| builder.apply_many(op.clone(), x).unwrap()).unwrap()
}

pub fn run(function: &Computation, arguments: &[Literal]) -> Vec<Literal> {
    evaluate(function, arguments, &mut NoHost).unwrap()
}

/// The ops of a function and of those nested in it.
fn ops(function: &Computation) -> Vec<Op> {
    let with_nested =
        |op: &Op| [vec![op.clone()], op.computations().into_iter().flat_map(ops).collect()].concat();
    function.nodes().iter().flat_map(|node| with_nested(&node.op)).collect()
}

/// Expands `op`, checks that the results keep their bits, and gives the expansion.
fn check_exact(pass: Pass, op: &Op, operands: &[Literal]) -> Computation {
    let original = wrap(op, operands);
    let expanded = pass(&original).unwrap();
    assert_eq!(run(&expanded, operands), run(&original, operands), "{op:?} of {operands:?}");
    let core = optimize(&original, &Options::default()).unwrap();
    assert_eq!(run(&core, operands), run(&original, operands), "optimized {op:?} of {operands:?}");
    expanded
}

/// Expands `op` away, and checks its results.
fn check_close(pass: Pass, op: &Op, operands: &[Literal], ulps: f64) {
    assert!(!ops(&check_results(pass, op, operands, ulps)).contains(op));
}

/// Checks each result to within `ulps` of its norm, and gives the expansion. NaNs must be in the same places.
fn check_results(pass: Pass, op: &Op, operands: &[Literal], ulps: f64) -> Computation {
    let original = wrap(op, operands);
    // Small cases go through every pass, to show that the later ones take what this one emits.
    let is_small = operands[0].ty().count() <= 12;
    let expanded = if is_small { optimize(&original, &Options::default()) } else { pass(&original) }.unwrap();
    for (actual, expected) in run(&expanded, operands).iter().zip(run(&original, operands)) {
        let context = format!("{op:?} of {operands:?}\ngives {actual:?}\n  not {expected:?}");
        let Some(format) = expected.ty().element.real().float_format() else {
            assert!(*actual == expected, "{context}");
            continue;
        };
        let (actual, expected) = (numbers(actual), numbers(&expected));
        assert!(actual.iter().zip(&expected).all(|(a, b)| a.is_nan() == b.is_nan()), "{context}");
        let pairs = actual.iter().zip(&expected).filter(|(a, _)| !a.is_nan());
        let (error, norm) =
            pairs.fold((0f64, 0f64), |(error, norm), (a, b)| (error.hypot(a - b), norm.hypot(*b)));
        let ulp = norm * 0.5f64.powi(format.mantissa_bits as i32);
        assert!(error <= ulps * ulp, "{} ulps: {context}", error / ulp);
    }
    expanded
}
