//! The example solver, with the change that its argument names in the range `precondition`: a number
//! of percent, `calls` for a quarter more calls, `tail` for one call in ten that takes four times as
//! long, or `paths` for no change and 200 more paths.

#[path = "../../../examples/mylib/src/cg.rs"]
#[allow(dead_code, reason = "the solution is not looked at")]
mod cg;
#[path = "../../../examples/mylib/src/csr.rs"]
mod csr;
#[path = "../../../examples/mylib/src/vector.rs"]
#[allow(dead_code, reason = "`vector` replaces one function")]
mod kernels;

use csr::Csr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
static CHANGE: LazyLock<String> = LazyLock::new(|| std::env::args().nth(1).unwrap_or_default());
static CALLS: AtomicU64 = AtomicU64::new(0);

mod vector {
    pub(crate) use crate::kernels::{axpby, dot};

    /// On the thread's own clock, so that being preempted does not add to the delay.
    fn now_ns() -> i64 {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live local.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec * 1_000_000_000 + time.tv_nsec
    }

    #[rangemark::instrument_gpu]
    fn precondition(x: &[f64], y: &[f64], z: &mut [f64], percent: i64) {
        let start = now_ns();
        z.iter_mut().zip(x).zip(y).for_each(|((z, x), y)| *z = x / y.recip());
        let end = start + (now_ns() - start) * (100 + percent) / 100;
        while now_ns() < end {}
    }

    pub(crate) fn multiply(x: &[f64], y: &[f64], z: &mut [f64]) {
        let (call, change) = (crate::CALLS.fetch_add(1, crate::Relaxed), crate::CHANGE.as_str());
        let is_slow = change == "tail" && call % 10 == 5;
        precondition(x, y, z, if is_slow { 300 } else { change.parse().unwrap_or(0) });
        if change == "calls" && call % 4 == 0 {
            precondition(x, y, z, 0);
        }
    }
}

fn main() -> anyhow::Result<()> {
    let a = Csr::poisson(130);
    let (ones, mut b) = (vec![1.0; a.rows()], vec![0.0; a.rows()]);
    a.spmv(&ones, &mut b);
    if *CHANGE == "paths" {
        for level in (0..200).cycle().take(2000) {
            let _level = rangemark::range!(GPU_DOMAIN, "level {level}");
            b.iter_mut().zip(&ones).for_each(|(b, one)| *b /= std::hint::black_box(one));
        }
    }
    cg::conjugate_gradient(&a, &b, 1e-8).map(drop)
}
