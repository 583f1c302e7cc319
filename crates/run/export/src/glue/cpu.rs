//! The check that an x86-64 processor, and its operating system, run a level of instructions.

use wootz_link::{Blob, Contents};
use wootz_vir::{Builder, Effort, FunctionId, Isa, ModuleBuilder, Scalar, V};

use super::{at, refuse_if, symbol};
use crate::abi::Refusal;

/// The library's only state: zero until the check has passed. Threads that race store the same value.
const PASSED: &str = "wootz.cpu_passed";

/// `void cpuid(uint32_t leaf, uint32_t eax_ebx_ecx[3])`. The vector IR has no such instruction.
const CPUID: (&str, &[u8]) = (
    "wootz.cpuid",
    &[
        0x53, // push rbx
        0x89, 0xf8, // mov eax, edi
        0x31, 0xc9, // xor ecx, ecx
        0x0f, 0xa2, // cpuid
        0x89, 0x06, // mov [rsi], eax
        0x89, 0x5e, 0x04, // mov [rsi + 4], ebx
        0x89, 0x4e, 0x08, // mov [rsi + 8], ecx
        0x5b, // pop rbx
        0xc3, // ret
    ],
);

/// `uint32_t xgetbv(void)`, which tells the registers that the operating system saves.
const XGETBV: (&str, &[u8]) = (
    "wootz.xgetbv",
    &[
        0x31, 0xc9, // xor ecx, ecx
        0x0f, 0x01, 0xd0, // xgetbv
        0xc3, // ret
    ],
);

/// Leaf 1, ecx: SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, OSXSAVE, AVX and F16C.
const BASIC: &[u32] = &[0, 9, 12, 13, 19, 20, 22, 23, 27, 28, 29];
/// Leaf 0x80000001, ecx: LAHF and LZCNT.
const EXTENDED: &[u32] = &[0, 5];

/// The bits that a level needs beyond [`BASIC`] and [`EXTENDED`].
struct CpuLevel {
    /// Leaf 7, ebx.
    structured: &'static [u32],
    saved_registers: &'static [u32],
}

fn level(isa: Isa) -> Option<CpuLevel> {
    match isa {
        Isa::Sse2 | Isa::Neon => None,
        // BMI1, AVX2 and BMI2; the XMM and YMM registers.
        Isa::Avx2 => Some(CpuLevel { structured: &[3, 5, 8], saved_registers: &[1, 2] }),
        // Also AVX-512's F, DQ, CD, BW and VL; the mask and ZMM registers.
        Isa::Avx512 => {
            Some(CpuLevel { structured: &[3, 5, 8, 16, 17, 28, 30, 31], saved_registers: &[1, 2, 5, 6, 7] })
        }
    }
}

pub fn blobs(isa: Isa) -> Vec<Blob<'static>> {
    let code = |(name, bytes)| Blob { name, contents: Contents::Code(bytes) };
    level(isa).map_or(Vec::new(), |_| {
        vec![code(CPUID), code(XGETBV), Blob { name: PASSED, contents: Contents::Zeros(4) }]
    })
}

pub fn refuse_if_lacking<'b>(b: &'b Builder<'b>, isa: Isa) {
    let Some(level) = level(isa) else { return };
    let passed = symbol(b, PASSED);
    let check = || {
        refuse_if(b.call(runs(b.module(), &level), &[])[0].eq(0), Refusal::UnsupportedCpu);
        passed.store(b.bits(Scalar::I32, 1));
        Vec::new()
    };
    b.rarely(passed.load_atomic(Scalar::I32).eq(0), check, &[]);
}

/// A function that gives 1 if the processor runs `level`, and otherwise 0.
fn runs(module: &ModuleBuilder, level: &CpuLevel) -> FunctionId {
    module.define("cpu_runs", Effort::Full, &[], |b, _| {
        let registers = b.stack_slot(12);
        let cpuid = |leaf: u64| {
            b.call_indirect(symbol(b, CPUID.0), &[b.bits(Scalar::I32, leaf), registers], &[]);
            [0, 4, 8].map(|register| at(registers, register).load(Scalar::I32))
        };
        let no = [b.bits(Scalar::I32, 0)];
        let [highest_leaf, ..] = cpuid(0);
        b.return_if(highest_leaf.lt_unsigned(7), &no);
        // Without OSXSAVE, which is among these, xgetbv is itself illegal.
        b.return_if(lacks(cpuid(1)[2], BASIC), &no);
        b.return_if(lacks(cpuid(0x8000_0001)[2], EXTENDED), &no);
        b.return_if(lacks(cpuid(7)[1], level.structured), &no);
        let saved = b.call_indirect(symbol(b, XGETBV.0), &[], &[Scalar::I32.into()])[0];
        b.return_if(lacks(saved, level.saved_registers), &no);
        vec![b.bits(Scalar::I32, 1)]
    })
}

fn lacks<'b>(register: V<'b>, bits: &[u32]) -> V<'b> {
    let mask = bits.iter().fold(0i64, |mask, bit| mask | 1 << bit);
    (register & mask).ne(mask)
}
