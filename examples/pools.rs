//! Ranges on rayon's and tokio's workers, under the range that gave them their work.
//!
//! ```sh
//! cargo build --release --example pools
//! rangemark run --counters cpu:time -- target/release/examples/pools
//! ```

use rangemark::{Context, Domain, instrument_gpu, range};
use rayon::prelude::*;
use std::hint::black_box;

static GPU_DOMAIN: Domain = Domain::new("pools", "POOLS_ROCTX");

#[instrument_gpu(name = "block")]
fn block(seed: u64) -> u64 {
    (0..1_000_000).fold(seed, |state, step| black_box(state).rotate_left(5) ^ step)
}

fn with_rayon() -> u64 {
    let _rayon = range!(GPU_DOMAIN, "rayon");
    let context = Context::current();
    let (left, right) = rayon::join(context.bind(|| block(1)), context.bind(|| block(2)));
    let blocks = (0..30).into_par_iter().map(|seed| {
        let _inside = context.enter();
        block(seed)
    });
    blocks.reduce(|| 0, |a, b| a ^ b) ^ left ^ right
}

#[instrument_gpu(name = "task")]
async fn task(seed: u64) -> u64 {
    let first = block(seed);
    tokio::task::yield_now().await;
    block(first)
}

fn with_tokio() -> std::io::Result<u64> {
    let runtime = tokio::runtime::Runtime::new()?;
    let _tokio = range!(GPU_DOMAIN, "tokio");
    let context = Context::current();
    let tasks = Vec::from_iter((0..15).map(|seed| runtime.spawn(context.bind_future(task(seed)))));
    let own = runtime.block_on(task(15));
    tasks.into_iter().try_fold(own, |all, task| Ok(all ^ runtime.block_on(task)?))
}

fn main() -> std::io::Result<()> {
    println!("{:x}", with_rayon() ^ with_tokio()?);
    Ok(())
}
