//! Opening a window, for [`record`](crate::record) and for `rangemark attach`.

use super::protocol::{Process, UNREAD};
use super::slot::{self, Loaded};
use super::{join, switch::level_from_environment};
use core::sync::atomic::Ordering::*;
use rangemark_abi::field::Text;
use rangemark_abi::switch;
use rangemark_abi::window::{self, Control, Refusal, Window};
use rangemark_sys::env;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Has every switch that is in use ask the collector at its next marker. The others will at their first.
fn alert_switches(control: &Control) {
    let turn = 1 + (control.mark.load(Acquire) % 255) as u8;
    let alerted = |word| (word != UNREAD).then(|| switch::alerted(word, std::process::id(), turn));
    Loaded.alone(&mut || {
        slot::for_each_request(|_, slot| {
            slot.switches()
                .for_each(|switch| _ = switch.level.fetch_update(SeqCst, SeqCst, alerted));
        });
    });
}

fn open(window: &Window<'_>) -> Result<&'static Control, Refusal> {
    let table = join::collector_if_possible().ok_or(window::NO_LIBRARY)?;
    let mut refusal = window::OLDER_COLLECTOR;
    (table.open_window)(window, &mut refusal)
        .inspect(|control| alert_switches(control))
        .ok_or(refusal)
}

/// Opens the window of the request that has been taken, and answers it.
#[cfg(feature = "std")]
pub extern "C" fn attend() {
    use super::request::answer;
    use rangemark_abi::window::state;
    let mut taken = None;
    slot::for_each_request(|request, _| {
        if request.state.load(Acquire) == state::TAKEN {
            let numbers =
                [&request.level, &request.until].map(|number| number.load(Relaxed) as u64);
            // SAFETY: the command writes no request that has been taken.
            taken = Some((unsafe { *request.text.get() }, numbers));
        }
    });
    let Some((text, [level, until])) = &taken else { return };
    let mut texts = text.split(|&byte| byte == 0).skip(1).map(Text::new);
    let [directory, domains, counters, run] = [(); 4].map(|()| texts.next().unwrap_or(Text::NONE));
    match open(&Window { directory, domains, counters, run, level: *level, until: *until }) {
        Ok(control) => answer(state::OPENED, core::ptr::from_ref(control).addr()),
        Err(refusal) => answer(state::REFUSED, refusal as usize),
    }
}

/// Gives the window's mark.
pub(crate) fn start_recording(directory: &Path) -> io::Result<u64> {
    let variable = |name| Text::new(env::value(name).unwrap_or_default());
    let window = Window {
        directory: Text::new(directory.as_os_str().as_bytes()),
        domains: Text::new(env::value(c"RANGEMARK_DOMAINS").unwrap_or(b"all")),
        counters: variable(c"RANGEMARK_COUNTERS"),
        run: Text::NONE,
        level: level_from_environment(),
        until: 0,
    };
    let is_named =
        !directory.as_os_str().is_empty() && !directory.as_os_str().as_bytes().contains(&0);
    let opened = if is_named { open(&window) } else { Err(libc::ENOENT) };
    opened.map(|control| control.mark.load(Acquire) as u64).map_err(|refusal| {
        let (kind, cause) = match refusal {
            window::BUSY => (io::ErrorKind::ResourceBusy, "the process is recording already"),
            window::OLDER_COLLECTOR => (io::ErrorKind::Unsupported, window::OLDER_COLLECTOR_CAUSE),
            window::NO_LIBRARY => (
                io::ErrorKind::Unsupported,
                "recording needs librangemark.so; install it, or set RANGEMARK_LIBRARY to its path",
            ),
            errno => return io::Error::from_raw_os_error(errno),
        };
        io::Error::new(kind, cause)
    })
}

pub(crate) fn stop_recording(mark: u64) {
    (join::table_so_far().close_window)(mark);
}
