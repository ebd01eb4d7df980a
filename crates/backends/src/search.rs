//! Finding a vendor's library.

use anyhow::{Result, anyhow, bail};
use rangemark_sys::env::path;
use rangemark_sys::library::Library;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A path in the environment, unless the program is set-user-id.
pub(crate) fn variable(name: &CStr) -> Option<PathBuf> {
    path(name).map(|path| OsStr::from_bytes(&path).into())
}

/// The directories that match `pattern` under each root.
pub(crate) fn under(roots: impl IntoIterator<Item = PathBuf>, pattern: &str) -> Vec<PathBuf> {
    let matches = |root: PathBuf| {
        glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(root.to_str()?))).ok()
    };
    roots.into_iter().filter_map(matches).flatten().flatten().collect()
}

/// Where Python may be installed for the program: beside the command that `run` starts, or as its environment says.
pub(crate) fn environments() -> Vec<PathBuf> {
    let prefix_of = |command: &OsStr| {
        let directories =
            Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let mut files = directories.iter().map(|directory| directory.join(command));
        let is_path = command.as_bytes().contains(&b'/');
        let file = if is_path { command.into() } else { files.find(|file| file.is_file())? };
        Some(std::path::absolute(file).ok()?.parent()?.parent()?.to_owned())
    };
    let command = crate::installation::COMMAND.get().and_then(|command| prefix_of(command));
    let named = [c"VIRTUAL_ENV", c"CONDA_PREFIX"].into_iter().filter_map(variable);
    let python = prefix_of("python3".as_ref());
    // Debian's Python installs into `/usr/local`.
    let local = python.iter().map(|prefix| prefix.join("local")).collect::<Vec<_>>();
    command.into_iter().chain(named).chain(python).chain(local).collect()
}

/// What matches `pattern` among the packages of Python's `environments`.
pub(crate) fn in_python_packages(pattern: &str) -> Vec<PathBuf> {
    under(environments(), &format!("lib/python*/*-packages/{pattern}"))
}

pub(crate) struct Search<'a> {
    /// The variable that overrides the search.
    pub(crate) variable: &'a CStr,
    pub(crate) files: &'a [&'a str],
    /// Tried after the loader's own path.
    pub(crate) directories: Vec<PathBuf>,
    /// How to get the library.
    pub(crate) advice: &'a str,
}

impl Search<'_> {
    /// A copy that the process has loaded comes first, as two would not know of each other.
    pub(crate) fn open(&self) -> Result<Library> {
        let name = self.variable.to_string_lossy();
        if let Some(path) = path(self.variable) {
            return Library::open(&path).map_err(|why| anyhow!("cannot use {name}: {why}"));
        }
        let loaded = self.files.iter().find_map(|file| Library::loaded(file.as_bytes()));
        let directories = [Path::new("")].into_iter().chain(self.directories.iter().map(|d| &**d));
        let mut paths =
            directories.flat_map(|directory| self.files.iter().map(|f| directory.join(f)));
        match loaded
            .or_else(|| paths.find_map(|path| Library::open(path.as_os_str().as_bytes()).ok()))
        {
            Some(library) => Ok(library),
            None => bail!(
                "cannot find {}; {}, or set {name} to its path",
                self.files.join(" or "),
                self.advice
            ),
        }
    }
}

/// # Safety
/// `text` is null, or a C string that lives for `'a`.
pub(crate) unsafe fn bytes<'a>(text: *const std::ffi::c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// # Safety
/// `text` is null or a C string.
pub(crate) unsafe fn text(text: *const std::ffi::c_char) -> String {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { bytes(text) }).into()
}
