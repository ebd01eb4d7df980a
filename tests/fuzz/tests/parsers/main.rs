//! The parsers that a public interface reaches. Private ones have their tests in `tests/unit`.

mod databases;
mod definitions;
mod expressions;
mod json;
mod matrices;
mod outputs;
mod recordings;
mod rocprofv3;

use std::path::{Path, PathBuf};

#[global_allocator]
static ALLOCATOR: fuzz::Capped = fuzz::Capped;

/// The files with this extension anywhere in `tests/fixtures`, in order.
fn fixtures(extension: &str) -> Vec<PathBuf> {
    let (mut pending, mut found) = (vec![fixture("")], Vec::new());
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) if path.extension().is_some_and(|its| its == extension) => found.push(path),
            Err(_) => {}
        }
    }
    found.sort();
    found
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").join(name)
}

/// Puts an input where a reader finds it.
fn saved(name: &str, input: &[u8]) -> PathBuf {
    let path = fuzz::scratch(name);
    std::fs::write(&path, input).unwrap();
    path
}
