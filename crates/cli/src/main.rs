//! The `rangemark` command.

mod attach;
mod child;
mod compare;
mod counters;
mod diff;
mod directory;
mod doctor;
mod export;
mod inputs;
mod isolate;
mod job;
mod leftover;
mod libraries;
mod mirror;
mod passes;
mod recorder;
mod report;
mod run;
mod silence;
mod witness;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

/// Time and counters per range, for programs whose libraries are marked with rangemark
#[derive(Parser)]
#[command(name = "rangemark", version)]
enum Command {
    Run(run::Arguments),
    Attach(attach::Arguments),
    Report(report::Arguments),
    Export(export::Arguments),
    Diff(diff::Arguments),
    Compare(compare::Arguments),
    Counters(counters::Arguments),
    Doctor(doctor::Arguments),
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Prints one line on stderr. A stderr that is closed does not change the exit status.
fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "rangemark: {message}");
}

/// A reader that has gone, as `head` does, is no error.
fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to stdout"),
    }
}

/// The items of lists separated by commas, trimmed, without the empty ones.
fn items(lists: &[String]) -> Vec<String> {
    let items = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    items.filter(|item| !item.is_empty()).map(Into::into).collect()
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "rangemark", &mut script);
    to_stdout(|output| output.write_all(&script))
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(arguments) => run::run(&arguments),
        Command::Attach(arguments) => attach::run(&arguments),
        Command::Report(arguments) => report::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Export(arguments) => export::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Counters(arguments) => counters::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Doctor(arguments) => doctor::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => completions(shell).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        // A reader of `-o /dev/stdout` may go too.
        if error
            .chain()
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        say(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
