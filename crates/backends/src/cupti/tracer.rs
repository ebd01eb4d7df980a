//! Attaching to CUPTI, and leaving it at exit.
//!
//! Subscribing starts the driver, after which a forked child cannot use CUDA. So where the driver
//! has been told to call us, we wait until the program starts it.

use super::calls::{self, Call};
use super::driver::Driver;
use super::kinds::{self, RUNTIME};
use super::library::{Cupti, code_of};
use super::measuring::Measuring;
use super::sys::{ERROR_INVALID_PARAMETER, ERROR_MULTIPLE_SUBSCRIBERS};
use super::tracing_sys::{self as sys, Tracing};
use super::{NAME, activity};
use crate::launches::{Launches, lock};
use crate::search::text;
use anyhow::{Result, anyhow, bail};
use rangemark_collector::devices::{self, Journal, Refusal};
use rangemark_sys::env::path;
use rangemark_sys::heap::leak;
use rangemark_sys::library::Library;
use rangemark_sys::signals::blocked;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

const HELD: &str = "another profiler holds CUPTI, and gets the markers";
const TAKEN: &str = "CUPTI stopped reporting kernels; a profiler that started later, such as torch.profiler, has taken it";
/// CUPTI's version in CUDA 12.8, from which on a copy's record says how many copies it stands for.
const COUNTS_COPIES: u32 = 26;
/// More ids than the driver has functions.
const MAX_CALLS: u32 = 2048;

pub(super) struct Tracer {
    pub(super) cupti: &'static Cupti,
    pub(super) api: Tracing,
    pub(super) driver: Driver,
    /// By the callback's id, the driver's functions that we follow.
    pub(super) calls: Vec<Option<Call>>,
    pub(super) launches: Mutex<Launches>,
    pub(super) measuring: Measuring,
    pub(super) counts_copies: bool,
    pub(super) has_seen_a_call: AtomicBool,
    /// Whether CUPTI has said that records are missing.
    pub(super) has_known_loss: AtomicBool,
    /// Whether a graph with a conditional node may be about to run for the first time.
    pub(super) has_conditions: AtomicBool,
    /// Streams whose launches are being captured into a graph, and do not run.
    pub(super) captures: AtomicU32,
}

static TRACER: OnceLock<Tracer> = OnceLock::new();
static IS_CHILD: AtomicBool = AtomicBool::new(false);

extern "C" fn in_child() {
    IS_CHILD.store(true, Relaxed);
}

impl Tracer {
    /// None in a forked child, which has neither CUPTI's threads nor a driver that works.
    pub(super) fn get() -> Option<&'static Self> {
        TRACER.get().filter(|_| !IS_CHILD.load(Relaxed))
    }

    pub(super) fn now(&self) -> u64 {
        let mut ns = 0;
        // SAFETY: the pointer is to a live local.
        unsafe { (self.api.cuptiGetTimestamp)(&mut ns) };
        ns
    }

    pub(super) fn note_clock(&self, journal: &Journal) {
        journal.clock(RUNTIME, || self.now());
    }

    pub(super) fn enable(&self, kind: u32) -> Result<()> {
        // SAFETY: the call takes no pointer.
        self.cupti.check(c"cuptiActivityEnable", unsafe { (self.api.cuptiActivityEnable)(kind) })
    }

    pub(super) fn disable(&self, kind: u32) -> Result<()> {
        // SAFETY: the call takes no pointer.
        self.cupti.check(c"cuptiActivityDisable", unsafe { (self.api.cuptiActivityDisable)(kind) })
    }

    fn new(driver: Driver) -> Result<Self> {
        let cupti = &*leak(Cupti::load_for(driver.version())?);
        let api = Tracing::load(&cupti.library)?;
        let call = |id| {
            let mut name = ptr::null();
            // SAFETY: the pointer is to a live local, and a success leaves a C string in it.
            unsafe {
                let is_known = (api.cuptiGetCallbackName)(sys::DOMAIN_DRIVER, id, &mut name) == 0;
                is_known.then(|| Call::named(&text(name)))?
            }
        };
        let calls = (0..MAX_CALLS).map(call).collect();
        let measuring = Measuring::new(!devices::counters_of(NAME).is_empty());
        let mut version = 0;
        // SAFETY: the pointer is to a live local.
        unsafe { (api.cuptiGetVersion)(&mut version) };
        Ok(Self {
            cupti,
            api,
            driver,
            calls,
            launches: Mutex::default(),
            measuring,
            counts_copies: version >= COUNTS_COPIES,
            has_seen_a_call: false.into(),
            has_known_loss: false.into(),
            has_conditions: false.into(),
            captures: 0.into(),
        })
    }

    /// Subscribing comes first, as it is what tells whether another profiler is there.
    fn subscribe(&self) -> Result<()> {
        let (api, mut subscriber) = (&self.api, ptr::null_mut());
        // SAFETY: the callback's code stays loaded.
        let code =
            unsafe { (api.cuptiSubscribe)(&mut subscriber, calls::on_callback, ptr::null_mut()) };
        self.cupti.check(c"cuptiSubscribe", code)?;
        // SAFETY: the subscriber is ours.
        self.listen(subscriber).inspect_err(|_| _ = unsafe { (api.cuptiUnsubscribe)(subscriber) })
    }

    fn listen(&self, subscriber: *mut c_void) -> Result<()> {
        let api = &self.api;
        // SAFETY: the subscriber is ours, and the callbacks' code stays loaded.
        unsafe {
            let enable = |domain, id| (api.cuptiEnableCallback)(1, subscriber, domain, id);
            let (mut failure, mut sees_kernels) = (Ok(()), false);
            for (&call, id) in self.calls.iter().zip(0..).filter(|(call, _)| call.is_some()) {
                match enable(sys::DOMAIN_DRIVER, id) {
                    0 => sees_kernels |= call == Some(Call::Kernel),
                    // A function that no driver has any more.
                    ERROR_INVALID_PARAMETER => {}
                    code => failure = self.cupti.check(c"cuptiEnableCallback", code),
                }
            }
            match failure {
                Err(error) if sees_kernels => {
                    devices::leaves_out("cupti calls", &error.to_string())
                }
                Ok(()) if !sees_kernels => bail!("CUPTI shows no call that launches a kernel"),
                other => other?,
            }
            // These two callbacks only give notices.
            enable(sys::DOMAIN_STATE, sys::FATAL_ERROR);
            enable(sys::DOMAIN_RESOURCE, sys::CONTEXT_DESTROY_STARTING);
            let code =
                (api.cuptiActivityRegisterCallbacks)(activity::requested, activity::completed);
            self.cupti.check(c"cuptiActivityRegisterCallbacks", code)?;
        }
        // The range profiler times the kernels that it measures.
        let kernels = (!self.measuring.is_on()).then_some(sys::KIND_KERNEL);
        let mut kinds =
            [sys::KIND_MEMCPY, sys::KIND_PEER_COPY, sys::KIND_MEMSET].into_iter().chain(kernels);
        kinds.try_for_each(|kind| self.enable(kind))?;
        Journal::with(|journal| {
            self.note_clock(journal);
        });
        // SAFETY: the handlers' code stays loaded.
        unsafe {
            rangemark_sys::host::at_fork([None, None, Some(in_child)]);
            libc::atexit(finish);
        }
        Ok(())
    }
}

/// Attaches once in a process, and never in the child of a process that has attached.
fn attach(driver: Driver) -> Result<(), String> {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    if IS_TAKEN.swap(true, Relaxed) {
        return Ok(());
    }
    let attached = Tracer::new(driver)
        .and_then(|tracer| blocked(|| TRACER.get_or_init(|| tracer).subscribe()));
    attached.map_err(|error| match code_of(&error) {
        Some(ERROR_MULTIPLE_SUBSCRIBERS) => HELD.into(),
        _ => format!("{error:#}"),
    })
}

pub(super) fn start() -> Result<(), Refusal> {
    find()?;
    Journal::with(|journal| _ = kinds::WAIT.id(journal));
    Ok(())
}

fn find() -> Result<(), Refusal> {
    if let Some(injected) = path(c"CUDA_INJECTION64_PATH") {
        let is_ours = Library::loaded(&injected).is_some_and(|library| {
            // SAFETY: the function is not called.
            unsafe { library.function::<fn()>(rangemark_abi::COLLECTOR) }.is_some()
        });
        return if is_ours { Ok(()) } else { Err(Refusal::Failed(HELD.into())) };
    }
    let driver = Driver::load().and_then(|driver| match TRACER.get() {
        None => driver
            .start()
            .map(|()| driver)
            .map_err(|error| anyhow!("there is no NVIDIA GPU: {error}")),
        Some(_) => Ok(driver),
    });
    attach(driver.map_err(|error| Refusal::Absent(error.to_string()))?).map_err(Refusal::Failed)
}

/// For the driver to call as it starts, once the collector has started.
pub(super) fn inject() {
    if devices::is_wanted() {
        let attached = Driver::load().map_err(|error| error.to_string()).and_then(attach);
        attached.unwrap_or_else(|reason| devices::refuse(NAME, &reason));
    }
}

pub(super) fn flush() {
    if let Some(tracer) = Tracer::get().filter(|tracer| tracer.has_seen_a_call.load(Relaxed)) {
        // SAFETY: the call takes no pointer.
        unsafe { (tracer.api.cuptiActivityFlushAll)(0) };
    }
}

/// At exit. Does not wait for the device, since the program did not. A kernel that is still running, or
/// whose record was lost, is recorded without a time.
extern "C" fn finish() {
    let Some(tracer) = Tracer::get() else { return };
    // SAFETY: the call takes no pointer.
    unsafe { (tracer.api.cuptiActivityFlushAll)(sys::FLUSH_FORCED) };
    let mut has_stopped = false;
    Journal::with(|journal| {
        activity::count_dropped(tracer, journal);
        has_stopped = lock(&tracer.launches).give_up(journal, [&kinds::KERNEL, &kinds::COPY]);
    });
    // Whoever took the buffers may have ended our callbacks too, so any range may lack work.
    if has_stopped && !tracer.has_known_loss.load(Relaxed) {
        devices::complain(&TAKEN);
        devices::leaves_out("cupti records", TAKEN);
    }
}
