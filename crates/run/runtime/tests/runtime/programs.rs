use std::borrow::Cow;
use std::panic::{self, AssertUnwindSafe};
use std::slice;

use wootz_abi::{Allocation, Role, RunOptions, Status};
use wootz_runtime::{Buffer, Callable, Host, HostCallSizes, RunError, Services};

/// Adds its constant to its donated parameter by way of scratch, and lets the host make a second result.
fn program(bytes: usize) -> Callable {
    unsafe extern "C" fn entry(options: *const RunOptions, table: *const *mut u8) -> u32 {
        // SAFETY: the table is as the allocations below say.
        unsafe {
            let [scratch, answer, state, constant] = *table.cast::<[*mut u8; 4]>();
            let [bytes, step] = *constant.cast::<[usize; 2]>();
            scratch.write_bytes(*state + step as u8, bytes);
            slice::from_raw_parts_mut(state, bytes).copy_from_slice(slice::from_raw_parts(scratch, bytes));
            let failed = (*options).host_call.unwrap()((*options).host, 0, [state, answer].as_ptr()) != 0;
            if failed { Status::HostCallFailed } else { Status::Success }.code()
        }
    }
    let roles = [Role::Scratch, Role::Result(1), Role::Donated { parameter: 0, result: 0 }];
    let mut allocations = Vec::from(roles.map(|role| Allocation { role, bytes }));
    allocations.push(Allocation { role: Role::Constant(0), bytes: 16 });
    let constant = Buffer::copy_of([bytes, 3].map(usize::to_ne_bytes).as_flattened()).unwrap();
    let host_call = HostCallSizes { operands: vec![bytes], results: vec![bytes] };
    // SAFETY: `entry` keeps to those buffers and fills both results.
    unsafe { Callable::from_entry(entry, &allocations, &[constant], vec![host_call], 0) }
}

/// Doubles the first byte. It fails at 13, and panics at 23.
struct Doubler;

impl Host for Doubler {
    fn call(&mut self, _: usize, operands: &[&[u8]], results: &mut [&mut [u8]]) -> bool {
        assert_ne!(operands[0][0], 23);
        results[0][0] = 2 * operands[0][0];
        operands[0][0] != 13
    }
}

fn run(program: &Callable, argument: Cow<'_, Buffer>) -> Result<Vec<Buffer>, RunError> {
    let mut host = Doubler;
    let services = Services { host: Some(&mut host), ..Services::default() };
    Ok(program.run([argument].into_iter(), services, &mut [])?.collect())
}

fn pair(value: u8) -> Buffer {
    Buffer::copy_of(&[value; 2]).unwrap()
}

#[test]
fn a_donated_buffer_is_overwritten_only_if_nobody_else_can_see_it() {
    let is_in_place = |argument: Cow<'_, Buffer>| {
        let address = argument.bytes().as_ptr();
        let results = run(&program(2), argument).unwrap();
        assert_eq!([results[0].bytes(), results[1].bytes()], [[4, 4], [8, 0]]);
        results[0].bytes().as_ptr() == address
    };
    let (kept, foreign) = (pair(1), Buffer::borrowed([1, 1]).unwrap());
    assert!(is_in_place(Cow::Owned(pair(1))));
    assert!(!is_in_place(Cow::Borrowed(&kept)));
    assert!(!is_in_place(Cow::Owned(kept.clone())));
    assert!(!is_in_place(Cow::Owned(foreign)));
    assert_eq!(kept.bytes(), [1, 1]);
}

#[test]
fn failures_leave_the_program_usable() {
    let program = program(2);
    assert_eq!(run(&program, Cow::Owned(pair(10))).unwrap_err(), RunError::HostCallFailed);
    assert!(panic::catch_unwind(AssertUnwindSafe(|| run(&program, Cow::Owned(pair(20))))).is_err());
    assert_eq!(
        run(&program, Cow::Owned(Buffer::copy_of(&[1]).unwrap())).unwrap_err(),
        RunError::WrongArguments
    );
    assert_eq!(run(&program, Cow::Owned(pair(2))).unwrap()[1].bytes(), [10, 0]);
}

/// Only Linux counts them for one thread.
#[cfg(target_os = "linux")]
fn page_faults() -> i64 {
    // SAFETY: zeros are a valid `rusage`, which the call fills.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_minflt
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_steady_run_takes_no_page_fault() {
    for bytes in [200 << 10, 33 << 20] {
        let (program, argument) = (program(bytes), Buffer::build(bytes, |_| {}).unwrap());
        // Another test may hold the memory pool, or take a block from it, so the best run counts.
        let faults = (0..8).map(|_| {
            let before = page_faults();
            drop(run(&program, Cow::Borrowed(&argument)).unwrap());
            page_faults() - before
        });
        assert!(faults.into_iter().any(|faults| faults == 0));
    }
}
