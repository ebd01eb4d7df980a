//! Writing a file so that a failure leaves what was there.

use anyhow::{Context, Result};
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// A file that takes its name only when it is whole.
pub(crate) struct Draft {
    path: PathBuf,
    /// None where the path is a device or a pipe, which is written as it is.
    temporary: Option<TempPath>,
}

impl Draft {
    pub(crate) fn create(path: &Path) -> Result<(Self, BufWriter<File>)> {
        let open = || {
            if path.is_symlink() || (path.exists() && !path.is_file()) {
                return Ok((File::create(path)?, None));
            }
            let folder = std::path::absolute(path)?.with_file_name("");
            folder.metadata()?;
            let draft = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder);
            draft.map(|draft| draft.into_parts()).map(|(file, temporary)| (file, Some(temporary)))
        };
        let (file, temporary) = open().with_context(|| cannot_write(path))?;
        Ok((Self { path: path.into(), temporary }, BufWriter::with_capacity(1 << 16, file)))
    }

    pub(crate) fn cannot_write(&self) -> String {
        cannot_write(&self.path)
    }

    /// Gives the file its name. `written` is how the writing ended, flush included.
    pub(crate) fn finish(self, written: io::Result<()>) -> Result<()> {
        let Self { path, temporary } = self;
        let rename = |()| temporary.map_or(Ok(()), |temporary| Ok(temporary.persist(&path)?));
        written.and_then(rename).with_context(|| cannot_write(&path))
    }
}

pub(crate) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Writes a whole file at once.
pub fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let (draft, mut file) = Draft::create(path)?;
    draft.finish(write(&mut file).and_then(|()| file.flush()))
}
