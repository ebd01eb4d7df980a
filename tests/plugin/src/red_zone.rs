//! A marked leaf, which an optimized build has keep its array below the stack pointer.

use rangemark::{Domain, instrument_gpu};
use std::hint::black_box;

static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");

#[inline(never)]
fn leaf(n: u64) -> u64 {
    #[instrument_gpu]
    #[inline(always)]
    fn twice(n: u64) -> u64 {
        2 * n
    }
    let kept = [n; 4];
    let kept = black_box(&kept);
    twice(n) + kept.iter().sum::<u64>()
}

fn main() {
    println!("{}", leaf(black_box(7)));
}
