//! The example solver, whose range `precondition` takes as many percent longer as the argument says.

#[path = "../../../examples/mylib/src/cg.rs"]
#[allow(dead_code, reason = "the solution is not looked at")]
mod cg;
#[path = "../../../examples/mylib/src/csr.rs"]
mod csr;
#[path = "../../../examples/mylib/src/vector.rs"]
#[allow(dead_code, reason = "`vector` replaces one function")]
mod kernels;

use csr::Csr;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
static PERCENT: AtomicI64 = AtomicI64::new(0);

mod vector {
    pub(crate) use crate::kernels::{axpby, dot};

    /// On the thread's own clock, so that being preempted does not add to the delay.
    fn now_ns() -> i64 {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live local.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec * 1_000_000_000 + time.tv_nsec
    }

    #[rangemark::instrument_gpu(name = "precondition")]
    pub(crate) fn multiply(x: &[f64], y: &[f64], z: &mut [f64]) {
        let start = now_ns();
        z.iter_mut().zip(x).zip(y).for_each(|((z, x), y)| *z = x * y);
        let end = start + (now_ns() - start) * (100 + crate::PERCENT.load(crate::Relaxed)) / 100;
        while now_ns() < end {}
    }
}

fn main() -> anyhow::Result<()> {
    PERCENT.store(std::env::args().nth(1).unwrap_or_default().parse()?, Relaxed);
    let a = Csr::poisson(300);
    let mut b = vec![0.0; a.rows()];
    a.spmv(&vec![1.0; a.rows()], &mut b);
    cg::conjugate_gradient(&a, &b, 1e-8).map(drop)
}
