//! Being a tool of rocprofiler-sdk, which calls us before HSA starts and again at exit.

use super::agents::Agent;
use super::kinds::{self, RUNTIME};
use super::sdk::Sdk;
use super::{PER_DEVICE, PER_DISPATCH, dispatch, records, sampling, sys};
use crate::launches::{Launches, lock};
use foldhash::HashMap;
use rangemark_collector::devices::{self, Journal, Refusal};
use rangemark_sys::env::{parse_switch, path};
use rangemark_sys::library::Library;
use rangemark_sys::signals::blocked;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering::*};
use std::sync::{Mutex, OnceLock};

/// The SDK's own versions in ROCm 6.4 and 7.0, whose ABI ROCm 10 has too, and the first that may differ again.
const VERSIONS: [u32; 3] = [600, 10_000, 20_000];
const BUFFER_BYTES: usize = 1 << 20;

pub(super) struct Tool {
    pub(super) sdk: Sdk,
    pub(super) is_rocm7: bool,
    pub(super) agents: Vec<Agent>,
    pub(super) launches: Mutex<Launches>,
    pub(super) kernels: Mutex<HashMap<u64, records::Symbol>>,
    pub(super) dispatches: dispatch::Counting,
    pub(super) samplers: OnceLock<Result<Vec<&'static sampling::Sampler>, String>>,
    buffer: AtomicU64,
    /// False from when the SDK starts to go away. The lock is held during calls that nothing of the SDK's
    /// has caused.
    is_running: Mutex<bool>,
    pid: u32,
}

static VERSION: AtomicU32 = AtomicU32::new(0);
/// An address within the copy of the SDK that has called us.
static CALLER: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
static TOOL: OnceLock<Tool> = OnceLock::new();
static IS_SET_UP: AtomicBool = AtomicBool::new(false);

impl Tool {
    pub(super) fn get() -> Option<&'static Self> {
        TOOL.get()
    }

    pub(super) fn agent(&self, id: u64) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.id == id)
    }

    /// Does nothing once the SDK has ended, or in a forked child, which lacks its threads.
    pub(super) fn while_running<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        let is_running = (self.pid == std::process::id()).then(|| lock(&self.is_running))?;
        is_running.then(work)
    }

    pub(super) fn note_clock(&self, journal: &Journal) {
        journal.clock(RUNTIME, || self.sdk.now());
    }

    fn flush(&self) {
        if let buffer @ 1.. = self.buffer.load(Acquire) {
            // SAFETY: the call takes no pointer.
            unsafe { (self.sdk.api.rocprofiler_flush_buffer)(buffer - 1) };
        }
    }

    fn trace(&self) -> Result<(), String> {
        let (sdk, api, context, mut buffer) = (&self.sdk, &self.sdk.api, self.sdk.context()?, 0);
        let (none, watermark) = (ptr::null_mut(), BUFFER_BYTES / 8 * 7);
        let (scratch, on_symbol) = records::for_release(self.is_rocm7);
        let kinds = [
            sys::KERNEL_DISPATCH,
            sys::MEMORY_COPY,
            scratch,
            sys::HIP_RUNTIME_API,
            sys::HSA_CORE_API,
            sys::HSA_AMD_EXT_API,
        ];
        let requests = [
            sys::REQUEST_HSA_CORE,
            sys::REQUEST_HSA_AMD_EXT,
            sys::REQUEST_HIP,
            sys::REQUEST_DISPATCH,
            sys::REQUEST_COPY,
        ];
        let wants_all =
            path(c"RANGEMARK_HSA_CALLS").and_then(|value| parse_switch(&value)) == Some(true);
        // SAFETY: each array has the length given, and the callbacks have this release's types.
        unsafe {
            let create = api.rocprofiler_create_buffer;
            let status = create(
                context,
                BUFFER_BYTES,
                watermark,
                sys::LOSSLESS,
                records::on_buffer,
                none,
                &mut buffer,
            );
            sdk.check("creating a buffer", status)?;
            self.buffer.store(buffer.wrapping_add(1), Release);
            for kind in kinds {
                // A launch makes several calls of HSA. An empty list would ask for all.
                let is_chosen =
                    [sys::HSA_CORE_API, sys::HSA_AMD_EXT_API].contains(&kind) && !wants_all;
                let chosen = is_chosen.then(|| self.waiting_functions(kind));
                if chosen.as_ref().is_some_and(Vec::is_empty) {
                    continue;
                }
                let status = (api.rocprofiler_configure_buffer_tracing_service)(
                    context,
                    kind,
                    chosen.as_ref().map_or(ptr::null(), Vec::as_ptr),
                    chosen.as_ref().map_or(0, Vec::len),
                    buffer,
                );
                sdk.check("asking for records", status)?;
            }
            let configure = api.rocprofiler_configure_callback_tracing_service;
            let status =
                configure(context, sys::CODE_OBJECT, &sys::KERNEL_SYMBOL, 1, on_symbol, none);
            sdk.check("asking for kernels' names", status)?;
            let configure = api.rocprofiler_configure_external_correlation_id_request_service;
            let status =
                configure(context, requests.as_ptr(), requests.len(), records::on_launch, none);
            sdk.check("asking to see launches", status)?;
            dispatch::configure(sdk, context);
            sdk.check("starting to trace", (api.rocprofiler_start_context)(context))
        }
    }
}

fn set_up() -> Result<(), String> {
    let version = VERSION.load(Relaxed);
    if !(VERSIONS[0]..VERSIONS[2]).contains(&version) {
        let (major, minor) = (version / 10_000, version / 100 % 100);
        return Err(format!("rocprofiler-sdk {major}.{minor} is not that of ROCm 6.4 to 10"));
    }
    let sdk = Sdk::at(CALLER.load(Relaxed)).map_err(|error| format!("{error:#}"))?;
    let tool = TOOL.get_or_init(|| Tool {
        agents: sdk.agents(),
        sdk,
        is_rocm7: version >= VERSIONS[1],
        launches: Mutex::default(),
        kernels: Mutex::default(),
        dispatches: dispatch::Counting::default(),
        samplers: OnceLock::new(),
        buffer: 0.into(),
        is_running: true.into(),
        pid: std::process::id(),
    });
    Journal::with(|journal| {
        tool.agents.iter().for_each(|agent| agent.describe(journal));
        tool.note_clock(journal);
    });
    tool.samplers.get_or_init(|| sampling::configure(tool));
    if devices::is_wanted() {
        tool.trace()?;
        Journal::with(|journal| _ = kinds::WAIT.id(journal));
        devices::traces(PER_DISPATCH);
        devices::flush_regularly();
    }
    Ok(())
}

extern "C" fn initialize(_: *const c_void, _: *mut c_void) -> c_int {
    let result = std::panic::catch_unwind(|| blocked(set_up));
    if let Err(reason) = result.unwrap_or_else(|_| Err("setting up rocprofiler-sdk failed".into()))
    {
        devices::refuse(PER_DISPATCH, reason.trim_start_matches("not collected: "));
    }
    IS_SET_UP.store(true, Release);
    0
}

extern "C" fn finalize(_: *mut c_void) {
    if let Some(tool) = Tool::get()
        && tool.while_running(|| tool.flush()).is_some()
    {
        *lock(&tool.is_running) = false;
        // The SDK says nothing of a kernel whose timestamps it could not read.
        Journal::with(|journal| {
            _ = lock(&tool.launches).give_up(journal, [&kinds::KERNEL, &kinds::COPY])
        });
    }
}

/// For `rocprofiler_configure`. Null declines, as when nothing is asked of AMD's devices.
///
/// `version_text` is only an address, and is not read.
pub(super) fn configure(version: u32, version_text: *const c_void) -> *const c_void {
    static RESULT: sys::ConfigureResult = sys::ConfigureResult {
        size: size_of::<sys::ConfigureResult>(),
        initialize,
        finalize,
        tool_data: 0,
    };
    if Tool::get().is_some() {
        devices::refuse(PER_DISPATCH, TWO_COPIES);
        return ptr::null();
    }
    VERSION.store(version, Relaxed);
    CALLER.store(version_text.cast_mut(), Relaxed);
    let is_wanted =
        crate::join() && (devices::is_wanted() || !devices::counters_of(PER_DEVICE).is_empty());
    if is_wanted { ptr::from_ref(&RESULT).cast() } else { ptr::null() }
}

/// Whether the SDK has called us, or will if the program starts HSA.
pub(super) fn is_expected() -> bool {
    let tools = std::env::var_os("ROCP_TOOL_LIBRARIES").unwrap_or_default();
    VERSION.load(Relaxed) != 0 || tools.to_string_lossy().contains("librangemark_rocm.so")
}

pub(super) fn is_set_up() -> bool {
    IS_SET_UP.load(Acquire)
}

pub(super) const NOT_EXPECTED: &str = "rocprofiler-sdk has not loaded us; `rangemark doctor` says why, and `rangemark run` arranges it";

const TWO_COPIES: &str = "the process has two copies of rocprofiler-sdk; set ROCPROFILER_REGISTER_LIBRARY to the program's own";
const DISABLED: &str =
    "ROCPROFILER_REGISTER_ENABLED keeps ROCm's runtimes from calling rocprofiler-sdk; unset it";

pub(super) fn start() -> Result<(), Refusal> {
    let switch = path(c"ROCPROFILER_REGISTER_ENABLED");
    let is_disabled = switch.is_some_and(|value| parse_switch(&value) == Some(false));
    match (is_expected(), Library::loaded(b"libhsa-runtime64.so.1")) {
        (true, _) if is_disabled => Err(Refusal::Failed(DISABLED.into())),
        (true, _) if VERSION.load(Relaxed) != 0 => Ok(()),
        (true, _) => Err(Refusal::Awaited("no ROCm runtime has started rocprofiler-sdk".into())),
        (false, Some(_)) => Err(Refusal::Failed(NOT_EXPECTED.into())),
        (false, None) => Err(Refusal::Absent("no AMD GPU is traced".into())),
    }
}

pub(super) fn flush() {
    Tool::get().map(|tool| tool.while_running(|| tool.flush()));
}
