//! Spares the command some work for the dynamic linker, which took a twentieth of a typical compilation: it has a
//! fixed address, as GCC's compilers do, and its own copy of the unwinder.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        println!("cargo::rustc-link-lib=gcc_eh");
    }
}
