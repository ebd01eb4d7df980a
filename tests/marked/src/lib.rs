//! Every kind of marker, in a crate that needs no `std` and allows no `unsafe` and no warning.

#![no_std]
#![forbid(unsafe_code)]
#![deny(warnings)]

use core::pin::pin;
use core::task::{Context, Poll};

static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
rangemark::export_c_toggles!(GPU_DOMAIN, mylib);

macro_rules! marker {
    ($marker:expr) => {
        #[cfg(not(feature = "unmarked"))]
        let _guard = $marker;
    };
}

#[cfg_attr(not(feature = "unmarked"), rangemark::instrument_gpu)]
#[inline(never)]
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

#[cfg_attr(not(feature = "unmarked"), rangemark::instrument_gpu(name = "solve", fields(rows = x.len(), kind = "cg")))]
#[inline(never)]
pub fn solve(x: &mut [f64], launch: fn(usize) -> f64) {
    marker!(rangemark::Context::current().enter());
    marker!(rangemark::start!(GPU_DOMAIN, "upload"; bytes = 8 * x.len()));
    for (row, x) in x.iter_mut().enumerate() {
        marker!(rangemark::range!(GPU_DOMAIN, level = 2, "row {row}"; value = launch(row)));
        *x = launch(row);
    }
    #[cfg(not(feature = "unmarked"))]
    rangemark::mark!(GPU_DOMAIN, "converged");
}

#[cfg_attr(not(feature = "unmarked"), rangemark::instrument_gpu(fields(count)))]
async fn wait(count: u32, is_ready: fn() -> Poll<u32>) -> u32 {
    count + core::future::poll_fn(|_| is_ready()).await
}

#[cfg_attr(not(feature = "unmarked"), rangemark::instrument_gpu(fields(first = x[0])))]
pub async fn opaque<T: Copy>(x: &mut [f64], value: Option<T>) -> Option<impl Copy + use<T>> {
    x[0] = 0.0;
    Some((value?, 1))
}

#[inline(never)]
pub fn poll(context: &mut Context<'_>, is_ready: fn() -> Poll<u32>) -> (Poll<u32>, usize) {
    let future = wait(3, is_ready);
    let size = size_of_val(&future);
    (pin!(future).poll(context), size)
}

#[cfg(feature = "panic-handler")]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
