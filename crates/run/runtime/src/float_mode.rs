//! The processor's floating-point mode: rounding, the flushing of subnormals, and traps.
//!
//! It belongs to a thread, and a new thread starts with its parent's. Hosts do change it (TensorFlow's
//! threads flush), so whatever computes a result sets the standard mode first.

use std::arch::asm;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FloatMode(u32);

#[cfg(target_arch = "x86_64")]
impl FloatMode {
    /// MXCSR with every trap masked, rounding to nearest and no flushing.
    pub const STANDARD: Self = Self(0x1f80);
    /// These record what has happened, and choose nothing.
    const FLAGS: u32 = 0x3f;

    pub fn current() -> Self {
        let mut register = 0u32;
        // SAFETY: it writes only that variable.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut register, options(nostack, preserves_flags)) };
        Self(register & !Self::FLAGS)
    }

    fn write(self) {
        // SAFETY: the mode is the standard one or was read from the register, so no reserved bit is set.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
impl FloatMode {
    /// FPCR with no trap, rounding to nearest and no flushing.
    pub const STANDARD: Self = Self(0);

    pub fn current() -> Self {
        let register: u64;
        // SAFETY: it only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) register, options(nostack, preserves_flags)) };
        Self(register as u32)
    }

    fn write(self) {
        // SAFETY: the mode is the standard one or was read from the register, so no reserved bit is set.
        unsafe { asm!("msr fpcr, {}", in(reg) u64::from(self.0), options(nostack)) };
    }
}

impl FloatMode {
    /// Makes this the thread's mode until the guard is dropped, even if something sets another meanwhile.
    pub fn enter(self) -> Restore {
        let outer = Self::current();
        if outer != self {
            self.write();
        }
        Restore { outer }
    }
}

#[must_use]
pub(crate) struct Restore {
    pub outer: FloatMode,
}

impl Drop for Restore {
    fn drop(&mut self) {
        if FloatMode::current() != self.outer {
            self.outer.write();
        }
    }
}
