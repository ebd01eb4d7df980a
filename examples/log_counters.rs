//! Logs each span's counters from a layer of its own, beside `GpuLayer`.
//!
//! ```sh
//! RANGEMARK_COUNTERS=cpu:time,cpu:page_faults cargo run --example log_counters --features layer
//! ```

use rangemark::{Domain, GpuLayer, SpanCounters, instrument_gpu};
use tracing::{Subscriber, span::Id};
use tracing_subscriber::{Layer, layer::Context, prelude::*, registry::LookupSpan};

static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");

struct LogCounters;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LogCounters {
    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(span) = context.span(&id) else { return };
        let extensions = span.extensions();
        let Some(counters) = extensions.get::<SpanCounters>() else {
            return println!("{}: no counters; set RANGEMARK_COUNTERS", span.name());
        };
        let values: Vec<_> =
            counters.iter().map(|(name, value)| format!("{name}={value}")).collect();
        println!("{}: {}", span.name(), values.join(" "));
    }
}

#[instrument_gpu(name = "fill", fields(bytes))]
fn fill(bytes: usize) -> Vec<u8> {
    vec![1; bytes]
}

fn main() {
    tracing_subscriber::registry().with(GpuLayer::new()).with(LogCounters).init();
    GPU_DOMAIN.enable();
    tracing::info_span!("load").in_scope(|| std::hint::black_box(fill(4 << 20)));
}
