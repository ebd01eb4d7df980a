//! What runs in each group's process.

use crate::timing::{Case, case, compare, publish, repeat, wall};
use anyhow::{Context, Result, bail};
use rangemark_benches::*;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub static OFF: [&Subject; 8] =
    [&UNMARKED, &RANGEMARK, &RANGEMARK_FIELD, &TRACING, &TRACY, &PUFFIN, &FASTRACE, &NVTX];
pub const SHAPES: [&str; 3] = ["leaf", "dot", "launch"];

/// callgrind counts the instructions of this function alone.
#[inline(never)]
fn call(subject: &Subject, shape: &str, count: u64) {
    let (values, subject) = (black_box([1.5; 8]), black_box(subject));
    match shape {
        "leaf" => repeat(subject.leaf, count),
        "dot" => (0..count).for_each(|_| _ = black_box((subject.dot)(&values, &values))),
        _ => (0..count).for_each(|x| _ = black_box((subject.launch)(UNMARKED.leaf, x))),
    }
}

fn leaf(subject: &'static Subject) -> Case<'static> {
    case(subject.name, |count| wall(|| repeat(subject.leaf, count)))
}

/// The time of this thread while another one does the same without pause.
fn on_two_threads(subject: &Subject, count: u64) -> Duration {
    let [is_running, is_done] = [const { AtomicBool::new(false) }; 2];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                repeat(subject.leaf, 1000);
                is_running.store(true, Relaxed);
            }
        });
        while !is_running.load(Relaxed) {
            std::hint::spin_loop();
        }
        let time = wall(|| repeat(subject.leaf, count));
        is_done.store(true, Relaxed);
        time
    })
}

pub fn measure(group: &str, arguments: &[&str]) -> Result<()> {
    match (group, arguments) {
        ("off", []) => {
            tracy_client::Client::start();
            let each = SHAPES.iter().flat_map(|shape| {
                OFF.map(|subject| {
                    case(format!("{} {shape}", subject.name), move |count| {
                        wall(|| call(subject, shape, count))
                    })
                })
            });
            compare(100, &mut each.collect::<Vec<_>>())?;
        }
        ("instructions", [name, shape, count]) => {
            if *name == TRACY.name {
                tracy_client::Client::start();
            }
            call(
                OFF.iter().find(|subject| subject.name == *name).context("no such tool")?,
                shape,
                count.parse()?,
            );
        }
        ("recording", []) => {
            let pairs = [&TWO_RDTSC, &RANGEMARK].map(|subject| {
                case(format!("{}, two threads", subject.name), |count| {
                    on_two_threads(subject, count)
                })
            });
            let mut cases: Vec<_> =
                [&TWO_RDTSC, &RANGEMARK].map(leaf).into_iter().chain(pairs).collect();
            compare(10, &mut cases)?;
        }
        ("roctx", []) => {
            // SAFETY: the library is AMD's, the types are its signatures, and it is never unloaded.
            let calls = unsafe {
                let path = std::env::var("RANGEMARK_ROCTX_LIBRARY")?;
                let library = Box::leak(Box::new(libloading::Library::new(path)?));
                (*library.get("roctxRangePushA")?, *library.get("roctxRangePop")?)
            };
            ROCTX_CALLS.get_or_init(|| calls);
            compare(200, &mut [&ROCTX, &RANGEMARK].map(leaf))?;
        }
        #[cfg(feature = "layer")]
        ("layer", [layer]) => {
            use tracing_subscriber::prelude::*;
            struct Empty;
            impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Empty {}
            if *layer == "empty" {
                tracing_subscriber::registry().with(Empty).init();
                compare(10, &mut [leaf(&TRACING)])?;
            } else if *layer == "off" {
                static OFF: rangemark::Domain = rangemark::Domain::new("off", "OFF_ROCTX");
                tracing_subscriber::registry().with(rangemark::GpuLayer::for_domain(&OFF)).init();
                compare(10, &mut [leaf(&TRACING)])?;
            } else {
                tracing_subscriber::registry().with(rangemark::GpuLayer::new()).init();
                compare(10, &mut [&TRACING, &RANGEMARK].map(leaf))?;
            }
        }
        ("c", [library, rounds, names @ ..]) => {
            crate::header::measure(library, rounds.parse()?, names)?
        }
        ("sampler", []) => crate::counters::measure_sampler(),
        ("bare sampler", files) => crate::counters::measure_bare_sampler(files)?,
        ("report", [directory, ranges]) => {
            crate::report::measure(directory.as_ref(), ranges.parse()?)?
        }
        ("command", [program, rest @ ..]) => {
            crate::report::time(std::process::Command::new(program).args(rest))?
        }
        ("steps", [ranges]) => crate::page::record_steps(ranges.parse()?),
        ("solver", [ranges]) => {
            let ranges = ranges.parse()?;
            let record = || publish("seconds", crate::report::record(ranges).as_secs_f64());
            publish("cpu", crate::timing::cpu(record).as_secs_f64());
        }
        ("launches", [count]) => crate::budget::record_launches(count.parse()?),
        _ => bail!("no such group"),
    }
    Ok(())
}
