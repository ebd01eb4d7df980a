//! A local home for the live parts of recordings whose own directory cannot be mapped, as on NFS.
//!
//! A killed process leaves its latest ranges in the mirror, from where we copy them into its
//! recording. `docs/format.md` has the layout.

use rangemark_format::{BLOCK_HEADER_BYTES, HEADER_BYTES};
use rangemark_sys::descriptor::is_safe_to_map;
use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub(crate) struct Mirror {
    local: tempfile::TempDir,
    /// Tells a later `run` that the mirror is in use.
    _lock: fs::File,
    directory: PathBuf,
    /// What each mirror held when it was last copied.
    copied: HashMap<OsString, Vec<u8>>,
}

const PREFIX: &str = "rangemark-mirror-";

/// Gives the folder's lock, if no other `run` has it.
fn lock(folder: &Path) -> Option<fs::File> {
    let file = fs::File::options()
        .read(true)
        .custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW)
        .open(folder)
        .ok()?;
    // SAFETY: the descriptor is open, and the call takes no pointer.
    (unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } == 0).then_some(file)
}

/// Removes this user's mirrors whose `run` was killed. An empty mirror may be about to be locked.
fn sweep(place: &Path) {
    for entry in fs::read_dir(place).into_iter().flatten().flatten() {
        // SAFETY: the call has no precondition.
        let is_own = entry.metadata().is_ok_and(|it| it.uid() == unsafe { libc::geteuid() });
        if is_own
            && entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && fs::read_dir(entry.path()).is_ok_and(|mut files| files.next().is_some())
            && let Some(_lock) = lock(&entry.path())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn can_be_mapped(directory: &Path) -> bool {
    fs::File::open(directory).is_ok_and(|directory| is_safe_to_map(directory.as_raw_fd()))
}

/// Takes a part off `rest`: its offset in the recording, and its bytes.
fn next_part<'a>(rest: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let mut number = || Some(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?));
    let (offset, bytes, padding) = (number()?, number()?, number()? >> 32);
    const _: () = assert!(BLOCK_HEADER_BYTES == 8);
    rest.split_off(..padding as usize)?;
    Some((offset, rest.split_off(..bytes as usize)?))
}

fn parts(mirror: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let (header, mut rest) = mirror.split_at_checked(HEADER_BYTES).unwrap_or_default();
    // The header comes last, as it says that the process has exited.
    std::iter::from_fn(move || next_part(&mut rest)).chain([(0, header)])
}

impl Mirror {
    /// None if the directory needs no mirror, or if nothing local can be mapped either.
    pub(crate) fn of(directory: &Path) -> Option<Self> {
        let places = (!can_be_mapped(directory)).then(|| ["/dev/shm".into(), env::temp_dir()])?;
        let local = places.iter().filter(|place| can_be_mapped(place)).find_map(|place| {
            sweep(place);
            tempfile::Builder::new().prefix(PREFIX).tempdir_in(place).ok()
        })?;
        Some(Self {
            _lock: lock(local.path())?,
            local,
            directory: directory.into(),
            copied: HashMap::new(),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        self.local.path()
    }

    /// Writes the parts that have changed into their recordings.
    pub(crate) fn copy(&mut self) -> io::Result<()> {
        let mut outcome = Ok(());
        for entry in fs::read_dir(self.local.path())? {
            outcome = outcome.and(self.copy_one(entry?.file_name()));
        }
        outcome
    }

    fn copy_one(&mut self, name: OsString) -> io::Result<()> {
        let (path, mirror) = (self.directory.join(&name), fs::read(self.path().join(&name))?);
        let before = self.copied.entry(name).or_default();
        if mirror != *before {
            let recording = fs::OpenOptions::new().write(true).open(path)?;
            let old = HashMap::<_, _>::from_iter(parts(before));
            for (offset, part) in parts(&mirror).filter(|(at, part)| old.get(at) != Some(part)) {
                recording.write_all_at(part, offset)?;
            }
            *before = mirror;
        }
        Ok(())
    }
}
