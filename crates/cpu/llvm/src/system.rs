//! What LLVM is told of a processor and of the system that runs on it.

use wootz_vir::{Isa, Machine};

/// It decides the object format and the calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Linux,
    Android,
    Windows,
    MacOs,
    Ios,
    IosSimulator,
    /// Bare metal, or WebAssembly.
    None,
}

impl System {
    /// The one that this process runs on.
    pub const HOST: Self = if cfg!(target_os = "macos") { Self::MacOs } else { Self::Linux };

    pub fn is_apple(self) -> bool {
        matches!(self, Self::MacOs | Self::Ios | Self::IosSimulator)
    }
}

/// A large frame touches each of its pages in turn, so that it cannot step over the guard page. On Windows LLVM only
/// calls a function for that, with the frame's size in `rax`. Each C runtime has another name for its own.
const WINDOWS_PROBE: &str = "
    .text
wootz.probe:
    leaq 8(%rsp), %r10
    movq %r10, %r11
    subq %rax, %r11
1:  subq $4096, %r10
    cmpq %r11, %r10
    cmovbq %r11, %r10
    testq %r10, (%r10)
    cmpq %r11, %r10
    jne 1b
    retq
";

pub fn triple(isa: Isa, system: System) -> String {
    let architecture = match isa {
        Isa::Sse2 | Isa::Avx2 | Isa::Avx512 => "x86_64",
        Isa::Neon => "aarch64",
        Isa::Armv7 => "armv7",
        Isa::CortexM4 | Isa::CortexM7 => return "thumbv7em-unknown-none-eabihf".into(),
        Isa::Wasm => return "wasm32-unknown-unknown".into(),
    };
    let rest = match (system, isa) {
        (System::Linux, Isa::Armv7) => "unknown-linux-gnueabihf",
        (System::Linux, _) => "unknown-linux-gnu",
        (System::Android, Isa::Armv7) => "unknown-linux-androideabi",
        (System::Android, _) => "unknown-linux-android",
        // Microsoft's linker takes these objects too. Those for `msvc` would import `_fltused`.
        (System::Windows, _) => "pc-windows-gnu",
        (System::MacOs, Isa::Neon) => "apple-macosx11.0",
        (System::MacOs, _) => "apple-macosx10.13",
        (System::Ios, _) => "apple-ios12.0",
        (System::IosSimulator, _) => "apple-ios14.0-simulator",
        (System::None, _) => "unknown-none-elf",
    };
    format!("{architecture}-{rest}")
}

/// The processor's name, and the list of its further features.
pub fn processor(machine: Machine) -> (&'static str, String) {
    let (name, features) = match machine.isa {
        Isa::Sse2 => ("x86-64", ""),
        Isa::Avx2 => ("x86-64-v3", ""),
        Isa::Avx512 => ("x86-64-v4", ""),
        // Apple's and Android's systems keep x18 for themselves.
        Isa::Neon => ("generic", "+neon,+reserve-x18"),
        Isa::Armv7 => ("generic", "+vfp3d16,-d32,-neon"),
        Isa::CortexM4 => ("cortex-m4", ""),
        Isa::CortexM7 => ("cortex-m7", ""),
        Isa::Wasm => ("mvp", "+simd128,+nontrapping-fptoint,+sign-ext,+mutable-globals"),
    };
    let added = machine.extension_names().map(|name| format!("+{name}"));
    (name, Vec::from_iter(features.split_terminator(',').map(String::from).chain(added)).join(","))
}

/// The attributes with text that each function has.
pub fn attributes(isa: Isa, system: System) -> Vec<(&'static str, &'static str)> {
    let probe = ("probe-stack", if system == System::Windows { "wootz.probe" } else { "inline-asm" });
    // Apple's systems require a chain of frames. An image is compiled as for Linux wherever it runs, and with that chain
    // and x18 left alone it suits them too: their conventions differ only for arguments on the stack, or narrower than
    // 32 bits, and none passes between an image and its host.
    let has_frame_chain = system.is_apple() || isa == Isa::Neon;
    [probe].into_iter().chain(has_frame_chain.then_some(("frame-pointer", "non-leaf"))).collect()
}

/// What each object for the system defines besides.
pub fn support_code(system: System) -> &'static str {
    if system == System::Windows { WINDOWS_PROBE } else { "" }
}

/// Windows walks a stack by tables alone, and the others' crash reports use them. Those of 32-bit Arm would import
/// a personality routine.
pub fn has_unwind_tables(isa: Isa, system: System) -> bool {
    !matches!(system, System::Linux | System::None) && isa != Isa::Armv7
}
