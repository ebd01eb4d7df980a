//! The C table through which every marker goes. No function unwinds or changes `errno`.
//!
//! A collector has a whole [`Table`]. What stands in for one or in front of one, as forwarding, a
//! capture and `GpuLayer` do, has [`Markers`], and passes on what is not its own.

use crate::field::{Field, Text};
use crate::hub::Hub;
use crate::site::{Kinds, Site};
use crate::switch::Switch;
use crate::window::{Invitation, Refusal, Window};
use core::ffi::{c_char, c_void};

/// A path that the collector has taken in. It is valid as long as the process.
pub type Path = *const c_void;

/// For [`Table::field`], in place of a token: the innermost range that is open.
pub const INNERMOST: u64 = 2;

/// The longest name, in bytes. Names of template kernels reach some thousands.
pub const MAX_NAME: usize = 16 << 10;

/// What [`Markers::deliver`] is to do.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Action {
    /// Begins a range on this thread, and gives its token.
    Begin,
    /// Begins a range on this thread, and keeps its token for [`Table::pop`].
    Push,
    /// Starts a range that any thread may stop, and gives its handle.
    Start,
    /// Marks an instant.
    Mark,
    /// Notes a kernel that the caller times itself, within this thread's path, and gives its ticket.
    Launch,
}

/// A marker in its general form. Nothing in it is used after the call.
#[repr(C)]
pub struct Event<'a> {
    /// The marker's site.
    pub site: &'a Site<'a>,
    /// A name made at run time, or none.
    pub name: Text<'a>,
    fields: *const Field<'a>,
    field_count: usize,
}

impl<'a> Event<'a> {
    /// `name` is for a site that is [unnamed](crate::site::UNNAMED).
    #[inline(always)]
    pub fn new(site: &'a Site<'a>, name: Text<'a>, fields: &'a [Field<'a>]) -> Self {
        Self { site, name, fields: fields.as_ptr(), field_count: fields.len() }
    }

    /// Its fields.
    #[inline(always)]
    pub fn fields(&self) -> &'a [Field<'a>] {
        if self.field_count == 0 {
            &[]
        } else {
            // SAFETY: the fields came from a slice that lives for `'a`, or from C, which gives null only for none.
            unsafe { core::slice::from_raw_parts(self.fields, self.field_count) }
        }
    }
}

/// One value, as the collector's table hands it out.
#[repr(C)]
pub struct Sample {
    /// The counter's name, with the backend's name.
    pub counter: Text<'static>,
    /// The device's name.
    pub device: Text<'static>,
    /// On `CLOCK_MONOTONIC`.
    pub ns: u64,
    /// As the device gave it.
    pub value: f64,
    /// Where a count starts again from 0, or 0. Negative for a gauge.
    pub wraps_at: f64,
    /// How often the device is sampled.
    pub period_ns: u64,
}

/// A range that may be entered many times, on several threads at once, as a span of `tracing` may.
/// It is one call, from its first entry to its last exit. One thread at a time passes it to the table.
#[repr(C)]
#[derive(Default)]
pub struct Span {
    /// From [`Table::span_path`]. It does not change once the span has been entered.
    pub path: Path,
    /// How often the span has been entered, which the caller counts.
    pub entries: u64,
    /// Its started range, or 0.
    pub handle: u64,
    /// The token of the entry that has its fields and counters, or 0. Other entries only lend its path.
    pub poll: u64,
    /// When the span was last exited, on the recorder's clock.
    pub last_exit: u64,
}

/// A collector's tokens, handles and tickets are odd. 0 says that nothing began, and is accepted wherever they are.
#[repr(C)]
pub struct Markers {
    /// Begins a range that has its site's name and no fields, and gives its token.
    pub begin: extern "C" fn(site: &Site<'_>) -> u64,
    /// Begins a range with a value for each of the site's keys, as [`Site::fields`] takes them.
    pub begin_with: unsafe extern "C" fn(site: &Site<'_>, kinds: Kinds, values: *const u64) -> u64,
    /// Ends what gave this token on this thread, in any order.
    pub end: extern "C" fn(token: u64),
    /// Takes any marker.
    pub deliver: extern "C" fn(action: Action, event: &Event<'_>) -> u64,
    /// Stops a started range.
    pub stop: unsafe extern "C" fn(handle: u64),
    /// Makes a started range the innermost on this thread, until the token is ended.
    pub resume: unsafe extern "C" fn(handle: u64) -> u64,
    /// This thread's path, or null if nothing has a use for paths.
    pub path: extern "C" fn() -> Path,
    /// Makes `path` the parent of this thread's ranges, until the token is ended.
    pub enter: unsafe extern "C" fn(path: Path) -> u64,
}

/// The collector. `rangemark.h` knows it up to `header`.
#[repr(C)]
pub struct Table {
    /// What every implementation has.
    pub markers: Markers,
    /// Tells the collector of the hub that has published it. `is_loading` says that a constructor is calling, so
    /// that the collector may load now what the first marker would.
    pub prepare: extern "C" fn(hub: &'static Hub, is_loading: bool),
    /// The level that a window lends this switch, or 0. It brings the switch's word up to date with that.
    pub lend: extern "C" fn(switch: &Switch) -> u8,
    /// For the markers of `rangemark.h`.
    pub header: crate::header::Calls,
    /// Ends the innermost range on this thread whose token was kept, in this site's domain.
    pub pop: extern "C" fn(site: &Site<'_>),
    /// Sets a field of a range that is open on this thread.
    pub field: extern "C" fn(token: u64, field: &Field<'_>),
    /// Gives a kernel its start and end in nanoseconds, or says that it will have none. Any thread may call this.
    /// Each name of a device has its own clock.
    pub finish: extern "C" fn(ticket: u64, time: Option<&[u64; 2]>, device: Text<'_>),
    /// Counts a marker that its caller could not deliver.
    pub count_dropped: extern "C" fn(),
    /// A copy of a name that lasts, as a C string; or null.
    pub keep_name: extern "C" fn(site: &Site<'_>, name: Text<'_>) -> *const c_char,
    /// The name of the counter at `index`, or none past the last.
    pub counter_name: extern "C" fn(index: usize) -> Text<'static>,
    /// Writes the counters at this thread's last edge, and gives one bit for each that counts.
    pub counters: unsafe extern "C" fn(values: *mut u64, capacity: usize) -> u64,
    /// Writes the numbers of the oldest sample that is kept and of the next. Says whether anything is sampled.
    pub samples_kept: extern "C" fn(numbers: &mut [u64; 2]) -> bool,
    /// Writes the sample with this number, and says if it is still kept.
    pub sample: extern "C" fn(number: u64, sample: &mut Sample) -> bool,
    /// Samples every device now.
    pub take_samples: extern "C" fn(),
    /// The path of a range within `parent`, where null is the root; or else within this thread's path.
    /// Null if nothing is recorded.
    pub span_path: unsafe extern "C" fn(event: &Event<'_>, parent: Option<&Path>) -> Path,
    /// Enters a span that has a path, and gives a token. Unless it `is_call`, it only lends that path.
    pub enter_span: unsafe extern "C" fn(span: &mut Span, event: &Event<'_>, is_call: bool) -> u64,
    /// Ends an entry.
    pub exit_span: extern "C" fn(span: &mut Span, token: u64),
    /// Ends the span's call.
    pub close_span: extern "C" fn(span: &Span),
    /// The recorder's clock, for `exchange`.
    pub now: extern "C" fn() -> u64,
    /// Records a call of MPI that has lasted from `start` until now, under the name of a site that nothing else
    /// uses. A collective has its `ranks`, and its `bytes` plus 1 if they are known. Other calls have 0 for both.
    pub exchange: extern "C" fn(site: &Site<'_>, start: u64, bytes: u64, ranks: u32),
    /// Brings the recording up to date.
    pub flush: extern "C" fn(),
    /// Whether this thread is within a marker, as it is during our own calls of roctx and NVTX.
    pub is_in_marker: extern "C" fn() -> bool,
    /// Starts to record a window. Gives its run, or else 0 and writes why not.
    pub open_window: extern "C" fn(window: &Window<'_>, refusal: &mut Refusal) -> u32,
    /// Ends the window of this run.
    pub close_window: extern "C" fn(run: u32),
    /// Writes how to join the window that is open, and says whether a window is open.
    pub invite: extern "C" fn(invitation: &mut Invitation) -> bool,
    /// Pauses or resumes the recording. Whatever begins during a pause is left out.
    pub pause: extern "C" fn(is_paused: bool),
    /// Finishes the recording as `exit` does, in a process that is about to end without it.
    pub conclude: extern "C" fn(),
}
