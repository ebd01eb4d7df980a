//! A program with only `tracing` spans, which reach roctx and have counters once `MYLIB_ROCTX` is set.
//!
//! ```sh
//! cc -shared -fPIC -Iffi/include examples/backend/io.c -o io.so
//! export RANGEMARK_BACKENDS=$PWD/io.so RANGEMARK_COUNTERS=io:thread_written,io:written
//! MYLIB_ROCTX=1 cargo run --example log_counters --features layer
//! ```

use rangemark::{Domain, GpuLayer, SpanCounters};
use std::io::Write;
use std::time::Duration;
use tracing::{Subscriber, info_span, span::Id};
use tracing_subscriber::{Layer, layer::Context, prelude::*, registry::LookupSpan};

static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");

struct LogCounters;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LogCounters {
    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(span) = context.span(&id) else { return };
        let (name, extensions) = (span.name(), span.extensions());
        let Some(counters) = extensions.get::<SpanCounters>() else { return };
        for (counter, value) in counters.iter() {
            println!("{name}: {counter} = {value} (Exact)");
        }
        for share in counters.shares() {
            println!("{name}: {} = {:.0} ({:?})", share.counter, share.value, share.basis);
        }
    }
}

/// Writes a megabyte every 5 ms.
fn write(megabytes: usize) -> std::io::Result<()> {
    let mut file = std::fs::File::create("/dev/null")?;
    (0..megabytes).try_for_each(|_| {
        std::thread::sleep(Duration::from_millis(5));
        file.write_all(&vec![0; 1_000_000])
    })
}

fn main() -> std::io::Result<()> {
    tracing_subscriber::registry().with(GpuLayer::for_domain(&GPU_DOMAIN)).with(LogCounters).init();
    info_span!("header").in_scope(|| write(1))?;
    info_span!("checkpoint").in_scope(|| write(60))
}
