//! The floating-point mode. A program runs in the default one, and its host's code in the host's own.
//!
//! Writing the mode is slow and reading it is not, so a thread that has the default is left alone.

use wootz_link::{Blob, Contents};
use wootz_vir::{Builder, Isa, Scalar, V};

use super::symbol;

/// `uint64_t read(void)` and `void write(uint64_t)`. The vector IR has no such instructions.
const READ: &str = "wootz.read_mode";
const WRITE: &str = "wootz.write_mode";

struct Register {
    read: &'static [u8],
    write: &'static [u8],
    /// Round to nearest, keep subnormals, and trap nothing.
    default: i64,
    /// The other bits only record the exceptions that have happened.
    controls: i64,
}

const MXCSR: Register = Register {
    read: &[
        0x0f, 0xae, 0x5c, 0x24, 0xfc, // stmxcsr [rsp - 4]
        0x8b, 0x44, 0x24, 0xfc, // mov eax, [rsp - 4]
        0xc3, // ret
    ],
    write: &[
        0x89, 0x7c, 0x24, 0xfc, // mov [rsp - 4], edi
        0x0f, 0xae, 0x54, 0x24, 0xfc, // ldmxcsr [rsp - 4]
        0xc3, // ret
    ],
    default: 0x1f80,
    controls: !0x3f,
};

const FPCR: Register = Register {
    read: &[
        0x00, 0x44, 0x3b, 0xd5, // mrs x0, fpcr
        0xc0, 0x03, 0x5f, 0xd6, // ret
    ],
    write: &[
        0x00, 0x44, 0x1b, 0xd5, // msr fpcr, x0
        0xc0, 0x03, 0x5f, 0xd6, // ret
    ],
    default: 0,
    controls: !0,
};

fn register(isa: Isa) -> Register {
    if isa == Isa::Neon { FPCR } else { MXCSR }
}

pub fn blobs(isa: Isa) -> [Blob<'static>; 2] {
    let Register { read, write, .. } = register(isa);
    [(READ, read), (WRITE, write)].map(|(name, code)| Blob { name, contents: Contents::Code(code) })
}

/// Sets the default mode, and gives the one that the thread had.
pub fn enter<'b>(b: &'b Builder<'b>) -> V<'b> {
    let found = b.call_indirect(symbol(b, READ), &[], &[Scalar::I64.into()])[0];
    write_unless_default(found, b.index(register(b.machine().isa).default));
    found
}

/// Goes from the default mode back to one that [`enter`] gave.
pub fn leave(found: V<'_>) {
    write_unless_default(found, found);
}

fn write_unless_default<'b>(found: V<'b>, mode: V<'b>) {
    let b = found.builder();
    let Register { default, controls, .. } = register(b.machine().isa);
    b.when((found & controls).ne(default), || drop(b.call_indirect(symbol(b, WRITE), &[mode], &[])));
}
