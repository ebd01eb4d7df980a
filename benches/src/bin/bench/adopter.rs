//! What adopting a tool adds to a library's build and to its size.

use crate::timing::{repository, scratch, succeed, verdict};
use anyhow::Result;
use std::process::Command;
use std::time::Instant;

/// The seconds of a clean build, and the library's bytes.
fn build(feature: &str, profile: &str) -> Result<(f64, u64)> {
    let target = scratch()?;
    let mut cargo = Command::new("cargo");
    cargo.args([
        "build",
        "--locked",
        "-p",
        "adopter",
        "--features",
        feature,
        "--profile",
        profile,
        "--target-dir",
    ]);
    let start = Instant::now();
    succeed(cargo.arg(target.path()).current_dir(repository().join("benches")))?;
    let library =
        target.path().join(if profile == "dev" { "debug" } else { profile }).join("libadopter.so");
    Ok((start.elapsed().as_secs_f64(), library.metadata()?.len()))
}

pub fn table() -> Result<()> {
    println!(
        "\n## Cost to the adopter\n\n| | Clean debug build | Added to a stripped cdylib |\n|---|---|---|"
    );
    let bare = build("", "release")?.1;
    let (tools, mut times) = (["client", "std", "tracing"], [f64::MAX; 3]);
    // They take turns, so that both meet the machine at its quietest.
    for _ in 0..5 {
        for (tool, lowest) in tools.iter().zip(&mut times) {
            *lowest = lowest.min(build(tool, "dev")?.0);
        }
    }
    let mut added = Vec::new();
    for (tool, seconds) in tools.iter().zip(times) {
        added.push(build(tool, "release")?.1 - bare);
        println!("| {tool} | {seconds:.1} s | {} bytes |", added[added.len() - 1]);
    }
    println!();
    verdict("`client` adds at most 35 kB", format!("{} bytes", added[0]), added[0] <= 35_000);
    for (place, most) in [(0, 0.6), (1, 1.0)] {
        let (target, ratio) = (
            format!("a clean debug build with `{}` at most {most}× `tracing`'s", tools[place]),
            times[place] / times[2],
        );
        verdict(&target, format!("{ratio:.2}×"), ratio <= most);
    }
    Ok(())
}
