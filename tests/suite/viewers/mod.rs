//! Exports and the page, opened with the programs that people open them with.

mod page;
mod parquet;
pub mod perfetto;

use crate::gpu::{Device, Machine};
use crate::harness::{Outcome, Report, block_on, sleep_ms, yield_once};
use crate::{GPU_DOMAIN, OTHER_DOMAIN};
use rangemark::{Context, instrument_gpu, mark, range, start};

/// Threads, a future, a started range, guards out of order, fields, a mark, and GPU work.
pub fn busy_program() {
    #[instrument_gpu(name = "wait")]
    async fn wait() {
        yield_once().await;
    }
    let device = Device::start();
    device.kernel(c"early", 9);
    let _solve = range!(GPU_DOMAIN, "solve"; kind = "cg");
    let upload = start!(GPU_DOMAIN, "upload"; bytes = 4096);
    let context = Context::current();
    std::thread::spawn(move || drop((upload, context.enter(), range!(OTHER_DOMAIN, "block"))))
        .join()
        .unwrap();
    for nnz in 1..=300 {
        let _spmv = range!(GPU_DOMAIN, "spmv"; nnz);
        device.kernel(c"_Z4spmvIdEvPKT_i", 100 * nnz);
    }
    device.copy(4096);
    block_on(wait());
    let (first, _second) = (range!(GPU_DOMAIN, "first"), range!(GPU_DOMAIN, "second"));
    drop(first);
    mark!(GPU_DOMAIN, "converged");
    sleep_ms(30);
}

/// Of a subject that runs `busy_program`.
fn recorded(machine: &Machine, subject: &crate::harness::Subject) -> (Outcome, Report) {
    let outcome = machine.run(subject, "--gpu --counters cpu:time,system:cpu_time").run();
    let report = outcome.report();
    (outcome, report)
}
