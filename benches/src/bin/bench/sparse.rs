//! Markers that are switched off, in a crate that we did not write.

use crate::report::rangemark;
use crate::timing::{instructions, repository, scratch, succeed, verdict};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn cargo(project: &Path, words: &str) -> Result<Vec<u8>> {
    Ok(succeed(Command::new("cargo").args(words.split(' ')).current_dir(project))?.stdout)
}

fn sources(directory: &Path) -> Result<Vec<PathBuf>> {
    let found = succeed(Command::new("find").arg(directory).args(["-name", "*.rs"]))?.stdout;
    let mut files = Vec::from_iter(String::from_utf8(found)?.lines().map(PathBuf::from));
    files.sort();
    Ok(files)
}

/// A function's file, from `src` on, and its line.
type Place = (String, u64);

/// Marks `wanted` of the public functions but those to `spare`, spread evenly over the source. Gives
/// how many it has marked.
fn mark(original: &Path, copy: &Path, wanted: usize, spare: &[Place]) -> Result<usize> {
    succeed(Command::new("cp").arg("-rT").args([original, copy]))?;
    let files = sources(&copy.join("src"))?;
    let texts = files.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let is_candidate = |file: &Path, number, line: &str| {
        line.trim_start().starts_with("pub fn ")
            && !spare.iter().any(|(name, at)| *at == number && file.ends_with(name))
    };
    let in_file = |(file, text): (&PathBuf, &String)| {
        (1..).zip(text.lines()).filter(|&(number, line)| is_candidate(file, number, line)).count()
    };
    let all: usize = files.iter().zip(&texts).map(in_file).sum();
    let (wanted, mut seen) = (wanted.min(all), 0);
    for (file, text) in files.iter().zip(&texts) {
        let mut marked = String::new();
        for (number, line) in (1..).zip(text.lines()) {
            let is_candidate = is_candidate(file, number, line);
            seen += usize::from(is_candidate);
            if is_candidate && seen * wanted / all > (seen - 1) * wanted / all {
                marked += "#[rangemark::instrument_gpu] ";
            }
            marked.extend([line, "\n"]);
        }
        if *file == copy.join("src/lib.rs") {
            marked += "pub static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new(\"sprs\", \"SPRS_ROCTX\");\n";
        }
        fs::write(file, marked)?;
    }
    let ours = format!(
        "\n[dependencies.rangemark]\npath = {:?}\ndefault-features = false\nfeatures = [\"client\"]\n",
        repository()
    );
    fs::write(copy.join("Cargo.toml"), fs::read_to_string(original.join("Cargo.toml"))? + &ours)?;
    Ok(wanted)
}

/// The functions whose calls `report` says are too short to mark.
fn too_short(program: &Path) -> Result<Vec<Place>> {
    let directory = scratch()?;
    let said = succeed(rangemark().args(["run", "-o"]).arg(directory.path()).arg(program))?.stderr;
    anyhow::ensure!(
        String::from_utf8_lossy(&said).contains("marker"),
        "the report names no short range"
    );
    let report =
        succeed(rangemark().args(["report", "--flat", "--format", "json"]).arg(directory.path()))?;
    let report: serde_json::Value = serde_json::from_slice(&report.stdout)?;
    let place = |row: &serde_json::Value| {
        (row["calls"].as_u64()? >= 1000 && row["mean_ns"].as_u64()? < 200).then_some(())?;
        Some((
            row["source"]["file"].as_str()?.rsplit_once("sprs/")?.1.into(),
            row["source"]["line"].as_u64()?,
        ))
    };
    Ok(report["ranges"].as_array().into_iter().flatten().filter_map(place).collect())
}

pub fn table() -> Result<()> {
    println!("\n## Switched off, in the `sprs` crate\n");
    let project = &repository().join("benches/target/sparse");
    fs::create_dir_all(project.join("src"))?;
    fs::copy(repository().join("benches/sparse/main.rs"), project.join("src/main.rs"))?;
    let manifest = |source: &str| {
        let package = "[workspace]\nexclude = [\"sprs\"]\n[package]\nname = \"sparse\"\nedition = \"2024\"\n[dependencies]\n";
        fs::write(
            project.join("Cargo.toml"),
            format!("{package}sprs = {{ {source}, default-features = false }}\n"),
        )
    };
    manifest("version = \"=0.11.3\"")?;
    let metadata: serde_json::Value =
        serde_json::from_slice(&cargo(project, "metadata --format-version 1")?)?;
    let package = metadata["packages"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|package| package["name"] == "sprs");
    let original = package
        .and_then(|package| Path::new(package["manifest_path"].as_str()?).parent())
        .context("cargo has not fetched sprs")?;
    manifest("path = \"sprs\"")?;
    let program = &project.join("target/release/sparse");
    let count = |wanted, spare: &[Place]| {
        let marked = mark(original, &project.join("sprs"), wanted, spare)?;
        cargo(project, "build --release --target-dir target")?;
        anyhow::Ok((marked, instructions(&[program.into()], None)?))
    };
    let (unmarked, some, every) = (count(0, &[])?.1, count(50, &[])?, count(usize::MAX, &[])?);
    let short = too_short(program)?;
    let [some, every, rest] = [some, every, count(usize::MAX, &short)?]
        .map(|(marked, count)| (marked, 100.0 * (count / unmarked - 1.0)));
    let measured = format!("{:.1}%; all {} add {:.1}%", some.1, every.0, every.1);
    verdict(
        "50 markers on public functions add at most 2% of instructions",
        measured,
        some.1 <= 2.0,
    );
    let target = format!("so do all but the {} that the report calls too short", short.len());
    verdict(&target, format!("{:.2}% for {}", rest.1, rest.0), rest.1 <= 2.0);
    Ok(())
}
