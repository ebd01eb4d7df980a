//! Whole C programs: crowds of threads, what idle ones keep on disk, and OpenCL launches.

use crate::libraries::{collector, compile};
use crate::report::rangemark;
use crate::timing::{Figures, figures, group, median, scratch, verdict};
use anyhow::Result;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const ROUNDS: usize = 9;

/// The figures of a whole process, which records into `output` if there is one.
fn whole(program: &Path, arguments: &str, output: Option<&Path>) -> Result<Figures> {
    let mut command = group("command");
    command.arg(program).args(arguments.split(' '));
    command.env("RANGEMARK_LIBRARY", collector());
    if let Some(output) = output {
        command.env("RANGEMARK_DOMAINS", "all").env("RANGEMARK_OUTPUT", output);
    }
    figures(&mut command)
}

pub fn table() -> Result<()> {
    println!("\n## Hard hosts\n");
    let program = compile("cc", "tests/c/hard_host.c", "-Wl,-z,now", "host")?;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let cpu = |threads, is_on: bool| {
            let output = scratch()?;
            anyhow::Ok(
                whole(&program, &format!("together {threads}"), is_on.then(|| output.path()))?["cpu"],
            )
        };
        rounds.push([cpu(5000, false)?, cpu(5000, true)?, cpu(500, true)?]);
    }
    let [off, on, few] = [0, 1, 2].map(|place| median(rounds.iter().map(|round| round[place])));
    let measured = format!("{on:.2} s against {off:.2}: {:.2}×", on / off);
    verdict("5,000 threads in at most 3× the CPU time when off", measured, on <= 3.0 * off);
    verdict("and in at most 12× that of 500", format!("{:.1}×", on / few), on <= 12.0 * few);

    for (what, way, count) in
        [("an idle thread", "sleepers", 4000), ("a process that has exited", "processes", 2000)]
    {
        let (output, mut bytes) = (scratch()?, 0);
        whole(&program, &format!("{way} {count}"), Some(output.path()))?;
        for file in output.path().read_dir()? {
            bytes += file?.metadata()?.blocks() * 512;
        }
        verdict(
            &format!("{what} under 8 kB on disk"),
            format!("{} bytes", bytes / count),
            bytes < 8000 * count,
        );
    }
    for (what, way) in
        [("a thread of 16 kB", "small_stack"), ("a signal stack of 8 kB", "signal_stack")]
    {
        let runs = whole(&program, way, Some(scratch()?.path())).is_ok();
        verdict(
            &format!("the first marker on {what}"),
            if runs { "status 0" } else { "a failure" }.into(),
            runs,
        );
    }
    Ok(())
}

pub fn opencl_table() -> Result<()> {
    println!("\n## 100,000 OpenCL launches\n");
    let program = compile("cc", "benches/c/launches.c", "-lOpenCL", "host")?;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (output, mut traced) = (scratch()?, rangemark());
        let traced = figures(traced.args(["run", "--gpu", "-o"]).arg(output.path()).arg(&program))?;
        let runs = [whole(&program, "bare", None)?, whole(&program, "events", None)?, traced];
        rounds.push(runs.map(|figures| figures["launching"]));
    }
    let [bare, events, traced] =
        [0, 1, 2].map(|place| median(rounds.iter().map(|round| round[place])));
    verdict(
        "under `run --gpu` at most 1.15× the program that times them with its own events",
        format!(
            "{traced:.2} s against {events:.2}: {:.2}×; {bare:.2} s with no timing",
            traced / events
        ),
        traced <= 1.15 * events,
    );
    Ok(())
}
