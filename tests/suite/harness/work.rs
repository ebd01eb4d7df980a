//! Things for ranges to do.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

/// Empty ranges named `step`.
pub fn steps(count: u64) {
    (0..count).for_each(|_| drop(rangemark::range!(crate::GPU_DOMAIN, "step")));
}

pub fn sleep_ms(ms: u64) {
    std::thread::sleep(std::time::Duration::from_millis(ms));
}

/// Causes one page fault for each page.
pub fn touch_pages(pages: usize) {
    // SAFETY: the writes stay within a mapping that nothing else knows of.
    unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let start = libc::mmap(std::ptr::null_mut(), pages * size, libc::PROT_WRITE, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        libc::madvise(start, pages * size, libc::MADV_NOHUGEPAGE);
        (0..pages).for_each(|page| start.cast::<u8>().add(page * size).write_volatile(1));
        libc::munmap(start, pages * size);
    }
}

pub async fn yield_once() {
    let mut has_yielded = false;
    std::future::poll_fn(|_| {
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

pub fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = poll_once(future.as_mut()) {
            return output;
        }
    }
}
