//! Opening a window, for [`record`](crate::record).

use super::{join, switch::level_from_environment};
use rangemark_abi::field::Text;
use rangemark_abi::window::{self, Invitation, Window};
use rangemark_sys::env;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Gives the window's run. With an invitation it is part of another process's window.
pub(crate) fn start_recording(directory: &Path, host: Option<&Invitation>) -> io::Result<u32> {
    let (domains, counters) = (env::value(c"RANGEMARK_DOMAINS"), env::value(c"RANGEMARK_COUNTERS"));
    let directory = directory.as_os_str().as_bytes();
    let window = Window {
        directory: Text::new(directory),
        domains: Text::new(domains.as_deref().unwrap_or(b"all")),
        counters: Text::new(counters.as_deref().unwrap_or_default()),
        level: level_from_environment().into(),
        run: 0,
        host,
    };
    if directory.is_empty() || directory.contains(&0) {
        return Err(io::Error::from_raw_os_error(libc::ENOENT));
    }
    let mut refusal = window::NO_LIBRARY;
    let run = join::collector().map_or(0, |table| (table.open_window)(&window, &mut refusal));
    match refusal {
        _ if run != 0 => Ok(run),
        window::BUSY => {
            Err(io::Error::new(io::ErrorKind::ResourceBusy, "the process is recording already"))
        }
        window::NO_LIBRARY => Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "recording needs librangemark.so; install it, or set RANGEMARK_LIBRARY to its path",
        )),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

pub(crate) fn stop_recording(run: u32) {
    join::published().inspect(|table| (table.close_window)(run));
}
