//! The shared libraries that markers are measured in, and the C program that calls them.

use crate::timing::{repository, succeed};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Functions are aligned for the reason that the Makefile gives.
pub fn compile(compiler: &str, source: &str, flags: &str, output: &str) -> Result<PathBuf> {
    let (output, mut command) =
        (repository().join("benches/target").join(output), Command::new(compiler));
    command.args("-O2 -falign-functions=64 -Iffi/include -I.cache/nvtx-headers/include".split(' '));
    command
        .args([source, "-pthread", "-ldl"])
        .args(flags.split_whitespace())
        .arg("-o")
        .arg(&output);
    succeed(command.current_dir(repository())).map(|_| output)
}

pub fn in_c(compiler: &str) -> Result<PathBuf> {
    compile(compiler, "benches/c/subjects.c", "-fPIC -shared", &format!("{compiler}.so"))
}

/// `client`, `std` or `peers`, which `make bench` has built.
pub fn in_rust(name: &str) -> PathBuf {
    repository().join(format!("benches/target/{name}.so"))
}

pub fn collector() -> PathBuf {
    repository().join("target/release/librangemark.so")
}

pub struct Driver(PathBuf);

impl Driver {
    pub fn new() -> Result<Self> {
        compile("cc", "benches/c/driver.c", "", "driver").map(Self)
    }

    /// Its command line.
    pub fn calling(&self, library: &Path, function: &str, count: u64) -> [std::ffi::OsString; 4] {
        [self.0.clone().into(), library.into(), function.into(), count.to_string().into()]
    }
}
