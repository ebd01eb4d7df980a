//! Asserting a library's ranges in its own unit tests, with no GPU, file or variable.

use std::string::String;
use std::vec::Vec;

/// The calls of one path.
///
/// ```
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// let rows = rangemark::testing::capture(|| drop(rangemark::range!(GPU_DOMAIN, "pack")));
/// assert!(rows.iter().all(|row| row.domain == "mylib" && row.open == 0));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The ranges' names, outermost first.
    pub path: Vec<String>,
    /// The domain of the innermost range.
    pub domain: String,
    /// How many ranges ended.
    pub calls: u64,
    /// How many began and had not ended when the capture did.
    pub open: u64,
}

/// Runs `work`, and gives a row for each path of the ranges that it began.
///
/// Parents come before their children, and siblings in the order of their first calls.
///
/// - Within `work` every domain is on, at every level. [`Domain::disable`](crate::Domain::disable)
///   and [`enable`](crate::Domain::enable) there apply to this capture alone.
/// - It takes the markers of the calling thread, and of any thread that enters a
///   [`Context`](crate::Context) made within it. Tests that run in parallel do not meet.
/// - Nothing that it takes reaches a recording, a vendor or a `tracing` layer.
/// - It sees the Rust markers that are linked into the test, and not those of `rangemark.h` or of
///   a `cdylib`. Where markers are compiled out there are no rows.
/// - From a process's first capture on, a marker that is off costs a call.
///
/// ```
/// use rangemark::{Domain, instrument_gpu, range};
///
/// static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");
///
/// #[instrument_gpu(name = "solve")]
/// fn solve() {
///     (0..3).for_each(|_| drop(range!(GPU_DOMAIN, "spmv")));
/// }
///
/// # fn main() { if cfg!(target_os = "linux") {
/// let rows = rangemark::testing::capture(solve);
/// let calls: Vec<_> = rows.iter().map(|row| (row.path.join("/"), row.calls)).collect();
/// assert_eq!(calls, [("solve".into(), 1), ("solve/spmv".into(), 3)]);
/// # } }
/// ```
pub fn capture<R>(work: impl FnOnce() -> R) -> Vec<Row> {
    crate::runtime::capture(|| drop(work()))
}
