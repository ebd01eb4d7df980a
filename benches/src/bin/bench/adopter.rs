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
    let (tools, mut times) = (["rangemark", "tracing"], [f64::MAX; 2]);
    // They take turns, so that both meet the machine at its quietest.
    for _ in 0..7 {
        for (tool, lowest) in tools.iter().zip(&mut times) {
            *lowest = lowest.min(build(tool, "dev")?.0);
        }
    }
    for (tool, seconds) in tools.iter().zip(times) {
        println!("| {tool} | {seconds:.1} s | {} bytes |", build(tool, "release")?.1 - bare);
    }
    println!();
    verdict(
        "a clean debug build no slower than `tracing`'s",
        format!("{:.2}×", times[0] / times[1]),
        times[0] <= times[1],
    );
    Ok(())
}
