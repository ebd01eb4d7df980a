//! The records of GPU work. Any thread writes them, a vendor's too, into one stream. Past the limit
//! on the timeline they are added to rows.

use super::pending::Pending;
use super::work::{KindId, Launch, Work};
use crate::names;
use crate::outputs::Outputs;
use crate::recorder::{self, Rows, Stream, Sums};
use crate::{reentrancy, tallies};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use rangemark_abi::field::Field;
use rangemark_format::work::Class;
use rangemark_format::{self as format, counter, record, row, tally};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::list::List;
use rangemark_sys::lock::{Lock, RawLock};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Work on further devices counts as not timed.
const MAX_OWN_DEVICES: usize = 1024;

struct Output {
    stream: Stream,
    rows: Rows,
    pending: Pending,
    /// Whether the recording says that a library times its own work.
    has_own_source: bool,
    /// The devices of such work, each as its library's runtime and its name.
    own_devices: List<[u64; 2]>,
}

/// The lock is taken for each piece of work. Markers defer signals themselves, and a runtime's calls are
/// not safe to jump out of in any case.
static OUTPUT: Lock<Option<Output>> = Lock::interruptible(None);

pub(crate) fn lock() -> &'static RawLock {
    &OUTPUT.raw
}

/// Lets go of a recording that is ending, or is the parent process's.
pub(crate) fn leave_recording() {
    OUTPUT.try_lock().and_then(|mut output| output.take());
}

impl Drop for Output {
    fn drop(&mut self) {
        self.stream.close();
    }
}

impl Output {
    fn write(&mut self, kind: u64, numbers: &[&[u64]]) -> bool {
        self.stream.wides(kind, numbers);
        self.stream.is_open()
    }

    fn aggregate(&mut self, key: [u64; 3], width: usize, add: impl FnOnce(&mut Sums<'_>)) -> bool {
        let is_added = self.rows.find(key, width).map(|row| row.update(add)).is_some();
        self.stream.keep_totals(self.stream.clock.now());
        is_added
    }

    /// Numbers a library's devices in the order of their first work. `key` is as in `own_devices`.
    fn own_device(&mut self, key: [u64; 2], name: &[u8]) -> Option<u64> {
        let others = self.own_devices.iter().filter(|other| other[0] == key[0]);
        let number = others.take_while(|other| **other != key).count() as u64;
        if !self.own_devices.contains(&key) {
            self.own_devices.make_room(MAX_OWN_DEVICES)?;
            self.own_devices.push(key);
            let name = String::from_utf8_lossy(name);
            recorder::write_device([key[0], number], &[Field::new("product_name", &*name)]);
        }
        Some(number)
    }

    fn work(&mut self, work: &Work<'_>) -> bool {
        let Work { kind: KindId(Some(kind)), name, launch, time, .. } = *work else { return false };
        if launch.is_left_out() {
            return true;
        }
        let ns = time.and_then(|[start, end]| end.checked_sub(start));
        if recorder::is_past_limit() {
            let more =
                [work.batched.saturating_add(1), ns.unwrap_or(0), ns.is_none().into(), work.bytes];
            let key = [row::WORK + kind.id, launch.path.into(), name];
            return self.aggregate(key, more.len(), |sums| {
                more.into_iter().for_each(|more| _ = sums.add(more));
            });
        }
        let when = [time.map_or(0, |[start, _]| start), ns.map_or(0, |ns| ns.saturating_add(1))];
        let what = [kind.parent_id(), kind.id, name];
        let place = [work.device, work.queue, work.correlation, work.bytes];
        self.write(record::WORK, &[&launch.numbers(), &what, &when, &place, work.details])
    }
}

/// The right to write, which a thread has while its markers are dropped.
pub struct Journal(());

impl Journal {
    /// Lends the journal to `work`, from which no panic escapes.
    pub fn with(work: impl FnOnce(&Self)) {
        if crate::epoch::is_in_unsettled_child() {
            return;
        }
        let _host = (ErrnoLocation::here().keep(), rangemark_sys::float::Untrapped::new());
        reentrancy::ignoring_markers(|| {
            if catch_unwind(AssertUnwindSafe(|| work(&Self(())))).is_err() {
                Self(()).dropped(1);
            }
            recorder::flush_if_exiting();
        });
    }

    /// `work` says whether it could write.
    fn output(&self, work: impl FnOnce(&mut Output) -> bool) {
        let (era, Some(outputs)) = (crate::epoch::era(), Outputs::get()) else { return };
        let mut output = OUTPUT.lock();
        output.take_if(|output| (era.wrapping_sub(output.rows.era) as i32) > 0);
        let output = output.get_or_insert_with(|| Output {
            stream: Stream::open(format::block::GPU, &outputs.recorder, era),
            rows: Rows::new(era),
            pending: Pending::default(),
            has_own_source: false,
            own_devices: List::default(),
        });
        if !work(output) {
            self.dropped(1);
        }
    }

    fn runtime(&self, name: &str) -> u64 {
        names::runtime(name.as_bytes()).map_or(0, |entry| entry.id)
    }

    /// The number that stands for a name in records. 0 past the limit on names.
    pub fn text(&self, text: &[u8]) -> u64 {
        names::text(text).map_or(0, |entry| entry.id)
    }

    /// Counts records that were lost.
    pub fn dropped(&self, count: u64) {
        tallies::add(tally::GPU_DROPPED, count);
    }

    /// Relates the runtime's clock to ours.
    pub fn clock(&self, runtime: &str, read: impl Fn() -> u64) {
        let outputs = Outputs::get().filter(|_| !recorder::is_past_limit());
        let Some(clock) = outputs.map(|outputs| outputs.recorder.clock) else { return };
        let tries = [(); 3].map(|()| {
            let (before, ns, after) = (clock.now(), read(), clock.now());
            (after.wrapping_sub(before), [self.runtime(runtime), before.midpoint(after), ns])
        });
        let pair = tries.into_iter().min().unwrap_or_default().1;
        self.output(|output| output.write(record::RUNTIME_CLOCK, &[&pair]));
    }

    /// Records one piece of work, or past the limit adds it to its row.
    pub fn work(&self, work: &Work<'_>) {
        self.output(|output| output.work(work));
    }

    /// Keeps work that has been launched until [`complete`](Self::complete) gets the ticket, and gives
    /// it a correlation id. What has not completed at exit is recorded without a time.
    pub fn expect(&self, work: &Work<'_>) -> u64 {
        // The serial keeps counting in a forked child, where the parent's tickets must find nothing.
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let mut ticket = None;
        self.output(|output| {
            ticket = output.pending.add(work, SERIAL.fetch_add(1, Relaxed));
            ticket.is_some() || output.work(&Work { time: None, ..*work })
        });
        ticket.unwrap_or(0)
    }

    /// Records expected work. A ticket that is not pending is ignored.
    pub fn complete(&self, ticket: u64, time: Option<[u64; 2]>) {
        self.output(|output| {
            output.pending.take(ticket).is_none_or(|expected| output.work(&expected.timed(time)))
        });
    }

    /// Expects a kernel that the library with this domain times itself.
    pub(crate) fn expect_own(&self, domain: &[u8], name: &[u8], launch: Launch) -> u64 {
        self.output(|output| {
            if !core::mem::replace(&mut output.has_own_source, true) {
                super::traces("launch");
            }
            true
        });
        let kind = KindId::define(domain, Class::OwnKernel, "kernel", &[]);
        self.expect(&Work { kind, name: self.text(name), launch, ..Work::default() })
    }

    /// Records a kernel that its library has timed, on the device of this name.
    pub(crate) fn complete_own(&self, ticket: u64, time: Option<[u64; 2]>, device: &[u8]) {
        let name = self.text(device);
        self.output(|output| {
            let Some(expected) = output.pending.take(ticket) else { return true };
            let work = expected.timed(time);
            let kind = work.kind.0.filter(|_| time.is_some());
            let number = kind.and_then(|kind| output.own_device([kind.parent_id(), name], device));
            output.work(&Work { time: number.and(time), device: number.unwrap_or(0), ..work })
        });
    }

    /// At exit: records the expected work that is left, without a time.
    pub(super) fn give_up_on_pending(&self) {
        if let Some(Some(output)) = OUTPUT.try_lock().as_deref_mut() {
            while let Some(expected) = output.pending.close() {
                self.dropped((!output.work(&expected.timed(None))).into());
            }
        }
    }

    /// Records one kernel's counters, each as the number of its name and the bits of its value.
    /// `ids` are its correlation id and dispatch id.
    pub fn values(&self, runtime: &str, launch: Launch, ids: [u64; 2], values: &[[u64; 2]]) {
        if launch.is_left_out() {
            return;
        }
        if recorder::is_past_limit() {
            let values = values.iter().map(|&[name, bits]| (name, f64::from_bits(bits)));
            return values.filter(|(_, value)| value.is_finite()).for_each(|(name, value)| {
                self.output(|output| {
                    output.aggregate([row::VALUES, launch.path.into(), name], 2, |sums| {
                        sums.add(1);
                        sums.add_float(value);
                    })
                });
            });
        }
        let runtime = [self.runtime(runtime)];
        for part in values.chunks(256) {
            let numbers = [&launch.numbers()[..], &runtime, &ids, part.as_flattened()];
            self.output(|output| output.write(record::VALUES, &numbers));
        }
    }

    /// Describes a device. A property `uuid` tells it from others where processes number them differently.
    pub fn device(&self, runtime: &str, number: u64, properties: &[Field<'_>]) {
        recorder::write_device([self.runtime(runtime), number], properties);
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

    /// Says that a counter is measured only for the kernels that match a pattern.
    pub fn restrict(&self, name: &str, pattern: &str) {
        recorder::write_counter(name, "", counter::MATCHING_KERNELS, pattern);
    }

    /// Says why a counter's values may be off.
    pub fn doubt(&self, name: &str, reason: &str) {
        recorder::write_counter(name, "", counter::DOUBTFUL, reason);
    }

    /// Says why a counter is not collected from here on.
    pub fn unavailable(&self, name: &str, reason: &str) {
        recorder::write_counter(name, "", format::counter::UNAVAILABLE, reason);
    }
}
