//! The processors that a library can be built for.

use wootz_ir::Failure;
use wootz_llvm::Tuning;
use wootz_vir::{Extensions, Isa, Machine};

use crate::Result;

/// The names that compilers know x86-64 processors by, under the best level that each runs. A `*` is any ending,
/// and the first match counts.
const X86_PROCESSORS: &[(Isa, Extensions, &str)] = &[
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
const ARM_PROCESSORS: &[(Isa, Extensions, &str)] = &[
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    pub machine: Machine,
    pub tuning: Tuning,
}

impl Processor {
    /// `triple` may be just an architecture, and is this machine's by default. `cpu` is a level, a
    /// processor's name or `native`.
    pub fn choose(triple: Option<&str>, cpu: Option<&str>) -> Result<Self> {
        let host = Self { machine: Machine::host(), tuning: Tuning::Host };
        let is_arm = triple.map_or(Ok(host.is_arm()), is_arm)?;
        let (known, default, choices) = match is_arm {
            true => (ARM_PROCESSORS, "baseline", "baseline or native"),
            false => (X86_PROCESSORS, "x86-64-v3", "baseline, x86-64-v3, x86-64-v4 or native"),
        };
        let cpu = cpu.unwrap_or(default);
        if cpu == "native" {
            return if host.is_arm() == is_arm {
                Ok(host)
            } else {
                Err(Failure::invalid_argument(
                    "the CPU `native` is this machine's, which is not of the target's architecture",
                ))
            };
        }
        let matches = |name: &str| name.strip_suffix('*').map_or(name == cpu, |start| cpu.starts_with(start));
        match known.iter().find(|(.., names)| names.split_whitespace().any(matches)) {
            Some(&(isa, extensions, _)) => {
                Ok(Self { machine: Machine::of(isa).with(extensions), tuning: Tuning::Generic })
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
            Isa::Neon => Isa::Neon,
            _ if removes(V3) || removes(&["avx", "f16c", "bmi", "bmi2", "lzcnt", "movbe"]) => Isa::Sse2,
            isa if (isa == Isa::Avx512 || adds(V4)) && !removes(V4) => Isa::Avx512,
            Isa::Sse2 if !adds(V3) => Isa::Sse2,
            _ => Isa::Avx2,
        };
        let had = Vec::from_iter(self.machine.extension_names());
        let [byte_dot, bf16_dot] = Extensions::names(isa)
            .map(|name| name.is_some_and(|name| (had.contains(&name) || has('+', name)) && !has('-', name)));
        Self { machine: Machine::of(isa).with(Extensions { byte_dot, bf16_dot }), ..self }
    }

    fn is_arm(self) -> bool {
        self.machine.isa == Isa::Neon
    }

    /// What every processor of its architecture runs.
    pub(crate) fn baseline(self) -> Machine {
        Machine::of(if self.is_arm() { Isa::Neon } else { Isa::Sse2 })
    }

    pub(crate) fn name(self) -> String {
        let level = match self.machine.isa {
            Isa::Sse2 => "x86-64",
            Isa::Avx2 => "x86-64-v3",
            Isa::Avx512 => "x86-64-v4",
            Isa::Neon => "AArch64",
        };
        self.machine.extension_names().fold(level.into(), |name, extension| name + "+" + extension)
    }

    /// The usual name of the C compiler that links for it.
    pub fn linker(self) -> &'static str {
        match (Machine::host().isa == Isa::Neon, self.is_arm()) {
            (false, true) => "aarch64-linux-gnu-gcc",
            (true, false) => "x86_64-linux-gnu-gcc",
            _ => "cc",
        }
    }
}

fn is_arm(triple: &str) -> Result<bool> {
    let triple_as_llvm = triple.replacen("x86-64", "x86_64", 1);
    let parts: Vec<_> = triple_as_llvm.split('-').collect();
    let has_narrow_pointers = triple.ends_with("x32") || triple.ends_with("ilp32");
    let is_linux = parts.len() == 1 || parts.contains(&"linux") && !has_narrow_pointers;
    match parts[0] {
        "x86_64" | "amd64" if is_linux => Ok(false),
        "aarch64" | "arm64" if is_linux => Ok(true),
        _ => Err(Failure::invalid_argument(format!(
            "the target `{triple}` is not supported: choose x86_64-linux-gnu or aarch64-linux-gnu"
        ))),
    }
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
        for triple in
            ["aarch64-apple-darwin", "x86_64-pc-windows-msvc", "x86_64-linux-gnux32", "riscv64-linux", ""]
        {
            assert_eq!(isa(triple, None, ""), None, "{triple}");
        }
        assert_eq!(isa("aarch64", Some("x86-64-v3"), ""), None);
    }
}
