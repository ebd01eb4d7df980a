//! What `run --mpi` adds to a call, and the report of a large job's totals.

use crate::libraries::compile;
use crate::report::rangemark;
use crate::timing::{figures, group, median, scratch, succeed, verdict};
use anyhow::Result;
use std::path::Path;
use std::process::Command;

const ROUNDS: usize = 7;

fn calls(program: &Path) -> Result<()> {
    let round = |_| {
        let (output, mut timed) = (scratch()?, rangemark());
        let timed = figures(timed.args(["run", "--mpi", "-o"]).arg(output.path()).arg(program))?;
        Ok([figures(&mut Command::new(program))?, timed])
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect::<Result<_>>()?;
    let added = |name: &str| median(rounds.iter().map(|[bare, timed]| timed[name] - bare[name]));
    for name in ["MPI_Send", "MPI_Allreduce"] {
        let (call, range) = (added(name), added("range"));
        verdict(
            &format!("added to {name}, at most a recorded range with two fields"),
            format!("{call:.0} ns against {range:.0}: {:.2}×", call / range),
            call <= range,
        );
    }
    Ok(())
}

/// Each rank's file is a copy of one real rank's totals, with its own number.
fn large_job(program: &Path) -> Result<()> {
    const RANK: &str = "7777777";
    let (recorded, mut measured) = (scratch()?, Vec::new());
    succeed(
        rangemark()
            .args(["run", "--mpi", "-o"])
            .arg(recorded.path())
            .arg(program)
            .env("RANK", RANK),
    )?;
    let file = recorded.path().join("one.rmt");
    succeed(
        rangemark().args(["export", "--format", "totals", "-o"]).args([&file, recorded.path()]),
    )?;
    let totals = std::fs::read_to_string(file)?;
    for ranks in [1024, 4096] {
        let directory = scratch()?;
        for rank in 0..ranks {
            let own = totals
                .replace(RANK, &rank.to_string())
                .replace(r#""identities":[""#, &format!(r#""identities":["{rank}"#));
            std::fs::write(directory.path().join(format!("{rank}.rmt")), own)?;
        }
        let mut report = group("command");
        report.arg(rangemark().get_program()).args(["report", "-o", "/dev/null"]);
        measured.push(figures(report.arg(directory.path()))?);
    }
    let [seconds, megabytes] =
        ["cpu", "megabytes"].map(|name| [measured[0][name], measured[1][name]]);
    let growth = [seconds, megabytes].map(|[quarter, all]| all / quarter);
    verdict(
        "4,096 ranks' totals in under 500 MB, with time and memory linear in the ranks",
        format!(
            "{:.2} s and {:.0} MB: {:.1}× and {:.1}× what 1,024 take",
            seconds[1], megabytes[1], growth[0], growth[1]
        ),
        megabytes[1] < 500.0 && growth.iter().all(|&it| it < 5.0),
    );
    Ok(())
}

pub fn table() -> Result<()> {
    println!("\n## MPI\n");
    let program = compile("mpicc.mpich", "benches/c/exchanges.c", "", "exchanges")?;
    calls(&program).and_then(|()| large_job(&program))
}
