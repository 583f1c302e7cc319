//! LLVM has hundreds of static constructors, all over its code. Kept together, they make loading the
//! extension touch fewer pages.

fn main() {
    if cfg!(feature = "static-llvm") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,keep-text-section-prefix");
    }
}
