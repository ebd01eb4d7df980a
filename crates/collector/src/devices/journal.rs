//! The records of GPU work. Any thread writes them, a vendor's too, into one stream. Past the limit
//! on the timeline they are added to rows.

use crate::names::{self, Entry};
use crate::outputs::Outputs;
use crate::recorder::{self, Rows, Stream, Sums};
use crate::{reentrancy, tallies};
use rangemark_abi::field::Field;
use rangemark_format::{self as format, counter, record, row, tally};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::lock::{Lock, RawLock};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Where and when work was launched. The default says that this is not known.
#[derive(Clone, Copy, Default)]
pub struct Launch {
    /// The path's id plus 1.
    path: u32,
    /// The kernel's id of the thread.
    pub thread: u32,
    ticks: u64,
}

impl Launch {
    pub(crate) fn new(path: &Entry, thread: u32, ticks: u64) -> Self {
        Self { path: path.id as u32 + 1, thread, ticks }
    }

    /// For what is itself work of this thread, and belongs to no launch.
    pub fn on_thread(thread: u32) -> Self {
        Self { thread, ..Self::default() }
    }

    fn numbers(self) -> [u64; 3] {
        [self.path.into(), self.thread.into(), self.ticks]
    }
}

/// A kernel, a copy, a memset, a change of scratch memory or a call of a runtime.
#[derive(Clone, Copy, Default)]
pub struct Work<'a> {
    /// One of `format::vendor`.
    pub vendor: u64,
    /// One of `format::work`.
    pub kind: u64,
    /// From [`Journal::text`].
    pub name: u64,
    /// What caused it.
    pub launch: Launch,
    /// Nanoseconds on the vendor's clock. Both are 0 if it was not timed.
    pub time: [u64; 2],
    /// The vendor's number for the device.
    pub device: u64,
    /// And for the stream or queue.
    pub queue: u64,
    /// And for the call that launched it.
    pub correlation: u64,
    /// Copied or set.
    pub bytes: u64,
    /// As `docs/format.md` lists them for its kind.
    pub details: &'a [u64],
}

static OUTPUT: Lock<Option<(Stream, Rows)>> = Lock::new(None);

pub(crate) fn lock() -> &'static RawLock {
    &OUTPUT.raw
}

pub(super) fn leave_parents_chunk() {
    if let Some((mut stream, _)) = OUTPUT.try_lock().and_then(|mut output| output.take()) {
        stream.disown();
    }
}

/// The right to write, which a thread has while its markers are dropped.
pub struct Journal(());

impl Journal {
    /// Lends the journal to `work`, from which no panic escapes.
    pub fn with(work: impl FnOnce(&Self)) {
        let _errno = ErrnoLocation::here().keep();
        reentrancy::ignoring_markers(|| {
            if catch_unwind(AssertUnwindSafe(|| work(&Self(())))).is_err() {
                Self(()).dropped(1);
            }
            recorder::flush_if_exiting();
        });
    }

    /// `work` says whether it could write.
    fn output(&self, work: impl FnOnce(&mut Stream, &mut Rows) -> bool) {
        let Some(Outputs { recorder: settings, .. }) = Outputs::get() else { return };
        let mut output = OUTPUT.lock();
        let (stream, rows) =
            output.get_or_insert_with(|| (Stream::open_for_gpu(settings), Rows::default()));
        if !work(stream, rows) {
            self.dropped(1);
        }
    }

    fn write(&self, kind: u64, numbers: &[&[u64]]) {
        self.output(|stream, _| {
            stream.wides(kind, numbers);
            stream.is_open()
        });
    }

    fn aggregate(&self, key: [u64; 3], width: usize, add: impl FnOnce(&mut Sums<'_>)) {
        self.output(|stream, rows| {
            let is_added = rows.find(key, width).map(|row| row.update(add)).is_some();
            stream.keep_totals(stream.clock.now());
            is_added
        });
    }

    /// The number that stands for a name in records. 0 past the limit on names.
    pub fn text(&self, text: &[u8]) -> u64 {
        names::text(text).map_or(0, |entry| entry.id)
    }

    /// Counts records that were lost.
    pub fn dropped(&self, count: u64) {
        tallies::add(tally::GPU_DROPPED, count);
    }

    /// Relates the vendor's clock to ours.
    pub fn clock(&self, vendor: u64, read: impl Fn() -> u64) {
        let outputs = Outputs::get().filter(|_| !recorder::is_past_limit());
        let Some(clock) = outputs.map(|outputs| outputs.recorder.clock) else { return };
        let tries = [(); 3].map(|()| {
            let (before, ns, after) = (clock.now(), read(), clock.now());
            (after.wrapping_sub(before), [vendor, before.midpoint(after), ns])
        });
        self.write(record::VENDOR_CLOCK, &[&tries.into_iter().min().unwrap_or_default().1]);
    }

    /// Records one piece of work, or past the limit adds it to its row.
    pub fn work(&self, work: &Work<'_>) {
        let ([start, end], Work { vendor, kind, name, launch, .. }) = (work.time, *work);
        let duration =
            end.checked_sub(start).filter(|_| end > 0).map_or(0, |ns| ns.saturating_add(1));
        if recorder::is_past_limit() {
            let more = [1, duration.saturating_sub(1), (duration == 0).into(), work.bytes];
            return self.aggregate(
                [row::WORK + kind, launch.path.into(), name],
                more.len(),
                |sums| {
                    more.into_iter().for_each(|more| _ = sums.add(more));
                },
            );
        }
        let place = [start, duration, work.device, work.queue, work.correlation, work.bytes];
        self.write(record::WORK, &[&launch.numbers(), &[vendor, kind, name], &place, work.details]);
    }

    /// Records one kernel's counters, each as the number of its name and the bits of its value.
    pub fn values(&self, launch: Launch, ids: [u64; 3], values: &[[u64; 2]]) {
        if recorder::is_past_limit() {
            let values = values.iter().map(|&[name, bits]| (name, f64::from_bits(bits)));
            return values.filter(|(_, value)| value.is_finite()).for_each(|(name, value)| {
                self.aggregate([row::VALUES, launch.path.into(), name], 2, |sums| {
                    sums.add(1);
                    sums.add_float(value);
                });
            });
        }
        for part in values.chunks(256) {
            self.write(record::VALUES, &[&launch.numbers(), &ids, part.as_flattened()]);
        }
    }

    /// Describes a device.
    pub fn device(&self, vendor: u64, number: u64, properties: &[Field<'_>]) {
        recorder::write_device([vendor, number], properties);
    }

    /// Declares a counter whose values add up over launches, or one whose values do not.
    pub fn declare(&self, name: &str, unit: &str, is_additive: bool) {
        let kind = if is_additive { counter::LAUNCH_SUM } else { counter::LAUNCH_SINGLE };
        recorder::write_counter(name, unit, kind, "");
    }

    /// Declares a counter that the report is to compute from others.
    pub fn define(&self, name: &str, expression: &str) {
        recorder::write_counter(name, "", counter::DEFINED, expression);
    }

    /// Says why a counter is not collected from here on.
    pub fn unavailable(&self, name: &str, reason: &str) {
        recorder::write_counter(name, "", format::counter::UNAVAILABLE, reason);
    }
}
