//! The recorder and the header on AArch64, under `qemu-user`. Each must give what it gives here.

use crate::harness::{STRICT, Subject, Workshop, cargo, fetched, installed, program};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const QEMU: &str = "timeout 300 qemu-aarch64 -L /usr/aarch64-linux-gnu";

/// The directory with `librangemark.so`, and with the programs of `tests/plugin` as clients of it.
static BUILT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let bin = fetched("minimum-rust/bin")
        .filter(|_| installed("qemu-aarch64") && installed("aarch64-linux-gnu-gcc"))?;
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("aarch64");
    for package in ["rangemark-ffi", "plugin --no-default-features"] {
        let mut command = Command::new(bin.join("cargo"));
        command.args(format!("build --locked --message-format=json-render-diagnostics --target aarch64-unknown-linux-gnu -p {package}").split(' '));
        command
            .env("RUSTC", bin.join("rustc"))
            .env("CARGO_TARGET_DIR", &directory)
            .env_remove("LD_LIBRARY_PATH");
        cargo(
            command.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc"),
        );
    }
    Some(directory.join("aarch64-unknown-linux-gnu/debug"))
});

fn emulated(workshop: &Workshop, built: &Path, line: &str) -> Subject {
    workshop
        .subject(&format!("{QEMU} {line}"))
        .env("RANGEMARK_LIBRARY", built.join("librangemark.so"))
}

/// What does not depend on the clock.
fn outline(subject: &Subject) -> (Vec<String>, Vec<String>, Vec<serde_json::Value>, String) {
    let outcome = subject.recorded().run();
    let report = outcome.report();
    let mut rows = Vec::from_iter(report.rows());
    rows.sort_by_key(|row| row.path());
    let sums =
        rows.iter().flat_map(|row| ["flops", "bytes"].map(|key| row.0[key]["total"].clone()));
    let tallies = ["anomalies", "dropped"].map(|key| report.0[key].clone());
    (report.calls(), report.marks(), sums.chain(tallies).collect(), outcome.stderr)
}

#[test]
fn the_headers_macros_give_the_same_under_gcc_and_clang() {
    let Some(built) = &*BUILT else { return };
    let workshop = Workshop::new();
    workshop.sh("cc $C/markers.c -o native -ldl -pthread");
    for compiler in [
        "aarch64-linux-gnu-gcc -O2",
        "aarch64-linux-gnu-g++ -x c++ -O0",
        "clang --target=aarch64-linux-gnu -O2",
    ] {
        workshop.sh(&format!("{compiler} {STRICT} $C/markers.c -o markers -ldl -pthread"));
        for steps in ["tree", "flips", "deep", "fields names arguments"] {
            let [ours, native] = [
                emulated(&workshop, built, &format!("./markers {steps}")),
                workshop.with_library(&format!("./native {steps}")),
            ];
            assert_eq!(outline(&ours), outline(&native), "{compiler}: {steps}");
        }
    }
}

#[test]
fn rusts_markers_give_the_same_in_the_timeline_and_in_totals() {
    let Some(built) = &*BUILT else { return };
    let (workshop, [native, _]) = (Workshop::new(), crate::client::programs("every-marker"));
    let ours = emulated(&workshop, built, built.join("every-marker").to_str().unwrap());
    let native = workshop.with_library(native.to_str().unwrap());
    for (limit, keep) in [("1G", "first"), ("0", "first"), ("1M", "last")] {
        let [ours, native] = [&ours, &native].map(|subject| {
            outline(&subject.env("RANGEMARK_TRACE_LIMIT", limit).env("RANGEMARK_TRACE_KEEP", keep))
        });
        assert_eq!(ours, native, "{limit} {keep}");
    }
}

#[test]
fn threads_forks_and_jumps_record_the_same() {
    let Some(built) = &*BUILT else { return };
    let workshop = Workshop::new();
    workshop.sh("cc -O2 $C/hard_host.c -o native -ldl -pthread; aarch64-linux-gnu-gcc -O2 $C/hard_host.c -o host -ldl -pthread");
    for way in ["together 50", "processes 5"] {
        let native = workshop
            .subject(&format!("./native {way}"))
            .env("RANGEMARK_LIBRARY", program("librangemark.so"));
        assert_eq!(
            outline(&emulated(&workshop, built, &format!("./host {way}"))),
            outline(&native),
            "{way}"
        );
    }
}

#[test]
fn its_own_clock_agrees_with_the_kernels_and_markers_keep_the_callers_registers() {
    let Some(built) = &*BUILT else { return };
    let workshop = Workshop::new();
    for compiler in ["aarch64-linux-gnu-gcc", "clang --target=aarch64-linux-gnu"] {
        workshop.sh(&format!("{compiler} -O2 $C/registers.c -o registers -ldl"));
        let outcome = emulated(&workshop, built, "./registers").counting("cpu:time").run();
        let (report, outside) =
            (outcome.report(), outcome.printed("slept")[0].parse::<u64>().unwrap());
        assert!(
            (199_000_000..=outside + outside / 200)
                .contains(&report.row("sleep").number("total_ns")),
            "{outside} {report:?}"
        );
        assert!(report.row("sleep").exact("cpu:time").0 < 100_000_000);
        assert_eq!(
            outcome.printed("sums"),
            emulated(&workshop, built, "./registers").run().printed("sums")
        );
    }
}
