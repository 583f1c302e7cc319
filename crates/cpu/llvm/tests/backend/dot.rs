//! Sums of products of narrow numbers: the instruction that each machine gets, and the values where it runs.

use wootz_llvm::assembly;
use wootz_vir::Scalar::{F32, I32, Ptr};
use wootz_vir::{Dot, Effort, Extensions, Isa, Machine, ModuleBuilder};

use crate::check;

#[test]
fn each_machine_gets_its_instruction() {
    for (isa, extensions, dot, instruction) in [
        (Isa::Sse2, Extensions::NONE, Dot::I16, "pmaddwd"),
        (Isa::Avx2, Extensions::NONE, Dot::I16, "vpmaddwd"),
        (Isa::Avx2, Extensions::BYTES, Dot::I16, "vpdpwssd"),
        (Isa::Avx2, Extensions::BYTES, Dot::U8ByI8, "vpdpbusd"),
        (Isa::Avx512, Extensions::NONE, Dot::I16, "vpmaddwd"),
        (Isa::Avx512, Extensions::BYTES, Dot::I16, "vpdpwssd"),
        (Isa::Avx512, Extensions::BYTES, Dot::I8ByU8, "vpdpbusd"),
        (Isa::Avx512, Extensions::ALL, Dot::Bf16, "vdpbf16ps"),
        (Isa::Neon, Extensions::BYTES, Dot::I8, "sdot"),
        (Isa::Neon, Extensions::BYTES, Dot::U8, "udot"),
        (Isa::Neon, Extensions::ALL, Dot::Bf16, "bfdot"),
    ] {
        let machine = Machine::of(isa).with(extensions);
        for lanes in [4, 8, 16].into_iter().filter(|lanes| 4 * lanes <= machine.vector_bytes) {
            let (sum, words) = (if dot == Dot::Bf16 { F32 } else { I32 }.lanes(lanes), I32.lanes(lanes));
            let module = ModuleBuilder::new(machine);
            let entry = module.define("dot", Effort::Full, &[Ptr.into(); 3], |_, x| {
                x[0].store(x[0].load(sum).add_dot(dot, [x[1].load(words), x[2].load(words)]));
                Vec::new()
            });
            let text = assembly(&module.finish(), entry).unwrap();
            let line = text.lines().find(|line| line.contains(&format!("{instruction}\t")));
            let line =
                line.unwrap_or_else(|| panic!("no {instruction} for {lanes} lanes on {isa:?}: {text}"));
            // Only the signed factor may come from memory, so this shows that the two are in their places.
            let signed = if dot == Dot::I8ByU8 { "(%rsi)" } else { "(%rdx)" };
            assert!(instruction != "vpdpbusd" || line.contains(signed), "{line}");
        }
    }
}

#[test]
fn integers_are_exact_at_their_extremes() {
    let words: [u32; 8] = [
        0x8000_8000,
        0x8080_8080,
        0xffff_ffff,
        0x7f80_ff01,
        0x8000_8000,
        0xffff_ffff,
        0x7f7f_7f7f,
        0x0280_fe7f,
    ];
    for dot in [Dot::I16, Dot::I8, Dot::U8, Dot::U8ByI8, Dot::I8ByU8] {
        let numbers = |word: u32, is_signed: bool| match (dot, is_signed) {
            (Dot::I16, _) => vec![i32::from(word as i16), i32::from((word >> 16) as i16)],
            (_, true) => word.to_le_bytes().map(|byte| i32::from(byte as i8)).into(),
            (_, false) => word.to_le_bytes().map(i32::from).into(),
        };
        let sum = |lane: usize| {
            let [a, b] = [0, 1].map(|side| numbers(words[4 * side + lane], dot.signs()[side]));
            a.iter().zip(b).fold(7, |sum: i32, (a, b)| sum.wrapping_add(a * b))
        };
        check(&words, &[0, 1, 2, 3].map(sum), |b, input, output| {
            let factors = [0, 16].map(|at| input.offset(at).load(I32.lanes(4)));
            output.store(b.bits(I32.lanes(4), 7).add_dot(dot, factors));
        });
    }
}
