//! What a range costs over a whole run, from a library that a C program has loaded.

use crate::libraries::{Driver, collector, in_c, in_rust};
use crate::report::rangemark;
use crate::timing::{
    figures, free_port, group, median, repository, scratch, verdict, warm_free_memory,
};
use anyhow::{Result, ensure};
use std::path::Path;

const RANGES: u64 = 10_000_000;
const RUNS: usize = 7;
const LIMIT: (&str, &str) = ("RANGEMARK_TRACE_LIMIT", "0");
const LAST: (&str, &str) = ("RANGEMARK_TRACE_KEEP", "last");
const ALL_THREE: &str = "cpu:time,cpu:page_faults,cpu:context_switches";

struct Case {
    name: &'static str,
    function: &'static str,
    variable: Option<(&'static str, &'static str)>,
    /// The most time, and bytes.
    targets: (Most, Option<f64>),
}

#[derive(Clone, Copy)]
enum Most {
    TwoRdtsc(f64),
    /// Of a plain range in the same library.
    Plain(f64),
}

const fn case(
    name: &'static str,
    function: &'static str,
    variable: Option<(&'static str, &'static str)>,
    targets: (Most, Option<f64>),
) -> Case {
    Case { name, function, variable, targets }
}

#[rustfmt::skip]
const CASES: [Case; 9] = [
    case("a plain range", "scope", None, (Most::TwoRdtsc(1.3), Some(5.0))),
    case("with `flops` and `bytes`", "fields", None, (Most::Plain(1.25), Some(10.0))),
    case("with those at random", "random_fields", None, (Most::Plain(1.25), Some(10.0))),
    case("past the trace limit", "scope", Some(LIMIT), (Most::TwoRdtsc(2.0), None)),
    case("past it, with the fields", "fields", Some(LIMIT), (Most::Plain(1.25), None)),
    case("with `cpu:time`", "scope", Some(("RANGEMARK_COUNTERS", "cpu:time")), (Most::TwoRdtsc(2.5), None)),
    case("with faults and switches too", "scope", Some(("RANGEMARK_COUNTERS", ALL_THREE)), (Most::TwoRdtsc(4.0), None)),
    case("with `KEEP=last`", "scope", Some(LAST), (Most::TwoRdtsc(2.5), None)),
    case("with `KEEP=last` and the fields", "fields", Some(LAST), (Most::Plain(2.0), None)),
];

#[derive(Clone, Copy)]
struct Run {
    /// For each range: the process's CPU time, the bytes of its files, and the time of their report.
    ns: f64,
    bytes: f64,
    report_ns: f64,
    /// Two `rdtsc`, just before.
    floor_ns: f64,
    /// A plain range in the same library, just before.
    plain_ns: f64,
}

fn cpu_ns(command: &mut std::process::Command, count: u64) -> Result<f64> {
    Ok(figures(command)?["cpu"] * 1e9 / count as f64)
}

fn record(
    driver: &Driver,
    (name, library): (&str, &Path),
    case: &Case,
    directory: &Path,
) -> Result<f64> {
    let mut command = group("command");
    command.args(driver.calling(library, case.function, RANGES)).envs(case.variable);
    command.env("BENCH_ROCTX", "1").env("RANGEMARK_OUTPUT", directory);
    cpu_ns(command.envs((name != "std").then(|| ("RANGEMARK_LIBRARY", collector()))), RANGES)
}

fn run(driver: &Driver, (name, library): (&str, &Path), case: &Case, clock: &Path) -> Result<Run> {
    let directory = scratch()?;
    warm_free_memory();
    let floor_ns =
        cpu_ns(group("command").args(driver.calling(clock, "two_rdtsc", RANGES)), RANGES)?;
    let plain_ns = match case.targets.0 {
        Most::Plain(_) => record(driver, (name, library), &CASES[0], scratch()?.path())?,
        Most::TwoRdtsc(_) => f64::NAN,
    };
    let ns = record(driver, (name, library), case, directory.path())?;
    let size: std::io::Result<u64> =
        directory.path().read_dir()?.map(|file| Ok(file?.metadata()?.len())).sum();
    let (json, mut report) = (directory.path().join("report.json"), group("command"));
    report
        .arg(rangemark().get_program())
        .args(["report", "--format", "json", "-o"])
        .args([&json, directory.path()]);
    let report_ns = cpu_ns(&mut report, RANGES)?;
    let report: serde_json::Value = serde_json::from_slice(&std::fs::read(json)?)?;
    ensure!(report["ranges"][0]["calls"] == RANGES, "{name} has lost calls: {report}");
    Ok(Run { ns, bytes: size? as f64 / RANGES as f64, report_ns, floor_ns, plain_ns })
}

/// Gives the most that a range took in any library, plain and with fields.
fn ours(driver: &Driver) -> Result<[f64; 2]> {
    let libraries = [
        ("client", in_rust("client")),
        ("std", in_rust("std")),
        ("gcc", in_c("gcc")?),
        ("clang", in_c("clang")?),
    ];
    println!(
        "\n## Recording, over a whole run\n\n| To two `rdtsc` | `client` | `std` | gcc | clang | Bytes |\n|---|---|---|---|---|---|"
    );
    // The cases take turns, so that a slow spell of the machine's meets them all.
    let mut all = CASES.each_ref().map(|_| [const { Vec::new() }; 4]);
    for _ in 0..RUNS {
        for (place, (name, library)) in libraries.iter().enumerate() {
            for (case, runs) in CASES.iter().zip(&mut all) {
                runs[place].push(run(driver, (name, library), case, &libraries[2].1)?);
            }
        }
    }
    let (mut rows, plain) =
        (Vec::new(), all[0].each_ref().map(|runs| median(runs.iter().map(|run| run.ns))));
    for (case, runs) in CASES.iter().zip(&all) {
        let each =
            |figure: fn(&Run) -> f64| runs.each_ref().map(|runs| median(runs.iter().map(figure)));
        let worst = |figure| each(figure).into_iter().fold(0.0, f64::max);
        let cells = each(|run| run.ns / run.floor_ns).into_iter().zip(each(|run| run.ns));
        let cells = Vec::from_iter(cells.map(|(ratio, ns)| format!("{ratio:.2}×, {ns:.0} ns")));
        println!("| {} | {} | {:.1} |", case.name, cells.join(" | "), worst(|run| run.bytes));
        rows.push([
            match case.targets.0 {
                Most::TwoRdtsc(_) => worst(|run| run.ns / run.floor_ns),
                Most::Plain(_) => worst(|run| run.ns / run.plain_ns),
            },
            worst(|run| run.bytes),
            worst(|run| run.report_ns / run.ns),
            worst(|run| run.ns),
        ]);
    }
    println!();
    for (
        Case { name, targets: (most, most_bytes), function, variable },
        &[ratio, bytes, report, _],
    ) in CASES.iter().zip(&rows)
    {
        let (most, unit) = match most {
            Most::TwoRdtsc(most) => (most, "two `rdtsc`"),
            Most::Plain(most) => (most, "a plain range"),
        };
        verdict(
            &format!("{name}, at most {most}× {unit}"),
            format!("{ratio:.2}× at worst"),
            ratio <= *most,
        );
        if let Some(most) = most_bytes {
            verdict(
                &format!("{name}, at most {most} bytes"),
                format!("{bytes:.1}"),
                bytes < most + 0.05,
            );
        }
        if function.ends_with("fields") && variable.is_none() {
            verdict(
                &format!("{name}, the report no longer than the recording"),
                format!("{report:.2}× at worst"),
                report <= 1.0,
            );
        }
    }
    let in_c = plain[2].max(plain[3]) / plain[0];
    verdict(
        "a plain range in C, at most 1.1× Rust's with `client`",
        format!("{in_c:.2}×"),
        in_c <= 1.1,
    );
    Ok([rows[0][3], rows[1][3]])
}

/// The slowest two get fewer ranges, as ten million would take minutes and gigabytes.
fn peer(driver: &Driver, tool: &str, function: &str) -> Result<f64> {
    let (directory, mut command) = (scratch()?, group("command"));
    let count = if ["chrome", "nvtx"].contains(&tool) { RANGES / 20 } else { RANGES };
    let library = if tool == "nvtx" { in_c("gcc")? } else { in_rust("peers") };
    if tool == "nvtx" {
        command = std::process::Command::new(repository().join(".cache/nsys/nsys"));
        command.args("profile -t nvtx -s none --cpuctxsw=none -o nvtx".split(' '));
        command.arg(group("command").get_program()).args(group("command").get_args());
    }
    warm_free_memory();
    command.args(driver.calling(&library, function, count)).current_dir(&directory);
    cpu_ns(command.env("BENCH_PEER", tool).env("TRACY_PORT", free_port()?.to_string()), count)
}

pub fn table() -> Result<()> {
    let driver = Driver::new()?;
    let ours = ours(&driver)?;
    println!(
        "\n| CPU per range, all threads | Plain | With two numbers |\n|---|---|---|\n| rangemark, at worst | {:.0} ns | {:.0} ns |",
        ours[0], ours[1]
    );
    let (mut is_lowest, mut tracy) = (true, 0.0);
    for tool in ["tracy", "puffin", "fastrace", "chrome", "nvtx"] {
        print!("| {tool} |");
        for (function, ours) in [tool.into(), format!("{tool}_fields")]
            .iter()
            .zip(ours)
            .filter(|(function, _)| *function != "nvtx_fields")
        {
            let ns = median(
                (0..3)
                    .map(|_| peer(&driver, tool, function))
                    .collect::<Result<Vec<_>>>()?
                    .into_iter(),
            );
            is_lowest &= ours < ns;
            if function == "tracy_fields" {
                tracy = ns / ours;
            }
            print!(" {ns:.0} ns, {:.1}× |", ns / ours);
        }
        println!();
    }
    println!();
    verdict("with two numbers, 2× as fast as Tracy", format!("{tracy:.2}×"), tracy >= 2.0);
    verdict(
        "less CPU than every peer",
        if is_lowest { "that" } else { "more than one" }.into(),
        is_lowest,
    );
    Ok(())
}
