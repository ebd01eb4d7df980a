//! Running a vendor's set-up once, without ever waiting on it forever.

use core::sync::atomic::{AtomicU8, Ordering::*};
use core::time::Duration;

const FREE: u8 = 0;
const CLAIMED: u8 = 1;
const DONE: u8 = 2;

/// Like `Once`, but a waiter gives up and runs the work too.
///
/// A vendor may call `dlopen` while a waiter sits in a constructor with the loader's lock held,
/// and a fork may leave the claimant behind. Doing the work twice is the lesser harm.
#[derive(Default)]
pub struct Claim(AtomicU8);

impl Claim {
    const PATIENCE_MS: u32 = 2000;

    pub const fn new() -> Self {
        Self(AtomicU8::new(FREE))
    }

    /// In a forked child, which has to do the work again.
    pub fn reset(&self) {
        self.0.store(FREE, Release);
    }

    #[inline]
    pub fn run(&self, work: impl FnOnce()) {
        if self.0.load(Acquire) != DONE && self.is_ours() {
            let _uncancellable = super::lock::Uncancellable::new();
            work();
            self.0.store(DONE, Release);
        }
    }

    #[cold]
    fn is_ours(&self) -> bool {
        let _uncancellable = super::lock::Uncancellable::new();
        self.0.compare_exchange(FREE, CLAIMED, Acquire, Acquire).is_ok()
            || (0..Self::PATIENCE_MS).all(|_| {
                std::thread::sleep(Duration::from_millis(1));
                self.0.load(Acquire) != DONE
            })
    }
}
