//! What sampled counters cost: the sampler, and dividing samples among ranges.

use crate::tables::{lowest, recorded};
use crate::timing::{cpu, figures, group, publish, repeat, scratch, verdict};
use anyhow::Result;
use rangemark_benches::RANGEMARK;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;

const SAMPLED: Duration = Duration::from_secs(3);

/// The share of a core that the process takes while its own thread sleeps.
pub fn measure_sampler() {
    repeat(RANGEMARK.leaf, 1);
    publish("share", cpu(|| std::thread::sleep(SAMPLED)).div_duration_f64(SAMPLED));
}

/// The same for the least that any sampler does: it wakes, and reads each file once.
pub fn measure_bare_sampler(names: &[&str]) -> Result<()> {
    const PERIOD: Duration = Duration::from_millis(10);
    let files = names.iter().map(|name| File::open(format!("/proc/{name}")));
    let (files, mut text) = (files.collect::<Result<Vec<_>, _>>()?, vec![0; 1 << 16]);
    let time = cpu(|| {
        for _ in 0..SAMPLED.as_millis() / PERIOD.as_millis() {
            std::thread::sleep(PERIOD);
            files.iter().for_each(|file| _ = file.read_at(&mut text, 0));
        }
    });
    publish("bare", time.div_duration_f64(SAMPLED));
    Ok(())
}

/// The seconds that the report takes, with a sample every 100 µs.
fn attribution(ranges: u64) -> Result<f64> {
    let directory = scratch()?;
    let variables = [
        ("BENCH_ROCTX", "1"),
        ("RANGEMARK_COUNTERS", "system:context_switches"),
        ("RANGEMARK_SAMPLE_PERIOD", "100us"),
    ];
    let mut solver = group("solver");
    figures(
        solver.arg(ranges.to_string()).envs(variables).env("RANGEMARK_OUTPUT", directory.path()),
    )?;
    let report = || figures(group("report").arg(directory.path()).arg(ranges.to_string()));
    Ok(lowest(5, report)?["seconds"])
}

pub fn table() -> Result<()> {
    println!("\n## Counters\n");
    for (counters, files) in [
        ("system:cpu_time", "stat"),
        ("system:memory_used", "meminfo"),
        (
            "system:cpu_time,system:page_faults,system:memory_used,system:network_sent",
            "stat vmstat meminfo net/dev",
        ),
    ] {
        let shares = lowest(2, || {
            let mut shares = recorded(group("sampler").env("RANGEMARK_COUNTERS", counters))?;
            shares.extend(figures(group("bare sampler").args(files.split(' ')))?);
            Ok(shares)
        })?;
        let [share, bare] = ["share", "bare"].map(|name| 100.0 * shares[name]);
        let target = format!("{counters} every 10 ms under 1% of a core");
        verdict(&target, format!("{share:.2}%, where a bare loop takes {bare:.2}%"), share < 1.0);
    }
    let (small, large) = (attribution(2_000_000)?, attribution(20_000_000)?);
    verdict(
        "ten times the ranges and samples in at most 12× the time",
        format!("{large:.2} s against {small:.3}: {:.1}×", large / small),
        large <= 12.0 * small,
    );
    Ok(())
}
