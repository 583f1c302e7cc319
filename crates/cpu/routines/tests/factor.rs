//! Generated factorisations against the interpreter, for machines with other lines and registers than this one.

mod machines;

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{Builder, ElementType, Literal, Op, TensorType, Transposition, TriangularSolve};
use wootz_jit::Jit;
use wootz_routines::factor::schedule;
use wootz_vir::{Isa, Machine, ModuleBuilder};

const BATCH: usize = 3;
const GUARD: usize = 512;

/// Small random entries and a large diagonal, so that the factors are as well determined as the matrix.
fn dominant(element: ElementType, rows: usize, columns: usize) -> Literal {
    let mut rng = fastrand::Rng::with_seed(1);
    let entries = (0..BATCH * rows * columns)
        .map(|at| rng.f64() - 0.5 + if at / columns % rows == at % columns { 20.0 } else { 0.0 });
    let bytes = Vec::from_iter(entries.flat_map(|entry| Literal::from_f64(element, entry).bytes().to_vec()));
    Literal::from_bytes(TensorType::new(element, &[BATCH, rows, columns]), &bytes).unwrap()
}

fn types(operands: &[Literal]) -> Vec<TensorType> {
    operands.iter().map(|operand| operand.ty().clone()).collect()
}

fn interpreted(op: &Op, operands: &[Literal]) -> Vec<Literal> {
    let function = Builder::function("main", &types(operands), |b, x| b.apply_many(op.clone(), x).unwrap());
    evaluate(&function.unwrap(), operands, &mut NoHost).unwrap()
}

/// Each result must be within four units in the last place of its norm, and nothing else may be written.
fn check(op: &Op, operands: &[Literal]) {
    let expected = interpreted(op, operands);
    for machine in machines::runnable() {
        let (routine, module) =
            (schedule(op, &types(operands), machine).unwrap(), ModuleBuilder::new(machine));
        let job = routine.emit(&module);
        let jit = Jit::new(module, &[job]);
        let workers = machine.workers(job.chunks);
        let sizes = expected
            .iter()
            .map(|result| result.bytes().len())
            .chain([0, workers * routine.workspace_bytes()]);
        let mut buffers = Vec::from_iter(sizes.map(|bytes| vec![0xff_u8; bytes + 2 * GUARD]));
        let inputs = operands.iter().map(|operand| operand.bytes().as_ptr().cast_mut());
        let arguments = Vec::from_iter(inputs.chain(buffers.iter_mut().map(|x| x[GUARD..].as_mut_ptr())));
        for chunk in (0..job.chunks).rev() {
            // SAFETY: the buffers have the sizes that the routine was scheduled for.
            unsafe { jit.task(0)(arguments.as_ptr(), chunk, chunk % workers) };
        }

        let mut guards = buffers.iter().flat_map(|x| x[..GUARD].iter().chain(&x[x.len() - GUARD..]));
        assert!(guards.all(|&byte| byte == 0xff), "{op:?} on {machine:?} wrote outside a buffer");
        for (buffer, expected) in buffers.iter().zip(&expected) {
            let found =
                Literal::from_bytes(expected.ty().clone(), &buffer[GUARD..buffer.len() - GUARD]).unwrap();
            let Some(format) = expected.ty().element.float_format() else {
                assert_eq!(&found, expected, "{op:?} on {machine:?}");
                continue;
            };
            let pairs =
                (0..expected.ty().count()).map(|at| [&found, expected].map(|x| x.float_at(at).unwrap()));
            let (error, norm) =
                pairs.fold((0f64, 0f64), |(error, norm), [a, b]| (error.hypot(a - b), norm.hypot(b)));
            let ulps = error / norm * 2f64.powi(format.mantissa_bits as i32);
            assert!(ulps <= 4.0, "{op:?} on {machine:?} is off by {ulps} ulps");
        }
    }
}

#[test]
fn every_machine_has_every_algorithm() {
    for (element, order) in [(ElementType::F32, 83), (ElementType::F64, 45)] {
        let (square, tall) = (dominant(element, order, order), dominant(element, order + 6, order));
        check(&Op::Cholesky { lower: false }, std::slice::from_ref(&square));
        check(&Op::Lu, std::slice::from_ref(&tall));
        check(&Op::Qr, std::slice::from_ref(&tall));
        let reflections = interpreted(&Op::Qr, &[tall]);
        check(&Op::HouseholderProduct, &reflections);
        let operands = [reflections, vec![dominant(element, order + 6, 70)]].concat();
        check(&Op::HouseholderMultiply { left: true, adjoint: true }, &operands);
        let transposition = Transposition::Transpose;
        let options = TriangularSolve { left_side: true, lower: true, unit_diagonal: false, transposition };
        check(&Op::TriangularSolve(options), &[square, dominant(element, order, 70)]);
    }
}

#[test]
fn the_machine_says_what_is_worth_a_thread() {
    let chunks = |machine, batch| {
        let routine = schedule(&Op::Lu, &[TensorType::new(ElementType::F32, &[batch, 20, 20])], machine);
        routine.unwrap().emit(&ModuleBuilder::new(machine)).chunks
    };
    let (real, invented) = (Machine::of(Isa::Avx2), Machine::invented(Isa::Avx2));
    assert_eq!([chunks(real, 3), chunks(invented, 3), chunks(real, 100_000)], [1, 3, real.most_chunks()]);
}

#[test]
fn a_program_has_each_subroutine_once() {
    let functions = machines::functions(Machine::host(), |module| {
        for order in [40, 50, 60] {
            let operands = [TensorType::new(ElementType::F64, &[order; 2])];
            schedule(&Op::Lu, &operands, module.machine()).unwrap().emit(module);
        }
    });
    assert_eq!(functions, ["subtract_rows_f64", "substitute_unit_f64", "lu", "lu", "lu"].map(String::from));
}
