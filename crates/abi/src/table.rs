//! The C table through which every marker reaches the collector.
//!
//! Libraries built from different releases meet here, so the table starts with its size and only
//! grows at its end. No function unwinds or changes `errno`.

use crate::field::{Field, Text};
use crate::window::{Control, Refusal, Window};
use core::ffi::c_void;

/// A name that the collector has taken in: a site or a path. It is valid as long as the process.
pub type Name = *const c_void;

/// For [`Table::site`]: something besides the collector listens, so no hint is due.
pub const HAS_LISTENER: u32 = 1;

/// For [`Table::site`]: the markers come from roctx or NVTX calls, so they go to neither.
pub const FOREIGN: u32 = 2;

/// For [`Table::field`], in place of a token: the innermost range that is open.
pub const INNERMOST: u64 = 2;

/// The longest name, in bytes. Names of template kernels reach some thousands.
pub const MAX_NAME: usize = 16 << 10;

/// Every collector has the functions before `field`.
pub const LEAST_SIZE: usize = core::mem::offset_of!(Table, field);

/// A range or a mark. Nothing in it is used after the call.
#[repr(C)]
pub struct Event<'a> {
    /// Bytes in this event, which may grow too.
    pub size: usize,
    /// The site. With `name`, any site of the domain.
    pub site: Name,
    /// A name made at run time, or none.
    pub name: Text<'a>,
    /// The first of `field_count` fields.
    pub fields: *const Field<'a>,
    /// How many fields there are.
    pub field_count: usize,
    /// For NVTX, as 0xAARRGGBB; 0 is none.
    pub color: u32,
    /// For NVTX; 0 is none.
    pub category: u32,
    /// Where the marker stands, or none. An event of the first release ends before this.
    pub file: Text<'a>,
    /// Its line there.
    pub line: u32,
}

impl<'a> Event<'a> {
    /// With no colour, category or source.
    #[inline(always)]
    pub fn new(site: Name, name: Text<'a>, fields: &'a [Field<'a>]) -> Self {
        Self {
            size: size_of::<Self>(),
            site,
            name,
            fields: fields.as_ptr(),
            field_count: fields.len(),
            color: 0,
            category: 0,
            file: Text::NONE,
            line: 0,
        }
    }
}

/// One value, as the collector's table hands it out.
#[repr(C)]
pub struct Sample {
    /// With the backend's name.
    pub counter: Text<'static>,
    /// The device's name.
    pub device: Text<'static>,
    /// On `CLOCK_MONOTONIC`.
    pub ns: u64,
    /// As the device gave it.
    pub value: f64,
}

/// Tokens, handles and tickets are odd. 0 says that nothing began, and is accepted wherever they are.
#[repr(C)]
pub struct Table {
    /// Bytes in this table.
    pub size: usize,
    /// The site with this literal name; with none, the one for names made at run time, which is
    /// itself called `(null)`. Null if it cannot be had now.
    pub site: unsafe extern "C" fn(domain: Text<'_>, name: Text<'_>, flags: u32) -> Name,
    /// Begins a range on this thread, and gives its token.
    pub begin: unsafe extern "C" fn(site: Name) -> u64,
    /// Like `begin`, with a name made at run time or with fields.
    pub begin_with: unsafe extern "C" fn(event: *const Event<'_>) -> u64,
    /// Ends what gave this token on this thread, in any order.
    pub end: extern "C" fn(token: u64),
    /// `begin` and `keep` in one call.
    pub push: unsafe extern "C" fn(site: Name) -> u64,
    /// Keeps the token of the range that has just begun, for `pop`.
    pub keep: extern "C" fn(token: u64),
    /// Ends the innermost range on this thread whose token was kept, in this site's domain.
    pub pop: unsafe extern "C" fn(site: Name),
    /// Starts a range that any thread may stop, and gives its handle.
    pub start: unsafe extern "C" fn(event: *const Event<'_>) -> u64,
    /// Stops a started range.
    pub stop: extern "C" fn(handle: u64),
    /// Marks an instant.
    pub mark: unsafe extern "C" fn(event: *const Event<'_>),
    /// Sets a field of a range that is open on this thread.
    pub field: extern "C" fn(token: u64, field: &Field<'_>),
    /// Counts a marker that its caller could not deliver.
    pub count_dropped: extern "C" fn(),
    /// Makes a started range the innermost on this thread, until the token is ended.
    pub resume: extern "C" fn(handle: u64) -> u64,
    /// This thread's path, or null if nothing has a use for paths.
    pub path: extern "C" fn() -> Name,
    /// Makes `path` the parent of this thread's ranges, until the token is ended.
    pub enter: unsafe extern "C" fn(path: Name) -> u64,
    /// The name of the counter at `index`, or none past the last.
    pub counter_name: extern "C" fn(index: usize) -> Text<'static>,
    /// Writes the counters at this thread's last edge, and gives one bit for each that counts.
    pub counters: unsafe extern "C" fn(values: *mut u64, capacity: usize) -> u64,
    /// Brings the recording up to date.
    pub flush: extern "C" fn(),
    /// Writes the numbers of the oldest sample that is kept and of the next. Says if any are taken.
    pub samples_kept: extern "C" fn(numbers: &mut [u64; 2]) -> bool,
    /// Writes the sample with this number, and says if it is still kept.
    pub sample: extern "C" fn(number: u64, sample: &mut Sample) -> bool,
    /// Whether this thread is within a marker, as it is during our own calls of roctx and NVTX.
    pub is_in_marker: extern "C" fn() -> bool,
    /// The name that a site has.
    pub text: unsafe extern "C" fn(site: Name) -> Text<'static>,
    /// Notes a kernel that the caller times itself, within this thread's path, and gives its ticket.
    pub launch: unsafe extern "C" fn(event: *const Event<'_>) -> u64,
    /// Gives that kernel its start and end in nanoseconds, or says that it will have none. Any thread may.
    pub finish: extern "C" fn(ticket: u64, time: Option<&[u64; 2]>),
    /// The mark of the window that is being recorded, or 0.
    pub window: extern "C" fn() -> u64,
    /// What that window asks of a domain's switch, as [`switch::within`](crate::switch::within) takes it.
    pub window_for: extern "C" fn(domain: Text<'_>) -> u64,
    /// Starts to record a window. Gives its control, or else writes why not.
    pub open_window:
        extern "C" fn(window: &Window<'_>, refusal: &mut Refusal) -> Option<&'static Control>,
    /// Ends the window that has this mark.
    pub close_window: extern "C" fn(mark: u64),
    /// Leaves out of the recording whatever begins from now on, or no longer.
    pub pause: extern "C" fn(is_paused: bool),
    /// Finishes the recording as `exit` does, in a process that is about to end without it.
    pub conclude: extern "C" fn(),
}
