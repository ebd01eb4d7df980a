//! The same three functions, unmarked and marked with each tool.
//!
//! They are in a library, as an adopter's would be, so statics are reached as they are there.

use rangemark::Domain;

pub static GPU_DOMAIN: Domain = Domain::new("bench", "BENCH_ROCTX");

/// One tool's functions.
pub struct Subject {
    pub name: &'static str,
    /// A leaf of a few instructions.
    pub leaf: fn(u64) -> u64,
    /// A leaf with a loop and four arguments.
    pub dot: fn(&[f64], &[f64]) -> f64,
    /// A function that calls another, as one that launches a kernel does.
    pub launch: fn(fn(u64) -> u64, u64) -> bool,
}

macro_rules! subject {
    ($name:literal, $(#[$attribute:meta])? { $($marker:tt)* }) => {{
        $(#[$attribute])?
        fn leaf(x: u64) -> u64 {
            $($marker)*
            x.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(17) ^ x
        }
        $(#[$attribute])?
        fn dot(x: &[f64], y: &[f64]) -> f64 {
            $($marker)*
            x.iter().zip(y).map(|(x, y)| x * y).sum()
        }
        $(#[$attribute])?
        fn launch(kernel: fn(u64) -> u64, x: u64) -> bool {
            $($marker)*
            kernel(x) == x
        }
        Subject { name: $name, leaf, dot, launch }
    }};
}

pub static UNMARKED: Subject = subject!("unmarked", {});
pub static RANGEMARK: Subject = subject!(
    "rangemark",
    #[rangemark::instrument_gpu]
    {}
);
pub static RANGEMARK_FIELD: Subject = subject!(
    "rangemark with a field",
    #[rangemark::instrument_gpu(fields(bytes = 4096))]
    {}
);
pub static TRACING: Subject = subject!(
    "tracing",
    #[tracing::instrument(skip_all)]
    {}
);
pub static TRACY: Subject = subject!("tracy-client", {
    let _span = tracy_client::span!("range");
});
pub static PUFFIN: Subject = subject!("puffin", {
    puffin::profile_scope!("range");
});
pub static FASTRACE: Subject = subject!("fastrace", {
    let _span = fastrace::local::LocalSpan::enter_with_local_parent("range");
});
pub static NVTX: Subject = subject!("nvtx", {
    let _range = NvtxRange::push();
});

/// Two reads of the time-stamp counter: the least that timing a range can cost.
pub static TWO_RDTSC: Subject = subject!("two rdtsc", {
    let _clock = Stopwatch::start();
});

/// Push and pop, called directly once [`ROCTX_CALLS`] is set.
pub static ROCTX: Subject = subject!("roctx", {
    let _range = RoctxRange::push();
});

/// The crate's raw calls, which spare it building a string.
struct NvtxRange;

impl NvtxRange {
    #[inline(always)]
    fn push() -> Self {
        let _ = nvtx::sys::range_push_ascii(c"range");
        Self
    }
}

impl Drop for NvtxRange {
    #[inline(always)]
    fn drop(&mut self) {
        let _ = nvtx::sys::range_pop();
    }
}

struct Stopwatch(u64);

#[inline(always)]
fn rdtsc() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

impl Stopwatch {
    #[inline(always)]
    fn start() -> Self {
        Self(rdtsc())
    }
}

impl Drop for Stopwatch {
    #[inline(always)]
    fn drop(&mut self) {
        std::hint::black_box(rdtsc().wrapping_sub(self.0));
    }
}

pub type Push = extern "C" fn(*const std::ffi::c_char) -> i32;
pub type Pop = extern "C" fn() -> i32;
pub static ROCTX_CALLS: std::sync::OnceLock<(Push, Pop)> = std::sync::OnceLock::new();

struct RoctxRange(Pop);

impl RoctxRange {
    #[inline(always)]
    fn push() -> Self {
        let (push, pop) = ROCTX_CALLS.get().expect("roctx has been loaded");
        push(c"range".as_ptr());
        Self(*pop)
    }
}

impl Drop for RoctxRange {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
    }
}
