//! Gives the library its soname, and keeps it loaded for good: other libraries hold its table.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librangemark.so.0,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
