//! Holds each function to its limit on every instruction set that this processor runs.
//!
//! `WOOTZ_LONG=1` takes a hundred times the samples, and searches `f32` exhaustively.
//! `--nocapture` shows the worst errors.

mod exact;
mod reference;
mod samples;
mod search;

use wootz_jit::{ALL_ISAS, Jit};
use wootz_maths::Function::{self, *};
use wootz_maths::{Linkage, apply};
use wootz_vir::{Effort, Isa, Machine, Scalar, V};

use crate::reference::Reference;

wootz_jit::report_unsupported_isas!();

const LIMIT: f64 = 2.0;

const APPROXIMATE: [Function; 25] = [
    Exp, Exp2, Expm1, Log, Log2, Log1p, Logistic, Sin, Cos, Tan, Tanh, Asin, Acos, Atan, Sinh, Cosh, Asinh,
    Acosh, Atanh, Erf, Erfc, Cbrt, Rsqrt, Pow, Atan2,
];

/// The arguments of one evaluation. Those that a function does not take are ignored.
type Arguments = [f64; 3];

/// Maps `rows` by `emit`, `lanes` at a time, if this processor runs `isa`. It compiles in any case.
fn map<I: Copy, O: Copy + Default>(
    (isa, lanes): (Isa, usize),
    [from, to]: [Scalar; 2],
    rows: &[[I; 3]],
    emit: impl for<'b> Fn(&[V<'b>]) -> V<'b>,
) -> Option<Vec<O>> {
    assert_eq!([size_of::<I>(), size_of::<O>()], [from.bytes(), to.bytes()]);
    let padded = rows.len().next_multiple_of(lanes);
    let jit = Jit::kernel(isa, Effort::Full, 4, |b, pointers| {
        b.counted(b.index(0)..b.index(padded as i64), lanes as i64, &[], |row, _| {
            let load =
                |column: usize| pointers[column].offset(row * from.bytes() as i64).load(from.lanes(lanes));
            let arguments = [0, 1, 2].map(load);
            pointers[3].offset(row * to.bytes() as i64).store(emit(&arguments));
            Vec::new()
        });
    });
    jit.runs_here().then(|| {
        let column =
            |index: usize| rows.iter().cycle().take(padded).map(|row| row[index]).collect::<Vec<_>>();
        let (mut columns, mut results) = ([0, 1, 2].map(column), vec![O::default(); padded]);
        let [x, y, z] = columns.each_mut().map(|column| column.as_mut_ptr().cast());
        // SAFETY: the kernel touches `padded` elements of each array, whose types were checked above.
        unsafe { jit.run(&[x, y, z, results.as_mut_ptr().cast()]) };
        results.truncate(rows.len());
        results
    })
}

/// [`map`] for one of the functions.
fn results(
    function: Function,
    scalar: Scalar,
    rows: &[Arguments],
    shape: (Isa, usize),
    linkage: Linkage,
) -> Option<Vec<f64>> {
    let arity = match function {
        Fma => 3,
        Pow | Atan2 | Remainder => 2,
        _ => 1,
    };
    if scalar == Scalar::F64 {
        return map(shape, [scalar; 2], rows, |x| apply(function, &x[..arity], linkage));
    }
    let singles: Vec<_> = rows.iter().map(|row| row.map(|x| x as f32)).collect();
    let results: Vec<f32> = map(shape, [scalar; 2], &singles, |x| apply(function, &x[..arity], linkage))?;
    Some(results.into_iter().map(f64::from).collect())
}

/// The results for each instruction set that runs here, which are checked not to depend on the lane count.
fn evaluate(function: Function, scalar: Scalar, rows: &[Arguments]) -> Vec<(Isa, Vec<f64>)> {
    let run = |shape, linkage| results(function, scalar, rows, shape, linkage);
    let on = |isa| {
        let vector = run((isa, Machine::of(isa).vector_bytes / scalar.bytes()), Linkage::Inline)?;
        for lanes in if samples::is_long() { &[1, 3, 32][..] } else { &[1] } {
            for ((row, &x), y) in rows.iter().zip(&vector).zip(run((isa, *lanes), Linkage::Shared)?) {
                assert!(
                    same(x, y),
                    "{function:?}{row:?} in {scalar:?} on {isa:?}: {x:e}, but {y:e} in {lanes} lanes"
                );
            }
        }
        Some((isa, vector))
    };
    ALL_ISAS.into_iter().filter_map(on).collect()
}

fn same(x: f64, y: f64) -> bool {
    x.to_bits() == y.to_bits() || x.is_nan() && y.is_nan()
}

fn check_limit(scalar: Scalar, count: usize) {
    let mut failures = Vec::new();
    for function in APPROXIMATE {
        let mut rows = samples::for_function(function, scalar, count);
        if samples::is_long() && scalar == Scalar::F32 && !matches!(function, Pow | Atan2) {
            rows.extend(
                Isa::available().into_iter().flat_map(|isa| search::hardest_arguments(function, isa)),
            );
        }
        let expected: Vec<_> = rows.iter().map(|&row| Reference::new(function, scalar, row)).collect();
        for (isa, results) in evaluate(function, scalar, &rows) {
            let errors = expected.iter().zip(&results).map(|(expected, &found)| expected.error(found));
            let (at, worst) = errors.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            let [x, y, _] = rows[at];
            let report = format!(
                "{function:?} {scalar:?} {isa:?}: {worst:.2} ULP: ({x:e}, {y:e}) gave {:e}",
                results[at]
            );
            println!("{report}");
            failures.extend((worst > LIMIT).then_some(report));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn f32_is_within_the_limit() {
    check_limit(Scalar::F32, 20_000);
}

#[test]
fn f64_is_within_the_limit() {
    check_limit(Scalar::F64, 600);
}

/// Two threads may compute one row among different neighbours, so even the sign of a NaN counts here.
#[test]
fn a_lane_has_the_same_bits_among_any_neighbours() {
    let functions = APPROXIMATE.into_iter().chain([Remainder, Fma]);
    for (function, scalar) in functions.flat_map(|f| [(f, Scalar::F32), (f, Scalar::F64)]) {
        let mut sampler = samples::Sampler::new(scalar);
        let special = sampler.special();
        let mixed = sampler.rows(2048, |s| [(); 3].map(|()| s.one_of(&special)));
        for isa in Isa::available() {
            let lanes = Machine::of(isa).vector_bytes / scalar.bytes();
            let alone = mixed.iter().flat_map(|row| std::iter::repeat_n(row, lanes));
            let rows = Vec::from_iter(mixed.iter().chain(alone).copied());
            let found = results(function, scalar, &rows, (isa, lanes), Linkage::Inline).unwrap();
            let (among_others, alone) = found.split_at(mixed.len());
            for (at, row) in mixed.iter().enumerate() {
                let [x, y] = [among_others[at], alone[at * lanes + at % lanes]].map(f64::to_bits);
                assert!(x == y, "{function:?}{row:?} in {scalar:?} on {isa:?}: {x:#x}, but {y:#x} alone");
            }
        }
    }
}

#[test]
fn powers_with_a_constant_exponent_are_within_the_limit() {
    let shapes = [(1, Linkage::Shared), (4, Linkage::Inline)];
    for (y, (lanes, linkage)) in [-0.999, -0.75, -0.2, -1e-9, 0.0, 0.25, 1.0 / 3.0, 0.7, 0.999]
        .into_iter()
        .zip(shapes.into_iter().cycle())
    {
        let mut sampler = samples::Sampler::new(Scalar::F64);
        let mut rows = sampler.rows(150, |s| [s.spread(-1074.0, 1024.0).abs(), y, 0.0]);
        rows.extend(sampler.rows(150, |s| [s.spread(-2.0, 2.0).abs(), y, 0.0]));
        rows.extend(
            [0.0, -0.0, -2.0, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]
                .map(|x| [x, y, 0.0]),
        );
        let expected: Vec<_> = rows.iter().map(|&row| Reference::new(Pow, Scalar::F64, row)).collect();
        for isa in Isa::available() {
            let power = |rows: &[Arguments]| -> Vec<f64> {
                map((isa, lanes), [Scalar::F64; 2], rows, |x| apply(Pow, &[x[0], x[0].like(y)], linkage))
                    .unwrap()
            };
            for ((row, expected), found) in rows.iter().zip(&expected).zip(power(&rows)) {
                assert!(expected.error(found) <= LIMIT, "{row:?} on {isa:?} gave {found:e}");
            }
            if y == 0.25 {
                let roots = Vec::from_iter((1..5000).map(f64::from));
                assert_eq!(power(&Vec::from_iter(roots.iter().map(|root| [root.powi(4); 3]))), roots);
            }
        }
    }
}
