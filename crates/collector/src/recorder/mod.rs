//! The recorder: appends facts to one file per process, and past its limit keeps [`Rows`] of totals.
//!
//! Each thread writes records to a chunk of its own ([`Stream`]) and takes the lock only to copy a
//! full one to the file's end. Everything else is appended under that lock, so the file has no
//! holes, and a name stands in it before any record that uses it. `docs/format.md` has the layout.

mod chunk;
pub(crate) mod clock;
mod encoder;
mod fast;
mod file;
mod header;
mod libraries;
mod limit;
mod loans;
mod numbers;
mod pages;
mod process;
mod recording;
mod ring;
mod rows;
mod store;
mod stream;

pub(crate) use file::close_what_is_left_open;
pub(crate) use limit::is_past_limit;
pub(crate) use numbers::Slots;
pub(crate) use rows::{Row, Rows, Sums};
pub(crate) use stream::Stream;

use crate::{epoch, names, tallies};
use clock::Clock;
use core::time::Duration;
use encoder::Encoder;
use rangemark_abi::field::Field;
use rangemark_format as format;
use rangemark_sys::env;
use rangemark_sys::errno::Errno;
use rangemark_sys::lock::{Lock, RawLock};
use rangemark_sys::message::warn_once;
use rangemark_sys::text::Shown;
use recording::Recording;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Where the recordings go. A forked child inherits it.
pub(crate) struct Destination {
    /// Absolute, as the host may change its working directory.
    directory: PathBuf,
    /// The local directory for a mirror, or empty.
    local: Vec<u8>,
    process: process::Process,
    /// Bytes of timeline.
    limit: u64,
    keeps_last: bool,
}

impl Destination {
    pub(crate) fn from_environment() -> Option<Self> {
        let run = env::value(c"RANGEMARK_RUN").unwrap_or_default();
        let local = env::path(c"RANGEMARK_MIRROR").unwrap_or_default();
        Some(Self { local, ..Self::new(&env::path(c"RANGEMARK_OUTPUT")?, &run) })
    }

    pub(crate) fn new(directory: &[u8], run: &[u8]) -> Self {
        let given = OsStr::from_bytes(directory);
        let directory = std::path::absolute(given).unwrap_or_else(|_| given.into());
        // A failure shows, with its reason, when the file cannot be created.
        let _ = std::fs::create_dir_all(&directory);
        Self {
            directory,
            local: Vec::new(),
            process: process::Process::describe(run),
            limit: limit::from_environment(),
            keeps_last: limit::keeps_last(),
        }
    }
}

/// A counter that was asked for, as the file's first blocks describe it.
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) unit: String,
    /// One of `format::counter`.
    pub(crate) kind: u64,
    /// Why it is unavailable, if it is.
    pub(crate) reason: String,
}

/// What a recording is opened with.
pub(crate) struct Settings {
    pub(crate) is_recording: bool,
    pub(crate) wants_gpu: bool,
    pub(crate) counters: Vec<Declaration>,
    pub(crate) clock: Clock,
}

struct State {
    /// Where the next file goes.
    destination: Option<Destination>,
    /// Whether this process has tried to create a file there.
    has_tried: bool,
    recording: Option<Recording>,
}

static STATE: Lock<State> =
    Lock::new(State { destination: None, has_tried: false, recording: None });

/// Runs `work` on the recording, if it is open.
fn with<R>(work: impl FnOnce(&mut Recording) -> Option<R>) -> Option<R> {
    work(STATE.lock().recording.as_mut()?)
}

/// Runs `work` on the recording, unless another has been opened since `era`.
fn within<R>(era: u32, work: impl FnOnce(&mut Recording) -> Option<R>) -> Option<R> {
    with(|recording| (recording.era == era).then(|| work(recording))?)
}

fn is_open_in(era: u32) -> bool {
    within(era, |_| Some(())).is_some()
}

/// Unmaps a chunk that its thread has done with, unless the recording still has it.
fn release(chunk: chunk::Chunk) {
    if with(|recording| Some(recording.has(chunk))) != Some(true) {
        // SAFETY: checked just now, and its thread gives it up.
        unsafe { chunk.unmap() };
    }
}

/// Says where to record. Gives back the destination that is not used.
pub(crate) fn aim_at(destination: Destination) -> Option<Destination> {
    names::listen(&(write_new_names as fn()));
    let mut state = STATE.lock();
    match state.has_tried {
        true => Some(destination),
        false => state.destination.replace(destination),
    }
}

/// Creates this process's file, the first time that it is called.
fn open(settings: &Settings, era: u32) {
    let mut state = STATE.lock();
    if !state.has_tried
        && era == epoch::era()
        && let Err(error) = state.create(settings, era)
        // A window's guest has not asked to be recorded.
        && !crate::lease::is_guest()
    {
        let directory =
            state.destination.as_ref().map(|place| place.directory.as_os_str().as_bytes());
        let directory = Shown(directory.unwrap_or_default());
        warn_once!("cannot record into {directory}: {error}; check RANGEMARK_OUTPUT");
    }
}

impl State {
    /// Not inlined: its stack frame is large, and every thread runs its caller.
    #[inline(never)]
    fn create(&mut self, settings: &Settings, era: u32) -> Result<(), Errno> {
        self.has_tried = true;
        let Some(destination) = &self.destination else { return Ok(()) };
        Recording::create(destination, settings, era).map(|made| self.recording = Some(made))
    }
}

/// Creates the file of a window, which is to be the next era. Gives back the previous destination, for
/// the caller to free.
pub(crate) fn open_window(
    destination: Destination,
    settings: &Settings,
) -> (Result<(), Errno>, Option<Destination>) {
    names::listen(&(write_new_names as fn()));
    tallies::forget_early();
    let mut state = STATE.lock();
    let earlier = state.destination.replace(destination);
    (state.create(settings, epoch::era().wrapping_add(1)), earlier)
}

/// Where the recordings go.
pub(crate) fn directory() -> Option<PathBuf> {
    let mut path = file::Path::new();
    path.push(STATE.lock().destination.as_ref()?.directory.as_os_str().as_bytes());
    Some(OsStr::from_bytes(path.as_bytes()).into())
}

/// In a window's guest: whether its file is no longer its own to change.
pub(crate) fn is_sealed() -> bool {
    with(|recording| Some(recording.is_sealed())) == Some(true)
}

/// Names a marked child that was running before the window opened, and so is not recorded.
pub(crate) fn write_left_out(pid: u32) {
    let describe = |block: &mut Encoder<'_>| block.varint(pid.into());
    with(|recording| recording.write_small_block(format::block::LEFT_OUT, describe, &[]));
}

/// Finishes the window's file, unless the file `is_sealed`.
pub(crate) fn close_window(is_sealed: bool) {
    let mut state = STATE.lock();
    state.recording.iter_mut().for_each(|recording| recording.close(is_sealed));
    (state.recording, state.has_tried) = (None, true);
    limit::set_reached(false);
}

/// Writes the names that the file does not have yet.
fn write_new_names() {
    with(Recording::write_new_names);
}

/// Declares a counter, or says more of one.
pub(crate) fn write_counter(name: &str, unit: &str, kind: u64, detail: &str) {
    with(|recording| recording.write_counter(name, unit, kind, detail));
}

/// Says that a backend traces GPU work, or why not.
pub(crate) fn write_source(backend: &str, reason: &str) {
    let describe = |block: &mut Encoder<'_>| {
        block.text(backend.as_bytes());
        block.varint(reason.len() as u64);
    };
    with(|recording| recording.write_block(format::block::SOURCE, describe, reason.as_bytes()));
}

/// Notes in the recording if the calling thread, whose id is `tid`, is one of autograd's.
pub(crate) fn describe_thread(tid: u32) {
    let mut name = [0u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    if str::from_utf8(&name).is_ok_and(rangemark_vocabulary::is_autograd_thread) {
        let describe = |block: &mut Encoder<'_>| block.varint(tid.into());
        with(|recording| recording.write_small_block(format::block::AUTOGRAD, describe, &[]));
    }
}

/// Describes the device that has this runtime and number.
pub(crate) fn write_device(numbers: [u64; 2], properties: &[Field<'_>]) {
    const MAX_TEXT: usize = 256;
    let mut buffer = vec![0; (1 + properties.len()) * 4 * MAX_TEXT];
    let mut block = Encoder::new(&mut buffer);
    numbers.into_iter().for_each(|number| block.wide(number));
    for Field { key, value } in properties {
        block.text(tallies::truncated(key.get().unwrap_or_default(), MAX_TEXT));
        block.value(value, MAX_TEXT);
    }
    with(|recording| recording.write_block(format::block::DEVICE, |_| {}, block.finish()?));
}

/// Declares the next series of samples.
pub(crate) fn write_series(counter: &str, device: &str, wraps_at: u64, period: Duration) {
    let numbers = [wraps_at, period.as_nanos() as u64];
    with(|recording| recording.write_series(counter, device, numbers));
}

/// Whether the timeline holds the latest calls.
pub(crate) fn keeps_last() -> bool {
    with(|recording| Some(recording.header.has(format::state::KEEPS_LAST))) == Some(true)
}

/// Writes whatever is only in memory.
pub(crate) fn flush() {
    with(Recording::flush);
}

/// Like [`flush`], if no later flush will come.
pub(crate) fn flush_if_exiting() {
    if recording::any_has_ended() {
        with(|recording| recording.header.has(format::state::EXITED).then(|| recording.flush())?);
    }
}

/// Notes that the process has reached `exit`. Ranges may still follow.
pub(crate) fn note_exit() {
    with(Recording::note_exit);
}

pub(crate) fn lock() -> &'static RawLock {
    &STATE.raw
}

/// In a forked child: lets go of the parent's file, so that the next marker creates another.
pub(crate) fn leave_parents_file(is_in_marker: bool) {
    tallies::withdraw();
    let mut state = STATE.lock();
    state.recording.iter().filter(|_| is_in_marker).for_each(Recording::disown);
    limit::set_reached(false);
    (state.recording, state.has_tried) = (None, false);
}
