//! Timing cases with criterion, and passing the figures from a group's process to the driver.

use anyhow::{Context, Result, ensure};
use criterion::Criterion;
use std::collections::BTreeMap;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

/// Runs a number of calls and says how long they took.
pub type Case<'a> = (String, Box<dyn FnMut(u64) -> Duration + 'a>);

const FIGURE: &str = "figure\t";

pub fn repeat(function: fn(u64) -> u64, count: u64) {
    let function = black_box(function);
    (0..count).fold(1, |x, _| function(x));
}

pub fn wall(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The processor time of the whole process, background threads included.
pub fn cpu(work: impl FnOnce()) -> Duration {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live local.
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let start = now();
    work();
    now() - start
}

pub fn case<'a>(name: impl Into<String>, run: impl FnMut(u64) -> Duration + 'a) -> Case<'a> {
    (name.into(), Box::new(run))
}

pub fn publish(name: &str, figure: f64) {
    println!("{FIGURE}{name}\t{figure}");
}

/// Publishes each case's nanoseconds per call: the lowest of criterion's medians over some rounds.
/// Rounds are short and the cases take turns, so that each meets the machine at its quietest.
pub fn compare(rounds: usize, cases: &mut [Case<'_>]) -> Result<()> {
    let mut lowest = vec![f64::INFINITY; cases.len()];
    for _ in 0..rounds {
        for ((_, run), lowest) in cases.iter_mut().zip(&mut lowest) {
            let directory = tempfile::tempdir()?;
            Criterion::default()
                .output_directory(directory.path())
                .warm_up_time(Duration::from_millis(1))
                .measurement_time(Duration::from_millis(8))
                .sample_size(10)
                .nresamples(1001)
                .bench_function("case", |bencher| bencher.iter_custom(&mut *run));
            let estimates: serde_json::Value = serde_json::from_slice(&std::fs::read(
                directory.path().join("case/new/estimates.json"),
            )?)?;
            *lowest = lowest.min(
                estimates["median"]["point_estimate"]
                    .as_f64()
                    .context("criterion gave no median")?,
            );
        }
    }
    cases.iter().zip(lowest).for_each(|((name, _), lowest)| publish(name, lowest));
    Ok(())
}

/// A virtual machine's host may back a page only when it is first touched, which would charge
/// whichever tool next grows a file or a buffer. This touches and frees more than any case uses.
pub fn warm_free_memory() {
    drop(black_box(vec![1u8; 256 << 20]));
}

pub type Figures = BTreeMap<String, f64>;

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// A directory on the disk that the repository is on, since `/tmp` may be memory.
pub fn scratch() -> Result<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(repository().join("benches/target"))?)
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// This program, as `bench` or `bench-layer`. Built with `client` alone, it stands for `bench`.
pub fn program(variant: &str) -> PathBuf {
    let variant = if cfg!(feature = "std") { variant } else { "bench-client" };
    repository().join("benches/target").join(variant)
}

pub fn succeed(command: &mut Command) -> Result<std::process::Output> {
    let output =
        command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output)
}

/// Runs a group's process and collects what it publishes.
pub fn figures(command: &mut Command) -> Result<Figures> {
    let text = String::from_utf8(succeed(command)?.stdout)?;
    let lines = text.lines().filter_map(|line| line.strip_prefix(FIGURE)?.split_once('\t'));
    lines.map(|(name, figure)| Ok((name.into(), figure.parse()?))).collect()
}

pub fn group(name: &str) -> Command {
    let mut command = Command::new(program("bench"));
    command.args(["measure", name]);
    command
}

/// A port on the loopback interface for Tracy's client to listen on.
pub fn free_port() -> Result<u16> {
    Ok(std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// What callgrind counts in a command, or in one function of it.
pub fn instructions(command: &[std::ffi::OsString], function: Option<&str>) -> Result<f64> {
    let (directory, mut valgrind) = (scratch()?, Command::new("valgrind"));
    valgrind.args(["--tool=callgrind", "--callgrind-out-file=counts"]);
    valgrind.args(function.map(|name| format!("--toggle-collect={name}"))).args(command);
    valgrind.env("TRACY_NO_INVARIANT_CHECK", "1").env("TRACY_PORT", free_port()?.to_string());
    succeed(valgrind.current_dir(&directory))?;
    let counts = std::fs::read_to_string(directory.path().join("counts"))?;
    let total = counts.lines().find_map(|line| line.strip_prefix("totals: "));
    Ok(total.context("callgrind gave no total")?.parse()?)
}

/// Prints whether a target holds.
pub fn verdict(target: &str, measured: String, is_met: bool) {
    println!("- {}: {target}; measured {measured}", if is_met { "Met" } else { "**MISSED**" });
}
