//! The generated factorisations and solves, at sizes around their groups of rows, lines and tiles.

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{Builder, ElementType, Literal, Op, TensorType, Transposition, TriangularSolve};

use crate::native::{self, Options};

const ROUTINES: [&str; 5] = ["cholesky", "lu", "qr", "householder", "triangular_solve"];
const OBLONG: [[usize; 2]; 9] =
    [[1, 70], [70, 1], [3, 9], [20, 7], [6, 21], [75, 35], [34, 90], [32, 33], [33, 32]];
const ORDERS: [usize; 7] = [9, 15, 16, 17, 33, 66, 83];
/// In the cache, in lanes, and on the invented machine by panels.
const EACH_METHOD: [[usize; 3]; 3] = [[1, 21, 19], [9, 19, 19], [1, 50, 41]];
const ELEMENTS: [ElementType; 2] = [ElementType::F32, ElementType::F64];

/// A batch of matrices whose entries are `entry(row, column)`.
fn matrices(element: ElementType, dims: [usize; 3], mut entry: impl FnMut(usize, usize) -> f64) -> Literal {
    Literal::build(TensorType::new(element, &dims), |bytes| {
        for (at, slot) in bytes.chunks_mut(element.bytes()).enumerate() {
            slot.copy_from_slice(
                Literal::from_f64(element, entry(at / dims[2] % dims[1], at % dims[2])).bytes(),
            );
        }
    })
    .unwrap()
}

/// One triangle with a large diagonal. The other is NaN, which shows if it is read.
fn triangles(
    rng: &mut fastrand::Rng,
    element: ElementType,
    batch: usize,
    order: usize,
    lower: bool,
) -> Literal {
    matrices(element, [batch, order, order], |i, j| match i == j {
        true => 4.0 + rng.f64(),
        false if (i > j) == lower => (rng.f64() - 0.5) * 4.0 / order as f64,
        false => f64::NAN,
    })
}

/// Runs all the cases as one program on each instruction set, and compares with the interpreter: integers
/// and NaNs exactly, and the rest to within `ulps` of each result's norm.
fn check(cases: &[(Op, Vec<Literal>)], ulps: f64) {
    let arguments = Vec::from_iter(cases.iter().flat_map(|case| case.1.clone()));
    let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty().clone()));
    let function = Builder::function("main", &types, |builder, mut x| {
        let mut apply = |(op, operands): &(Op, Vec<_>)| {
            builder.apply_many(op.clone(), x.split_off(..operands.len()).unwrap()).unwrap()
        };
        cases.iter().flat_map(&mut apply).collect()
    })
    .unwrap();
    let expected = evaluate(&function, &arguments, &mut NoHost).unwrap();
    for machine in native::machines() {
        let options = Options::new(machine);
        let compiled = native::compile(&function, &options).unwrap();
        let is_routine = |name: &str| name.split_once(" of").is_some_and(|(op, _)| ROUTINES.contains(&op));
        let routines = native::kernel_names(&compiled).iter().filter(|name| is_routine(name)).count();
        assert_eq!(routines, cases.len(), "on {machine:?}");
        let results = native::run(&compiled, &arguments).unwrap();
        for ((actual, expected), &value) in results.iter().zip(&expected).zip(function.results()) {
            let context =
                format!("{machine:?}: {:?} to {}", function.producer(value).unwrap().op, actual.ty());
            let Some(format) = expected.ty().element.float_format() else {
                assert_eq!(actual, expected, "{context}");
                continue;
            };
            let (mut error, mut norm) = (0f64, 0f64);
            for at in 0..expected.ty().count() {
                let [a, b] = [actual, expected].map(|x| x.float_at(at).unwrap());
                assert_eq!(a.is_nan(), b.is_nan(), "{context}, at {at}");
                (error, norm) = if b.is_nan() { (error, norm) } else { (error.hypot(a - b), norm.hypot(b)) };
            }
            let bound = ulps * norm * 0.5f64.powi(format.mantissa_bits as i32);
            assert!(error <= bound, "{context}: {error:e} is over {bound:e}");
        }
    }
}

#[test]
fn cholesky() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut cases = Vec::new();
    for (order, element) in ORDERS.into_iter().flat_map(|order| ELEMENTS.map(|element| (order, element))) {
        let (lower, batch) = (rng.bool(), rng.usize(1..4));
        cases.push((Op::Cholesky { lower }, vec![triangles(rng, element, batch, order, lower)]));
    }
    check(&cases, 2.0);
}

#[test]
fn a_bad_pivot_gives_nan_from_there_on() {
    for (batch, order, bad) in [(1, 9, 0), (1, 12, 11), (1, 40, 21), (8, 12, 5), (1, 270, 100)] {
        let entry = |i, j| if i != j { 0.01 } else { f64::from(i != bad) };
        let a = [matrices(ElementType::F64, [batch, order, order], entry)];
        let function = Builder::function("main", &[a[0].ty().clone()], |_, x| {
            vec![x[0].apply(Op::Cholesky { lower: true })]
        });
        let compiled = native::compile(&function.unwrap(), &native::options());
        let l = native::run(&compiled.unwrap(), &a).unwrap().remove(0);
        assert!((0..order).all(|j| l.float_at(j * (order + 1)).unwrap().is_nan() == (j >= bad)));
    }
}

#[test]
fn triangular_solve() {
    let rng = &mut fastrand::Rng::with_seed(2);
    let mut counts = [1, 2, 7, 8, 16, 31, 33, 35, 64, 67, 130].into_iter().cycle();
    let (mut orders, mut cases) = (ORDERS.into_iter().chain([131]).cycle(), Vec::new());
    for (flags, &transposition) in (0..8).flat_map(|flags| Transposition::ALL.iter().map(move |t| (flags, t)))
    {
        let [left_side, lower, unit_diagonal] = [1, 2, 4].map(|bit| flags & bit != 0);
        let (element, batch, order) = (ELEMENTS[rng.usize(..2)], rng.usize(1..3), orders.next().unwrap());
        let count = if order > 128 { 129 } else { counts.next().unwrap() };
        let dims = if left_side { [batch, order, count] } else { [batch, count, order] };
        let operands =
            vec![triangles(rng, element, batch, order, lower), matrices(element, dims, |_, _| rng.f64())];
        cases.push((
            Op::TriangularSolve(TriangularSolve { left_side, lower, unit_diagonal, transposition }),
            operands,
        ));
    }
    check(&cases, 4.0);
}

#[test]
fn lu() {
    let rng = &mut fastrand::Rng::with_seed(3);
    let mut cases = Vec::new();
    for [rows, columns] in ORDERS.map(|order| [order; 2]).into_iter().chain(OBLONG) {
        cases.extend(ELEMENTS.map(|element| {
            (Op::Lu, vec![matrices(element, [rng.usize(1..3), rows, columns], |_, _| rng.f64() - 0.5)])
        }));
    }
    check(&cases, 40.0);
}

#[test]
fn lu_is_exact_on_ties_and_zero_columns() {
    let entries: [fn(usize, usize) -> f64; 4] =
        [|_, _| 49.0, |_, _| 0.0, |i, j| if i <= j { -2.0 } else { 0.0 }, |i, j| f64::from(i + j == 18)];
    for dims in EACH_METHOD {
        check(&entries.map(|entry| (Op::Lu, vec![matrices(ElementType::F64, dims, entry)])), 0.0);
    }
}

/// Well conditioned, so that the factors are as well determined as the matrix.
fn dominant(rng: &mut fastrand::Rng, element: ElementType, dims: [usize; 3], scale: f64) -> Literal {
    let diagonal = (dims[1].max(dims[2]) as f64).sqrt();
    matrices(element, dims, |i, j| {
        scale * (rng.f64() - 0.5 + if i == j { diagonal.copysign(rng.f64() - 0.5) } else { 0.0 })
    })
}

#[test]
fn qr() {
    let rng = &mut fastrand::Rng::with_seed(4);
    let mut cases = Vec::new();
    for [rows, columns] in ORDERS.map(|order| [order; 2]).into_iter().chain(OBLONG).chain([[3000, 19]]) {
        let batch = rng.usize(1..3);
        cases.extend(
            ELEMENTS.map(|element| (Op::Qr, vec![dominant(rng, element, [batch, rows, columns], 1.0)])),
        );
    }
    check(&cases, 4.0);
}

#[test]
fn qr_takes_entries_whose_squares_are_out_of_range() {
    let rng = &mut fastrand::Rng::with_seed(5);
    let scales =
        ELEMENTS.into_iter().zip([1e30, 1e200]).flat_map(|(element, x)| [(element, x), (element, 1.0 / x)]);
    let cases = scales.flat_map(|case| [[1, 30, 20], [17, 12, 9], [1, 9000, 3]].map(|dims| (case, dims)));
    check(
        &Vec::from_iter(cases.map(|((element, x), dims)| (Op::Qr, vec![dominant(rng, element, dims, x)]))),
        4.0,
    );
}

/// A column's products with the next are summed before they are scaled, so those too may leave the range.
#[test]
fn qr_takes_columns_of_very_different_sizes() {
    let rng = &mut fastrand::Rng::with_seed(7);
    let plain = dominant(rng, ElementType::F32, [1, 30, 12], 1.0);
    for powers in [[30, 110], [-18, -120]] {
        let scale = |column: usize| 2f64.powi(powers[column % 2]);
        let scaled =
            matrices(ElementType::F32, [1, 30, 12], |i, j| plain.float_at(12 * i + j).unwrap() * scale(j));
        // The scales of the reflections are a result of their own, and do not depend on the columns' sizes.
        check(&[(Op::Qr, vec![scaled])], 4.0);
    }
}

#[test]
fn qr_leaves_clear_columns_alone() {
    let entries: [fn(usize, usize) -> f64; 2] =
        [|_, _| 0.0, |i, j| if i <= j { j as f64 - 7.0 } else { 0.0 }];
    for dims in EACH_METHOD {
        check(&entries.map(|entry| (Op::Qr, vec![matrices(ElementType::F64, dims, entry)])), 0.0);
    }
}

#[test]
fn products_with_q() {
    let rng = &mut fastrand::Rng::with_seed(6);
    let mut cases = Vec::new();
    for (at, [rows, columns]) in ORDERS.map(|order| [order; 2]).into_iter().chain(OBLONG).enumerate() {
        let (element, batch) = (ELEMENTS[at % 2], rng.usize(1..3));
        let a = [dominant(rng, element, [batch, rows, columns], 1.0)];
        // Only some of the reflections are taken.
        let steps = if rng.bool() { rows.min(columns) } else { rng.usize(1..=rows.min(columns)) };
        let factor = Builder::function("factor", &[a[0].ty().clone()], |builder, x| {
            let factors = builder.apply_many(Op::Qr, x).unwrap();
            vec![factors[0], factors[1].slice_axis(1, 0..steps)]
        });
        let factors = evaluate(&factor.unwrap(), &a, &mut NoHost).unwrap();
        cases.extend((rows >= columns).then(|| (Op::HouseholderProduct, factors.clone())));
        for (left, adjoint) in [(rng.bool(), false), (rng.bool(), true)] {
            let count = rng.usize(1..80);
            let c =
                matrices(element, if left { [batch, rows, count] } else { [batch, count, rows] }, |_, _| {
                    rng.f64()
                });
            cases.push((Op::HouseholderMultiply { left, adjoint }, [&factors[..], &[c]].concat()));
        }
    }
    check(&cases, 4.0);
}
