//! The check that a processor, and its operating system, run a level of instructions and its extensions.

use wootz_vir::{Builder, Effort, Extensions, FunctionId, Isa, Machine, ModuleBuilder, Scalar, V};

use super::system::assembly;
use super::{refuse_if, symbol};
use crate::Processor;
use crate::abi::Refusal;

/// The library's only state: zero until the check has passed. Threads that race store the same value.
const PASSED: &str = "wootz.cpu_passed";

/// AArch64's two registers of instruction set attributes. Linux has answered for them since 4.11, before which no
/// processor had these extensions.
const ATTRIBUTES: [&str; 2] = ["ID_AA64ISAR0_EL1", "ID_AA64ISAR1_EL1"];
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
        Isa::Sse2 | Isa::Neon | Isa::Armv7 | Isa::CortexM4 | Isa::CortexM7 | Isa::Wasm => None,
        // BMI1, AVX2 and BMI2; the XMM and YMM registers.
        Isa::Avx2 => Some(CpuLevel { structured: &[3, 5, 8], saved_registers: &[1, 2] }),
        // Also AVX-512's F, DQ, CD, BW and VL; the mask and ZMM registers.
        Isa::Avx512 => {
            Some(CpuLevel { structured: &[3, 5, 8, 16, 17, 28, 30, 31], saved_registers: &[1, 2, 5, 6, 7] })
        }
    }
}

/// A firmware is built for its one processor, and every Mac has the extensions that a library for it may use.
fn is_sure(Processor { machine, system, .. }: Processor) -> bool {
    level(machine.isa).is_none() && (machine.extensions == Extensions::NONE || system.is_apple())
}

/// The library's variables.
pub fn zeros(processor: Processor) -> &'static [(&'static str, usize)] {
    if is_sure(processor) { &[] } else { &[(PASSED, 4)] }
}

pub fn refuse_if_lacking<'b>(b: &'b Builder<'b>, processor: Processor) {
    if is_sure(processor) {
        return;
    }
    let passed = symbol(b, PASSED);
    let check = || {
        refuse_if(b.call(runs(b.module(), processor.machine), &[])[0].eq(0), Refusal::UnsupportedCpu);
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
    let word = |bits: u64| b.bits(Scalar::I32, bits);
    let cpuid = |leaf: u64, subleaf: u64| {
        let constraints = "={eax},={ebx},={ecx},={edx},{eax},{ecx}";
        let registers =
            assembly(b, "cpuid", constraints, &[word(leaf), word(subleaf)], &[Scalar::I32.into(); 4]);
        [registers[0], registers[1], registers[2]]
    };
    let [highest_leaf, ..] = cpuid(0, 0);
    fail_if(highest_leaf.lt_unsigned(7));
    // Without OSXSAVE, which is among these, xgetbv is itself illegal.
    fail_if(lacks(cpuid(1, 0)[2], BASIC));
    fail_if(lacks(cpuid(0x8000_0001, 0)[2], EXTENDED));
    let [highest_subleaf, structured, more] = cpuid(7, 0);
    fail_if(lacks(structured, level.structured));
    let saved = assembly(b, "xgetbv", "={eax},={edx},{ecx}", &[word(0)], &[Scalar::I32.into(); 2])[0];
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
    for (register, _) in ATTRIBUTES.into_iter().zip([byte_dot, bf16_dot]).filter(|&(_, is_needed)| is_needed)
    {
        let attributes = assembly(b, &format!("mrs $0, {register}"), "=r", &[], &[Scalar::I64.into()])[0];
        fail_if((attributes & ATTRIBUTE_FIELD).eq(0));
    }
}

fn lacks<'b>(register: V<'b>, bits: &[u32]) -> V<'b> {
    let mask = bits.iter().fold(0i64, |mask, bit| mask | 1 << bit);
    (register & mask).ne(mask)
}
