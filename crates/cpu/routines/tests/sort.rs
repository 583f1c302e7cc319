//! Generated sorts against the interpreter, for each instruction set.

mod machines;

use wootz_ir::ElementType::{self, *};
use wootz_ir::{Builder, Direction, Literal, Op, TensorType};
use wootz_jit::{ALL_ISAS, Jit};
use wootz_routines::sort::Less;
use wootz_vir::{Isa, Machine, ModuleBuilder};

wootz_jit::report_unsupported_isas!();

const GUARD: usize = 512;

fn mix(seed: u64) -> u64 {
    let x = (seed ^ seed >> 31).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (x ^ x >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(27)
}

/// The bits of element `i` of a row, for rows that stress different paths.
const PATTERNS: [fn(u64) -> u64; 7] = [
    mix,
    |i| mix(mix(i) % 5),
    |i| i,
    |i| !i,
    |_| 7,
    |i| mix(i) & 0x8000_0003_8000_00ff,
    |i| [0, u64::MAX, 1 << 63, 1 << 31, u64::MAX >> 1, u64::MAX >> 33][mix(i) as usize % 6],
];

/// One row for each pattern.
fn keys(element: ElementType, length: usize) -> Literal {
    filled(element, length, |at| PATTERNS[at / length]((at % length) as u64))
}

fn filled(element: ElementType, length: usize, bits: impl Fn(usize) -> u64) -> Literal {
    let size = element.bytes();
    let fill = |bytes: &mut [u8]| {
        for (at, target) in bytes.chunks_mut(size).enumerate() {
            target.copy_from_slice(&bits(at).to_le_bytes()[..size]);
        }
    };
    Literal::build(TensorType::new(element, &[PATTERNS.len(), length]), fill).unwrap()
}

fn positions(length: usize) -> Literal {
    filled(I32, length, |at| (at % length) as u64)
}

fn result_types(op: &Op, operands: &[Literal]) -> Vec<TensorType> {
    let builder = Builder::new("types");
    let parameters: Vec<_> = operands.iter().map(|operand| builder.parameter(operand.ty().clone())).collect();
    builder.apply_many(op.clone(), &parameters).unwrap().iter().map(|result| result.ty()).collect()
}

/// `None` if the code compiles but this processor cannot run it.
fn generated(machine: Machine, op: &Op, operands: &[Literal], less: &Less) -> Option<Vec<Literal>> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty().clone()).collect();
    let schedule = wootz_routines::sort::schedule(op, &types, machine);
    let module = ModuleBuilder::new(machine);
    let jobs = schedule.emit(&module, less);
    let jit = Some(Jit::new(module, &jobs)).filter(Jit::runs_here)?;

    let results = result_types(op, operands);
    let workers = machine.workers(schedule.chunks());
    let sizes = results
        .iter()
        .map(TensorType::bytes)
        .chain([schedule.scratch_bytes(), workers * schedule.workspace_bytes()]);
    let mut buffers: Vec<_> = sizes.map(|bytes| vec![0xa5_u8; bytes + 2 * GUARD]).collect();
    let inputs = operands.iter().map(|operand| operand.bytes().as_ptr().cast_mut());
    let arguments: Vec<_> =
        inputs.chain(buffers.iter_mut().map(|buffer| buffer[GUARD..].as_mut_ptr())).collect();
    for (index, job) in jobs.iter().enumerate() {
        for chunk in (0..job.chunks).rev() {
            // SAFETY: the buffers have the sizes that the schedule was made for.
            unsafe { jit.task(index)(arguments.as_ptr(), chunk, chunk % workers) };
        }
    }
    for buffer in &buffers {
        let mut guards = buffer[..GUARD].iter().chain(&buffer[buffer.len() - GUARD..]);
        assert!(guards.all(|&byte| byte == 0xa5), "{op:?} wrote outside a buffer");
    }
    let literal =
        |(ty, buffer): (TensorType, &Vec<u8>)| Literal::from_bytes(ty, &buffer[GUARD..buffer.len() - GUARD]);
    Some(results.into_iter().zip(&buffers).map(|result| literal(result).unwrap()).collect())
}

fn check(machine: Machine, op: &Op, operands: &[Literal], less: &Less) {
    if let Some(found) = generated(machine, op, operands, less) {
        let expected = wootz_interpret::evaluate_op(op, operands, &result_types(op, operands)).unwrap();
        assert!(
            found == expected,
            "{op:?} on {machine:?}\nof {operands:?}\ngave {found:?}\nnot {expected:?}"
        );
    }
}

fn check_keyed(machine: Machine, op: &Op, operands: &[Literal]) {
    check(machine, op, operands, &|_| panic!("a plain key needs no comparator"));
}

/// A sort by one comparison of the parameters `sides`.
fn plain_sort(operands: &[Literal], direction: Direction, sides: [usize; 2]) -> Op {
    let elements: Vec<_> = operands.iter().flat_map(|operand| [operand.ty().element; 2]).collect();
    let compare = Op::Compare { direction, total_order: elements[sides[0]].is_float() };
    let comparator =
        Builder::scalar_function("less", &elements, |b, x| vec![b.apply(compare, &sides.map(|i| x[i]))]);
    Op::Sort { axis: 1, comparator: comparator.unwrap() }
}

#[test]
fn each_key_type_sorts_stably_in_both_directions() {
    let forms =
        [(Direction::Lt, [2, 3]), (Direction::Gt, [2, 3]), (Direction::Lt, [3, 2]), (Direction::Gt, [3, 2])];
    for (index, element) in [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64].into_iter().enumerate() {
        for (length, (direction, sides)) in [(21, forms[index % 4]), (300, forms[(index + 1) % 4])] {
            let operands = [positions(length), keys(element, length), keys(F16, length)];
            check_keyed(Machine::host(), &plain_sort(&operands, direction, sides), &operands);
        }
    }
}

/// The subroutines that `op` takes, on a machine with real caches.
fn subroutines(op: &Op, operands: &[Literal]) -> Vec<String> {
    let types = Vec::from_iter(operands.iter().map(|operand| operand.ty().clone()));
    let sort = wootz_routines::sort::schedule(op, &types, Machine::of(Isa::Avx2));
    let mut functions =
        machines::functions(Machine::of(Isa::Avx2), |module| sort.emit(module, &|x| x[0].eq(x[0])));
    functions.pop();
    functions
}

#[test]
fn each_method_sorts_at_its_edges() {
    let machines = machines::runnable();
    for (index, length) in [1, 2, 4, 5, 8, 9, 16, 17, 33, 256, 257, 1500, 4096].into_iter().enumerate() {
        let method = match length {
            ..=256 => "counting_sort",
            257..2048 => "radix_sort_4x8",
            _ => "radix_sort_3x11",
        };
        for element in [F32, I64] {
            let operands = [keys(element, length), positions(length)];
            let op = plain_sort(&operands, Direction::Lt, [0, 1]);
            assert!(
                subroutines(&op, &operands)[0].starts_with(method),
                "{length} are not sorted by {method}"
            );
            check_keyed(machines[index % machines.len()], &op, &operands);
        }
    }
}

#[test]
fn threads_share_long_rows() {
    let (real, invented) = (Machine::host(), Machine::invented(Machine::host().isa));
    let small = [I8, U16, I32, U32, F64, I64, U64].map(|element| (invented, element, 2, 6201));
    for (index, (machine, element, rows, length)) in
        small.into_iter().chain([(real, F32, 1, 66_001)]).enumerate()
    {
        // Each type has random keys and two of the other patterns.
        let patterns = [0, 1 + index % 6, 1 + (index + 3) % 6].map(|pattern| PATTERNS[pattern]);
        for pattern in patterns.into_iter().take(if machine == real { 1 } else { patterns.len() }) {
            let first_rows = |literal: Literal| {
                let ty = literal.ty().with_dims(&[rows, length]);
                Literal::from_bytes(ty.clone(), &literal.bytes()[..ty.bytes()]).unwrap()
            };
            let operands =
                [filled(element, length, |at| pattern(at as u64)), positions(length)].map(first_rows);
            let op = plain_sort(&operands, [Direction::Lt, Direction::Gt][index % 2], [0, 1]);
            let types = operands.each_ref().map(|operand| operand.ty().clone());
            assert!(wootz_routines::sort::schedule(&op, &types, machine).chunks() > rows);
            check_keyed(machine, &op, &operands);
        }
    }
}

#[test]
fn top_k_of_a_long_row_sorts_only_a_few_candidates() {
    assert_eq!(subroutines(&Op::TopK { k: 3 }, &[keys(F32, 5000)]), ["counting_sort_16"]);
}

#[test]
fn top_k_breaks_ties_by_position() {
    let cases = [(1, 1), (9, 4), (34, 1), (35, 1), (41, 1), (200, 200), (1001, 40), (1001, 300)];
    for (index, (length, k)) in cases.into_iter().enumerate() {
        for element in [F32, [F64, I8, U16, I64, U32][index % 5]] {
            check_keyed(Machine::host(), &Op::TopK { k }, &[keys(element, length)]);
        }
    }
}

#[test]
fn every_machine_has_every_method() {
    for machine in ALL_ISAS.map(Machine::of).into_iter().chain(machines::runnable()) {
        let operands = [keys(F64, 260)];
        check_keyed(machine, &plain_sort(&operands, Direction::Gt, [0, 1]), &operands);
        check_keyed(machine, &Op::TopK { k: 3 }, &operands);
    }
}

fn sort_by_low_bits() -> Op {
    let comparator = Builder::scalar_function("less", &[I32; 4], |_, x| vec![(x[0] & 15).lt(x[1] & 15)]);
    Op::Sort { axis: 1, comparator: comparator.unwrap() }
}

#[test]
fn any_comparator_sorts_stably() {
    for length in [1, 2, 3, 16, 17, 700] {
        let operands = [keys(I32, length), positions(length)];
        check(Machine::host(), &sort_by_low_bits(), &operands, &|x| (x[0] & 15).lt(x[1] & 15));
    }
}

#[test]
fn an_inconsistent_comparator_gives_a_permutation() {
    let comparators: [&Less; 3] = [&|x| x[0].eq(x[0]), &|x| x[0].ne(x[0]), &|x| ((x[0] ^ x[3]) & 1).eq(0)];
    for less in comparators {
        let sorted =
            generated(Machine::host(), &sort_by_low_bits(), &[keys(I32, 99), positions(99)], less).unwrap();
        for row in sorted[1].as_slice::<i32>().unwrap().chunks(99) {
            let mut row = row.to_vec();
            row.sort();
            assert!(row.into_iter().eq(0..99));
        }
    }
}
