//! How often `compare` is right while other work loads the machine in bursts.

use crate::report::rangemark;
use crate::timing::{median, program, scratch, verdict};
use anyhow::{Context, Result};
use serde_json::Value;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const TRIALS: usize = 40;

/// Keeps a core and its cache busy for half of the time, in bursts of up to 300 ms.
fn load(is_done: &AtomicBool) {
    let random = || Duration::from_millis(RandomState::new().hash_one(0) % 300);
    let mut memory = vec![0u8; 8 << 20];
    while !is_done.load(Relaxed) {
        let end = Instant::now() + random();
        while Instant::now() < end {
            std::hint::black_box(&mut memory).fill(1);
        }
        std::thread::sleep(random());
    }
}

struct Trial {
    verdict: Value,
    names_the_range: bool,
    pairs: f64,
}

fn trial(changes: [&str; 2], percent: &str) -> Result<Trial> {
    let (directory, mut compare) = (scratch()?, rangemark());
    compare
        .args(["compare", "--format", "json", "--fail-above", percent, "-o"])
        .arg(directory.path());
    // So that each of the 200 paths is over the floor, and can fail.
    compare.args((changes[0] == "paths").then_some("--floor=100us"));
    let solver = program("release/solver");
    let output =
        compare.args(changes.map(|change| format!("{} {change}", solver.display()))).output()?;
    let said = || String::from_utf8_lossy(&output.stderr).into_owned();
    let diff: Value = serde_json::from_slice(&output.stdout).with_context(said)?;
    let mut rows = diff["ranges"].as_array().into_iter().flatten();
    let is_named =
        |row: &Value| row["cause"] == true && row["path"].to_string().contains("precondition");
    let pairs = diff["pairs"].as_f64().context("there were no pairs")?;
    Ok(Trial { verdict: diff["verdict"].clone(), names_the_range: rows.any(is_named), pairs })
}

fn trials() -> Result<()> {
    let mut all_pairs = Vec::new();
    for (name, changes, percent, least) in [
        ("equal programs", ["0", "0"], "10", 38),
        ("equal programs with 200 more paths", ["paths", "paths"], "10", 38),
        ("one range 25% slower", ["0", "25"], "10", 39),
        ("25% more calls", ["0", "calls"], "10", 39),
        ("one call in ten 4 times as slow", ["0", "tail"], "10", 39),
        ("one range 5% slower", ["0", "5"], "2", 32),
    ] {
        let all: Vec<_> = (0..TRIALS).map(|_| trial(changes, percent)).collect::<Result<_>>()?;
        let [passed, failed] =
            ["pass", "fail"].map(|it| all.iter().filter(|trial| trial.verdict == it).count());
        let named = all.iter().filter(|trial| trial.names_the_range).count();
        let (target, is_met) = match changes[0] == changes[1] {
            true => (format!("none fails, and {least} pass"), failed == 0 && passed >= least),
            false => (format!("{least} fail and name the range"), named >= least),
        };
        let pairs = median(all.iter().map(|trial| trial.pairs));
        verdict(
            &format!("{name}, at {percent}%: of {TRIALS} trials, {target}"),
            format!(
                "{passed} pass, {failed} fail and {named} name it, in a median of {pairs} pairs"
            ),
            is_met,
        );
        all_pairs.extend(all.iter().filter(|_| percent == "10").map(|trial| trial.pairs));
    }
    let pairs = median(all_pairs.into_iter());
    verdict("at 10%, a median of at most 15 pairs", pairs.to_string(), pairs <= 15.0);
    Ok(())
}

pub fn table() -> Result<()> {
    println!("\n## compare as a gate\n");
    let (cores, is_done) = (std::thread::available_parallelism()?.get(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        (0..cores).for_each(|_| drop(scope.spawn(|| load(&is_done))));
        let result = trials();
        is_done.store(true, Relaxed);
        result
    })
}
