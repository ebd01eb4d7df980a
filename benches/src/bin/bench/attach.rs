//! How soon `rangemark attach` records, and what it leaves behind.

use crate::libraries::{compile, in_c, in_rust};
use crate::report::rangemark;
use crate::timing::{figures, median, scratch, verdict};
use anyhow::Result;
use std::process::Command;

pub fn table() -> Result<()> {
    println!("\n## Attaching\n");
    let program = compile("cc", "benches/c/attached.c", "", "attached")?;
    for (name, library, function) in [
        ("Rust", in_rust("client"), "scope"),
        ("a C scope", in_c("gcc")?, "scope"),
        ("a C push and pop", in_c("gcc")?, "push_pop"),
    ] {
        let run = |_| {
            figures(
                Command::new(&program)
                    .arg(&library)
                    .arg(function)
                    .arg(rangemark().get_program())
                    .arg(scratch()?.path()),
            )
        };
        let runs = (0..5).map(run).collect::<Result<Vec<_>>>()?;
        let ratio = median(runs.iter().map(|run| run["after"] / run["before"]));
        let delay = 1e3 * median(runs.iter().map(|run| run["delay"]));
        verdict(
            &format!("{name}, off after an attach, at most 1.05× never attached"),
            format!("{ratio:.2}×"),
            ratio <= 1.05,
        );
        verdict(
            &format!("{name}, the first range within 100 ms of the command's start"),
            format!("{delay:.0} ms"),
            delay < 100.0,
        );
        let pause = 1e3 * median(runs.iter().map(|run| run["pause"]));
        verdict(
            &format!("{name}, a busy thread of 101 held up for under 5 ms"),
            format!("{pause:.2} ms"),
            pause < 5.0,
        );
    }
    Ok(())
}
