//! `gpu-checks OUTPUT_DIRECTORY`: checks the `rangemark` beside it on the first NVIDIA GPU.
//!
//! It changes no clock or setting. The directory gets each check's recording, and `cupti.buffer`
//! with `cupti.json`, which the tests replay from a folder in `tests/fixtures/hardware`.

mod bench;
mod checks;
mod cuda;
mod work;

use anyhow::{Context, Result, bail};
use bench::Bench;
use std::process::ExitCode;

fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let bench = match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["--work", rest @ ..] => {
            return work::run(rest)
                .map(|printed| println!("{printed}"))
                .map(|()| ExitCode::SUCCESS);
        }
        [output] if !output.starts_with('-') => Bench::new(output).context("cannot start")?,
        _ => bail!("usage: gpu-checks OUTPUT_DIRECTORY"),
    };
    let results = checks::ALL.map(|(name, check)| (name, check(&bench)));
    for (name, result) in &results {
        match result {
            Ok(figures) => println!("ok: {name}: {figures}"),
            Err(error) => println!("FAILED: {name}: {error:#}"),
        }
    }
    Ok(u8::from(results.iter().any(|(_, result)| result.is_err())).into())
}
