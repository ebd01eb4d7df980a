//! Recording a stretch of a running process.

use crate::runtime;
use std::io;
use std::path::Path;

/// Switches on every library's markers in the process, and records them until the guard drops.
///
/// The file goes into `directory`, which is made if it is missing. `RANGEMARK_DOMAINS`,
/// `RANGEMARK_LEVEL` and `RANGEMARK_COUNTERS` apply if they are set. Afterwards each switch is as it
/// was, and another recording may start.
///
/// ```
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// # let directory = tempfile::tempdir()?;
/// let recording = rangemark::record(&directory)?;
/// drop(rangemark::range!(GPU_DOMAIN, "solve"));
/// drop(recording);
/// # assert_eq!(directory.path().read_dir()?.count(), 1);
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// [`ResourceBusy`](io::ErrorKind::ResourceBusy) if the process is recording already, as under
/// `rangemark run`. [`Unsupported`](io::ErrorKind::Unsupported) if markers are compiled out, or if
/// the feature `std` is off and there is no `librangemark.so`. Else why the file cannot be created.
pub fn record(directory: impl AsRef<Path>) -> io::Result<Recording> {
    runtime::start_recording(directory.as_ref(), None).map(Recording)
}

/// Keeps a recording from [`record`] going until it drops, on any thread.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// let recording: rangemark::Recording = rangemark::record(&directory)?;
/// std::thread::spawn(move || drop(recording)).join().unwrap();
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "the recording ends when this drops; bind it to a name such as `_recording`"]
#[derive(Debug)]
pub struct Recording(pub(crate) u32);

impl Drop for Recording {
    fn drop(&mut self) {
        runtime::stop_recording(self.0);
    }
}
