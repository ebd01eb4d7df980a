//! The outside tools that `tools/fetch` provides.

use std::io::Write;
use std::path::{Path, PathBuf};

/// Says that a test did not run, past the test runner, which would swallow `eprintln!`.
pub fn skip(reason: &str) {
    let test = std::thread::current();
    let mut stderr = std::io::stderr();
    writeln!(stderr, "SKIPPED {}: {reason}", test.name().unwrap_or_default()).unwrap();
}

/// A tool is missing: the test fails under CI and skips elsewhere.
pub fn miss(tool: &str) {
    let reason = format!("{tool} is missing; `make test-all` fetches it");
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    skip(&reason);
}

/// The checkout's root.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A path in the cache.
pub fn fetched(name: &str) -> Option<PathBuf> {
    let path = repository().join(".cache").join(name);
    if !path.exists() {
        miss(name);
    }
    path.exists().then_some(path)
}
