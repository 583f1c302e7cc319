//! The floating-point mode. A program runs in the default one, and its host's code in the host's own.
//!
//! Writing the mode is slow and reading it is not, so a thread that has the default is left alone.

use wootz_vir::{Builder, Cast, Isa, Scalar, V};

use super::system::assembly;

struct Register {
    read: &'static str,
    write: &'static str,
    /// The type of their operand, or `Ptr` if that is the address of an `I32`.
    operand: Scalar,
    /// Round to nearest, keep subnormals, and trap nothing.
    default: i64,
    /// The other bits only record the exceptions and comparisons that have happened.
    controls: i64,
}

const MXCSR: Register = Register {
    read: "stmxcsr ($0)",
    write: "ldmxcsr ($0)",
    operand: Scalar::Ptr,
    default: 0x1f80,
    controls: !0x3f,
};
const FPCR: Register =
    Register { read: "mrs $0, fpcr", write: "msr fpcr, $0", operand: Scalar::I64, default: 0, controls: !0 };
const FPSCR: Register = Register {
    read: "vmrs $0, fpscr",
    write: "vmsr fpscr, $0",
    operand: Scalar::I32,
    default: 0,
    controls: 0x07f7_9f00,
};

/// WebAssembly has only the default mode.
fn register(b: &Builder) -> Option<Register> {
    match b.machine().isa {
        Isa::Sse2 | Isa::Avx2 | Isa::Avx512 => Some(MXCSR),
        Isa::Neon => Some(FPCR),
        Isa::Armv7 | Isa::CortexM4 | Isa::CortexM7 => Some(FPSCR),
        Isa::Wasm => None,
    }
}

/// Sets the default mode, and gives the one that the thread had, as an `I64`.
pub fn enter<'b>(b: &'b Builder<'b>) -> V<'b> {
    let Some(Register { read, operand, default, .. }) = register(b) else { return b.index(0) };
    let found = if operand == Scalar::Ptr {
        let word = b.stack_slot(4);
        assembly(b, read, "r,~{memory}", &[word], &[]);
        word.load(Scalar::I32)
    } else {
        assembly(b, read, "=r,~{memory}", &[], &[operand.into()])[0]
    };
    let found = found.cast(Cast::Unsigned, Scalar::I64);
    write_unless_default(found, b.index(default));
    found
}

/// Goes from the default mode back to one that [`enter`] gave.
pub fn leave(found: V<'_>) {
    write_unless_default(found, found);
}

fn write_unless_default<'b>(found: V<'b>, mode: V<'b>) {
    let b = found.builder();
    let Some(Register { write, operand, default, controls, .. }) = register(b) else { return };
    b.when((found & controls).ne(default), || {
        let mode = if operand == Scalar::Ptr {
            let word = b.stack_slot(4);
            word.store(mode.cast(Cast::Unsigned, Scalar::I32));
            word
        } else {
            mode.cast(Cast::Unsigned, operand)
        };
        assembly(b, write, "r,~{memory},~{cc}", &[mode], &[]);
    });
}
