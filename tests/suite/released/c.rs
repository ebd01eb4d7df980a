//! The libraries' symbols, and C programs of the release.

use super::{assert_is_listed, frozen};
use crate::harness::{Report, STRICT, Workshop, program};

#[test]
fn the_libraries_export_their_symbols_and_no_others() {
    let workshop = Workshop::new();
    let libraries = ["librangemark.so", "librangemark_preload.so", "librangemark_rocm.so"];
    let symbols = libraries.into_iter().flat_map(|name| {
        let path = program(name).display();
        let symbols = workshop.sh(&format!("nm -D --defined-only --format=just-symbols {path}"));
        Vec::from_iter(symbols.lines().map(|symbol| format!("{name} {symbol}")))
    });
    assert_is_listed("symbols.txt", symbols);
}

#[test]
fn the_source_of_a_c_client_and_of_a_plug_in_still_records() {
    let (workshop, sources) = (Workshop::new(), frozen(""));
    let (sources, library) = (sources.display(), program("librangemark.so").display());
    workshop.sh(&format!(
            "cp {library} librangemark.so.0
         cc {STRICT} -shared -fPIC {sources}/backend.c -o backend.so
         c++ {STRICT} -shared -fPIC {sources}/library.cpp -o library.so
         cc {STRICT} {sources}/client.c ./library.so ./backend.so ./librangemark.so.0 -Wl,-rpath,$PWD -ldl -o client"
        ));
    let subject = workshop.subject("./client").env("RANGEMARK_BACKENDS", "./backend.so");
    let report = subject.env("RANGEMARK_LEVEL", "2").counting("frozen:seven").report();
    let calls = [
        "main 1",
        "main/api 1",
        "main/api/download 1",
        "main/pack 1",
        "main/pack/Matrix::times 1",
        "main/pack/Matrix::times/gemm 2x3 1",
        "main/pack/Matrix::times/gemm 2x3/tile 1",
        "main/pack/Matrix::times/gemm 2x3/tile/red 1",
        "main/pushed 1",
        "main/pushed/blue 1",
        "main/upload 1",
        "main/within 1",
    ];
    assert_eq!(report.calls(), calls);
    assert_eq!(report.marks(), ["main/api/done 1", "main/converged 1"]);
    assert_eq!(report.row("main/pack").0["bytes"]["total"], 64);
    assert_eq!(report.row("main/api").0["flops"]["total"], 0.5);
    assert_eq!(report.row("main/pushed/blue").exact("frozen:seven"), (7, 7));
    assert_eq!((&report.0["dropped"], &report.0["anomalies"]), (&0.into(), &serde_json::json!({})));
}

#[test]
fn a_c_client_of_the_second_release_records_its_window() {
    let workshop = Workshop::new();
    workshop.sh(&format!(
        "cp {} librangemark.so.0
         cc {STRICT} {} ./librangemark.so.0 -Wl,-rpath,$PWD -ldl -pthread -o client; ./client",
        program("librangemark.so").display(),
        frozen("client_2.c").display()
    ));
    let report = Report::read(&workshop.path("out"), None);
    assert_eq!(report.calls(), ["solve 1", "solve/worker 1"]);
    assert_eq!(report.row("solve").number("gpu_ns"), 7);
}
