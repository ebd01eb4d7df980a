//! Which launches go through the range profiler.
//!
//! While counters are measured, launches take turns, so that the profiler sees only the one that it
//! was started for. A kernel is timed either by the profiler or by an activity record: tracing adds
//! instructions to a kernel, which counters would count.

use super::NAME;
use super::calls::Call;
use super::kinds::{self, RUNTIME};
use super::library::code_of;
use super::profiler::{Measured, Profiler, Setup};
use super::sys::{ERROR_INSUFFICIENT_PRIVILEGES, ERROR_VIRTUALIZED_PRIVILEGES};
use super::tracer::Tracer;
use super::tracing_sys::{self as sys, CallbackData};
use crate::kernel_filter;
use crate::launches::{NOT_REPORTED, lock};
use crate::search::bytes;
use anyhow::Result;
use foldhash::HashMap;
use rangemark_collector::devices::{self, Journal, Launch, Work};
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// The kernels of one graph that are measured. Any more make its range a lower bound.
const GRAPH_KERNELS: usize = 1024;
/// The profiler numbers a graph's kernels, and does not name them.
const IN_GRAPH: &[u8] = b"(kernel of a graph)";

pub(super) struct Measuring {
    is_on: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The profiler of the context that launched last. CUPTI is given one at a time.
    profiler: Option<Profiler>,
    /// By device.
    setups: HashMap<usize, Setup>,
    /// Whether kernels get activity records.
    is_tracing: bool,
}

/// The right to launch, from before a call until after it.
pub(super) struct Turn {
    state: MutexGuard<'static, State>,
    /// What the profiler has been started for, and when.
    underway: Option<(Work<'static>, u64)>,
}

impl Measuring {
    pub(super) fn new(is_on: bool) -> Self {
        Self { is_on: is_on.into(), state: Mutex::default() }
    }

    pub(super) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// None if no counters are measured.
    pub(super) fn turn(&'static self) -> Option<Turn> {
        self.is_on().then(|| Turn { state: lock(&self.state), underway: None })
    }

    /// Before a context is destroyed.
    pub(super) fn forget(&self, context: *mut c_void) {
        lock(&self.state).profiler.take_if(|profiler| profiler.context == context);
    }
}

impl Turn {
    /// Says whether the profiler has been started. `launch` is None where it must not be.
    pub(super) fn begin(
        &mut self,
        tracer: &Tracer,
        call: Call,
        data: &CallbackData,
        launch: Option<Launch>,
    ) -> bool {
        // SAFETY: a kernel's launch has null or a C string there.
        let name = if call == Call::Kernel { unsafe { bytes(data.symbolName) } } else { IN_GRAPH };
        let is_wanted = kernel_filter::is_measured((call == Call::Kernel).then_some(name));
        if let Some(launch) = launch.filter(|_| is_wanted && tracer.measuring.is_on()) {
            let capacity = if call == Call::Graph { GRAPH_KERNELS } else { 1 };
            match self.start(tracer, data.context, capacity) {
                Ok(Some(device)) => {
                    let mut work = Work {
                        launch,
                        device: device as u64,
                        correlation: data.correlationId.into(),
                        ..Work::default()
                    };
                    Journal::with(|journal| {
                        (work.kind, work.name) = (kinds::KERNEL.id(journal), journal.text(name))
                    });
                    self.underway = Some((work, tracer.now()));
                    return true;
                }
                other => self.stop_for_good(tracer, other.err()),
            }
        }
        self.trace_kernels(tracer);
        false
    }

    fn trace_kernels(&mut self, tracer: &Tracer) {
        if !std::mem::replace(&mut self.state.is_tracing, true)
            && let Err(error) = tracer.enable(sys::KIND_KERNEL)
        {
            devices::refuse(NAME, &error.to_string());
        }
    }

    /// Gives the device, or None if no metric that was asked for exists.
    fn start(
        &mut self,
        tracer: &Tracer,
        context: *mut c_void,
        capacity: usize,
    ) -> Result<Option<usize>> {
        let (State { profiler, setups, is_tracing }, device) =
            (&mut *self.state, tracer.driver.current_device()?);
        let setup = match setups.entry(device) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let mut made = Ok(None);
                Journal::with(|journal| made = Setup::new(tracer.cupti, device, journal));
                let Some(setup) = made? else { return Ok(None) };
                place.insert(setup)
            }
        };
        if std::mem::take(is_tracing) {
            tracer.disable(sys::KIND_KERNEL)?;
        }
        profiler.take_if(|enabled| enabled.context != context || enabled.capacity < capacity);
        match profiler {
            Some(enabled) => enabled,
            None => profiler.insert(Profiler::enable(tracer.cupti, setup, context, capacity)?),
        }
        .start()
        .map(|()| Some(device))
    }

    /// Later kernels are still timed.
    fn stop_for_good(&mut self, tracer: &Tracer, error: Option<anyhow::Error>) {
        self.state.profiler = None;
        if let Some(error) = error {
            let reason = match code_of(&error) {
                Some(ERROR_INSUFFICIENT_PRIVILEGES | ERROR_VIRTUALIZED_PRIVILEGES) => format!(
                    "denied: {error}; run as root, or load the driver with NVreg_RestrictProfilingToAdminUsers=0"
                ),
                Some(_) => format!("unsupported: {error:#}"),
                None => format!("not collected: {error:#}"),
            };
            devices::complain(&format_args!("CUPTI's metrics are {reason}"));
            Journal::with(|journal| {
                let names = devices::counters_of(NAME)
                    .iter()
                    .map(|counter| format!("{NAME}:{}", counter.name));
                names.for_each(|name| journal.unavailable(&name, &reason));
                kernel_filter::missed(journal, &reason);
            });
        }
        self.trace_kernels(tracer);
        tracer.measuring.is_on.store(false, Relaxed);
    }

    /// Records what was measured, if anything was.
    pub(super) fn finish(mut self, tracer: &Tracer, has_failed: bool) {
        let Some((work, mut start)) = self.underway else { return };
        let State { profiler, setups, .. } = &mut *self.state;
        let Some((profiler, setup)) = profiler.as_mut().zip(setups.get(&(work.device as usize)))
        else {
            return;
        };
        let (kernels, is_whole) = profiler.stop(setup).unwrap_or_else(|error| {
            self.stop_for_good(tracer, Some(error));
            (Vec::new(), false)
        });
        if has_failed {
            return;
        }
        Journal::with(|journal| {
            for Measured { ns, values } in &kernels {
                journal.work(&Work { time: Some([start, start + ns]), ..work });
                journal.values(RUNTIME, work.launch, [work.correlation, 0], values);
                start += ns;
            }
            if !is_whole || kernels.is_empty() {
                let name = if kernels.is_empty() { work.name } else { journal.text(NOT_REPORTED) };
                journal.work(&Work { name, ..work });
                kernel_filter::missed(
                    journal,
                    "not collected: the profiler gave nothing for a matching kernel",
                );
            }
        });
    }
}
