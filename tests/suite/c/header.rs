//! What the macros of `rangemark.h` do, with a collector and without one.

use crate::harness::{Report, STRICT, Subject, Workshop, installed};
use crate::nsys::{events, launcher};
use serde_json::json;

fn markers() -> Workshop {
    let workshop = Workshop::new();
    workshop.sh(&format!("cc -std=c99 -O2 {STRICT} $C/markers.c -o markers -ldl -pthread"));
    workshop
}

/// The same steps with the header alone, and through `librangemark.so`.
fn both_ways(workshop: &Workshop, steps: &str) -> [Subject; 2] {
    let line = format!("./markers {steps}");
    [workshop.subject(&line), workshop.with_library(&line)]
}

const TREE: [&str; 6] = [
    "solve 1",
    "solve/gemm 2x3 1",
    "solve/gemm 2x3/100% 1",
    "solve/old style 1",
    "solve/spmv 2",
    "solve/upload 1",
];

#[test]
fn every_macro_gives_the_same_in_c_and_cpp_under_gcc_and_clang() {
    let workshop = Workshop::new();
    let compilers = [
        "gcc -std=c99 -O0",
        "gcc -std=c11 -O2",
        "g++ -x c++ -std=c++11 -O2",
        "g++ -x c++ -std=c++20 -O0",
        "clang -std=c99 -O0",
        "clang -std=c17 -O2",
        "clang++ -x c++ -std=c++11 -O2",
    ];
    for compiler in compilers.into_iter().filter(|compiler| installed(compiler)) {
        workshop.sh(&format!("{compiler} {STRICT} -Wshadow -Wconversion -Wundef -Wcast-qual $C/markers.c -o markers -ldl -pthread"));
        let report = workshop.with_library("./markers tree").report();
        assert_eq!(
            (report.calls(), report.marks()),
            (TREE.map(String::from).into(), vec!["solve/old style/converged 1".into()]),
            "{compiler}"
        );
        assert!(
            report.row("solve").0["bytes"]["total"] == 8
                && report.row("solve/spmv").0["flops"]["total"] == 10.0
        );
        let finer = workshop.with_library("./markers tree").env("RANGEMARK_LEVEL", "2").report();
        assert_eq!(finer.row("solve/spmv/tile").number("calls"), 1);

        let outcome = workshop.with_library("./markers fields").recorded().run();
        let values: Vec<_> = Report::read(&outcome.recordings(), Some("n"))
            .rows()
            .map(|row| row.0["by"]["n"].clone())
            .collect();
        assert_eq!(
            json!(values),
            json!([-3, 0, 0.5, 4, 5, u64::MAX, "(null)", "array", "literal"]),
            "{compiler}"
        );

        let long = format!("{}!", "x".repeat(1999));
        let expected = ["(null)", "first", "freed\u{fffd}", "reused", "second", &long]
            .map(|name| format!("{name} 1"));
        assert_eq!(
            workshop.with_library("./markers names").report().calls(),
            expected,
            "{compiler}"
        );

        let arguments = workshop.with_library("./markers arguments");
        assert_eq!(
            [arguments.run().printed("effects"), arguments.recorded().run().printed("effects")],
            [["0"], ["8"]],
            "{compiler}"
        );
    }
}

#[test]
fn scopes_end_on_exceptions_and_methods_are_named_by_their_class() {
    let workshop = Workshop::new();
    for compiler in ["g++", "clang++"].into_iter().filter(|compiler| installed(compiler)) {
        workshop.sh(&format!("{compiler} -std=c++11 -O2 {STRICT} -Wold-style-cast -Wzero-as-null-pointer-constant -Wmissing-declarations $C/scopes.cpp -o scopes -ldl"));
        let methods = [
            "Csr::Csr",
            "Csr::convert",
            "Csr::operator()",
            "Csr::operator<",
            "Csr::spmv",
            "Csr::~Csr",
            "fails",
            "fails/inner",
            "plain",
        ];
        let expected: Vec<_> = methods
            .iter()
            .map(|name| format!("{name} 2"))
            .chain(["static initialiser 1".into()])
            .collect();
        assert_eq!(workshop.with_library("./scopes").report().calls(), expected, "{compiler}");
    }
}

#[test]
fn the_real_libroctx64_gets_the_exact_sequence() {
    let workshop = markers();
    for subject in both_ways(&workshop, "tree") {
        let Some(subject) = workshop.traced(subject.env("MYLIB_ROCTX", "1")) else { return };
        let outcome = subject.run();
        let expected = [
            "push solve",
            "start upload",
            "push spmv",
            "pop",
            "push spmv",
            "pop",
            "push gemm 2x3",
            "push 100%",
            "pop",
            "pop",
            "push old style",
            "mark converged",
            "pop",
            "stop",
            "pop",
        ];
        assert_eq!((outcome.printed("roctx"), outcome.stderr.as_str()), (expected.into(), ""));
    }
}

#[test]
fn the_header_alone_searches_for_roctx_as_the_crate_does() {
    let workshop = markers();
    workshop.sh("mkdir lib");
    let sdk = crate::harness::double("roctx.c", workshop.path("lib/librocprofiler-sdk-roctx.so.1"));
    let subject = workshop.subject("./markers styles").on();
    for (variable, value) in [
        ("ROCM_PATH", workshop.path("")),
        ("LD_LIBRARY_PATH", workshop.path("lib")),
        ("RANGEMARK_ROCTX_LIBRARY", sdk),
    ] {
        assert_eq!(subject.env(variable, value).run().printed("double").len(), 6, "{variable}");
    }
    let Some(preloaded) = workshop.traced(subject.env("ROCM_PATH", workshop.path(""))) else {
        return;
    };
    let outcome = preloaded.run();
    assert_eq!([outcome.printed("roctx").len(), outcome.printed("double").len()], [6, 0]);
}

#[test]
fn the_real_nsys_gets_names_domains_colours_and_categories() {
    let workshop = markers();
    let Some(nsys) = launcher(&["-f", "true"]) else { return };
    for subject in both_ways(&workshop, "styles tree") {
        assert!(!subject.env("MYLIB_ROCTX", "1").under(&nsys).run().stderr.contains("rangemark:"));
        let events = events(&workshop.path(""));
        let seen: Vec<_> = events
            .iter()
            .map(|event| (&*event.domain, &*event.name, event.is_registered, event.style))
            .collect();
        let plain = |name, is_registered| ("mylib", name, is_registered, (None, None));
        let expected = [
            ("eager", "by domain", true, (Some(0xFF76_B900), Some(3))),
            ("mylib", "by scope", true, (Some(0xFFFF_0000), Some(7))),
            ("eager", "by push", true, (Some(0xFF00_00FF), None)),
            plain("solve", true),
            plain("upload", true),
            plain("spmv", true),
            plain("spmv", true),
            plain("gemm 2x3", false),
            plain("100%", false),
            plain("old style", true),
            plain("converged", true),
        ];
        assert_eq!(seen, expected);
        assert!(
            events[4..10].iter().all(|inner| inner.end.is_some() && inner.end <= events[3].end)
        );
    }
}

#[test]
fn push_and_pop_stay_paired_when_the_switch_flips() {
    let workshop = markers();
    let report = workshop.with_library("./markers flips").report();
    assert_eq!(report.calls(), ["outer 1", "outer/inner 1", "outer/inner/began on 1"]);
    assert_eq!(
        (report.marks(), &report.0["anomalies"]),
        (vec!["outer/in outer 1".into(), "outside 1".into()], &json!({"end_without_begin": 1}))
    );

    let late = workshop.with_library("./markers late").env("MYLIB_ROCTX", "0").report();
    assert_eq!(
        (late.calls(), late.marks()),
        (vec!["heard 1".into(), "scope 1".into()], vec!["scope/in scope 1".into()])
    );
    assert_eq!(late.0["anomalies"], json!({}));
    if let Some(header_alone) = workshop.traced(workshop.subject("./markers late")) {
        assert_eq!(
            header_alone.run().printed("roctx"),
            ["push heard", "pop", "push scope", "mark in scope", "pop"]
        );
    }

    for subject in both_ways(&workshop, "flips deep") {
        let Some(subject) = workshop.traced(subject.on()) else { return };
        let flips = [
            "push outer",
            "push inner",
            "push began on",
            "pop",
            "pop",
            "mark in outer",
            "pop",
            "mark outside",
        ];
        assert_eq!(
            subject.run().printed("roctx"),
            [&flips[..], &["push deep"; 200], &["pop"; 200]].concat()
        );
    }
}

#[test]
fn the_variables_mean_what_they_do_in_rust() {
    let workshop = markers();
    let subject = workshop.subject("./markers state");
    crate::switch::assert_switch_values(&subject);
    for (list, state) in
        [("all", "1 1"), (" x, mylib ,", "1 1"), ("my,lib", "0 0"), ("mylibs", "0 0"), ("", "0 0")]
    {
        assert_eq!(
            subject.env("RANGEMARK_DOMAINS", list).run().printed("state"),
            [state],
            "{list}"
        );
    }
    assert_eq!(
        workshop.subject("./markers enable state").env("MYLIB_ROCTX", "0").run().printed("state"),
        ["1 1"]
    );
    assert!(
        subject
            .on()
            .env("RANGEMARK_LEVEL", "high")
            .run()
            .message()
            .contains("RANGEMARK_LEVEL=\"high\" is not a level")
    );
}

#[test]
fn a_domain_can_be_on_whenever_a_profiler_is_attached() {
    let workshop = markers();
    let subject = workshop.subject("./markers eager state");
    let states = |subject: Subject| subject.run().printed("state").join(" ");
    assert_eq!(states(subject.clone()), "0 0 0");
    for variable in ["NVTX_INJECTION64_PATH", "ROCP_TOOL_LIBRARIES", "RANGEMARK_OUTPUT"] {
        let attached = subject.env(variable, "tool");
        assert_eq!(states(attached.env("EAGER_ROCTX", "0")), "0 0 0");
        assert_eq!(states(attached.env("RANGEMARK_DOMAINS", "mylib")), "0 1 1");
        assert_eq!(states(attached), "1 0 0");
    }
}

#[test]
fn with_no_listener_the_program_runs_and_prints_one_hint() {
    let workshop = markers();
    let subject = workshop.subject("./markers tree styles");
    assert_eq!(subject.run().stderr, "");
    assert!(subject.recorded().run().message().contains("needs librangemark.so"));
    assert!(
        subject
            .recorded()
            .env("RANGEMARK_LIBRARY", "/no/such.so")
            .run()
            .message()
            .contains("cannot use RANGEMARK_LIBRARY: /no/such.so")
    );
    if !crate::host::has_rocm() {
        for subject in both_ways(&workshop, "tree styles") {
            assert!(
                subject
                    .on()
                    .run()
                    .message()
                    .starts_with("rangemark: ranges of \"mylib\" are on, but nothing listens")
            );
        }
    }
}

#[test]
fn rangemark_off_leaves_the_toggles_and_nothing_else() {
    let workshop = Workshop::new();
    for compiler in ["gcc -std=c99", "g++ -x c++ -std=c++11"] {
        let symbols = workshop.sh(&format!(
            "{compiler} {STRICT} -DRANGEMARK_OFF $C/markers.c -o markers -pthread; nm markers"
        ));
        assert!(
            symbols.contains("T mylib_enable_roctx")
                && !symbols.contains("rangemark")
                && !symbols.contains("dlopen"),
            "{symbols}"
        );
        let outcome =
            workshop.with_library("./markers enable tree arguments state").recorded().run();
        assert_eq!(
            (outcome.stdout.as_str(), outcome.recordings().exists()),
            ("effects: 0\nstate: 0 0\n", false)
        );
    }
}

#[test]
fn the_c_clients_are_clean_under_address_sanitizer_and_valgrind() {
    let workshop = markers();
    crate::c::api::link_api(&workshop, "");
    let steps = "tree styles flips deep enable fields names";
    let check = |launcher: &str| {
        let (markers, api) = (format!("{launcher} ./markers {steps}"), format!("{launcher} ./api"));
        assert_eq!(workshop.with_library(&markers).counting("cpu:time").run().stderr, "");
        assert_eq!(workshop.with_library(&api).recorded().run().stderr, "");
        if let Some(header_alone) = workshop.traced(workshop.subject(&markers).on()) {
            assert_eq!(
                header_alone.env("ASAN_OPTIONS", "verify_asan_link_order=0").run().stderr,
                ""
            );
        }
    };
    if installed("valgrind") {
        check(
            "valgrind -q --error-exitcode=9 --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite",
        );
    }
    let sanitize = "-fsanitize=address,undefined -fno-sanitize-recover=all -g";
    workshop.sh(&format!("gcc {sanitize} $C/markers.c -o markers -ldl -pthread"));
    crate::c::api::link_api(&workshop, sanitize);
    check("");
}

#[test]
fn markers_keep_the_floating_point_flags_and_a_name_has_each_of_its_lines() {
    let workshop = Workshop::new();
    workshop.sh(&format!("gcc -DRANGEMARK_OFF -fopenmp {STRICT} $C/numerics.c -o off -lm"));
    workshop.sh(&format!("gcc -fopenmp {STRICT} $C/numerics.c -o numerics -ldl -lm"));
    for (variable, value) in [("LIMIT", "1G"), ("LIMIT", "0"), ("KEEP", "last")] {
        let subject = workshop.with_library("./numerics");
        let report = subject.env(&format!("RANGEMARK_TRACE_{variable}"), value).report();
        assert_eq!(report.calls(), ["scale 10", "scale/scale 10"]);
    }
    let outcome = workshop.with_library("./numerics").recorded().run();
    let line = format!(
        "rangemark report {} --flat --columns source --format csv",
        outcome.recordings().display()
    );
    let table = crate::harness::Shell::new().output(&line);
    assert!(table.contains("numerics.c:18 or ") && table.contains("numerics.c:10"), "{table}");
}

#[test]
fn a_class_that_converts_to_a_number_keeps_its_fraction() {
    let workshop = Workshop::new();
    for compiler in ["g++", "clang++"].into_iter().filter(|compiler| installed(compiler)) {
        workshop.sh(&format!("{compiler} -std=c++11 {STRICT} $C/numbers.cpp -o numbers -ldl"));
        let outcome = workshop.with_library("./numbers").recorded().run();
        let report = crate::harness::Shell::new()
            .report(&format!("{} --slowest 1", outcome.recordings().display()));
        assert_eq!(
            report.0["slowest"][0]["fields"],
            json!({"half": 0.75, "layout": 3, "ratio": 0.5, "is_last": 1})
        );
    }
}

#[test]
fn without_attach_a_library_imports_nothing_to_start_a_thread_or_map_code() {
    let workshop = Workshop::new();
    let imports = |flag| {
        workshop.sh(&format!(
        "gcc {flag} {STRICT} -shared -fPIC $C/numerics.c -Wno-unknown-pragmas -o a.so && nm -u a.so | grep -cE 'mprotect|pthread_create|process_vm' || :"
    ))
    };
    assert_eq!(["", "-DRANGEMARK_NO_ATTACH"].map(imports), ["3\n", "0\n"]);
}
