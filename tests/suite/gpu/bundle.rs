//! `make gpu-bundle`, against the doubles, and the buffers that it saves.

use super::{Device, Machine};
use crate::GPU_DOMAIN;
use crate::harness::{Workshop, fetched, repository, subject};
use rangemark::range;
use serde_json::{Value, json};

#[test]
fn the_bundle_is_small_its_checks_run_and_its_buffers_replay() {
    let replay = subject(|| {
        let (device, _replay) = (Device::start(), range!(GPU_DOMAIN, "replay"));
        let bytes = std::fs::read(std::env::var_os("BUFFER").unwrap()).unwrap();
        device.get::<extern "C" fn(*const u8, usize, *const u8)>("sim_replay")(
            bytes.as_ptr(),
            bytes.len(),
            c"spin".as_ptr().cast(),
        );
    });
    let (workshop, Some(machine), Some(tools)) =
        (Workshop::outside(), Machine::nvidia(13), fetched("nvcc/bin"))
    else {
        return;
    };
    workshop.build(&format!(
        "{}/ptxas -arch=sm_90 $ROOT/tests/hardware/src/kernels.ptx; make -s -C $ROOT gpu-bundle DIST=$PWD; tar -xf rangemark-gpu-bundle.tar.gz",
        tools.display()
    ));
    assert!(workshop.path("rangemark-gpu-bundle.tar.gz").metadata().unwrap().len() < 60_000_000);
    let outcome =
        machine.with(&workshop.subject("rangemark-gpu-bundle/gpu-checks saved")).run_to_any_end();
    // A double's figures prove nothing, and on a busy machine may be off. Each check has to get as far as them.
    let lines: Vec<_> = outcome.stdout.lines().collect();
    assert!(
        lines.len() == 13
            && lines[..8].iter().all(|line| line.ends_with('×'))
            && lines[10..12].iter().all(|line| line.starts_with("ok")),
        "{lines:#?}\n{}",
        outcome.stderr
    );

    let from_hardware =
        repository().join("tests/fixtures/hardware").read_dir().into_iter().flatten();
    for folder in from_hardware.map(|entry| entry.unwrap().path()).chain([workshop.path("saved")]) {
        let facts: Value =
            serde_json::from_slice(&std::fs::read(folder.join("cupti.json")).unwrap()).unwrap();
        let machine = Machine::nvidia(facts["release"].as_u64().unwrap() as u32).unwrap();
        let report =
            machine.run(&replay, "--gpu").env("BUFFER", folder.join("cupti.buffer")).run().report();
        let gpu = &report.row("replay").0["gpu"];
        assert_eq!(
            (&gpu["launches"], &gpu["bytes_copied"]),
            (&json!(24), &json!(1 << 20)),
            "{folder:?}"
        );
        assert!((gpu["self_ns"].as_f64().unwrap() / 200e6 - 1.0).abs() < 0.05, "{folder:?}: {gpu}");
    }
}
