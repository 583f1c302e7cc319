//! The levels of instruction set that there is a back end for.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// x86-64's baseline.
    Sse2,
    /// x86-64-v3.
    Avx2,
    /// x86-64-v4.
    Avx512,
    /// AArch64's baseline.
    Neon,
    /// 32-bit Arm with VFPv3. Its NEON takes subnormals as zero, so it goes unused.
    Armv7,
    /// With the unit for `f32`. The compiler's helpers do `f64`.
    CortexM4,
    /// With the unit for `f32` and `f64`.
    CortexM7,
    /// With 128-bit SIMD.
    Wasm,
}

impl Isa {
    /// The instruction sets that this processor runs, best first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
            }
            let v3 = has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "movbe");
            let v4 = v3 && has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
            let levels = [(Self::Avx512, v4), (Self::Avx2, v3), (Self::Sse2, true)];
            levels.into_iter().filter_map(|(isa, runs)| runs.then_some(isa)).collect()
        }
        #[cfg(target_arch = "aarch64")]
        vec![Self::Neon]
    }
}
