//! The `rangemark` command.

mod child;
mod report;
mod run;

use clap::{CommandFactory, Parser};
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

/// Time and counters per range, for programs whose libraries are marked with rangemark
#[derive(Parser)]
#[command(name = "rangemark", version)]
enum Command {
    Run(run::Arguments),
    Report(report::Arguments),
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Prints one line on stderr. A stderr that is closed does not change the exit status.
fn say(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "rangemark: {message}");
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "rangemark", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(arguments) => run::run(&arguments),
        Command::Report(arguments) => report::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => completions(shell).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
