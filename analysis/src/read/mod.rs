//! From paths on the command line to one profile.

mod rmk;

pub use rmk::is_recording;

use crate::Profile;
use crate::model::Anomaly;
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Reads recordings, and directories of them. `by` names a field whose values split the totals.
pub fn read(paths: &[PathBuf], by: Option<&str>) -> Result<Profile> {
    let mut profile = Profile { by: by.map(Into::into), ..Profile::default() };
    profile.tree.is_split = by.is_some();
    let mut reader = rmk::Reader::default();
    let mut all = Vec::new();
    for path in paths {
        all.extend(files(path).with_context(|| format!("cannot read {}", path.display()))?);
    }
    all.sort_by_cached_key(|file| rmk::pass_of(file));
    for file in all {
        reader
            .read(&file, &mut profile)
            .with_context(|| format!("cannot read {}", file.display()))?;
    }
    reader.finish(&mut profile)?;
    profile.roll_up_gpu();
    profile.adopt_definitions();
    profile.count(Anomaly::PassMismatch, profile.mismatches().len() as u64);
    if let Some(by) = by.filter(|_| profile.by_values.is_empty()) {
        let others: Vec<_> = profile
            .field_keys
            .iter()
            .filter(|key| *key != by)
            .map(|key| format!("{key:?}"))
            .collect();
        ensure!(
            others.is_empty(),
            "no range has the field {by:?}; the recording has {}",
            others.join(", ")
        );
        bail!("no range has the field {by:?}, or any other");
    }
    Ok(profile)
}

/// An empty file in a directory is a process that was killed as it started, and is reported as that.
fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let metadata = path.metadata()?;
    if !metadata.is_dir() {
        ensure!(metadata.is_file(), "it is a pipe or a device; save the recording to a file first");
        ensure!(metadata.len() > 0, "the file is empty");
        return Ok(vec![path.into()]);
    }
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let file = entry?.into_path();
        if file.extension().is_some_and(|extension| extension == "rmk") && file.is_file() {
            files.push(file);
        }
    }
    ensure!(!files.is_empty(), "the directory holds no recording (*.rmk)");
    Ok(files)
}
