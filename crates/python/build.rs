//! Flags for the linker.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor == "apple") {
        // Python's own functions are found in the process that loads the extension.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-undefined,dynamic_lookup");
    } else if cfg!(feature = "static-llvm") {
        // LLVM has hundreds of static constructors, all over its code. Kept together, they make loading the
        // extension touch fewer pages.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,keep-text-section-prefix");
    }
}
