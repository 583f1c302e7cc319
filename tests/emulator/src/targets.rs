//! How the runner is built and started for each target.

/// A target, and what stands in for its processor. Commands are split at spaces.
#[derive(Clone, Copy, Debug)]
pub struct Emulator {
    pub(crate) triple: &'static str,
    pub(crate) cpu: &'static str,
    /// The name and the text of the file that starts the runner.
    pub(crate) system: (&'static str, &'static str),
    /// The last is given the archives too.
    pub(crate) build: &'static [&'static str],
    pub(crate) libraries: &'static str,
    pub(crate) start: &'static str,
    /// qemu's name for the processor, or for the board.
    pub(crate) model: &'static str,
    /// What there is for buffers, beside the code and the stack.
    pub(crate) memory_bytes: usize,
}

const LINUX: (&str, &str) = ("system.c", include_str!("systems/linux.c"));
const BARE: (&str, &str) = ("system.c", include_str!("systems/bare.c"));

macro_rules! compile {
    ($($flags:literal),*) => { concat!($($flags, " ",)* "-O1 -Wall -Wextra -Werror runner.c system.c -o runner") };
}

impl Emulator {
    pub const AARCH64: Self = Self {
        triple: "aarch64-linux-gnu",
        cpu: "baseline",
        system: LINUX,
        build: &[compile!("aarch64-linux-gnu-gcc")],
        libraries: "",
        start: "qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu MODEL runner",
        model: "cortex-a53",
        memory_bytes: 1 << 30,
    };

    /// The processor cannot divide, and has no fused multiply-add.
    pub const ARMV7: Self = Self {
        triple: "armv7-linux-gnueabihf",
        build: &[compile!("arm-linux-gnueabihf-gcc")],
        start: "qemu-arm -L /usr/arm-linux-gnueabihf -cpu MODEL runner",
        model: "cortex-a9",
        ..Self::AARCH64
    };

    /// All but the table of vectors is in the board's largest RAM, of 16 MiB.
    pub const CORTEX_M4: Self = Self {
        triple: "thumbv7em-none-eabihf",
        cpu: "cortex-m4",
        system: BARE,
        build: &[compile!(
            "arm-none-eabi-gcc -mfloat-abi=hard -ffreestanding -nostdlib -mcpu=cortex-m4",
            "-Wl,-e,start,-Ttext=0x21000000,--section-start=.vectors=0"
        )],
        libraries: "-lgcc",
        start: "qemu-system-arm -M MODEL -nodefaults -display none -semihosting -kernel runner",
        model: "mps2-an386",
        memory_bytes: 11 << 20,
    };

    pub const CORTEX_M7: Self = Self {
        cpu: "cortex-m7",
        build: &[compile!(
            "arm-none-eabi-gcc -mfloat-abi=hard -ffreestanding -nostdlib -mcpu=cortex-m7",
            "-Wl,-e,start,-Ttext=0x60000000,--section-start=.vectors=0"
        )],
        model: "mps2-an500",
        ..Self::CORTEX_M4
    };

    pub const BARE_AARCH64: Self = Self {
        triple: "aarch64-none-elf",
        system: BARE,
        build: &[compile!(
            "aarch64-linux-gnu-gcc -ffreestanding -nostdlib -static -Wl,-e,start,-Ttext-segment=0x40200000"
        )],
        start: "qemu-system-aarch64 -M virt -m 1024 -cpu MODEL -nodefaults -display none -semihosting -kernel runner",
        ..Self::AARCH64
    };

    pub const WASM: Self = Self {
        triple: "wasm32",
        system: ("runner.mjs", include_str!("systems/node.mjs")),
        build: &[],
        start: "node runner.mjs",
        ..Self::AARCH64
    };

    pub const WINDOWS: Self = Self {
        triple: "x86_64-windows",
        cpu: "x86-64-v3",
        system: ("system.c", include_str!("systems/windows.c")),
        build: &[
            "llvm-dlltool-22 -m i386:x86-64 -d kernel32.def -l kernel32.lib",
            compile!(
                "clang-22 --target=x86_64-pc-windows-msvc -ffreestanding -nostdlib -fuse-ld=lld -Wl,/entry:start,/subsystem:console"
            ),
        ],
        libraries: "kernel32.lib",
        start: "wine ./runner",
        ..Self::AARCH64
    };

    /// Builds for one processor, by Wootz's name for it, and runs on another, by qemu's.
    pub const fn of(self, cpu: &'static str, model: &'static str) -> Self {
        Self { cpu, model, ..self }
    }
}
