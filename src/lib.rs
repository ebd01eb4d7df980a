//! Ranges for GPU libraries that cost next to nothing until someone switches them on.
//!
//! A library declares a [`Domain`], marks its work, and ships with the markers off. Its user sets
//! one variable and sees the ranges in rocprofv3 or nsys, or runs `rangemark run` and gets time
//! and counters per range.
//!
//! ```
//! use rangemark::{Domain, instrument_gpu};
//!
//! pub static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");
//! rangemark::export_c_toggles!(GPU_DOMAIN, mylib);
//!
//! #[instrument_gpu(fields(flops = 2 * x.len()))]
//! pub fn dot(x: &[f64], y: &[f64]) -> f64 {
//!     let _sum = rangemark::range!(GPU_DOMAIN, "sum");
//!     x.iter().zip(y).map(|(x, y)| x * y).sum()
//! }
//! # fn main() { assert_eq!(dot(&[1.0, 2.0], &[3.0, 4.0]), 11.0); }
//! ```
//!
//! # Limits
//!
//! - Markers work on 64-bit little-endian Linux, and are tested on x86-64 and AArch64. Everywhere
//!   else, without the `client` feature, and under Miri, they compile to nothing.
//! - A thread's first enabled marker, and a domain's first use, are not async-signal-safe.
//!
//! # Features
//!
//! | Feature | Effect |
//! |---|---|
//! | `client` | Markers can be switched on, reach roctx and NVTX, and record through `librangemark.so` |
//! | `std` (default) | `client`, and a collector of its own for where that library is missing |
//! | `layer` | `GpuLayer`, for programs that use `tracing` |
//! | `off` | Compiles every marker out; for the final binary to set |

#![no_std]

#[cfg(feature = "client")]
extern crate std;

mod context;
mod domain;
#[cfg(feature = "layer")]
mod layer;
mod marker;
#[cfg(feature = "client")]
mod recording;
#[cfg(feature = "client")]
pub mod testing;

cfg_if::cfg_if! {
    if #[cfg(all(
        feature = "client",
        not(feature = "off"),
        not(miri),
        target_os = "linux",
        target_pointer_width = "64",
        target_endian = "little",
    ))] {
        mod client;
        #[cfg(test)]
        #[path = "../tests/unit/name_mutations.rs"]
        mod name_mutations;
        #[cfg(test)]
        #[global_allocator]
        static ALLOCATOR: fuzz::Capped = fuzz::Capped;
        use client as runtime;

        /// For `librangemark.so` and the libraries beside it. It may change in any release.
        #[doc(hidden)]
        #[cfg(feature = "std")]
        pub mod __ffi {
            pub use crate::client::fallback::attend;
            pub use crate::client::join::{collector, published};
            pub use crate::client::made::MadeDomain;
            pub use crate::client::slot::hub;

            /// Like [`record`](crate::record), as a part of another process's window.
            pub fn join_window(directory: &std::path::Path, host: &[u32; 3]) -> std::io::Result<crate::Recording> {
                crate::client::start_recording(directory, Some(host)).map(crate::Recording)
            }
        }
    } else {
        mod inert;
        use inert as runtime;
    }
}

pub use context::Context;
pub use domain::Domain;
#[cfg(feature = "layer")]
pub use layer::{Basis, GpuLayer, Sample, Share, SpanCounters};
pub use marker::guard::{Launch, Range, Started};
#[cfg(feature = "client")]
pub use recording::{Recording, record};

/// Makes each call of a function or method one range.
///
/// | Argument | Meaning | Default |
/// |---|---|---|
/// | `name = "spmv"` | The range's name | The function's path, such as `mylib::Csr::spmv` |
/// | `domain = PATH` | The `static` [`Domain`] that switches it | `crate::GPU_DOMAIN` |
/// | `level = 2` | On only from this `RANGEMARK_LEVEL` up | 1 |
/// | `fields(nnz = a.nnz(), n)` | Values to record, evaluated only when on | None |
///
/// ```
/// use rangemark::{Domain, instrument_gpu};
///
/// static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");
///
/// #[instrument_gpu(name = "scale", fields(flops = x.len()))]
/// fn scale(x: &mut [f64], factor: f64) {
///     x.iter_mut().for_each(|x| *x *= factor);
/// }
/// # fn main() { scale(&mut [1.0], 2.0); }
/// ```
///
/// An `async fn` is one range from its first poll until it ends or is dropped, and ranges inside
/// its polls are its children. A `const fn`, and a plain `fn` that returns a future, are refused
/// at compile time.
///
/// On an `impl` or an inline `mod` it marks every `pub fn` there, and on a trait's `impl` every
/// method. A method is named `Type::method`. It leaves alone what it would refuse, what has the
/// attribute itself, and what has `#[instrument_gpu(skip)]`.
///
/// ```
/// # use rangemark::{Domain, instrument_gpu};
/// # static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");
/// pub struct Vector(Vec<f64>);
///
/// #[instrument_gpu]
/// impl Vector {
///     pub fn sum(&self) -> f64 {
///         self.0.iter().sum()
///     }
///
///     #[instrument_gpu(skip)]
///     pub fn first(&self) -> f64 {
///         self.0[0]
///     }
/// }
/// # fn main() { assert_eq!(Vector(vec![2.0]).sum(), Vector(vec![2.0]).first()); }
/// ```
pub use rangemark_macros::instrument_gpu;

/// Brings the recording up to date, for a process that is about to `exec` or `_exit`.
///
/// This matters only on file systems that the recorder does not map, such as network ones.
/// Elsewhere each range is in the file as soon as it ends.
///
/// ```
/// rangemark::flush();
/// ```
pub fn flush() {
    runtime::flush();
}

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::marker::site::{Name, Site, is_open, is_plain, rarely, skip, unreached};
    #[allow(unused_imports, reason = "there are none where markers are compiled out")]
    pub use crate::runtime::exports::*;
    pub use rangemark_abi::field::Field;
}
