//! Generated factorisations against the interpreter, for machines with other lines and registers than this one.

mod machines;

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::ElementType::{C64, C128, F32, F64};
use wootz_ir::{Builder, Computation, ElementType, Literal, Op, TensorType, Transposition, TriangularSolve};
use wootz_jit::Jit;
use wootz_routines::factor::schedule;
use wootz_vir::{Isa, Machine, ModuleBuilder};

const GUARD: usize = 512;

/// Small random entries and a large diagonal, so that the factors are as well determined as the matrix. Its rows
/// are rotated by `shift`.
fn dominant(element: ElementType, [batch, rows, columns]: [usize; 3], shift: usize) -> Literal {
    let (mut rng, parts) = (fastrand::Rng::with_seed(1), element.bytes() / element.real().bytes());
    let is_large =
        |at: usize| at.is_multiple_of(parts) && (at / parts / columns + shift) % rows == at / parts % columns;
    let entries =
        (0..batch * rows * columns * parts).map(|at| rng.f64() - 0.5 + if is_large(at) { 20.0 } else { 0.0 });
    let bytes =
        Vec::from_iter(entries.flat_map(|entry| Literal::from_f64(element.real(), entry).bytes().to_vec()));
    Literal::from_bytes(TensorType::new(element, &[batch, rows, columns]), &bytes).unwrap()
}

fn types(operands: &[Literal]) -> Vec<TensorType> {
    operands.iter().map(|operand| operand.ty().clone()).collect()
}

fn function(op: &Op, operands: &[Literal]) -> Computation {
    Builder::function("main", &types(operands), |b, x| b.apply_many(op.clone(), x).unwrap()).unwrap()
}

fn interpreted(op: &Op, operands: &[Literal]) -> Vec<Literal> {
    evaluate(&function(op, operands), operands, &mut NoHost).unwrap()
}

/// The real numbers that `bytes` hold, or the parts of complex ones.
fn parts(element: ElementType, bytes: &[u8]) -> Literal {
    Literal::from_bytes(TensorType::new(element.real(), &[bytes.len() / element.real().bytes()]), bytes)
        .unwrap()
}

/// The results of a routine of that `kind`, which must write nothing else.
fn generated(machine: Machine, kind: &str, op: &Op, operands: &[Literal]) -> Vec<Literal> {
    let (types, module) = (types(operands), ModuleBuilder::new(machine));
    let (routine, function) = (schedule(op, &types, machine).unwrap(), function(op, operands));
    let context = format!("{op:?} of {} on {machine:?}", types[0]);
    assert!(routine.kind().ends_with(kind), "{context} is {}", routine.kind());
    let (jobs, results) = (routine.emit(&module), function.types(function.results()));
    let (jit, workers) = (Jit::new(module, &jobs), machine.workers(routine.chunks));
    let sizes = results.iter().map(TensorType::bytes);
    let sizes = sizes.chain([routine.scratch_bytes, workers * routine.workspace_bytes]);
    let mut buffers = Vec::from_iter(sizes.map(|bytes| vec![0xff_u8; bytes + 2 * GUARD]));
    let inputs = operands.iter().map(|operand| operand.bytes().as_ptr().cast_mut());
    let pointers = Vec::from_iter(inputs.chain(buffers.iter_mut().map(|x| x[GUARD..].as_mut_ptr())));
    for (position, job) in jobs.iter().enumerate() {
        let arguments = [&pointers[..], &[std::ptr::without_provenance_mut(position)]].concat();
        for chunk in (0..job.chunks).rev() {
            // SAFETY: the buffers have the sizes that the routine was scheduled for.
            unsafe { jit.task(position)(arguments.as_ptr(), chunk, chunk % workers) };
        }
    }

    let mut guards = buffers.iter().flat_map(|x| x[..GUARD].iter().chain(&x[x.len() - GUARD..]));
    assert!(guards.all(|&byte| byte == 0xff), "{context} wrote outside a buffer");
    let result =
        |(ty, x): (TensorType, Vec<u8>)| Literal::from_bytes(ty, &x[GUARD..x.len() - GUARD]).unwrap();
    results.into_iter().zip(buffers).map(result).collect()
}

/// Each result must be within four units in the last place of its norm.
fn check(machines: &[Machine], kind: &str, op: &Op, operands: &[Literal]) {
    let expected = interpreted(op, operands);
    for &machine in machines {
        let context = format!("{op:?} of {} on {machine:?}", operands[0].ty());
        for (actual, expected) in generated(machine, kind, op, operands).iter().zip(&expected) {
            let element = expected.ty().element;
            let both = [actual, expected].map(|x| parts(element, x.bytes()));
            let Some(format) = element.real().float_format() else {
                assert_eq!(both[0], both[1], "{context}");
                continue;
            };
            let pairs = (0..both[0].ty().count()).map(|at| both.each_ref().map(|x| x.float_at(at).unwrap()));
            let (error, norm) =
                pairs.fold((0f64, 0f64), |(error, norm), [a, b]| (error.hypot(a - b), norm.hypot(b)));
            let ulps = error / norm * 2f64.powi(format.mantissa_bits as i32);
            assert!(ulps <= 4.0, "{context} is off by {ulps} ulps");
        }
    }
}

/// `variant` picks among the forms of each op.
fn check_every_algorithm(
    machines: &[Machine],
    kind: &str,
    element: ElementType,
    [batch, order]: [usize; 2],
    variant: usize,
) {
    let check = |op: Op, operands: &[Literal]| check(machines, kind, &op, operands);
    let (is_odd, matrix) = (variant % 2 == 1, |rows, columns| dominant(element, [batch, rows, columns], 0));
    let sides = (2 * order).min(70);
    check(Op::Cholesky { lower: is_odd }, &[matrix(order, order)]);
    check(
        Op::Lu,
        &[dominant(element, if is_odd { [batch, order, order + 6] } else { [batch, order + 6, order] }, 5)],
    );
    check(Op::Qr, &[if is_odd { matrix(order, order + 6) } else { matrix(2 * order, order) }]);
    let reflections = interpreted(&Op::Qr, &[matrix(order + 6, order)]);
    check(Op::HouseholderProduct, &reflections);
    let operands = [reflections, vec![matrix(order + 6, sides)]].concat();
    check(Op::HouseholderMultiply { left: true, adjoint: is_odd }, &operands);
    let transposition = Transposition::ALL[variant % 3];
    for lower in [false, true] {
        let options = TriangularSolve { left_side: true, lower, unit_diagonal: false, transposition };
        check(
            Op::TriangularSolve(options),
            &[matrix(order, order), matrix(order, if lower { sides } else { 3 })],
        );
    }
}

const CASES: [(ElementType, usize); 4] = [(F32, 83), (F64, 45), (C128, 27), (C64, 38)];

#[test]
fn every_machine_has_every_algorithm_in_the_cache() {
    let large = |machine| Machine { second_cache_bytes: 1 << 20, ..machine };
    let machines = Vec::from_iter(machines::runnable().into_iter().map(large));
    for (variant, (element, order)) in CASES.into_iter().enumerate() {
        check_every_algorithm(&machines, "in the cache", element, [2, order], variant);
    }
}

#[test]
fn every_machine_has_every_algorithm_by_panels() {
    let small = |machine| Machine { second_cache_bytes: 4 << 10, fork_cycles: 40, ..machine };
    let machines = Vec::from_iter(machines::runnable().into_iter().map(small));
    for (variant, (element, order)) in CASES.into_iter().rev().enumerate() {
        check_every_algorithm(&machines, "by panels", element, [2, order + 20], variant + 2);
    }
}

#[test]
fn every_machine_has_every_algorithm_in_lanes() {
    for (variant, (element, _)) in CASES.into_iter().enumerate() {
        check_every_algorithm(&machines::runnable(), "in each lane", element, [19, 7 + variant], variant);
    }
}

/// Two threads may factor one matrix among different neighbours. These are mostly zeros of either sign, so that
/// some need no rotation where others do.
#[test]
fn a_matrix_has_the_same_factors_among_any_neighbours() {
    const COUNT: usize = 64;
    let ops = [Op::Lu, Op::Qr, Op::Eigh { lower: true }, Op::Svd { full: true }];
    for (op, element) in ops.iter().flat_map(|op| [(op, F32), (op, C128)]) {
        let (mut rng, machine) = (fastrand::Rng::with_seed(1), Machine::host());
        let (lanes, matrix_bytes) = (machine.line_bytes / element.real().bytes(), 9 * element.bytes());
        let entries = (0..COUNT * matrix_bytes / element.real().bytes()).map(|_| {
            let size = if rng.u8(..4) == 0 { 1.0 } else { 0.0 };
            Literal::from_f64(element.real(), if rng.bool() { size } else { -size })
        });
        let mixed = Vec::from_iter(entries.flat_map(|entry| entry.bytes().to_vec()));
        let alone = Vec::from_iter(mixed.chunks(matrix_bytes).flat_map(|matrix| matrix.repeat(lanes)));
        let ty = TensorType::new(element, &[COUNT * (1 + lanes), 3, 3]);
        let operand = Literal::from_bytes(ty, &[mixed, alone].concat()).unwrap();
        for result in generated(machine, "in each lane", op, &[operand]) {
            let members = Vec::from_iter(result.bytes().chunks(result.bytes().len() / result.ty().dims[0]));
            for at in 0..COUNT {
                assert_eq!(
                    members[at],
                    members[COUNT + at * lanes + at % lanes],
                    "{op:?} of {element:?}, {at}"
                );
            }
        }
    }
}

/// The panels of these two are a twentieth of the matrix, so only in a large one do they have several lines.
#[test]
fn wide_panels() {
    let machine = Machine { second_cache_bytes: 64 << 10, ..Machine::invented(Machine::host().isa) };
    for op in [Op::Lu, Op::Qr] {
        check(
            &[machine],
            "by panels",
            &op,
            &[dominant(F32, [1, 190, 181], if op == Op::Lu { 5 } else { 0 })],
        );
    }
}

#[test]
fn threads_share_each_column_of_a_tall_panel() {
    let small = |machine| Machine { second_cache_bytes: 4 << 10, fork_cycles: 40, ..machine };
    let machines = Vec::from_iter(machines::runnable().into_iter().map(small));
    for (element, columns) in [(F32, 21), (F64, 3), (C128, 9), (C64, 16)] {
        let matrix = dominant(element, [2, 611, columns], 0);
        let routine = schedule(&Op::Qr, std::slice::from_ref(matrix.ty()), machines[0]).unwrap();
        let shared =
            routine.emit(&ModuleBuilder::new(machines[0])).iter().filter(|job| job.chunks > 2).count();
        assert!(shared > columns, "{shared} for {element:?}");
        check(&machines, "by panels", &Op::Qr, &[matrix]);
    }
}

#[test]
fn a_large_factorisation_works_in_place() {
    let (machine, ty) = (Machine::of(Isa::Avx2), TensorType::new(C128, &[2000, 2000]));
    for op in [Op::Cholesky { lower: true }, Op::Lu, Op::Qr] {
        let routine = schedule(&op, std::slice::from_ref(&ty), machine).unwrap();
        assert!(routine.scratch_bytes < ty.bytes() / 4 && routine.chunks >= 64, "{routine:?}");
    }
}

#[test]
fn the_machine_says_what_is_worth_a_thread() {
    let chunks = |machine, batch| {
        schedule(&Op::Lu, &[TensorType::new(F32, &[batch, 24, 24])], machine).unwrap().chunks
    };
    let (real, invented) = (Machine::of(Isa::Avx2), Machine::invented(Isa::Avx2));
    assert_eq!([chunks(real, 3), chunks(invented, 3), chunks(real, 100_000)], [1, 3, real.most_chunks()]);
}

#[test]
fn a_program_has_each_subroutine_once() {
    let functions = machines::functions(Machine::of(Isa::Avx2), |module| {
        for order in [40, 50, 60] {
            schedule(&Op::Lu, &[TensorType::new(F64, &[order; 2])], module.machine()).unwrap().emit(module);
        }
    });
    let subroutines = ["subtract_4_rows_f64_padded_strided_padded", "substitute_unit_f64_padded_strided"];
    assert_eq!(functions, [&subroutines[..], &["lu"; 3]].concat());
}
