//! Where the command finds our own shared libraries.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

/// The program that `run` is about to start, beside which its vendors' libraries may be.
pub static COMMAND: std::sync::OnceLock<OsString> = std::sync::OnceLock::new();

/// A variable's value, unless that is empty.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// `RANGEMARK_LIBRARY`, or the `librangemark.so` that was built or installed with this command.
pub fn shared() -> Option<PathBuf> {
    variable("RANGEMARK_LIBRARY").map(Into::into).or_else(|| {
        let command = env::current_exe().ok()?;
        let places = ["librangemark.so", "../lib/librangemark.so.0", "../lib64/librangemark.so.0"];
        places.iter().find_map(|place| command.with_file_name(place).canonicalize().ok())
    })
}

/// Another library of ours, which stands beside `librangemark.so`.
pub fn beside(name: &str) -> Option<PathBuf> {
    shared()?.with_file_name(name).canonicalize().ok()
}
