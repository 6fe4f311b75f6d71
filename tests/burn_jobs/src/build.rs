//! Links the object that stands in for LLVM in a build with CUDA (see tests/real_burn.py).

fn main() {
    println!("cargo:rerun-if-env-changed=LINK_ARGUMENT");
    if let Ok(argument) = std::env::var("LINK_ARGUMENT") {
        println!("cargo:rustc-link-arg={argument}");
    }
}
