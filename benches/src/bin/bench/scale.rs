//! Reports of long runs, of large jobs and of a vendor's large file.

use crate::report::rangemark;
use crate::tables::lowest;
use crate::timing::{Figures, figures, group, repository, scratch, succeed, verdict};
use anyhow::Result;
use std::path::Path;
use std::process::Command;

/// The same grouping as the report's, but with no nesting.
const PANDAS: &str = "import sys, pandas
rows = pandas.read_csv(sys.argv[1])
(rows.End_Timestamp - rows.Start_Timestamp).groupby(rows.Function).agg(['count', 'sum', 'min', 'max'])";

pub fn solver(directory: &Path, ranges: u64) -> Command {
    let mut command = group("solver");
    command.arg(ranges.to_string()).env("BENCH_ROCTX", "1").env("RANGEMARK_OUTPUT", directory);
    command.env("RANGEMARK_TRACE_LIMIT", "1T");
    command
}

fn report(directory: &Path, ranges: u64) -> Result<Figures> {
    lowest(3, || figures(group("report").arg(directory).arg(ranges.to_string())))
}

fn long_runs() -> Result<()> {
    let (short, long) = (scratch()?, scratch()?);
    succeed(&mut solver(short.path(), 10_000_000))?;
    succeed(&mut solver(long.path(), 100_000_000))?;
    let (ten, hundred) = (report(short.path(), 10_000_000)?, report(long.path(), 100_000_000)?);
    let (megabytes, ratio) = (hundred["megabytes"], hundred["seconds"] / ten["seconds"]);
    verdict("100 million ranges in under 200 MB", format!("{megabytes:.1} MB"), megabytes < 200.0);
    let measured = format!("{:.2} s: {ratio:.1}×", hundred["seconds"]);
    verdict("and in at most 12× the time of 10 million", measured, ratio <= 12.0);
    Ok(())
}

fn large_job() -> Result<()> {
    const RANKS: u64 = 4096;
    let directory = scratch()?;
    for rank in 0..RANKS {
        let mut solver = solver(directory.path(), 10_000);
        solver.env("RANK", rank.to_string()).env("RANGEMARK_COUNTERS", "system:cpu_time");
        succeed(&mut solver)?;
    }
    let mut limited = Command::new("sh");
    let measure = group("report");
    limited.args(["-c", r#"ulimit -n 256; exec "$@""#, "sh"]).arg(measure.get_program());
    limited.args(measure.get_args()).arg(directory.path()).arg((RANKS * 10_000).to_string());
    let report = figures(&mut limited)?;
    verdict(
        "4,096 recordings in under 500 MB, with 256 descriptors",
        format!("{:.0} MB and {:.1} s", report["megabytes"], report["seconds"]),
        report["megabytes"] < 500.0,
    );
    Ok(())
}

fn large_csv() -> Result<()> {
    const ROWS: u64 = 5_000_000;
    let (recorded, exported) = (scratch()?, scratch()?);
    succeed(&mut solver(recorded.path(), ROWS))?;
    let export = ["export", "--format", "rocprofv3", "-o"];
    succeed(rangemark().args(export).args([exported.path(), recorded.path()]))?;
    let ours = report(exported.path(), ROWS)?;
    let pandas = lowest(3, || {
        let mut command = group("command");
        command.args(["sh", "-c", r#"exec "$0" -c "$1" "$2"/*/*marker_api_trace.csv"#]);
        command.arg(repository().join(".cache/viewers/python/bin/python")).arg(PANDAS);
        figures(command.arg(exported.path()))
    })?;
    let [ours, pandas] = [ours, pandas].map(|one| (one["seconds"], one["megabytes"]));
    verdict(
        "a CSV file of 5 million rows faster than pandas loads and groups it",
        format!(
            "{:.2} s and {:.0} MB against {:.2} and {:.0}: {:.2}×",
            ours.0,
            ours.1,
            pandas.0,
            pandas.1,
            ours.0 / pandas.0
        ),
        ours.0 < pandas.0,
    );
    Ok(())
}

pub fn table() -> Result<()> {
    println!("\n## Large inputs\n");
    long_runs().and_then(|()| large_job()).and_then(|()| large_csv())
}
