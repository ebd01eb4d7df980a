//! What the devices' budget costs a report, how reports use two cores, and HolisticTraceAnalysis beside them.

use crate::questions::write_trace;
use crate::report::rangemark;
use crate::scale::solver;
use crate::timing::{Figures, figures, group, median, repository, scratch, succeed, verdict};
use anyhow::Result;
use rangemark::{launch, range};
use rangemark_benches::GPU_DOMAIN;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

const RANKS: u64 = 4096;
const HOLISTIC: &str = "import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
trace = TraceAnalysis(trace_dir=sys.argv[1])
trace.get_temporal_breakdown(visualize=False)
trace.get_comm_comp_overlap(visualize=False)
trace.get_idle_time_breakdown(visualize=False)
print('figure', 'after imports', time.perf_counter() - start, sep='\\t')";

/// Kernels with a gap before each, so that every one has idle time to charge.
pub fn record_launches(count: u64) {
    for index in 0..count {
        let _spmv = range!(GPU_DOMAIN, "spmv");
        launch!(GPU_DOMAIN, "kernel").finish(5000 * index, 5000 * index + 3000 + index % 700);
    }
}

/// The medians of each command's figures. The commands take 3 to 15 turns, as many as fit in 15 s.
fn in_turns<const N: usize>(mut commands: [Command; N]) -> Result<[Figures; N]> {
    let (mut runs, start) = ([const { Vec::new() }; N], std::time::Instant::now());
    for _ in (0..15).take_while(|&round| round < 3 || start.elapsed().as_secs() < 15) {
        for (command, runs) in commands.iter_mut().zip(&mut runs) {
            runs.push(figures(command)?);
        }
    }
    let medians = |runs: Vec<Figures>| {
        runs[0].keys().map(|key| (key.clone(), median(runs.iter().map(|run| run[key])))).collect()
    };
    Ok(runs.map(medians))
}

fn report(launcher: &[&str], program: &Path, input: &Path) -> Command {
    let mut command = group("command");
    command.args(launcher).arg(program).args(["report", "-o", "/dev/null"]).arg(input);
    command
}

fn ours() -> PathBuf {
    rangemark().get_program().into()
}

fn beside_earlier(what: &str, input: &Path) -> Result<()> {
    beside_earlier_on(what, input, input)
}

fn beside_earlier_on(what: &str, input: &Path, its_input: &Path) -> Result<()> {
    let earlier = repository().join("benches/target/earlier/target/release/rangemark");
    let [now, before] = in_turns([report(&[], &ours(), input), report(&[], &earlier, its_input)])?;
    let [time, memory] = ["seconds", "megabytes"].map(|key| now[key] / before[key]);
    verdict(
        &format!("{what} in at most 1.1× the time and 1.25× the memory of the earlier release"),
        format!(
            "{:.2} s and {:.1} MB: {time:.2}× and {memory:.2}×",
            now["seconds"], now["megabytes"]
        ),
        time <= 1.1 && memory <= 1.25,
    );
    Ok(())
}

/// 1 GB as viztracer writes it: a call is about 160 bytes, and comes after the calls within it.
fn write_chrome_trace(path: &Path) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    write!(file, r#"{{"traceEvents": [{{"ph": "M", "name": "process_name", "pid": 4242}}"#)?;
    for call in 0..6_300_000u64 {
        let (start, us) = if call % 4 == 3 { (call - 3, 38) } else { (call, 7) };
        let (start, name) = (10 * start + u64::from(us == 7), call % 60);
        write!(
            file,
            r#", {{"pid": 4242, "tid": 4242, "ts": 3{start:010}.125, "dur": {us}.25, "ph": "X", "#
        )?;
        write!(
            file,
            r#""cat": "fee", "name": "Solver.step_{name:02} (/home/user/project/src/solver.py:1{name:02})"}}"#
        )?;
    }
    write!(file, "]}}")?;
    Ok(file.flush()?)
}

fn single_files() -> Result<()> {
    let [ranges, launches, traces] = [scratch()?, scratch()?, scratch()?];
    succeed(&mut solver(ranges.path(), 100_000_000))?;
    beside_earlier("100 million ranges", ranges.path())?;
    let mut recording = group("launches");
    recording.arg("2000000").env("BENCH_ROCTX", "1").env("RANGEMARK_OUTPUT", launches.path());
    succeed(&mut recording)?;
    beside_earlier("2 million launches", launches.path())?;
    write_trace(&traces.path().join("trace.json"), 1000)?;
    beside_earlier("a PyTorch trace of 1 GB", traces.path())?;
    let chrome = ranges.path().join("trace.json");
    write_chrome_trace(&chrome)?;
    beside_earlier_on("a Chrome trace of 1 GB, beside PyTorch's,", &chrome, traces.path())
}

fn job(what: &str, counters: &str) -> Result<()> {
    let directory = scratch()?;
    for rank in 0..RANKS {
        let mut solver = solver(directory.path(), 10_000);
        succeed(solver.env("RANK", rank.to_string()).env("RANGEMARK_COUNTERS", counters))?;
    }
    beside_earlier(what, directory.path())?;
    let on = |cores| report(&["taskset", "-c", cores], &ours(), directory.path());
    let [one, two] = in_turns([on("0"), on("0,1")])?.map(|run| run["seconds"]);
    let measured = format!("{two:.2} s against {one:.2}: {:.2}×", one / two);
    verdict("and on two cores 1.7× as fast as on one", measured, one >= 1.7 * two);
    Ok(())
}

fn holistic() -> Result<()> {
    let Some(data) = std::env::var_os("RANGEMARK_TEST_DATA") else {
        println!("- Not measured: HolisticTraceAnalysis, as RANGEMARK_TEST_DATA is not set");
        return Ok(());
    };
    let (trace, mut peer) = (Path::new(&data).join("real/ddp"), group("command"));
    peer.arg(repository().join(".cache/holistic/python/bin/python"))
        .args(["-c", HOLISTIC])
        .arg(&trace);
    let mut why = report(&[], &ours(), &trace);
    why.arg("--why");
    let [ours, peer] = in_turns([why, peer])?;
    let (seconds, whole, analysis) = (ours["seconds"], peer["seconds"], peer["after imports"]);
    verdict(
        "the budget of a training trace 20× as fast as HolisticTraceAnalysis",
        format!(
            "{seconds:.3} s against {whole:.2}: {:.0}×, or {:.0}× without its imports",
            whole / seconds,
            analysis / seconds
        ),
        whole >= 20.0 * seconds,
    );
    Ok(())
}

pub fn table() -> Result<()> {
    println!("\n## Reports with the budget\n");
    single_files()?;
    job("4,096 recordings", "")?;
    job("4,096 recordings of one machine with a sampled counter", "system:cpu_time")?;
    holistic()
}
