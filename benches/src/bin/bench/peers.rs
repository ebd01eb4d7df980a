//! Setting the peers to record, each as its documentation suggests and with the cheapest consumer.

use crate::timing::{cpu, repeat};
use anyhow::{Result, ensure};
use fastrace::collector::{Config, Reporter, SpanContext, SpanRecord};
use rangemark_benches::{FASTRACE, PUFFIN, TRACING, TRACY};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tracing_subscriber::prelude::*;

/// Ranges in one frame of puffin's or one trace of fastrace's, which drops spans past 10,240.
const BATCH: u64 = 10_000;
const TRACY_PROTOCOL: u32 = 83;

fn in_batches(count: u64, mut batch: impl FnMut(u64)) {
    (0..count).step_by(BATCH as usize).for_each(|done| batch(BATCH.min(count - done)));
}

pub fn puffin() -> impl FnMut(u64) -> Duration {
    puffin::set_scopes_on(true);
    |count| {
        cpu(|| {
            in_batches(count, |batch| {
                {
                    // A scope that is outermost would take a lock at its end.
                    puffin::profile_scope!("frame");
                    repeat(PUFFIN.leaf, batch);
                }
                puffin::GlobalProfiler::lock().new_frame();
            })
        })
    }
}

pub fn fastrace() -> impl FnMut(u64) -> Duration {
    struct Discard;
    impl Reporter for Discard {
        fn report(&mut self, _: Vec<SpanRecord>) {}
    }
    fastrace::set_reporter(Discard, Config::default());
    |count| {
        cpu(|| {
            in_batches(count, |batch| {
                let root = fastrace::Span::root("root", SpanContext::random());
                let _parent = root.set_local_parent();
                repeat(FASTRACE.leaf, batch);
            });
            fastrace::flush();
        })
    }
}

pub fn tracing_chrome(file: &Path) -> impl FnMut(u64) -> Duration {
    move |count| {
        let (layer, guard) = tracing_chrome::ChromeLayerBuilder::new().file(file).build();
        let _default = tracing_subscriber::registry().with(layer).set_default();
        cpu(|| {
            repeat(TRACING.leaf, count);
            drop(guard);
        })
    }
}

/// A port on the loopback interface for Tracy's client to listen on.
pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// It is never shut down, as that would wait for a viewer.
pub fn start_tracy() {
    tracy_client::Client::start();
}

/// Connects to this process's own Tracy client in place of a viewer, and throws away what it sends.
pub fn tracy() -> Result<impl FnMut(u64) -> Duration> {
    static RECEIVED: AtomicU64 = AtomicU64::new(0);
    start_tracy();
    let address = (Ipv4Addr::LOCALHOST, std::env::var("TRACY_PORT")?.parse()?);
    let pause = || std::thread::sleep(Duration::from_millis(25));
    let mut viewer = (0..100)
        .find_map(|_| TcpStream::connect(address).inspect_err(|_| pause()).ok())
        .map_or_else(|| TcpStream::connect(address), Ok)?;
    viewer.write_all(&[&b"TracyPrf"[..], &TRACY_PROTOCOL.to_le_bytes()].concat())?;
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 20];
        while let Ok(count @ 1..) = viewer.read(&mut buffer) {
            RECEIVED.fetch_add(count as u64, Relaxed);
        }
    });
    ensure!(
        (0..100).any(|_| tracy_client::Client::is_connected() || {
            pause();
            false
        }),
        "Tracy refused protocol {TRACY_PROTOCOL}"
    );
    Ok(move |count| {
        cpu(|| {
            repeat(TRACY.leaf, count);
            // Its thread sends within 10 ms of having something, so a longer silence means done.
            let mut seen = u64::MAX;
            while std::mem::replace(&mut seen, RECEIVED.load(Relaxed)) != seen {
                pause();
            }
        })
    })
}
