//! Every op is compiled and linked for every instruction set, and run where this processor can.

mod dot;
mod linking;

use wootz_jit::{ALL_ISAS, Jit};
use wootz_vir::{Builder, Effort, Isa, V};

wootz_jit::report_unsupported_isas!();

fn configurations() -> impl Iterator<Item = (Isa, Effort)> {
    ALL_ISAS.into_iter().flat_map(|isa| [(isa, Effort::Quick), (isa, Effort::Full)])
}

/// Runs `body` on a copy of `input` and a zeroed output, in every configuration.
fn check<T: Copy + Default + PartialEq + std::fmt::Debug, I: Copy>(
    input: &[I],
    expected: &[T],
    body: impl for<'b> Fn(&'b Builder<'b>, V<'b>, V<'b>),
) {
    for (isa, effort) in configurations() {
        let jit = Jit::kernel(isa, effort, 2, |b, pointers| body(b, pointers[0], pointers[1]));
        if jit.runs_here() {
            let (mut input, mut output) = (input.to_vec(), vec![T::default(); expected.len()]);
            // SAFETY: each test's kernel stays within its input and its expected output.
            unsafe { jit.run(&[input.as_mut_ptr().cast(), output.as_mut_ptr().cast()]) };
            assert_eq!(output, expected, "{isa:?}, {effort:?}");
        }
    }
}
