//! Instructions that multiply the narrow numbers in each 32-bit lane, and add them all to a sum.

use crate::{Isa, Machine};

/// What the lanes of the two factors hold, from the low bits up. Integer sums wrap, and are otherwise exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dot {
    I16,
    I8,
    U8,
    U8ByI8,
    I8ByU8,
    /// The sum is an `f32`. The processor may take subnormals as zero, and round each step to odd.
    Bf16,
}

impl Dot {
    /// How many numbers one lane holds.
    pub fn terms(self) -> usize {
        if matches!(self, Self::I16 | Self::Bf16) { 2 } else { 4 }
    }

    /// Whether each factor's integers have a sign.
    pub fn signs(self) -> [bool; 2] {
        [!matches!(self, Self::U8 | Self::U8ByI8), !matches!(self, Self::U8 | Self::I8ByU8)]
    }

    /// The same, with its factors in the other order.
    pub fn swapped(self) -> Self {
        match self {
            Self::U8ByI8 => Self::I8ByU8,
            Self::I8ByU8 => Self::U8ByI8,
            symmetric => symmetric,
        }
    }
}

/// Which bytes a machine can multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteSigns {
    Same,
    Mixed,
}

/// What only some processors of a level have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Extensions {
    /// AVX-VNNI, AVX-512 VNNI, or Arm's dot product.
    pub byte_dot: bool,
    /// AVX-512 BF16, or Arm's BF16.
    pub bf16_dot: bool,
}

impl Extensions {
    pub const NONE: Self = Self { byte_dot: false, bf16_dot: false };
    pub const BYTES: Self = Self { byte_dot: true, bf16_dot: false };
    pub const ALL: Self = Self { byte_dot: true, bf16_dot: true };

    /// Those that this processor has at a level that it runs.
    pub fn available(isa: Isa) -> Self {
        #[cfg(target_arch = "aarch64")]
        use std::arch::is_aarch64_feature_detected as has;
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Self { byte_dot: has!("avxvnni"), bf16_dot: false },
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Self { byte_dot: has!("avx512vnni"), bf16_dot: has!("avx512bf16") },
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => Self { byte_dot: has!("dotprod"), bf16_dot: has!("bf16") },
            _ => Self::NONE,
        }
    }

    /// What compilers call each of the two at a level, if it has such an extension.
    pub fn names(isa: Isa) -> [Option<&'static str>; 2] {
        match isa {
            Isa::Sse2 | Isa::Armv7 | Isa::CortexM4 | Isa::CortexM7 | Isa::Wasm => [None, None],
            Isa::Avx2 => [Some("avxvnni"), None],
            Isa::Avx512 => [Some("avx512vnni"), Some("avx512bf16")],
            Isa::Neon => [Some("dotprod"), Some("bf16")],
        }
    }
}

impl Machine {
    /// This real machine with those of `wanted` that its level can have, and no others.
    pub fn with(self, wanted: Extensions) -> Self {
        let [bytes, bf16] = Extensions::names(self.isa).map(|name| name.is_some());
        let extensions = Extensions { byte_dot: wanted.byte_dot && bytes, bf16_dot: wanted.bf16_dot && bf16 };
        let signs = if self.isa == Isa::Neon { ByteSigns::Same } else { ByteSigns::Mixed };
        Self {
            extensions,
            byte_dot: extensions.byte_dot.then_some(signs),
            has_bf16_dot: extensions.bf16_dot,
            ..self
        }
    }

    /// What compilers call its extensions.
    pub fn extension_names(self) -> impl Iterator<Item = &'static str> {
        let Extensions { byte_dot, bf16_dot } = self.extensions;
        Extensions::names(self.isa)
            .into_iter()
            .zip([byte_dot, bf16_dot])
            .filter_map(|(name, has)| name.filter(|_| has))
    }

    pub fn has_dot(self, dot: Dot) -> bool {
        match dot {
            Dot::I16 => self.has_i16_dot,
            Dot::I8 | Dot::U8 => self.byte_dot == Some(ByteSigns::Same),
            Dot::U8ByI8 | Dot::I8ByU8 => self.byte_dot == Some(ByteSigns::Mixed),
            Dot::Bf16 => self.has_bf16_dot,
        }
    }

    /// Whether the instruction that multiplies also adds to the sum, so that the products need no register.
    pub fn fuses_dot(self, dot: Dot) -> bool {
        dot != Dot::I16 || self.byte_dot == Some(ByteSigns::Mixed)
    }

    /// Whether its real instruction set does `dot` on a vector of so many lanes.
    pub fn runs_dot(self, dot: Dot, lanes: usize) -> bool {
        let real = Self::of(self.isa).with(self.extensions);
        real.has_dot(dot) && lanes.is_power_of_two() && (16..=real.vector_bytes).contains(&(4 * lanes))
    }
}
