//! Times wgpu's compute passes with timestamp queries, as kernels of rangemark's ranges.
//!
//! ```no_run
//! static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
//!
//! # fn work(device: wgpu::Device, queue: wgpu::Queue) {
//! let timer = rangemark_wgpu::Timer::new(&device, &queue);
//! let mut encoder = device.create_command_encoder(&Default::default());
//! let mut pass = timer.compute_pass(&GPU_DOMAIN, &mut encoder, "saxpy");
//! # }
//! ```

mod queries;

use queries::{Pair, Queries};
use rangemark::{Domain, Launch};
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

/// Passes that have run are read back once there are this many, or the first of them is this old.
const BATCH: (usize, Duration) = (512, Duration::from_millis(10));
/// The longest that [`Timer::flush`] waits for the device, each time.
const PATIENCE: Duration = Duration::from_secs(10);

/// Times the compute passes of one device, which needs [`wgpu::Features::TIMESTAMP_QUERY`].
///
/// The times are read back in batches, by commands that a later pass adds to its encoder. Only
/// [`flush`](Self::flush) and dropping the timer submit or wait.
pub struct Timer {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// None if the device has no timestamps.
    clock: Option<Arc<Clock>>,
    queries: Queries,
    done: Arc<Mutex<Vec<Done>>>,
}

struct Clock {
    device: String,
    /// Nanoseconds for each tick, with 32 bits of fraction. A double would round away whole ticks.
    period: u128,
    total_ns: AtomicU64,
}

/// A pass that has run.
struct Done {
    pair: Pair,
    launch: Launch,
    at: Instant,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Timer {
    /// Makes a timer, which creates nothing on the device until a pass is recorded.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let clock = device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(|| {
            let wgpu::AdapterInfo { name, device_pci_bus_id, .. } = device.adapter_info();
            let device = format!("{name} {device_pci_bus_id}").trim_end().into();
            Arc::new(Clock::new(device, queue.get_timestamp_period()))
        });
        let (device, queue) = (device.clone(), queue.clone());
        Self { device, queue, clock, queries: Queries::default(), done: Arc::default() }
    }

    /// Begins a pass with the label `name`. While `domain` is recorded, it is a kernel of the ranges that are open here.
    pub fn compute_pass<'a>(
        &self,
        domain: &'static Domain,
        encoder: &'a mut wgpu::CommandEncoder,
        name: &str,
    ) -> wgpu::ComputePass<'a> {
        let launch = domain.launch(name);
        let pair = if launch.is_recorded() { self.prepare(encoder) } else { None };
        let timestamp_writes = pair.as_ref().map(Pair::writes);
        let pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some(name),
            timestamp_writes,
        });
        if let Some(pair) = pair {
            // The device owns this callback, and must not own the list's query sets for good.
            let done = Arc::downgrade(&self.done);
            pass.on_submitted_work_done(move || {
                if let Some(done) = done.upgrade() {
                    lock(&done).push(Done { pair, launch, at: Instant::now() });
                }
            });
        }
        pass
    }

    /// The device's time in all the passes that have been read back so far.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.clock.as_ref().map_or(0, |clock| clock.total_ns.load(Relaxed)))
    }

    /// Waits for the device and reports the passes that are left, if there are any. Dropping the timer does this too.
    pub fn flush(&self) {
        let wait = || {
            let wait = wgpu::PollType::Wait { submission_index: None, timeout: Some(PATIENCE) };
            self.device.poll(wait).is_ok()
        };
        if self.queries.are_in_use() && wait() {
            let passes = std::mem::take(&mut *lock(&self.done));
            if !passes.is_empty() {
                let mut encoder = self.device.create_command_encoder(&Default::default());
                self.read_back(&mut encoder, passes);
                self.queue.submit([encoder.finish()]);
                wait();
            }
        }
    }

    /// Reads a batch back if one is due, and gives the queries for a new pass.
    fn prepare(&self, encoder: &mut wgpu::CommandEncoder) -> Option<Pair> {
        if self.clock.is_none() {
            static SAID: Once = Once::new();
            let message = "rangemark: wgpu's passes are not timed: the device was made without \
                           Features::TIMESTAMP_QUERY, or its adapter has no timestamps";
            SAID.call_once(|| _ = writeln!(std::io::stderr(), "{message}"));
            return None;
        }
        if let Some(passes) = self.take_due() {
            self.read_back(encoder, passes);
        }
        self.queries.take(&self.device)
    }

    fn take_due(&self) -> Option<Vec<Done>> {
        let mut done = lock(&self.done);
        let is_due = done.len() >= BATCH.0 || done.first()?.at.elapsed() >= BATCH.1;
        is_due.then(|| std::mem::take(&mut *done))
    }

    /// Takes only passes that have run, as `encoder` may be submitted before any other encoder.
    fn read_back(&self, encoder: &mut wgpu::CommandEncoder, mut passes: Vec<Done>) {
        let Some(clock) = self.clock.clone() else { return };
        passes.sort_unstable_by_key(|pass| pass.pair.number);
        let pairs = Vec::from_iter(passes.iter().map(|pass| &pass.pair));
        let (buffer, offsets) = queries::resolve(&self.device, encoder, &pairs);
        encoder.map_buffer_on_submit(&buffer.clone(), wgpu::MapMode::Read, .., move |mapped| {
            let Some(bytes) = mapped.ok().and_then(|()| buffer.get_mapped_range(..).ok()) else {
                return;
            };
            for (pass, offset) in passes.into_iter().zip(offsets) {
                let ticks = bytes[offset..].as_chunks().0;
                let [start, end] = [0, 1].map(|edge| clock.ns(u64::from_le_bytes(ticks[edge])));
                // A query that the device did not write reads as 0.
                if start != 0 {
                    clock.total_ns.fetch_add(end.saturating_sub(start), Relaxed);
                    pass.launch.finish_on(&clock.device, start, end);
                }
            }
        });
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.flush();
        }
    }
}

impl Clock {
    fn new(device: String, period_ns: f32) -> Self {
        Self { device, period: (f64::from(period_ns) * 2f64.powi(32)) as u128, total_ns: 0.into() }
    }

    fn ns(&self, ticks: u64) -> u64 {
        (u128::from(ticks).wrapping_mul(self.period) >> 32) as u64
    }
}

#[test]
fn a_duration_stays_exact_late_on_a_clock() {
    for (period, ticks, ns) in [(1.0, 3, 3), (10.0, 7, 70), (52.25, 4, 209)] {
        let clock = Clock::new(String::new(), period);
        assert_eq!(clock.ns((1 << 57) + ticks) - clock.ns(1 << 57), ns);
    }
}
