use wootz_ir::ElementType::{Bf16, C64, C128, F32, F64};
use wootz_ir::{
    Builder, Computation, ElementType, Literal, Op, Result, TensorType, Transposition, TriangularSolve,
};
use wootz_machine::Machine;

use super::{Pass, check_close, check_results, generate, numbers, ops, run, uniform, wrap};
use crate::Options;
use crate::expand::linalg::{self, Venue};
use crate::rebuild::rebuild;

/// Its caches are so small that matrices which the interpreter can afford are cut up like large ones.
fn small_machine() -> Machine {
    Machine::invented(Machine::host().isa)
}

/// Expands even what a CPU has routines for.
fn expand(function: &Computation) -> Result<Computation> {
    let venue = Venue { machine: small_machine(), has_routines: false };
    rebuild(function, |_, op, operands| linalg::replace(op, operands, venue))
}

fn expand_around_routines(function: &Computation) -> Result<Computation> {
    linalg::run(function, &Options { machine: small_machine(), ..Options::default() })
}

/// What an expansion is made of.
#[derive(Debug, Default, PartialEq)]
struct Outline {
    /// The shape of the first matrix that each loop carries, outermost first.
    loops: Vec<Vec<usize>>,
    /// The length of each product's sums.
    products: Vec<usize>,
    /// The shape of the matrix that each routine is given.
    routines: Vec<Vec<usize>>,
}

impl Outline {
    fn of(pass: Pass, op: &Op, element: ElementType, shapes: &[&[usize]]) -> Self {
        let types = Vec::from_iter(shapes.iter().map(|dims| TensorType::new(element, dims)));
        let function =
            Builder::function("main", &types, |builder, x| builder.apply_many(op.clone(), x).unwrap());
        let mut outline = Self::default();
        outline.add(&pass(&function.unwrap()).unwrap());
        outline
    }

    fn add(&mut self, function: &Computation) {
        for node in function.nodes() {
            let dims = |operand: usize| function.ty(node.operands[operand]).dims.to_vec();
            match &node.op {
                Op::While { body, .. } => {
                    self.loops.push(dims(1));
                    self.add(body);
                }
                Op::Dot { axes, .. } => self.products.push(dims(0)[axes.lhs_contracted[0]]),
                op if op.is_linear_algebra() => self.routines.push(dims(0)),
                _ => {}
            }
        }
    }
}

/// The outline of each op on a batch of squares.
fn outlines(pass: Pass, element: ElementType, batch: &[usize], order: usize) -> [Outline; 6] {
    let (a, taus) = (&[batch, &[order; 2]].concat()[..], &[batch, &[order]].concat()[..]);
    [
        Outline::of(pass, &Op::Cholesky { lower: true }, element, &[a]),
        Outline::of(pass, &Op::Lu, element, &[a]),
        Outline::of(pass, &Op::TriangularSolve(FORWARD), element, &[a, a]),
        Outline::of(pass, &Op::Qr, element, &[a]),
        Outline::of(pass, &Op::HouseholderProduct, element, &[a, taus]),
        Outline::of(pass, &Op::HouseholderMultiply { left: false, adjoint: true }, element, &[a, taus, a]),
    ]
}

const FORWARD: TriangularSolve = TriangularSolve {
    left_side: true,
    lower: true,
    unit_diagonal: false,
    transposition: Transposition::None,
};

/// By entries, by columns one matrix or several at a time, and in panels.
const ORDERS: [(&[usize], usize); 8] =
    [(&[], 1), (&[2, 3], 3), (&[], 8), (&[1], 9), (&[2], 10), (&[2, 2], 11), (&[], 33), (&[], 70)];
const SHAPES: [&[usize]; 14] = [
    &[5, 7, 6],
    &[2, 2, 4, 9],
    &[1, 1],
    &[2, 3, 3],
    &[5, 2],
    &[2, 1, 2, 6],
    &[5, 5],
    &[1, 70],
    &[70, 1],
    &[2, 9, 9],
    &[20, 7],
    &[6, 21],
    &[75, 35],
    &[34, 70],
];

/// Small random entries and a large diagonal. Either triangle stands for a positive definite matrix.
fn dominant(rng: &mut fastrand::Rng, element: ElementType, batch: &[usize], order: usize) -> Literal {
    let parts = if element.is_complex() { 2 } else { 1 };
    let mut on_diagonal = (0..parts * order * order).map(|at| at % (parts * (order + 1)) == 0).cycle();
    generate(element, &[batch, &[order; 2]].concat(), || {
        (rng.f64() - 0.5) * 4.0 / order as f64 + if on_diagonal.next().unwrap() { 4.0 } else { 0.0 }
    })
}

fn matrix(dims: &[usize], entries: impl IntoIterator<Item = f64>) -> Literal {
    let mut entries = entries.into_iter();
    generate(F64, dims, || entries.next().unwrap())
}

#[test]
fn cholesky() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for (batch, order) in ORDERS {
        for (element, lower) in [(F32, true), (F64, false), (C64, false), (C128, true), (Bf16, true)] {
            check_close(expand, &Op::Cholesky { lower }, &[dominant(rng, element, batch, order)], 2.0);
        }
    }
}

#[test]
fn a_bad_pivot_gives_nan_from_there_on() {
    let rng = &mut fastrand::Rng::with_seed(2);
    for (order, bad) in [(1, 0), (4, 2), (12, 11), (40, 20)] {
        let mut entries = numbers(&dominant(rng, F64, &[], order));
        entries[bad * (order + 1)] = 0.0;
        let a = [matrix(&[order; 2], entries)];
        let l = &run(&expand(&wrap(&Op::Cholesky { lower: true }, &a)).unwrap(), &a)[0];
        assert!((0..order).all(|j| l.float_at(j * (order + 1)).unwrap().is_nan() == (j >= bad)));
    }
}

#[test]
fn triangular_solve() {
    let rng = &mut fastrand::Rng::with_seed(3);
    for (batch, order) in ORDERS {
        for (flags, &transposition) in
            (0..8).flat_map(|flags| Transposition::ALL.iter().map(move |t| (flags, t)))
        {
            if order > 11 && rng.usize(..6) > 0 {
                continue;
            }
            let [left_side, lower, unit_diagonal] = [1, 2, 4].map(|bit| flags & bit != 0);
            let op = Op::TriangularSolve(TriangularSolve { left_side, lower, unit_diagonal, transposition });
            let (element, count) = ([F32, C128][rng.usize(..2)], [1, 3, 67][rng.usize(..3)]);
            let sides = if left_side { [order, count] } else { [count, order] };
            let operands =
                [dominant(rng, element, batch, order), uniform(rng, element, &[batch, &sides].concat())];
            check_close(expand, &op, &operands, 4.0);
        }
    }
}

#[test]
fn lu_and_qr() {
    let rng = &mut fastrand::Rng::with_seed(4);
    for dims in SHAPES {
        for element in [F32, C128] {
            check_close(expand, &Op::Lu, &[uniform(rng, element, dims)], 40.0);
            check_close(expand, &Op::Qr, &[uniform(rng, element, dims)], 40.0);
        }
    }
}

#[test]
fn ties_zero_columns_and_extreme_scales() {
    let rng = &mut fastrand::Rng::with_seed(5);
    for order in [3, 10, 35] {
        let entries = |entry: &dyn Fn(usize, usize) -> f64| {
            matrix(&[order; 2], (0..order * order).map(|at| entry(at / order, at % order)))
        };
        let ones = entries(&|_, _| 1.0);
        check_close(expand, &Op::Lu, &[ones], 0.0);
        for a in [entries(&|_, _| 0.0), entries(&|i, j| if i <= j { -2.0 } else { 0.0 })] {
            check_close(expand, &Op::Lu, std::slice::from_ref(&a), 0.0);
            check_close(expand, &Op::Qr, &[a], 0.0);
        }
        for (element, scale) in [(F32, 1e30), (F32, 1e-30), (F64, 1e250), (F64, 1e-250)] {
            let a = generate(element, &[order + 2, order], || (rng.f64() - 0.5) * scale);
            check_close(expand, &Op::Qr, &[a], 40.0);
        }
    }
}

#[test]
fn householder_products() {
    let rng = &mut fastrand::Rng::with_seed(6);
    for dims in SHAPES {
        for element in [F32, C128] {
            let (batch, &[rows, columns]) = dims.split_last_chunk().unwrap();
            let a = [uniform(rng, element, dims)];
            let [packed, all_taus] = run(&wrap(&Op::Qr, &a), &a).try_into().unwrap();
            let count = (rows.min(columns) - rng.usize(..2)).max(1);
            let taus = Builder::function("first", &[all_taus.ty().clone()], |_, x| {
                vec![x[0].slice_axis(batch.len(), 0..count)]
            });
            let taus = run(&taus.unwrap(), &[all_taus]).remove(0);
            if rows >= columns {
                check_close(expand, &Op::HouseholderProduct, &[packed.clone(), taus.clone()], 8.0);
            }
            for (left, adjoint) in [(true, false), (true, true), (false, false), (false, true)] {
                let c = uniform(rng, element, &[batch, &if left { [rows, 3] } else { [2, rows] }].concat());
                let op = Op::HouseholderMultiply { left, adjoint };
                check_close(expand, &op, &[packed.clone(), taus.clone(), c], 8.0);
            }
        }
    }
}

#[test]
fn tiny_matrices_go_by_entries() {
    assert_eq!(outlines(expand_around_routines, F32, &[100], 5), <[Outline; 6]>::default());
}

#[test]
fn without_routines_a_batch_of_small_matrices_goes_by_columns_across_the_lanes() {
    for outline in outlines(expand, F32, &[8], 9) {
        assert_eq!(outline, Outline { loops: vec![vec![9, 9, 8]], ..Outline::default() });
    }
}

#[test]
fn any_larger_matrix_goes_to_a_routine() {
    for (element, order) in [(Bf16, 20), (F32, 9), (F64, 700), (C64, 70)] {
        for outline in outlines(expand_around_routines, element, &[8], order) {
            assert_eq!(outline, Outline { routines: vec![vec![8, order, order]], ..Outline::default() });
        }
    }
}

#[test]
fn routines_are_given_the_forms_that_they_take() {
    let rng = &mut fastrand::Rng::with_seed(8);
    for (left_side, &transposition) in
        [true, false].into_iter().flat_map(|left| Transposition::ALL.iter().map(move |t| (left, t)))
    {
        let op = Op::TriangularSolve(TriangularSolve { left_side, transposition, ..FORWARD });
        let operands = [dominant(rng, C128, &[], 11), uniform(rng, C128, &[11, 11])];
        check_results(expand_around_routines, &op, &operands, 4.0);
    }
    check_results(
        expand_around_routines,
        &Op::Cholesky { lower: true },
        &[dominant(rng, C128, &[], 11)],
        4.0,
    );
}

fn is_nested(outline: &Outline) -> bool {
    [8, 64].iter().all(|width| outline.products.contains(width))
}

#[test]
fn without_routines_a_large_matrix_goes_in_panels_around_products() {
    for outline in outlines(expand, C64, &[], 70) {
        assert!(outline.routines.is_empty() && !outline.products.is_empty(), "{outline:?}");
    }
    let [cholesky, lu, solve, qr, ..] = outlines(expand, C64, &[], 600);
    assert!(cholesky.loops.contains(&vec![8, 640]) && [lu, solve, qr].iter().all(is_nested));
}

#[test]
#[ignore = "it interprets large factorisations, so only `make test-long` runs it"]
fn nested_panels_if_long() {
    assert!(is_nested(&outlines(expand, F64, &[], 260)[1]));
    let rng = &mut fastrand::Rng::with_seed(7);
    let a = dominant(rng, F64, &[], 260);
    check_close(expand, &Op::Cholesky { lower: true }, std::slice::from_ref(&a), 4.0);
    check_close(expand, &Op::TriangularSolve(FORWARD), &[a, uniform(rng, F64, &[260, 70])], 4.0);
    check_close(expand, &Op::Lu, &[uniform(rng, F64, &[270, 260])], 400.0);
    check_close(expand, &Op::Qr, &[uniform(rng, F64, &[270, 260])], 40.0);
}

#[test]
fn code_does_not_grow_with_the_order() {
    for op in [Op::Cholesky { lower: true }, Op::Lu, Op::Qr] {
        let [small, large] = [512, 1 << 20].map(|order| {
            let types = [TensorType::new(F32, &[order; 2])];
            let function =
                Builder::function("main", &types, |builder, x| builder.apply_many(op.clone(), x).unwrap());
            ops(&expand(&function.unwrap()).unwrap()).len()
        });
        assert_eq!(small, large, "{op:?}");
    }
}
