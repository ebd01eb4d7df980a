//! The tables of what a marker costs.

use crate::groups::{OFF, SHAPES};
use crate::timing::{
    Figures, figures, free_port, group, program, repository, scratch, verdict, warm_free_memory,
};
use anyhow::Result;
use std::process::Command;

/// Instructions per call, counted by callgrind.
fn instructions(tool: &str, shape: &str) -> Result<f64> {
    const CALLS: u32 = 1_000_000;
    let words = ["measure", "instructions", tool, shape, &CALLS.to_string()].map(Into::into);
    let command = [&[program("bench").into()], &words[..]].concat();
    Ok((crate::timing::instructions(&command, Some("bench::groups::call"))? / f64::from(CALLS))
        .round())
}

pub fn off() -> Result<()> {
    let times = figures(group("off").env("TRACY_PORT", free_port()?.to_string()))?;
    println!(
        "\n## Switched off\n\n| Time, extra instructions | {} |\n|---|---|---|---|",
        SHAPES.join(" | ")
    );
    let mut rows: Vec<[(f64, f64); 3]> = Vec::new();
    for subject in OFF {
        let mut row = [(0.0, 0.0); 3];
        for (cell, shape) in row.iter_mut().zip(SHAPES) {
            *cell =
                (times[&format!("{} {shape}", subject.name)], instructions(subject.name, shape)?);
        }
        let cells = row.iter().enumerate().map(|(shape, (time, count))| match rows.first() {
            None => format!("{time:.2} ns"),
            Some(unmarked) => {
                format!("{:.2}×, {:+}", time / unmarked[shape].0, count - unmarked[shape].1)
            }
        });
        println!("| {} | {} |", subject.name, cells.collect::<Vec<_>>().join(" | "));
        rows.push(row);
    }
    println!();
    let [unmarked, ours, _, peers @ ..] = &rows[..] else {
        unreachable!("there is a row for each tool")
    };
    for (shape, name) in SHAPES.iter().enumerate() {
        let (ratio, extra) = (ours[shape].0 / unmarked[shape].0, ours[shape].1 - unmarked[shape].1);
        let best = peers
            .iter()
            .map(|peer| peer[shape])
            .fold((f64::MAX, f64::MAX), |a, b| (a.0.min(b.0), a.1.min(b.1)));
        verdict(
            &format!("{name} at most 1.05× and 5 instructions"),
            format!("{ratio:.2}× and {extra}"),
            ratio <= 1.05 && extra <= 5.0,
        );
        let measured = format!(
            "{:.2}× and {} at best",
            best.0 / unmarked[shape].0,
            best.1 - unmarked[shape].1
        );
        verdict(
            &format!("{name}, no peer lower"),
            measured,
            best.1 >= ours[shape].1 && best.0 >= 0.99 * ours[shape].0,
        );
    }
    Ok(())
}

/// Runs a group with the benchmark's domain on and the recorder writing to a scratch directory.
/// Its timeline never ends.
pub fn recorded(command: &mut Command) -> Result<Figures> {
    warm_free_memory();
    command.env("BENCH_ROCTX", "1").env("RANGEMARK_TRACE_LIMIT", "1T");
    if !cfg!(feature = "std") {
        command.env("RANGEMARK_LIBRARY", crate::libraries::collector());
    }
    figures(command.env("RANGEMARK_OUTPUT", scratch()?.path()))
}

/// The lowest figures of some runs. A recording grows while it runs, so each round is a process.
pub fn lowest(rounds: usize, run: impl Fn() -> Result<Figures>) -> Result<Figures> {
    let mut lowest = Figures::new();
    for _ in 0..rounds {
        for (name, figure) in run()? {
            lowest.entry(name).and_modify(|lowest| *lowest = lowest.min(figure)).or_insert(figure);
        }
    }
    Ok(lowest)
}

pub fn threads() -> Result<()> {
    let times = lowest(10, || recorded(&mut group("recording")))?;
    println!("\n## Recording in short rounds, from an executable\n");
    let ratio = times["rangemark"] / times["two rdtsc"];
    verdict("at most 1.5× two `rdtsc`", format!("{ratio:.2}×"), ratio <= 1.5);
    let [slowdown, machine] =
        ["rangemark", "two rdtsc"].map(|name| times[&format!("{name}, two threads")] / times[name]);
    let measured = format!("{slowdown:.2}×, where two `rdtsc` alone show {machine:.2}×");
    verdict("no slower per thread with two threads", measured, slowdown <= machine.max(1.0) + 0.02);
    Ok(())
}

pub fn roctx() -> Result<()> {
    let library = repository().join(".cache/roctx/libroctx64.so.4");
    let times =
        figures(group("roctx").env("BENCH_ROCTX", "1").env("RANGEMARK_ROCTX_LIBRARY", library))?;
    let (direct, ours) = (times["roctx"], times["rangemark"]);
    println!("\n## Forwarding to roctx\n");
    verdict(
        "at most 10 ns over calling it directly",
        format!("{ours:.1} ns against {direct:.1}: {:.1} more", ours - direct),
        ours - direct <= 10.0,
    );
    Ok(())
}

pub fn layer() -> Result<()> {
    let times = lowest(15, || {
        let run = |layer| {
            recorded(Command::new(program("bench-layer")).args(["measure", "layer", layer]))
        };
        let mut times = run("gpu")?;
        times.insert("empty".into(), run("empty")?["tracing"]);
        times.insert("off".into(), run("off")?["tracing"]);
        Ok(times)
    })?;
    println!("\n## Through `GpuLayer`\n");
    for (name, key, most) in [
        ("a marker, recording", "rangemark", 1.5),
        ("a span, recording", "tracing", 1.3),
        ("a span whose domain is off", "off", 1.1),
    ] {
        let (time, empty) = (times[key], times["empty"]);
        verdict(
            &format!("{name}, at most {most}× a span in a Registry with an empty layer"),
            format!("{time:.0} ns against {empty:.0}: {:.2}×", time / empty),
            time <= most * empty,
        );
    }
    Ok(())
}
