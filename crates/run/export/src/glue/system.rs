//! The little that a library ever asks of Linux. It makes the calls itself, so as to import nothing.

use wootz_link::{Blob, Contents};
use wootz_vir::{Builder, Isa, V};

use super::{Glue, at, symbol};

/// `long call(long a, long b, long c, long d, long e, long number)`, which passes zero as a sixth argument.
const CALL: &str = "wootz.system_call";

const X86_64: &[u8] = &[
    0x4c, 0x89, 0xc8, // mov rax, r9
    0x49, 0x89, 0xca, // mov r10, rcx
    0x45, 0x31, 0xc9, // xor r9d, r9d
    0x0f, 0x05, // syscall
    0xc3, // ret
];

const AARCH64: &[u8] = &[
    0xe8, 0x03, 0x05, 0xaa, // mov x8, x5
    0x05, 0x00, 0x80, 0xd2, // mov x5, 0
    0x01, 0x00, 0x00, 0xd4, // svc 0
    0xc0, 0x03, 0x5f, 0xd6, // ret
];

/// A call's number on each architecture.
struct Number {
    x86_64: i64,
    aarch64: i64,
}

const MMAP: Number = Number { x86_64: 9, aarch64: 222 };
const MUNMAP: Number = Number { x86_64: 11, aarch64: 215 };
const GETRANDOM: Number = Number { x86_64: 318, aarch64: 278 };

pub fn blob(isa: Isa) -> Blob<'static> {
    Blob { name: CALL, contents: Contents::Code(if isa == Isa::Neon { AARCH64 } else { X86_64 }) }
}

fn call<'b>(number: Number, pointer: V<'b>, rest: [i64; 4]) -> V<'b> {
    let b = pointer.builder();
    let number = if b.machine().isa == Isa::Neon { number.aarch64 } else { number.x86_64 };
    let integers = rest.into_iter().chain([number]).map(|integer| b.index(integer));
    b.call_indirect(
        symbol(b, CALL),
        &Vec::from_iter([pointer].into_iter().chain(integers)),
        &[super::POINTER],
    )[0]
}

impl Glue<'_> {
    /// The address of new memory, and whether there was none to be had.
    pub(super) fn map<'b>(&self, b: &'b Builder<'b>, bytes: usize) -> (V<'b>, V<'b>) {
        const READ_AND_WRITE: i64 = 0x3;
        const PRIVATE_AND_ANONYMOUS: i64 = 0x22;
        let address = call(MMAP, super::null(b), [bytes as i64, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1]);
        (address, address.to_bits().lt(0))
    }

    pub(super) fn unmap(&self, address: V<'_>, bytes: usize) {
        call(MUNMAP, address, [bytes as i64, 0, 0, 0]);
    }

    /// The address of two words that differ in every call and every process.
    pub(super) fn entropy<'b>(&self, b: &'b Builder<'b>) -> V<'b> {
        const NEVER_WAIT: i64 = 0x1;
        let words = b.stack_slot(16);
        // These stay if the system refuses, as a sandbox may.
        words.store(b.clock());
        at(words, 8).store(words.to_bits());
        call(GETRANDOM, words, [16, NEVER_WAIT, 0, 0]);
        words
    }
}
