//! Shows in a test program's report which instruction sets it could not run.

/// Adds an ignored test for each instruction set that this processor lacks. Tests that go through every
/// instruction set can only compile for those, and would otherwise pass without a word of it.
#[macro_export]
macro_rules! report_unsupported_isas {
    () => {
        $crate::sse2!(code_runs_on_sse2_if_supported, Sse2);
        $crate::avx2!(code_runs_on_avx2_if_supported, Avx2);
        $crate::avx512!(code_runs_on_avx512_if_supported, Avx512);
        $crate::neon!(code_runs_on_neon_if_supported, Neon);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! unsupported {
    ($test:ident, $isa:ident) => {
        #[test]
        #[ignore = "this processor lacks the instruction set, so the tests here run none of its code natively"]
        fn $test() {
            assert!($crate::Isa::available().contains(&$crate::Isa::$isa), "this processor lacks it");
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! supported {
    ($test:ident, $isa:ident) => {};
}

/// Makes `$name` the one of the two macros above that suits this processor.
macro_rules! choose {
    ($($name:ident $isa:literal),*) => {$(
        #[cfg(runs = $isa)]
        #[doc(hidden)]
        pub use supported as $name;
        #[cfg(not(runs = $isa))]
        #[doc(hidden)]
        pub use unsupported as $name;
    )*};
}

choose!(sse2 "Sse2", avx2 "Avx2", avx512 "Avx512", neon "Neon");
