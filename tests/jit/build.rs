//! Tells the crate which instruction sets this processor runs.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!(r#"cargo::rustc-check-cfg=cfg(runs, values("Sse2", "Avx2", "Avx512", "Neon"))"#);
    for isa in wootz_machine::Isa::available() {
        println!(r#"cargo::rustc-cfg=runs="{isa:?}""#);
    }
}
