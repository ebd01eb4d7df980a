//! The directory that a command records into, and its own files there.

use anyhow::{Context, Result};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The directory that was chosen, or else a new directory.
pub(crate) fn ready(chosen: Option<&Path>) -> Result<PathBuf> {
    match chosen {
        Some(directory) => prepare(directory)
            .map(|()| directory.into())
            .with_context(|| format!("cannot record into {}", directory.display())),
        None => fresh_directory()
            .context("cannot make a directory for the recordings here; choose one with -o"),
    }
}

/// Finds out before a long run, and not after it, that the directory cannot be written.
fn prepare(directory: &Path) -> io::Result<()> {
    if directory.exists() && !directory.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    fs::create_dir_all(directory)?;
    tempfile::tempfile_in(directory).map(drop)
}

fn fresh_directory() -> io::Result<PathBuf> {
    let name = jiff::Zoned::now().strftime("rangemark-%Y%m%d-%H%M%S").to_string();
    let (mut directory, mut attempt) = (PathBuf::from(&name), 1);
    loop {
        attempt += 1;
        match fs::create_dir(&directory) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                directory = format!("{name}-{attempt}").into()
            }
            result => return result.map(|()| directory),
        }
    }
}

/// The recorder ends its file names with this, which tells them from other runs' in the directory.
pub(crate) fn new_run() -> String {
    format!("{:08x}", (RandomState::new().hash_one(std::process::id()) as u32).max(1))
}

/// The pid in the name of a recording of a [`new_run`], which ends in `-PID-NONCE-RUN.rmk`.
pub(crate) fn pid_of(recording: &Path) -> Option<u32> {
    recording.file_name()?.to_str()?.rsplit('-').nth(2)?.parse().ok()
}

pub(crate) fn recordings(directory: &Path, runs: &[String]) -> Result<Vec<PathBuf>> {
    let suffixes = Vec::from_iter(runs.iter().map(|run| format!("-{run}.rmk")));
    let entries = fs::read_dir(directory).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.with_context(|| format!("cannot read {}", directory.display()))?;
    let mut files: Vec<_> = entries.iter().map(fs::DirEntry::path).collect();
    // An empty file is from a process that was killed as it made the file.
    files.retain(|file| {
        suffixes
            .iter()
            .any(|suffix| file.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes()))
            && file.metadata().is_ok_and(|file| file.len() > 0)
    });
    files.sort();
    Ok(files)
}
