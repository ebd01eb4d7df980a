//! The peers in a library, each recording as its documentation suggests and with the cheapest consumer.

#[macro_use]
#[path = "../../shipped/src/subjects.rs"]
#[allow(dead_code, reason = "the peers get the sizes that suit them best")]
mod subjects;

use fastrace::collector::{Config, Reporter, SpanContext, SpanRecord};
use fastrace::local::LocalSpan;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use subjects::solver_size;
use tracing_subscriber::prelude::*;

subject!(tracy, _n = solver_size, {
    let _span = tracy_client::span!("range", 0);
});
subject!(tracy_fields, n = solver_size, {
    let span = tracy_client::span!("range", 0);
    span.emit_value(2 * n);
    span.emit_value(16 * n);
});
subject!(puffin, _n = solver_size, {
    puffin::profile_scope!("range");
});
subject!(puffin_fields, n = solver_size, {
    puffin::profile_scope!("range", format!("{} {}", 2 * n, 16 * n));
});
subject!(fastrace, _n = solver_size, {
    let _span = LocalSpan::enter_with_local_parent("range");
});
subject!(fastrace_fields, n = solver_size, {
    let properties = || [("flops", (2 * n).to_string()), ("bytes", (16 * n).to_string())];
    let _span = LocalSpan::enter_with_local_parent("range").with_properties(properties);
});
subject!(chrome, _n = solver_size, {
    let _span = tracing::info_span!("range").entered();
});
subject!(chrome_fields, n = solver_size, {
    let _span = tracing::info_span!("range", flops = 2 * n, bytes = 16 * n).entered();
});

/// Ranges in one frame of puffin's or one trace of fastrace's, which drops spans past 10,240.
const BATCH: u64 = 10_000;
const TRACY_PROTOCOL: u32 = 83;

type Run = extern "C" fn(u64);

fn in_batches(count: u64, mut batch: impl FnMut(u64)) {
    (0..count).step_by(BATCH as usize).for_each(|done| batch(BATCH.min(count - done)));
}

fn with_puffin(run: Run, count: u64) {
    puffin::set_scopes_on(true);
    in_batches(count, |batch| {
        {
            // A scope that is outermost would take a lock at its end.
            puffin::profile_scope!("frame");
            run(batch);
        }
        puffin::GlobalProfiler::lock().new_frame();
    });
}

fn with_fastrace(run: Run, count: u64) {
    struct Discard;
    impl Reporter for Discard {
        fn report(&mut self, _: Vec<SpanRecord>) {}
    }
    fastrace::set_reporter(Discard, Config::default().report_interval(Duration::from_millis(10)));
    in_batches(count, |batch| {
        let root = fastrace::Span::root("root", SpanContext::random());
        let _parent = root.set_local_parent();
        run(batch);
    });
    fastrace::flush();
}

fn with_chrome(run: Run, count: u64) {
    let (layer, _flushes) =
        tracing_chrome::ChromeLayerBuilder::new().include_args(true).file("trace.json").build();
    let _default = tracing_subscriber::registry().with(layer).set_default();
    run(count);
}

/// Connects to this process's own Tracy client in place of a viewer, and throws away what it sends.
fn with_tracy(run: Run, count: u64) -> Option<()> {
    static RECEIVED: AtomicU64 = AtomicU64::new(0);
    // It is never shut down, as that would wait for a viewer.
    tracy_client::Client::start();
    let address = (Ipv4Addr::LOCALHOST, std::env::var("TRACY_PORT").ok()?.parse().ok()?);
    let pause = || std::thread::sleep(Duration::from_millis(25));
    let mut viewer =
        (0..100).find_map(|_| TcpStream::connect(address).inspect_err(|_| pause()).ok())?;
    viewer.write_all(&[&b"TracyPrf"[..], &TRACY_PROTOCOL.to_le_bytes()].concat()).ok()?;
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 20];
        while let Ok(count @ 1..) = viewer.read(&mut buffer) {
            RECEIVED.fetch_add(count as u64, Relaxed);
        }
    });
    (0..100).inspect(|_| pause()).find(|_| tracy_client::Client::is_connected())?;
    run(count);
    // Its thread sends within 10 ms of having something, so a longer silence means done.
    let mut seen = u64::MAX;
    while std::mem::replace(&mut seen, RECEIVED.load(Relaxed)) != seen {
        pause();
    }
    Some(())
}

/// The driver has this run its calls, with the tool that `BENCH_PEER` names set up and then drained.
// SAFETY: only the driver loads the library.
#[unsafe(no_mangle)]
pub extern "C" fn around(run: Run, count: u64) {
    match std::env::var("BENCH_PEER").as_deref() {
        Ok("tracy") => with_tracy(run, count).expect("Tracy accepts its protocol"),
        Ok("puffin") => with_puffin(run, count),
        Ok("fastrace") => with_fastrace(run, count),
        _ => with_chrome(run, count),
    }
}
