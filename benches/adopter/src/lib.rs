//! The least library that adopts a tool, for measuring what that adds to its build and its size.

#[cfg(feature = "rangemark")]
pub static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
#[cfg(feature = "rangemark")]
rangemark::export_c_toggles!(GPU_DOMAIN, mylib);

/// Allocates and can panic, as any real library does, so `std` is linked with or without a tool.
#[cfg_attr(feature = "rangemark", rangemark::instrument_gpu)]
#[cfg_attr(feature = "tracing", tracing::instrument(skip_all))]
// SAFETY: the name has the library's own prefix.
#[unsafe(no_mangle)]
pub extern "C" fn mylib_median(count: usize) -> f64 {
    let values: Vec<_> = (0..count).map(|index| (index as f64).sqrt()).collect();
    std::hint::black_box(values)[count / 2]
}
