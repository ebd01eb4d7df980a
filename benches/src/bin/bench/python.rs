//! What a range costs in Python, beside PyPI's `nvtx` and PyTorch's own.

use crate::timing::{Figures, median, repository, scratch, succeed, verdict, wall};
use anyhow::Result;
use std::process::Command;

const SETUP: &str = r#"
    $ROOT/.cache/pytorch/env/bin/python -m venv --system-site-packages env
    env/bin/pip install -q --find-links $ROOT/.cache/wheelhouse $ROOT nvtx==0.2.13
    cc -O2 -shared -fPIC -I$ROOT/.cache/pytorch/env/include/python3.12 $ROOT/benches/c/empty_context.c -o empty.so"#;

pub fn table() -> Result<()> {
    println!("\n## Python\n");
    let directory = scratch()?;
    let shell = |line: &str| {
        succeed(
            Command::new("sh")
                .args(["-ec", line])
                .env("ROOT", repository())
                .env("PYTHONPATH", ".")
                .current_dir(&directory),
        )
    };
    shell(SETUP)?;
    let ranges = |launcher: &str, names: &str| -> Result<Figures> {
        let printed = String::from_utf8(
            shell(&format!(
                "{launcher} env/bin/python $ROOT/benches/python/statements.py {names}"
            ))?
            .stdout,
        )?;
        Ok(serde_json::from_str(
            printed.lines().find(|line| line.starts_with('{')).unwrap_or_default(),
        )?)
    };
    let off = ranges("", "empty bare rangemark fields nvtx")?;
    let [empty, bare, ours, fields, nvtx] =
        ["empty", "bare", "rangemark", "fields", "nvtx"].map(|name| off[name]);
    let measured = format!(
        "{ours:.0} ns: {:.2}×, or {:.2}× one that is made beforehand; with two fields {fields:.0} ns",
        ours / empty,
        ours / bare
    );
    verdict("off, at most 1.2× an empty context manager in C", measured, ours <= 1.2 * empty);
    verdict(
        "off, faster than `nvtx` with no tool",
        format!("{:.1}× faster", nvtx / ours),
        ours < nvtx,
    );

    let on = ranges("env/bin/rangemark run -o out --", "rangemark fields")?;
    println!(
        "- Recording takes {:.0} ns, and {:.0} with two fields",
        on["rangemark"], on["fields"]
    );
    let nsys = "$ROOT/.cache/nsys/nsys profile -t nvtx -s none --cpuctxsw=none -o nvtx";
    for (peer, launcher, name, least) in [
        ("`nvtx` under nsys", nsys, "nvtx", 3.0),
        ("`record_function` under PyTorch's profiler", "", "torch", 10.0),
    ] {
        let ratio = ranges(launcher, name)?[name] / on["rangemark"];
        verdict(
            &format!("recording, at least {least}× cheaper than {peer}"),
            format!("{ratio:.1}×"),
            ratio >= least,
        );
    }
    let seconds = |code| wall(|| drop(shell(&format!("env/bin/python -c '{code}'")))).as_secs_f64();
    shell("env/bin/python -c 'import rangemark'")?;
    let more = 1e3 * median((0..21).map(|_| seconds("import rangemark") - seconds("pass")));
    verdict("`import rangemark` in under 20 ms", format!("{more:.1} ms"), more < 20.0);
    Ok(())
}
