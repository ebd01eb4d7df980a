//! `librangemark.so` and `rangemark_api.h`.

use crate::harness::{Report, STRICT, Workshop, installed, program, repository};
use serde_json::json;

/// Puts the library here under the names that an installation gives it.
fn provide_library(workshop: &Workshop) {
    workshop.sh(&format!(
        "ln -sf {} librangemark.so.0; ln -sf librangemark.so.0 librangemark.so",
        program("librangemark.so").display()
    ));
}

const LINK: &str = "-L. -lrangemark -Wl,-rpath,$PWD";

/// Builds `tests/c/NAME.c` against the library.
fn link(workshop: &Workshop, name: &str, flags: &str) {
    provide_library(workshop);
    workshop.sh(&format!("gcc {STRICT} {flags} $C/{name}.c -o {name} {LINK} -ldl -pthread"));
}

pub fn link_api(workshop: &Workshop, flags: &str) {
    link(workshop, "api", &format!("-std=c99 {flags}"));
}

#[test]
fn the_committed_header_is_what_cbindgen_writes() {
    let (ffi, mut generated) = (repository().join("ffi"), Vec::new());
    let config = cbindgen::Config::from_file(ffi.join("cbindgen.toml")).unwrap();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(ffi.join("src/lib.rs"))
        .with_src(repository().join("crates/collector/src/counters/plugin/table.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    let header = ffi.join("include/rangemark_api.h");
    if std::env::var_os("WRITE_HEADER").is_some() {
        std::fs::write(&header, &generated).unwrap();
    }
    assert!(
        std::fs::read(header).unwrap() == generated,
        "rangemark_api.h is out of date; run `make header`"
    );
}

#[test]
fn the_library_has_its_soname_and_exports_what_the_header_declares() {
    let (workshop, library) = (Workshop::new(), program("librangemark.so").display());
    assert!(
        workshop
            .sh(&format!("readelf -d {library}"))
            .contains("Library soname: [librangemark.so.0]")
    );
    let exported =
        workshop.sh(&format!("nm -D --defined-only --format=just-symbols {library} | sort"));
    assert_eq!(
        exported,
        workshop.sh(r"(grep -oP 'rangemark_\w+(?=\(.*[^`]$)' $ROOT/ffi/include/rangemark_api.h
                   echo InitializeInjection; echo clGetLayerInfo; echo clInitLayer
                   echo clInitLayerWithProperties; echo clDeinitLayer
                   echo rangemark_attend_3; echo rangemark_rocprofiler_configure) | sort")
    );
    workshop.sh(&format!("g++ -std=c++11 {STRICT} -fsyntax-only -x c++ $C/api.c"));
}

#[test]
fn every_function_works_takes_null_and_keeps_errno() {
    let workshop = Workshop::new();
    link_api(&workshop, "");
    let outcome = workshop.subject("./api").recorded().run();
    let report = Report::read(&outcome.recordings(), Some("kind"));
    assert_eq!(
        report.calls(),
        ["solve 1", "solve/block 1", "solve/header 1", "solve/header/(null) 1", "solve/upload 1"]
    );
    let solve = report.row("solve").0;
    assert_eq!(
        json!([solve["bytes"]["total"], solve["flops"]["total"], solve["by"]["kind"]]),
        json!([8, 0.5, "cg"])
    );
    assert_eq!(
        (report.marks(), &report.0["anomalies"]),
        (vec!["solve/converged 1".into()], &json!({"end_without_begin": 2}))
    );
}

/// Under the `rangemark run` of the build tree, which has to find the library beside it.
fn run_example(workshop: &Workshop, command: &str) -> (String, Vec<String>) {
    program("librangemark.so");
    let outcome = workshop
        .subject(command)
        .under(&[program("rangemark"), "run".as_ref(), "--".as_ref()])
        .recorded()
        .run();
    (outcome.stdout.clone(), outcome.report().calls())
}

#[test]
fn the_c_and_cpp_examples_run() {
    let workshop = Workshop::new();
    workshop.sh(&format!("cc -std=c99 {STRICT} $ROOT/examples/c/saxpy.c -o saxpy -ldl; c++ -std=c++11 {STRICT} $ROOT/examples/cpp/main.cpp -o matrix -ldl"));
    assert_eq!(
        run_example(&workshop, "./saxpy"),
        ("5\n".into(), vec!["solve 1".into(), "solve/fill 1".into(), "solve/saxpy 10".into()])
    );
    assert_eq!(
        run_example(&workshop, "./matrix"),
        ("512\n".into(), vec!["Matrix::times 2".into(), "Matrix::times/gemm 64x64 2".into()])
    );
}

#[test]
fn the_fortran_example_runs() {
    let workshop = Workshop::new();
    if installed("gfortran") {
        provide_library(&workshop);
        workshop.sh(&format!(
            "gfortran -std=f2008 {STRICT} $ROOT/examples/fortran/heat.f90 -o heat {LINK}"
        ));
        assert_eq!(
            run_example(&workshop, "./heat"),
            ("0.754\n".into(), vec!["solve 1".into(), "solve/step 10".into()])
        );
    }
}

#[test]
fn an_answer_from_between_two_windows_does_not_turn_the_second_off() {
    let workshop = Workshop::new();
    link(&workshop, "late_answer", "");
    workshop.subject("./late_answer").run();
    assert_eq!(Report::read(&workshop.path("second"), None).calls(), ["step 2"]);
}

#[test]
fn a_marker_that_outlasts_its_window_does_not_damage_the_file() {
    let recorded = ["1G", "0"].map(|limit| {
        let workshop = Workshop::new();
        link(&workshop, "late_name", "");
        workshop.subject("./late_name").env("RANGEMARK_TRACE_LIMIT", limit).run();
        let report = Report::read(&workshop.path("window"), None);
        (report.calls(), report.completeness())
    });
    assert_eq!(recorded, [(); 2].map(|()| (vec!["step 1".to_owned()], vec![true])));
}
