//! The check that a processor, and its operating system, run a level of instructions and its extensions.

use wootz_link::{Blob, Contents};
use wootz_vir::{Builder, Effort, Extensions, FunctionId, Isa, Machine, ModuleBuilder, Scalar, V};

use super::{at, refuse_if, symbol};
use crate::abi::Refusal;

/// The library's only state: zero until the check has passed. Threads that race store the same value.
const PASSED: &str = "wootz.cpu_passed";

/// `void cpuid(uint32_t leaf, uint32_t eax_ebx_ecx[3], uint32_t subleaf)`. The vector IR has no such instruction.
const CPUID: (&str, &[u8]) = (
    "wootz.cpuid",
    &[
        0x53, // push rbx
        0x89, 0xf8, // mov eax, edi
        0x89, 0xd1, // mov ecx, edx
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

/// `void attributes(uint64_t registers[2])`, which reads AArch64's two registers of instruction set attributes. Linux
/// has answered for them since 4.11, before which no processor had these extensions.
const ATTRIBUTES: (&str, &[u8]) = (
    "wootz.attributes",
    &[
        0x01, 0x06, 0x38, 0xd5, // mrs x1, ID_AA64ISAR0_EL1
        0x22, 0x06, 0x38, 0xd5, // mrs x2, ID_AA64ISAR1_EL1
        0x01, 0x08, 0x00, 0xa9, // stp x1, x2, [x0]
        0xc0, 0x03, 0x5f, 0xd6, // ret
    ],
);
/// The field of the first that tells of the dot product, and of the second that tells of BF16.
const ATTRIBUTE_FIELD: i64 = 0xf << 44;

/// Leaf 7, ecx.
const AVX512_VNNI: u32 = 11;
/// Leaf 7 and subleaf 1, eax.
const AVX_VNNI: u32 = 4;
const AVX512_BF16: u32 = 5;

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

fn is_baseline(machine: Machine) -> bool {
    level(machine.isa).is_none() && machine.extensions == Extensions::NONE
}

pub fn blobs(machine: Machine) -> Vec<Blob<'static>> {
    if is_baseline(machine) {
        return Vec::new();
    }
    let code: &[_] = if machine.isa == Isa::Neon { &[ATTRIBUTES] } else { &[CPUID, XGETBV] };
    let code = code.iter().map(|&(name, bytes)| Blob { name, contents: Contents::Code(bytes) });
    code.chain([Blob { name: PASSED, contents: Contents::Zeros(4) }]).collect()
}

pub fn refuse_if_lacking<'b>(b: &'b Builder<'b>, machine: Machine) {
    if is_baseline(machine) {
        return;
    }
    let passed = symbol(b, PASSED);
    let check = || {
        refuse_if(b.call(runs(b.module(), machine), &[])[0].eq(0), Refusal::UnsupportedCpu);
        passed.store(b.bits(Scalar::I32, 1));
        Vec::new()
    };
    b.rarely(passed.load_atomic(Scalar::I32).eq(0), check, &[]);
}

/// A function that gives 1 if the processor runs the code of `machine`, and otherwise 0.
fn runs(module: &ModuleBuilder, machine: Machine) -> FunctionId {
    module.define("cpu_runs", Effort::Full, &[], |b, _| {
        let fail_if = |condition| b.return_if(condition, &[b.bits(Scalar::I32, 0)]);
        match level(machine.isa) {
            Some(level) => check_x86(b, &level, machine, fail_if),
            None => check_arm(b, machine.extensions, fail_if),
        }
        vec![b.bits(Scalar::I32, 1)]
    })
}

fn check_x86<'b>(b: &'b Builder<'b>, level: &CpuLevel, machine: Machine, fail_if: impl Fn(V<'b>)) {
    let registers = b.stack_slot(12);
    let cpuid = |leaf: u64, subleaf: u64| {
        b.call_indirect(
            symbol(b, CPUID.0),
            &[b.bits(Scalar::I32, leaf), registers, b.bits(Scalar::I32, subleaf)],
            &[],
        );
        [0, 4, 8].map(|register| at(registers, register).load(Scalar::I32))
    };
    let [highest_leaf, ..] = cpuid(0, 0);
    fail_if(highest_leaf.lt_unsigned(7));
    // Without OSXSAVE, which is among these, xgetbv is itself illegal.
    fail_if(lacks(cpuid(1, 0)[2], BASIC));
    fail_if(lacks(cpuid(0x8000_0001, 0)[2], EXTENDED));
    let [highest_subleaf, structured, more] = cpuid(7, 0);
    fail_if(lacks(structured, level.structured));
    let saved = b.call_indirect(symbol(b, XGETBV.0), &[], &[Scalar::I32.into()])[0];
    fail_if(lacks(saved, level.saved_registers));

    let Extensions { byte_dot, bf16_dot } = machine.extensions;
    let mut later = Vec::from_iter(bf16_dot.then_some(AVX512_BF16));
    match (byte_dot, machine.isa) {
        (false, _) => {}
        (true, Isa::Avx512) => fail_if(lacks(more, &[AVX512_VNNI])),
        (true, _) => later.push(AVX_VNNI),
    }
    if !later.is_empty() {
        fail_if(highest_subleaf.eq(0));
        fail_if(lacks(cpuid(7, 1)[0], &later));
    }
}

fn check_arm<'b>(b: &'b Builder<'b>, Extensions { byte_dot, bf16_dot }: Extensions, fail_if: impl Fn(V<'b>)) {
    let registers = b.stack_slot(16);
    b.call_indirect(symbol(b, ATTRIBUTES.0), &[registers], &[]);
    for (register, _) in [(0, byte_dot), (8, bf16_dot)].into_iter().filter(|&(_, is_needed)| is_needed) {
        fail_if((at(registers, register).load(Scalar::I64) & ATTRIBUTE_FIELD).eq(0));
    }
}

fn lacks<'b>(register: V<'b>, bits: &[u32]) -> V<'b> {
    let mask = bits.iter().fold(0i64, |mask, bit| mask | 1 << bit);
    (register & mask).ne(mask)
}
