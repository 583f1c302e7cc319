//! The names of targets, as GCC, Clang and Rust spell them.

use wootz_ir::Failure;
use wootz_llvm::System;
use wootz_vir::Isa;

use crate::Result;

const CHOICES: &str = "x86_64-linux-gnu, aarch64-linux-gnu, armv7-linux-gnueabihf, thumbv7em-none-eabihf, \
    aarch64-none-elf, wasm32, x86_64-windows, aarch64-apple-darwin, x86_64-apple-darwin, aarch64-apple-ios, \
    aarch64-apple-ios-sim, aarch64-linux-android, armv7-linux-androideabi or x86_64-linux-android";

/// The lowest level of the target's architecture, and its system. An architecture alone means its usual system.
pub fn parse(triple: &str) -> Result<(Isa, System)> {
    let spelled = triple.replacen("x86-64", "x86_64", 1);
    let parts = Vec::from_iter(spelled.split('-'));
    // A system's name may end with a version.
    let has = |names: &[&str]| parts[1..].iter().any(|part| names.iter().any(|name| part.starts_with(name)));
    let isa = match parts[0] {
        "x86_64" | "amd64" => Some(Isa::Sse2),
        "aarch64" | "arm64" => Some(Isa::Neon),
        "armv7" | "armv7a" | "armv7l" | "thumbv7neon" => Some(Isa::Armv7),
        "thumbv7em" => Some(Isa::CortexM4),
        "wasm32" => Some(Isa::Wasm),
        _ => None,
    };
    let has_other_convention =
        ["x32", "ilp32", "softfloat", "macabi"].iter().any(|end| triple.ends_with(end));
    let passes_floats_in_registers = parts.len() == 1 || triple.ends_with("hf");
    let system = |isa| match isa {
        _ if has_other_convention => None,
        Isa::Wasm => Some(System::None),
        Isa::CortexM4 => passes_floats_in_registers.then_some(System::None),
        _ if has(&["android"]) => Some(System::Android),
        Isa::Armv7 if !passes_floats_in_registers => None,
        _ if parts.len() == 1 || has(&["linux"]) => Some(System::Linux),
        Isa::Armv7 => None,
        _ if has(&["darwin", "macos"]) => Some(System::MacOs),
        Isa::Neon if has(&["ios"]) && !has(&["sim"]) => Some(System::Ios),
        _ if has(&["ios"]) => Some(System::IosSimulator),
        Isa::Sse2 => has(&["windows", "mingw"]).then_some(System::Windows),
        _ => matches!(parts[parts.len() - 1], "none" | "elf").then_some(System::None),
    };
    isa.and_then(|isa| Some((isa, system(isa)?))).ok_or_else(|| {
        Failure::invalid_argument(format!("the target `{triple}` is not supported: choose {CHOICES}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_toolchains_spelling_names_its_system() {
        for (isa, system, triples) in [
            (Isa::Sse2, System::Linux, "x86_64 x86-64 amd64 x86_64-pc-linux x86_64-unknown-linux-musl"),
            (Isa::Sse2, System::Windows, "x86_64-windows x86_64-pc-windows-msvc x86_64-w64-mingw32"),
            (Isa::Sse2, System::IosSimulator, "x86_64-apple-ios"),
            (Isa::Neon, System::Linux, "aarch64 aarch64-none-linux-gnu"),
            (Isa::Neon, System::Android, "aarch64-linux-android aarch64-none-linux-android24"),
            (Isa::Neon, System::None, "aarch64-none-elf aarch64-unknown-none"),
            (Isa::Neon, System::MacOs, "aarch64-apple-darwin arm64-apple-macosx14.0"),
            (Isa::Neon, System::Ios, "arm64-apple-ios17.0"),
            (Isa::Neon, System::IosSimulator, "aarch64-apple-ios-sim arm64-apple-ios17.0-simulator"),
            (Isa::Armv7, System::Linux, "armv7 armv7-linux-gnueabihf armv7-unknown-linux-musleabihf"),
            (Isa::Armv7, System::Android, "armv7-linux-androideabi armv7a-linux-androideabi21"),
            (Isa::CortexM4, System::None, "thumbv7em thumbv7em-none-eabihf"),
            (Isa::Wasm, System::None, "wasm32 wasm32-unknown-unknown wasm32-wasip1"),
        ] {
            triples
                .split(' ')
                .for_each(|triple| assert_eq!(parse(triple).ok(), Some((isa, system)), "{triple}"));
        }
        assert!(CHOICES.replace(" or", ",").split(", ").all(|choice| parse(choice).is_ok()));
    }

    #[test]
    fn another_convention_or_an_older_processor_is_refused() {
        let triples = "x86_64-linux-gnux32 armv7-linux-gnueabi arm-unknown-linux-gnueabihf thumbv7em-none-eabi \
            thumbv7m-none-eabi aarch64-unknown-none-softfloat aarch64-pc-windows-msvc aarch64-apple-ios-macabi \
            x86_64-unknown-none x86_64-unknown-freebsd riscv64-linux wasm64 ";
        triples.split(' ').for_each(|triple| assert!(parse(triple).is_err(), "{triple}"));
    }
}
