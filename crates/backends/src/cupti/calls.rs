//! The driver's calls that launch work, wait for it or compile it, which CUPTI shows us on the calling thread.

use super::NAME;
use super::kinds::{self, RUNTIME};
use super::measuring::Turn;
use super::tracer::Tracer;
use super::tracing_sys::{self as sys, CallbackData};
use crate::launches::{Owed, lock};
use crate::search::bytes;
use rangemark_abi::field::Field;
use rangemark_collector::devices::{self, Journal, Launch, Wait};
use rangemark_vocabulary::calls::{self, Waiting};
use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Call {
    Kernel,
    Graph,
    /// Makes the condition of a graph's node, which may be a loop.
    Condition,
    Transfer,
    /// A copy that returns when it is done, or may.
    BlockingTransfer(Waiting),
    Wait,
    Compile,
    BeginCapture,
    EndCapture,
}

impl Call {
    /// Classifies a function by name, so that the functions of later drivers are followed too.
    pub(super) fn named(name: &str) -> Option<Self> {
        let starts = [
            ("cuLaunchHostFunc", None),
            ("cuLaunch", Some(Self::Kernel)),
            ("cuGraphLaunch", Some(Self::Graph)),
            ("cuGraphConditionalHandleCreate", Some(Self::Condition)),
            ("cuMemcpy", Some(Self::Transfer)),
            ("cuMemset", Some(Self::Transfer)),
            ("cuStreamBeginCapture", Some(Self::BeginCapture)),
            ("cuStreamBeginRecapture", Some(Self::BeginCapture)),
            ("cuStreamEndCapture", Some(Self::EndCapture)),
        ];
        let call = starts.into_iter().find(|(start, _)| name.starts_with(start));
        match (call.and_then(|(_, call)| call), calls::waits(name)) {
            (call, None | Some(Waiting::Never)) => {
                call.or(calls::compiles(name).then_some(Self::Compile))
            }
            (Some(_), Some(waiting)) => Some(Self::BlockingTransfer(waiting)),
            (None, _) => Some(Self::Wait),
        }
    }
}

thread_local! {
    /// Set while we or the profiler may call the driver.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static WAIT: Cell<Option<Wait>> = const { Cell::new(None) };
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
                tracer.measuring.forget((*data.cast::<sys::ResourceData>()).context)
            }
            (sys::DOMAIN_STATE, _) => {
                tracer.has_known_loss.store(true, Relaxed);
                devices::refuse(NAME, "CUPTI met a fatal error and stopped");
            }
            _ => {}
        }
    }));
    IS_INSIDE.set(false);
}

impl Tracer {
    /// # Safety
    /// `data` is CUPTI's, during its callback.
    unsafe fn on_call(&'static self, call: Call, data: &CallbackData) {
        if data.callbackSite == sys::API_ENTER {
            let turn = self.before(call, data).map(|turn| Box::into_raw(Box::new(turn)));
            // SAFETY: the word is ours until the call's exit.
            return unsafe {
                *data.correlationData = turn.map_or(0, |kept| kept.expose_provenance() as u64)
            };
        }
        // SAFETY: at the exit there is a result, and the word is as we left it on this thread.
        let (has_failed, turn) = unsafe {
            let kept =
                std::ptr::with_exposed_provenance_mut::<Turn>(*data.correlationData as usize);
            (*data.functionReturnValue != 0, (!kept.is_null()).then(|| Box::from_raw(kept)))
        };
        let has_waited =
            |wait: &Wait| !matches!(call, Call::BlockingTransfer(its) if !its.did(wait.ns()));
        if let Some(wait) = WAIT.take().filter(has_waited) {
            let kind = if call == Call::Compile { &kinds::CALL } else { &kinds::WAIT };
            // SAFETY: the name is null or a C string.
            wait.end(kind, unsafe { bytes(data.functionName) });
        }
        match call {
            Call::BeginCapture if !has_failed => _ = self.captures.fetch_add(1, Relaxed),
            Call::EndCapture => {
                let _ = self.captures.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
            }
            _ if has_failed => lock(&self.launches).cancel(data.correlationId.into()),
            _ => {}
        }
        if let Some(turn) = turn {
            turn.finish(self, has_failed);
        }
    }

    fn before(&'static self, call: Call, data: &CallbackData) -> Option<Turn> {
        match call {
            Call::BeginCapture => return self.measuring.turn(),
            Call::EndCapture => return None,
            Call::Condition => {
                self.has_conditions.store(true, Relaxed);
                return None;
            }
            Call::Graph if self.has_conditions.swap(false, Relaxed) => {
                let reason = "a CUDA graph has a conditional node, and CUPTI reports only a loop's first iteration";
                devices::leaves_out("cupti graphs", reason);
            }
            Call::Kernel => crate::kineto::warn_if_active(),
            _ => {}
        }
        if !self.has_seen_a_call.load(Relaxed) && !self.has_seen_a_call.swap(true, Relaxed) {
            Journal::with(|journal| self.describe_devices(journal));
            devices::flush_regularly();
        }
        let launch = Launch::here();
        let is_timed = matches!(call, Call::Wait | Call::BlockingTransfer(_) | Call::Compile);
        WAIT.set(is_timed.then(|| Wait::begin(launch)));
        if matches!(call, Call::Wait | Call::Compile) {
            return None;
        }
        let mut turn =
            matches!(call, Call::Kernel | Call::Graph).then(|| self.measuring.turn()).flatten();
        // While any stream is captured, a launch may not run, and the profiler would spoil the capture.
        let runs = self.captures.load(Relaxed) == 0;
        let is_measured =
            turn.as_mut().is_some_and(|turn| turn.begin(self, call, data, runs.then_some(launch)));
        let owed = match call {
            _ if is_measured => Owed::NoKernel,
            _ if !runs => Owed::Nothing,
            Call::Kernel => Owed::Kernel,
            Call::Graph => Owed::ProbablyKernel,
            _ => Owed::ProbablyCopy,
        };
        lock(&self.launches).add(data.correlationId.into(), launch, owed);
        turn
    }

    fn describe_devices(&self, journal: &Journal) {
        for (device, number) in self.driver.devices().iter().zip(0..) {
            let numbers = device.numbers.iter().map(|(key, value)| Field::new(key, value));
            let uuid = (!device.uuid.is_empty()).then(|| Field::new("uuid", &*device.uuid));
            let name = Field::new("product_name", &*device.name);
            journal.device(
                RUNTIME,
                number,
                &Vec::from_iter([name].into_iter().chain(numbers).chain(uuid)),
            );
        }
    }
}
