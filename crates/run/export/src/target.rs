//! The processors that a library can be built for.

use std::path::{Path, PathBuf};

use wootz_ir::Failure;
use wootz_llvm::{System, Tuning};
use wootz_vir::{Extensions, Isa, Machine};

use crate::Result;

/// The names that compilers know processors by, under the best level that each runs. A `*` is any ending, and the
/// first match counts.
type Processors = &'static [(Isa, Extensions, &'static str)];

const X86_PROCESSORS: Processors = &[
    (Isa::Avx512, Extensions::ALL, "cooperlake sapphirerapids emeraldrapids graniterapids znver4 znver5"),
    (Isa::Avx512, Extensions::BYTES, "cascadelake icelake-* tigerlake rocketlake"),
    (Isa::Avx512, Extensions::NONE, "v4 x86-64-v4 skylake-avx512 skx cannonlake"),
    (Isa::Avx2, Extensions::BYTES, "alderlake raptorlake meteorlake"),
    (Isa::Avx2, Extensions::NONE, "v3 x86-64-v3 haswell core-avx2 broadwell skylake znver1 znver2 znver3"),
    (
        Isa::Sse2,
        Extensions::NONE,
        "baseline generic x86-64 x86-64-v1 x86-64-v2 k8 core2 corei7 corei7-avx core-avx-i nehalem westmere \
         sandybridge ivybridge atom silvermont goldmont tremont",
    ),
];
const ARM_PROCESSORS: Processors = &[
    (
        Isa::Neon,
        Extensions::ALL,
        "armv8.6-a neoverse-v1 neoverse-v2 neoverse-n2 cortex-a510 cortex-a710 cortex-x2",
    ),
    (
        Isa::Neon,
        Extensions::BYTES,
        "armv8.4-a armv8.5-a neoverse-n1 cortex-a55 cortex-a75 cortex-a76 cortex-a77 cortex-a78 cortex-x1",
    ),
    (Isa::Neon, Extensions::NONE, "baseline generic armv8* armv9* cortex-a* cortex-x* neoverse-*"),
];
/// Apple's systems let no program ask the processor for its extensions, so these have only those that all have.
const MAC_PROCESSORS: Processors = &[(Isa::Neon, Extensions::BYTES, "baseline generic apple-m*")];
const IOS_PROCESSORS: Processors = &[(Isa::Neon, Extensions::NONE, "baseline generic apple-*")];
const ARMV7_PROCESSORS: Processors = &[(Isa::Armv7, Extensions::NONE, "baseline generic cortex-a*")];
const MICROCONTROLLERS: Processors = &[
    (Isa::CortexM4, Extensions::NONE, "baseline cortex-m4 cortex-m4f"),
    (Isa::CortexM7, Extensions::NONE, "cortex-m7"),
];
const WASM_PROCESSORS: Processors = &[(Isa::Wasm, Extensions::NONE, "baseline generic")];

/// A processor, and the system that runs on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    pub machine: Machine,
    pub tuning: Tuning,
    pub system: System,
}

impl Processor {
    /// `triple` may be just an architecture, and is this machine's by default. `cpu` is a level, a
    /// processor's name or `native`.
    pub fn choose(triple: Option<&str>, cpu: Option<&str>) -> Result<Self> {
        let host = Machine::host();
        let (baseline, system) =
            triple.map_or(Ok((baseline(host.isa), System::HOST)), crate::triple::parse)?;
        let (known, choices) = match baseline {
            Isa::Sse2 | Isa::Avx2 | Isa::Avx512 => {
                (X86_PROCESSORS, "baseline, x86-64-v3, x86-64-v4 or native")
            }
            Isa::Neon if system == System::Ios => (IOS_PROCESSORS, "baseline"),
            Isa::Neon if system.is_apple() => (MAC_PROCESSORS, "baseline"),
            Isa::Neon => (ARM_PROCESSORS, "baseline or native"),
            Isa::Armv7 => (ARMV7_PROCESSORS, "baseline"),
            Isa::CortexM4 | Isa::CortexM7 => (MICROCONTROLLERS, "cortex-m4 or cortex-m7"),
            Isa::Wasm => (WASM_PROCESSORS, "baseline"),
        };
        // Android's ABI, and Apple's simulators and translator, promise no AVX.
        let has_avx2 = baseline == Isa::Sse2 && matches!(system, System::Linux | System::Windows);
        let cpu = cpu.unwrap_or(if has_avx2 { "x86-64-v3" } else { "baseline" });
        if cpu == "native" {
            return if self::baseline(host.isa) == baseline && system == System::HOST {
                let machine = if known == MAC_PROCESSORS { host.with(Extensions::BYTES) } else { host };
                Ok(Self { machine, tuning: Tuning::Host, system })
            } else {
                Err(Failure::invalid_argument(
                    "the CPU `native` is this machine's, which is not of the target's architecture and system",
                ))
            };
        }
        let matches = |name: &str| name.strip_suffix('*').map_or(name == cpu, |start| cpu.starts_with(start));
        match known.iter().find(|(.., names)| names.split_whitespace().any(matches)) {
            Some(&(isa, extensions, _)) => {
                Ok(Self { machine: host, tuning: Tuning::Generic, system }.at_level(isa, extensions))
            }
            None => Err(Failure::invalid_argument(format!(
                "`{cpu}` is not a CPU of the target: choose {choices}"
            ))),
        }
    }

    /// After LLVM's list of features to add and to take away, such as `+avx2,+fma`. Only a whole level counts,
    /// and its extensions.
    pub fn with_features(self, features: &str) -> Self {
        const V3: &[&str] = &["avx2", "fma"];
        const V4: &[&str] = &["avx512f", "avx512bw", "avx512dq", "avx512vl"];
        let has = |sign: char, feature: &str| {
            features.split(',').any(|given| given.trim().strip_prefix(sign) == Some(feature))
        };
        let adds = |level: &[&str]| level.iter().all(|feature| has('+', feature));
        let removes = |level: &[&str]| level.iter().any(|feature| has('-', feature));
        let isa = match self.machine.isa {
            Isa::Neon if self.system.is_apple() => return self,
            isa if baseline(isa) != Isa::Sse2 => isa,
            _ if removes(V3) || removes(&["avx", "f16c", "bmi", "bmi2", "lzcnt", "movbe"]) => Isa::Sse2,
            isa if (isa == Isa::Avx512 || adds(V4)) && !removes(V4) => Isa::Avx512,
            Isa::Sse2 if !adds(V3) => Isa::Sse2,
            _ => Isa::Avx2,
        };
        let had = Vec::from_iter(self.machine.extension_names());
        let [byte_dot, bf16_dot] = Extensions::names(isa)
            .map(|name| name.is_some_and(|name| (had.contains(&name) || has('+', name)) && !has('-', name)));
        self.at_level(isa, Extensions { byte_dot, bf16_dot })
    }

    /// The same system at another level. Without a system there are no threads to keep workspaces for.
    fn at_level(self, isa: Isa, extensions: Extensions) -> Self {
        let machine = Machine::of(isa).with(extensions);
        Self { machine: if self.system == System::None { machine.one_core() } else { machine }, ..self }
    }

    /// What every processor runs that might be asked to run the library.
    pub(crate) fn baseline(self) -> Machine {
        Machine::of(baseline(self.machine.isa))
    }

    fn name(self) -> String {
        let level = match self.machine.isa {
            Isa::Sse2 => "x86-64",
            Isa::Avx2 => "x86-64-v3",
            Isa::Avx512 => "x86-64-v4",
            Isa::Neon => "AArch64",
            Isa::Armv7 => "Armv7",
            Isa::CortexM4 => "Cortex-M4F",
            Isa::CortexM7 => "Cortex-M7",
            Isa::Wasm => "WebAssembly",
        };
        self.machine.extension_names().fold(level.into(), |name, extension| name + "+" + extension)
    }

    pub(crate) fn description(self) -> String {
        self.name()
            + match self.system {
                System::Linux => " Linux",
                System::Android => " Android",
                System::Windows => " Windows",
                System::MacOs => " macOS",
                System::Ios => " iOS",
                System::IosSimulator => " iOS Simulator",
                System::None => "",
            }
    }

    /// The C compiler that is to link a shared library, if the target gets one: the one `named`, or the usual one.
    pub(crate) fn linker(self, named: Option<&Path>) -> Result<Option<PathBuf>> {
        let usual = match baseline(self.machine.isa) {
            own if own == baseline(Machine::host().isa) && self.system == System::HOST => "cc",
            Isa::Neon => "aarch64-linux-gnu-gcc",
            Isa::Armv7 => "arm-linux-gnueabihf-gcc",
            _ => "x86_64-linux-gnu-gcc",
        };
        match (self.system, named) {
            (System::Linux, None) => Ok(Some(usual.into())),
            (System::Linux | System::Android, _) | (_, None) => Ok(named.map(Path::to_path_buf)),
            (_, Some(_)) => Err(Failure::invalid_argument(format!(
                "a library for {} is static, and takes no linker",
                self.description()
            ))),
        }
    }

    /// What that linker needs after the object.
    pub(crate) fn link_flags(self) -> &'static [&'static str] {
        match (self.system, self.machine.isa) {
            // The compiler's helpers, which are not to be exported again.
            (System::Linux, Isa::Armv7) => &["-lgcc", "-Wl,--exclude-libs,ALL"],
            (System::Android, _) => &["-Wl,-z,max-page-size=16384"],
            _ => &[],
        }
    }
}

fn baseline(isa: Isa) -> Isa {
    if matches!(isa, Isa::Avx2 | Isa::Avx512) { Isa::Sse2 } else { isa }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn isa(triple: &str, cpu: Option<&str>, features: &str) -> Option<Isa> {
        Some(Processor::choose(Some(triple), cpu).ok()?.with_features(features).machine.isa)
    }

    #[test]
    fn processors_and_features_choose_extensions() {
        let name = |triple, cpu, features| {
            Processor::choose(Some(triple), cpu).unwrap().with_features(features).name()
        };
        assert_eq!(name("x86_64", None, ""), "x86-64-v3");
        assert_eq!(name("x86_64", None, "+avxvnni,+avx512bf16"), "x86-64-v3+avxvnni");
        assert_eq!(name("x86_64", Some("znver4"), ""), "x86-64-v4+avx512vnni+avx512bf16");
        assert_eq!(name("x86_64", Some("znver4"), "-avx512bf16"), "x86-64-v4+avx512vnni");
        assert_eq!(name("x86_64", Some("icelake-server"), "-avx512f"), "x86-64-v3");
        assert_eq!(name("aarch64", Some("cortex-a53"), ""), "AArch64");
        assert_eq!(name("aarch64", Some("neoverse-n1"), "+bf16"), "AArch64+dotprod+bf16");
    }

    #[test]
    fn triples_processors_and_features_choose_a_level() {
        assert_eq!(isa("x86_64-pc-linux", None, ""), Some(Isa::Avx2));
        assert_eq!(isa("x86-64", Some("baseline"), ""), Some(Isa::Sse2));
        assert_eq!(isa("x86_64-unknown-linux-musl", Some("icelake-server"), ""), Some(Isa::Avx512));
        assert_eq!(isa("aarch64-none-linux-gnu", Some("cortex-a72"), "+neon"), Some(Isa::Neon));
        assert_eq!(isa("x86_64", Some("x86-64"), "+avx2"), Some(Isa::Sse2));
        assert_eq!(isa("x86_64", Some("x86-64"), "+avx2,+fma"), Some(Isa::Avx2));
        assert_eq!(isa("x86_64", Some("v4"), "-avx512vl"), Some(Isa::Avx2));
        assert_eq!(isa("x86_64", None, "+sse4.2,-avx"), Some(Isa::Sse2));
        assert_eq!(isa("x86_64-linux-android", None, ""), Some(Isa::Sse2));
        assert_eq!(isa("thumbv7em-none-eabihf", None, "+avx2,+fma"), Some(Isa::CortexM4));
        assert_eq!(isa("thumbv7em-none-eabihf", Some("cortex-m7"), ""), Some(Isa::CortexM7));
        assert_eq!(isa("aarch64-apple-ios", Some("neoverse-v1"), ""), None);
        assert_eq!(isa("wasm32", Some("native"), ""), None);
        assert_eq!(isa("aarch64", Some("x86-64-v3"), ""), None);
    }
}
