//! Lists the encodings of each x86 mnemonic, with the operands that they take. The encoder's crate knows them, but
//! takes milliseconds to tell.

#[path = "src/x86/kinds.rs"]
mod kinds;

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, io};

use iced_x86::{Code, CpuidFeature, EncodingKind, Mnemonic, OpCodeOperandKind, OpKind};

use crate::kinds::{feature, operand};

fn main() -> io::Result<()> {
    let mut by_mnemonic = vec![Vec::new(); Mnemonic::values().len()];
    for code in Code::values() {
        by_mnemonic[code.mnemonic() as usize].extend(form(code));
    }
    let mut text = String::from("static FORMS: &[&[Form]] = &[\n");
    for mut forms in by_mnemonic {
        forms.sort_by_key(|(length, _)| *length);
        let forms = Vec::from_iter(forms.into_iter().map(|(_, text)| text));
        writeln!(text, "&[{}],", forms.join(", ")).map_err(io::Error::other)?;
    }
    println!("cargo::rerun-if-changed=src/x86/kinds.rs");
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("Cargo sets it")).join("forms.rs"), text + "];\n")
}

/// A key by which shorter encodings come first, and the `Form` as Rust, unless the emitter has no use for it.
fn form(code: Code) -> Option<((bool, usize), String)> {
    let info =
        Some(code.op_code()).filter(|info| info.is_instruction() && info.mode64() && info.op_count() <= 4)?;
    let needs = code.cpuid_features().iter().try_fold(0, |all, &each| Some(all | needs(each)?))?;
    // No operand would tell a 16-bit return from the usual one.
    if code == Code::Retnw {
        return None;
    }
    let is_evex = info.encoding() == EncodingKind::EVEX;
    let (mut operands, mut immediate) = ([0; 4], (0, OpKind::Immediate8));
    for (slot, &kind) in operands.iter_mut().zip(info.op_kinds()) {
        *slot = match constant(kind) {
            Some((numbers, bytes, kind)) => {
                immediate = (bytes, kind);
                numbers
            }
            None => place(kind, is_evex)?,
        };
    }
    let text = format!(
        "Form {{ code: Code::{code:?}, operands: {operands:?}, memory_bytes: {}, lane_bytes: {}, \
         immediate: OpKind::{:?}, needs: {needs} }}",
        u8::try_from(info.memory_size().size()).ok()?,
        info.broadcast_memory_size().size(),
        immediate.1,
    );
    Some(((is_evex, immediate.0), text))
}

fn needs(feature: CpuidFeature) -> Option<u8> {
    use CpuidFeature::*;
    match feature {
        INTEL8086 | INTEL186 | INTEL386 | X64 | CMOV | TSC | SSE | POPCNT => Some(0),
        AVX | AVX2 | FMA | F16C | BMI1 | BMI2 | LZCNT => Some(0),
        AVX512F | AVX512VL | AVX512BW | AVX512CD | AVX512DQ => Some(feature::AVX512),
        AVX_VNNI => Some(feature::AVX_VNNI),
        AVX512_VNNI => Some(feature::AVX512 | feature::AVX512_VNNI),
        AVX512_BF16 => Some(feature::AVX512 | feature::AVX512_BF16),
        _ => None,
    }
}

fn place(kind: OpCodeOperandKind, is_evex: bool) -> Option<u16> {
    use OpCodeOperandKind::*;
    use operand::*;
    let [xmm, ymm] = if is_evex { [XMM | HIGH_XMM, YMM | HIGH_YMM] } else { [XMM, YMM] };
    Some(match kind {
        mem => MEMORY,
        r8_reg | r8_opcode => R8,
        r16_reg | r16_opcode => R16,
        r32_reg | r32_rm | r32_opcode | r32_vvvv => R32,
        r64_reg | r64_rm | r64_opcode | r64_vvvv => R64,
        xmm_reg | xmm_rm | xmm_vvvv | xmm_is4 => xmm,
        ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 => ymm,
        zmm_reg | zmm_rm | zmm_vvvv => ZMM,
        k_reg | k_rm | k_vvvv => MASK,
        r8_or_mem => R8 | MEMORY,
        r16_or_mem => R16 | MEMORY,
        r32_or_mem => R32 | MEMORY,
        r64_or_mem => R64 | MEMORY,
        xmm_or_mem => xmm | MEMORY,
        ymm_or_mem => ymm | MEMORY,
        zmm_or_mem => ZMM | MEMORY,
        k_or_mem => MASK | MEMORY,
        _ => return Option::None,
    })
}

/// Which numbers an immediate can be, how many bytes it takes, and what the encoder calls it.
fn constant(kind: OpCodeOperandKind) -> Option<(u16, usize, OpKind)> {
    use operand::*;
    Some(match kind {
        OpCodeOperandKind::imm8 => (I8 | U8, 1, OpKind::Immediate8),
        OpCodeOperandKind::imm8sex16 => (I8, 1, OpKind::Immediate8to16),
        OpCodeOperandKind::imm8sex32 => (I8, 1, OpKind::Immediate8to32),
        OpCodeOperandKind::imm8sex64 => (I8, 1, OpKind::Immediate8to64),
        OpCodeOperandKind::imm16 => (I32, 2, OpKind::Immediate16),
        OpCodeOperandKind::imm32 => (I32, 4, OpKind::Immediate32),
        OpCodeOperandKind::imm32sex64 => (I32, 4, OpKind::Immediate32to64),
        OpCodeOperandKind::imm64 => (I64, 8, OpKind::Immediate64),
        _ => return None,
    })
}
