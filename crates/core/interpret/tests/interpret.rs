//! What StableHLO's own test programs leave out: our extra ops, the open cases, and the host.

use std::cell::Cell;

use num_complex::{Complex64, c64};
use wootz_interpret::{Host, NoHost, evaluate};
use wootz_ir::ElementType::{Bf16, Bool, F32, I4, I32, U8, U32, U64};
use wootz_ir::{
    BinaryOp, Builder, Computation, Direction, Element, Literal, Op, Result, RngAlgorithm, TensorType,
    UnaryOp,
};

/// Runs `op` through a builder, so that its shape rule applies.
fn try_run(op: Op, operands: &[Literal]) -> Result<Vec<Literal>> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty().clone()).collect();
    let function = Builder::function("test", &types, |builder, x| builder.apply_many(op, x).unwrap())?;
    evaluate(&function, operands, &mut NoHost)
}

fn run(op: Op, operands: &[Literal]) -> Vec<Literal> {
    try_run(op, operands).unwrap()
}

fn vector<T: Element>(elements: &[T]) -> Literal {
    Literal::from_slice(&[elements.len()], elements).unwrap()
}

fn binary<T: Element>(op: BinaryOp, a: &[T], b: &[T]) -> Literal {
    run(Op::Binary(op), &[vector(a), vector(b)]).remove(0)
}

fn combiner(op: BinaryOp) -> Computation {
    Builder::scalar_function("combine", &[F32, F32], |_, x| vec![x[0].binary(op, x[1])]).unwrap()
}

#[track_caller]
fn assert_near(actual: &Literal, expected: &[(f64, f64)]) {
    let actual = actual.as_slice::<Complex64>().unwrap();
    assert_eq!(actual.len(), expected.len());
    for (actual, &(re, im)) in actual.iter().zip(expected) {
        assert!((actual - c64(re, im)).norm() < 1e-13, "{actual} is not {re} + {im}i");
    }
}

#[test]
fn integer_ops_are_total() {
    assert_eq!(binary(BinaryOp::Divide, &[7, i64::MIN, -7], &[0, -1, 2]), vector(&[-1, i64::MIN, -3]));
    assert_eq!(binary(BinaryOp::Divide, &[7u8], &[0]), vector(&[255u8]));
    assert_eq!(binary(BinaryOp::Remainder, &[7, i64::MIN, -7], &[0, -1, 2]), vector(&[7i64, 0, -1]));
    assert_eq!(binary(BinaryOp::Power, &[2, -1, 3, 0], &[-1, -3, 21, 0]), vector(&[0, -1, 1870418611, 1]));
    assert_eq!(binary(BinaryOp::ShiftLeft, &[1i8, 1], &[8, -1]), vector(&[0i8, 0]));
    assert_eq!(binary(BinaryOp::ShiftRightArithmetic, &[128u8, 64], &[200, 200]), vector(&[255u8, 0]));
    assert_eq!(binary(BinaryOp::MultiplyHigh, &[u64::MAX], &[u64::MAX]), vector(&[u64::MAX - 1]));
}

#[test]
fn conversions_saturate_and_round_once() {
    let floats = vector(&[f32::NAN, 1e30, -1e30, -2.9]);
    assert_eq!(run(Op::Convert(I32), std::slice::from_ref(&floats)), [vector(&[0, i32::MAX, i32::MIN, -2])]);
    assert_eq!(run(Op::Convert(I4), &[floats])[0].bytes(), [0, 7, 8, 14]);
    // Each is a tie once it has been rounded to f64.
    let above_tie = (1u64 << 60) + (1 << 36) + 1;
    assert_eq!(run(Op::Convert(F32), &[vector(&[above_tie])]), [vector(&[above_tie as f32])]);
    let [a, b, c] = [17.0, 17.0, 1e-30].map(|value| Literal::from_f64(Bf16, value));
    assert_eq!(run(Op::Fma, &[a, b, c]), [Literal::from_f64(Bf16, 290.0)]);
}

#[test]
fn extremes_order_zeros_and_keep_nans() {
    let (a, b) = ([0.0, -0.0, f32::NAN, 1.0], [-0.0, 0.0, 1.0, f32::NAN]);
    assert_eq!(binary(BinaryOp::Maximum, &a, &b), vector(&[0.0, 0.0, f32::NAN, f32::NAN]));
    assert_eq!(binary(BinaryOp::Minimum, &a, &b), vector(&[-0.0, -0.0, f32::NAN, f32::NAN]));
}

#[test]
fn special_functions_match_mpmath() {
    let cases: [(Op, &[f64], f64); 9] = [
        (Op::Unary(UnaryOp::ErfInv), &[0.25], 0.2253120550121781),
        (Op::Unary(UnaryOp::ErfInv), &[1.0 - 2f64.powi(-40)], 5.05125408524939),
        (Op::Unary(UnaryOp::Digamma), &[0.25], -4.2274535333762655),
        (Op::Unary(UnaryOp::Digamma), &[-2.25], 4.158583564657972),
        (Op::Unary(UnaryOp::BesselI1e), &[3.0], 0.19682671329730086),
        (Op::Unary(UnaryOp::BesselI1e), &[-50.0], -0.0559931238928954),
        (Op::Binary(BinaryOp::Zeta), &[2.5, 0.75], 2.491542385511935),
        (Op::Binary(BinaryOp::Zeta), &[3.0, -2.25], -61.94847488703008),
        (Op::Binary(BinaryOp::Polygamma), &[2.0, 1.5], -0.82879664423432),
    ];
    for (op, arguments, expected) in cases {
        let operands: Vec<_> = arguments.iter().map(|&argument| Literal::scalar(argument)).collect();
        let actual = run(op.clone(), &operands)[0].float_at(0).unwrap();
        assert!((actual / expected - 1.0).abs() < 2e-15, "{op:?} of {arguments:?} gave {actual}");
    }
}

#[test]
fn sums_within_functions_lose_no_digits() {
    // The true values are mpmath's for digamma, and from exact fractions for log. One last place may be missed.
    let assert_close = |actual: f64, expected: f64| {
        assert!(actual.to_bits().abs_diff(expected.to_bits()) <= 1, "{actual:e}, not {expected:e}");
    };
    for (x, expected) in
        [(0.13694583025277396, -7.674191537697262), (0.007899854558019115, -127.14890436446161)]
    {
        assert_close(
            run(Op::Unary(UnaryOp::Digamma), &[Literal::scalar(x)])[0].float_at(0).unwrap(),
            expected,
        );
    }
    let parts = [-0.4293807294538598, 0.9031235735898334].map(Literal::scalar::<f64>);
    let log = run(Op::Unary(UnaryOp::Log), &run(Op::Binary(BinaryOp::Complex), &parts));
    assert_close(run(Op::Unary(UnaryOp::Real), &log)[0].float_at(0).unwrap(), 7.318631153611324e-20);
}

#[test]
fn a_long_sum_is_accurate() {
    let op = Op::Reduce { axes: [0][..].into(), combiner: combiner(BinaryOp::Add) };
    let sum = run(op, &[vector(&[1f32; 1000]), Literal::scalar(1e8f32)]);
    assert_eq!(sum, [Literal::scalar(100_001_000f32)]);
}

#[test]
fn a_reverse_scan_starts_from_the_end() {
    let op = Op::Scan { axis: 0, reverse: true, combiner: combiner(BinaryOp::Subtract) };
    assert_eq!(run(op, &[vector(&[1f32, 2.0, 3.0]), Literal::scalar(10f32)]), [vector(&[4f32, 5.0, 7.0])]);
}

#[test]
fn a_sort_survives_a_comparator_that_is_no_order() {
    let comparator =
        Builder::scalar_function("differ", &[I32, I32], |_, x| vec![x[0].compare(Direction::Ne, x[1])]);
    let items: Vec<i32> = (0..100).collect();
    let sorted = run(Op::Sort { axis: 0, comparator: comparator.unwrap() }, &[vector(&items)]);
    let mut kept = sorted[0].as_slice::<i32>().unwrap().to_vec();
    kept.sort();
    assert_eq!(kept, items);
}

#[test]
fn factorisations_match_lapack() {
    let a = [(1.0, 2.0), (0.0, -1.0), (3.0, -1.0), (2.0, 0.0), (-2.0, 2.5), (1.0, 1.0)];
    let a = [Literal::from_slice(&[3, 2], &a.map(|(re, im)| c64(re, im))).unwrap()];

    let lu = run(Op::Lu, &a);
    assert_eq!(lu[1], vector(&[2, 1]));
    let factors = [
        (-2.0, 2.5),
        (1.0, 1.0),
        (-0.829268292682927, -0.536585365853658),
        (2.29268292682927, 1.36585365853659),
        (0.292682926829268, -0.634146341463415),
        (-0.424657534246575, -0.0342465753424658),
    ];
    assert_near(&lu[0], &factors);

    let qr = run(Op::Qr, &a);
    assert_near(&qr[1], &[(1.199007438042, 0.398014876083996), (1.89910668612949, 0.394921179055898)]);
    let q = [
        (-0.199007438041998, -0.398014876083996),
        (0.190550125091673, 0.509514464919039),
        (-0.597022314125993, 0.199007438041998),
        (-0.671067831844588, -0.248543641423921),
        (0.398014876083996, -0.497518595104995),
        (-0.422524190420666, -0.115987032664497),
    ];
    assert_near(&run(Op::HouseholderProduct, &qr)[0], &q);

    let zero = (0.0, 0.0);
    let (r00, r01, r11) =
        ((-5.02493781056044, 0.0), (-0.89553347118899, 0.696526033146992), (-2.39016135169338, 0.0));
    let product = run(Op::HouseholderMultiply { left: true, adjoint: true }, &[&qr[..], &a].concat());
    assert_near(&product[0], &[r00, r01, zero, r11, zero, zero]);

    let first_row =
        Literal::from_slice(&[1, 3], &[Complex64::ONE, Complex64::ZERO, Complex64::ZERO]).unwrap();
    let product =
        run(Op::HouseholderMultiply { left: false, adjoint: false }, &[qr, vec![first_row]].concat());
    assert_near(&vector(&product[0].as_slice::<Complex64>().unwrap()[..2]), &q[..2]);
}

#[test]
fn cholesky_marks_a_bad_pivot() {
    let a = Literal::from_slice(&[2, 2], &[4f32, 2.0, 99.0, 1.0]).unwrap();
    let upper = run(Op::Cholesky { lower: false }, &[a]);
    assert_eq!(format!("{:?}", upper[0].as_slice::<f32>().unwrap()), "[2.0, 1.0, 0.0, NaN]");
}

#[test]
fn random_bits_match_xla() {
    use RngAlgorithm::{Philox, ThreeFry};
    let cases: [(_, _, &[usize], u64, &[i128]); 6] = [
        (ThreeFry, U32, &[3, 5], 11, &[43444564, 2150618427, 3979645651, 3745730563, 1672743891, 2109414752]),
        (ThreeFry, U64, &[3], 5, &[9236835810183407956, 16087790271692313299, 18212823393184779219]),
        (ThreeFry, U8, &[5], 5, &[84, 59, 211, 3, 211]),
        (Philox, U32, &[5], 4, &[2100602697, 2847456232, 2074354647, 800269529, 1828267006]),
        (Philox, U64, &[3], 4, &[12229731395331991369, 3437131457114678231, 13465615291114923006]),
        (Philox, U8, &[5], 4, &[73, 232, 215, 217, 254]),
    ];
    for (algorithm, element, dims, counter, first) in cases {
        let results =
            run(Op::RngBits { algorithm, ty: TensorType::new(element, dims) }, &[vector(&[1u64, 2])]);
        assert_eq!(results[0], vector(&[1, counter]));
        assert_eq!((0..first.len()).flat_map(|at| results[1].integer_at(at)).collect::<Vec<_>>(), first);
    }
}

#[test]
fn a_tensor_too_large_for_memory_is_an_error() {
    let error = try_run(Op::Iota { ty: TensorType::new(U8, &[1 << 47]), axis: 0 }, &[]).unwrap_err();
    assert!(error.message.starts_with("out of memory"), "{error}");
}

/// Counts the turns of a loop that runs while the infeed gives true.
fn count_infeeds() -> Computation {
    let counter = [TensorType::scalar(I32)];
    let condition = Builder::function("more", &counter, |builder, _| {
        let infeed = Op::Infeed { types: vec![TensorType::scalar(Bool)] };
        vec![builder.apply_many(infeed, &[builder.apply(Op::AfterAll, &[])]).unwrap()[0]]
    });
    let body = Builder::function("step", &counter, |_, x| vec![x[0].binary(BinaryOp::Add, 1)]);
    let op = Op::While { condition: condition.unwrap(), body: body.unwrap() };
    Builder::function("count", &counter, |builder, x| vec![builder.apply(op, x)]).unwrap()
}

struct Feeder {
    trues: usize,
    patience: Cell<usize>,
}

impl Host for Feeder {
    fn infeed(&mut self, _: &[TensorType]) -> Result<Vec<Literal>> {
        let more = self.trues > 0;
        self.trues -= usize::from(more);
        Ok(vec![Literal::scalar(more)])
    }

    fn is_cancelled(&self) -> bool {
        self.patience.replace(self.patience.get().saturating_sub(1)) == 0
    }
}

#[test]
fn the_host_feeds_and_cancels() {
    let count = |host: &mut dyn Host| evaluate(&count_infeeds(), &[Literal::scalar(0)], host);
    assert_eq!(count(&mut Feeder { trues: 2, patience: 100.into() }).unwrap(), [Literal::scalar(2)]);
    let endless = count(&mut Feeder { trues: usize::MAX, patience: 100.into() });
    assert_eq!(endless.unwrap_err().message, "the run was cancelled");
    assert!(count(&mut NoHost).unwrap_err().message.contains("infeed"));
}

#[test]
fn a_wrong_argument_is_named() {
    let error = evaluate(&count_infeeds(), &[Literal::scalar(0f32)], &mut NoHost).unwrap_err();
    assert_eq!(error.message, "argument 0 should be a tensor<i32>, but is a tensor<f32>");
}
