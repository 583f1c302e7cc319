//! LLVM has hundreds of static constructors, all over its code. Unless the linker keeps them together, merely
//! loading the extension pages in a third of it.

fn main() {
    if cfg!(feature = "static-llvm") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,keep-text-section-prefix");
    }
}
