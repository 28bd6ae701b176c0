//! Links the executable at a fixed address on Linux, as Node's is. Relocating the engine's and the parsers' tables
//! would take a tenth of a short run. The heap, the stack and the libraries are still placed at random.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, wanted: &str| std::env::var(name).is_ok_and(|value| value == wanted);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
