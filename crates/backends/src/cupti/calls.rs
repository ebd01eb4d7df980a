//! The driver's calls that launch work, which CUPTI shows us on the calling thread.

use super::NAME;
use super::kinds::{self, RUNTIME};
use super::library::code_of;
use super::profiler::Session;
use super::sys::{ERROR_INSUFFICIENT_PRIVILEGES, ERROR_VIRTUALIZED_PRIVILEGES};
use super::tracer::Tracer;
use super::tracing_sys::{self as sys, CallbackData};
use crate::launches::lock;
use crate::search::bytes;
use anyhow::Result;
use foldhash::HashMap;
use rangemark_abi::field::Field;
use rangemark_collector::devices::{self, Journal, Launch, Wait, Work};
use rangemark_vocabulary::calls;
use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Call {
    Kernel,
    Graph,
    Transfer,
    /// A copy that returns when it is done.
    BlockingTransfer,
    Wait,
    BeginCapture,
    EndCapture,
}

impl Call {
    /// By name, so that the functions of later drivers are followed too.
    pub(super) fn named(name: &str) -> Option<Self> {
        let starts = [
            ("cuLaunchHostFunc", None),
            ("cuLaunch", Some(Self::Kernel)),
            ("cuGraphLaunch", Some(Self::Graph)),
            ("cuMemcpy", Some(Self::Transfer)),
            ("cuMemset", Some(Self::Transfer)),
            ("cuStreamBeginCapture", Some(Self::BeginCapture)),
            ("cuStreamEndCapture", Some(Self::EndCapture)),
        ];
        let call = starts.into_iter().find(|(start, _)| name.starts_with(start));
        match (call.and_then(|(_, call)| call), calls::waits(name) == Some(true)) {
            (call, false) => call,
            (Some(_), true) => Some(Self::BlockingTransfer),
            (None, true) => Some(Self::Wait),
        }
    }
}

type Sessions = HashMap<usize, Session>;

#[derive(Default)]
pub(super) struct Measuring {
    /// Whether kernels go through the range profiler.
    is_on: AtomicBool,
    has_seen_a_call: AtomicBool,
    /// Streams whose launches are being captured into a graph, and do not run.
    captures: AtomicU32,
    /// By context. It is held from before a launch until after it.
    sessions: Mutex<Sessions>,
}

/// A launch that is being measured.
struct Underway {
    sessions: MutexGuard<'static, Sessions>,
    launch: Launch,
    start: u64,
}

thread_local! {
    /// Set while we or the profiler may call the driver.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static WAIT: Cell<Option<Wait>> = const { Cell::new(None) };
    static IS_CAPTURING: Cell<bool> = const { Cell::new(false) };
}

impl Measuring {
    pub(super) fn new(is_on: bool) -> Self {
        Self { is_on: is_on.into(), ..Self::default() }
    }

    pub(super) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(super) fn has_seen_a_call(&self) -> bool {
        self.has_seen_a_call.load(Relaxed)
    }
}

pub(super) unsafe extern "C" fn on_callback(
    _: *mut c_void,
    domain: u32,
    id: u32,
    data: *const c_void,
) {
    let Some(tracer) = Tracer::get().filter(|_| !IS_INSIDE.replace(true)) else { return };
    // SAFETY: the data has the domain's type.
    let _ = catch_unwind(AssertUnwindSafe(|| unsafe {
        match (domain, tracer.calls.get(id as usize)) {
            (sys::DOMAIN_DRIVER, Some(&Some(call))) => tracer.on_call(call, &*data.cast()),
            (sys::DOMAIN_RESOURCE, _) => {
                let context = (*data.cast::<sys::ResourceData>()).context;
                lock(&tracer.measuring.sessions).remove(&context.addr());
            }
            (sys::DOMAIN_STATE, _) => devices::refuse(NAME, "CUPTI met a fatal error and stopped"),
            _ => {}
        }
    }));
    IS_INSIDE.set(false);
}

impl Tracer {
    /// # Safety
    /// `data` is CUPTI's, during its callback.
    unsafe fn on_call(&'static self, call: Call, data: &CallbackData) {
        let captures = &self.measuring.captures;
        if data.callbackSite == sys::API_ENTER {
            let underway =
                self.before(call, data).map(|underway| Box::into_raw(Box::new(underway)));
            // SAFETY: the word is ours until the call's exit.
            return unsafe {
                *data.correlationData = underway.map_or(0, |kept| kept.expose_provenance() as u64)
            };
        }
        // SAFETY: at the exit there is a result, and the word is as we left it on this thread.
        let (has_failed, underway) = unsafe {
            let kept =
                std::ptr::with_exposed_provenance_mut::<Underway>(*data.correlationData as usize);
            (*data.functionReturnValue != 0, (!kept.is_null()).then(|| Box::from_raw(kept)))
        };
        if let Some(wait) = WAIT.take() {
            // SAFETY: the name is null or a C string.
            wait.end(&kinds::WAIT, unsafe { bytes(data.functionName) });
        }
        match (call, underway) {
            (_, Some(underway)) => self.after(*underway, has_failed, data),
            (Call::BeginCapture, _) if !has_failed => {
                captures.fetch_add(1, Relaxed);
                IS_CAPTURING.set(true);
            }
            (Call::EndCapture, _) => {
                let _ = captures.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
                IS_CAPTURING.set(false);
            }
            _ if has_failed => _ = lock(&self.launches).report(data.correlationId.into()),
            _ => {}
        }
    }

    fn before(&'static self, call: Call, data: &CallbackData) -> Option<Underway> {
        if matches!(call, Call::BeginCapture | Call::EndCapture) {
            return None;
        }
        if !self.measuring.has_seen_a_call() && !self.measuring.has_seen_a_call.swap(true, Relaxed)
        {
            Journal::with(|journal| self.describe_devices(journal));
        }
        let (launch, is_quiet) = (Launch::here(), self.measuring.captures.load(Relaxed) == 0);
        WAIT.set(matches!(call, Call::Wait | Call::BlockingTransfer).then(|| Wait::begin(launch)));
        if call == Call::Wait {
            return None;
        }
        if call == Call::Kernel && is_quiet && self.measuring.is_on() {
            let mut sessions = lock(&self.measuring.sessions);
            match self.start_measuring(&mut sessions, data.context) {
                Ok(true) => return Some(Underway { sessions, launch, start: self.now() }),
                other => self.stop_for_good(&mut sessions, other.err()),
            }
        }
        // The profiler would spoil a capture, and cannot see into a graph. Such kernels get no
        // record while it is on, and the report has to know that they ran.
        let is_owed = match (call, self.measuring.is_on()) {
            (Call::Kernel, false) => is_quiet,
            (Call::Kernel | Call::Graph, true) => !IS_CAPTURING.get(),
            _ => false,
        };
        lock(&self.launches).add(data.correlationId.into(), launch, is_owed);
        None
    }

    fn describe_devices(&self, journal: &Journal) {
        for (device, number) in self.driver.devices().iter().zip(0..) {
            let count = Field::new("multiprocessors", &device.multiprocessors);
            journal.device(RUNTIME, number, &[Field::new("product_name", &*device.name), count]);
        }
    }

    /// False if there is nothing to measure.
    fn start_measuring(&self, sessions: &mut Sessions, context: *mut c_void) -> Result<bool> {
        if self.measuring.is_on() && !sessions.contains_key(&context.addr()) {
            let (device, mut opened) = (self.driver.current_device()?, Ok(None));
            Journal::with(|journal| opened = Session::open(self.cupti, context, device, journal));
            sessions.extend(opened?.map(|session| (context.addr(), session)));
        }
        sessions
            .get_mut(&context.addr())
            .map_or(Ok(false), |session| session.start().map(|()| true))
    }

    /// Later kernels are still timed.
    fn stop_for_good(&self, sessions: &mut Sessions, error: Option<anyhow::Error>) {
        sessions.clear();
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
            });
        }
        if self.measuring.is_on.swap(false, Relaxed)
            && let Err(error) = self.enable(sys::KIND_KERNEL)
        {
            devices::refuse(NAME, &error.to_string());
        }
    }

    fn after(&self, mut underway: Underway, has_failed: bool, data: &CallbackData) {
        let Some(session) = underway.sessions.get_mut(&data.context.addr()) else { return };
        let (device, launch, start) = (session.device as u64, underway.launch, underway.start);
        let measured = session.stop().unwrap_or_else(|error| {
            self.stop_for_good(&mut underway.sessions, Some(error));
            None
        });
        if has_failed {
            return;
        }
        Journal::with(|journal| {
            // SAFETY: the name is null or a C string.
            let name = journal.text(unsafe { bytes(data.symbolName) });
            let time = measured.as_ref().map(|measured| [start, start + measured.ns]);
            let correlation = data.correlationId.into();
            journal.work(&Work {
                kind: kinds::KERNEL.id(journal),
                name,
                launch,
                time,
                device,
                correlation,
                ..Work::default()
            });
            if let Some(measured) = measured {
                journal.values(RUNTIME, launch, [correlation, 0], &measured.values);
            }
        });
    }
}
