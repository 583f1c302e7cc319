//! The little that a library ever asks of its system. It makes Linux's calls itself, so as to import nothing.

use wootz_llvm::System;
use wootz_vir::{Builder, Cast, Isa, Scalar, Ty, V};

use super::words::{from_size, size_type, to_size};
use super::{Glue, for_each, null, symbol};

/// `void wootz_random_bytes(void *bytes, size_t count)`, which the user defines where there is no system to ask.
pub const RANDOM_BYTES: &str = "wootz_random_bytes";

/// Instructions that the vector IR lacks, with LLVM's `constraints` on their results and arguments.
pub fn assembly<'b>(
    b: &'b Builder<'b>,
    text: &str,
    constraints: &str,
    arguments: &[V<'b>],
    results: &[Ty],
) -> Vec<V<'b>> {
    b.call_indirect(
        b.data_address(b.module().data(&wootz_llvm::instructions(text, constraints))),
        arguments,
        results,
    )
}

/// A call's number on each architecture.
struct Number {
    x86_64: i64,
    aarch64: i64,
    arm: i64,
}

const MMAP: Number = Number { x86_64: 9, aarch64: 222, arm: 192 };
const MUNMAP: Number = Number { x86_64: 11, aarch64: 215, arm: 91 };
const GETRANDOM: Number = Number { x86_64: 318, aarch64: 278, arm: 384 };

/// Gives a `size_t`.
fn call_linux<'b>(number: Number, pointer: V<'b>, rest: [i64; 5]) -> V<'b> {
    let b = pointer.builder();
    let (number, instruction, constraints) = match b.machine().isa {
        Isa::Neon => (number.aarch64, "svc 0", "={x0},{x8},{x0},{x1},{x2},{x3},{x4},{x5},~{memory}"),
        Isa::Armv7 => (number.arm, "svc 0", "={r0},{r7},{r0},{r1},{r2},{r3},{r4},{r5},~{memory}"),
        _ => (
            number.x86_64,
            "syscall",
            "={rax},{rax},{rdi},{rsi},{rdx},{r10},{r8},{r9},~{rcx},~{r11},~{memory}",
        ),
    };
    let arguments =
        [b.index(number), pointer.to_bits()].into_iter().chain(rest.map(|integer| b.index(integer)));
    assembly(
        b,
        instruction,
        constraints,
        &Vec::from_iter(arguments.map(to_size)),
        &[size_type(b.machine()).into()],
    )[0]
}

impl Glue<'_> {
    fn system(&self) -> System {
        self.description.options.processor.system
    }

    fn is_on_linux(&self) -> bool {
        matches!(self.system(), System::Linux | System::Android)
    }

    /// The address of new memory, and whether there was none to be had. Only Linux is asked.
    pub(super) fn map<'b>(&self, b: &'b Builder<'b>, bytes: usize) -> (V<'b>, V<'b>) {
        const READ_AND_WRITE: i64 = 0x3;
        const PRIVATE_AND_ANONYMOUS: i64 = 0x22;
        const LAST_ADDRESS: i64 = -4096;
        if !self.is_on_linux() {
            return (null(b), b.bits(Scalar::Bool, 1));
        }
        let address = call_linux(MMAP, null(b), [bytes as i64, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1, 0]);
        (from_size(address).cast(Cast::Bits, Scalar::Ptr), address.like(LAST_ADDRESS).lt_unsigned(address))
    }

    pub(super) fn unmap(&self, address: V<'_>, bytes: usize) {
        if self.is_on_linux() {
            call_linux(MUNMAP, address, [bytes as i64, 0, 0, 0, 0]);
        }
    }

    /// The address of two words that differ in every call and every process.
    pub(super) fn entropy<'b>(&self, b: &'b Builder<'b>) -> V<'b> {
        const NEVER_WAIT: i64 = 0x1;
        let words = b.stack_slot(16);
        // These stay if the system refuses, as a sandbox may.
        words.store(b.clock());
        words.at(8).store(words.to_bits());
        let fill = |name| drop(b.call_indirect(symbol(b, name), &[words, to_size(b.index(16))], &[]));
        // Apple's and Microsoft's system calls are private, so their C libraries make them.
        match self.system() {
            System::Linux | System::Android => drop(call_linux(GETRANDOM, words, [16, NEVER_WAIT, 0, 0, 0])),
            System::MacOs | System::Ios | System::IosSimulator => fill("arc4random_buf"),
            System::Windows => for_each(b, 4, |part| {
                b.call_indirect(symbol(b, "rand_s"), &[words.offset(part * 4)], &[Scalar::I32.into()]);
            }),
            System::None => fill(RANDOM_BYTES),
        }
        words
    }
}
