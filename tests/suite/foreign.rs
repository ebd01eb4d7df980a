//! `rangemark run --foreign`, with AMD's libroctx64, NVIDIA's header and PyPI's `nvtx`.

use crate::GPU_DOMAIN;
use crate::gpu::messages;
use crate::harness::{
    Outcome, Report, STRICT, Shell, Subject, Workshop, fetched, installed, program, subject,
};
use rangemark::{mark, range, start};
use serde_json::json;

/// Runs a command line of the workshop under `rangemark run`, and reads what it recorded.
fn run(
    workshop: &Workshop,
    options: &str,
    prepare: impl Fn(Subject) -> Subject,
) -> (Outcome, Report) {
    workshop.sh("rm -rf out");
    let line = format!("{} run -o out {options}", program("rangemark").display());
    (prepare(workshop.subject(&line)).run_to_any_end(), Report::read(&workshop.path("out"), None))
}

/// `plain` and `marked` are linked to the real libroctx64, and so is the library `local.so`.
fn with_roctx() -> Option<Workshop> {
    let (workshop, real) = (Workshop::new(), fetched("roctx/libroctx64.so.4")?);
    let (real, folder) = (real.display(), real.parent().unwrap().display());
    workshop.sh(&format!(
        "build() {{ cc {STRICT} $C/foreign_roctx.c \"$@\" {real} -Wl,-rpath,{folder} -ldl; }}
         build -o plain; build -DMARKED -o marked; build -shared -fPIC -o local.so"
    ));
    Some(workshop)
}

const PLAIN: [&str; 3] = ["solve 1", "solve/spmv 2", "solve/upload 1"];

#[test]
fn roctx_calls_are_recorded_and_give_what_they_gave_before() {
    let Some(workshop) = with_roctx() else { return };
    let traced = |subject| workshop.traced(subject).unwrap();
    let (outcome, report) = run(&workshop, "--foreign ./plain", traced);
    assert_eq!(outcome.stdout, traced(workshop.subject("./plain")).run().stdout);
    assert_eq!(outcome.printed("result"), ["0", "1", "1", "1", "1", "1", "0", "-1"]);
    assert_eq!(
        (report.calls(), report.marks()),
        (PLAIN.map(Into::into).into(), vec!["solve/spmv/converged 2".into()])
    );
    assert!(report.rows().all(|row| row.0["domain"] == "roctx"));
    assert_eq!(report.0["anomalies"], json!({"end_without_begin": 1}));
}

#[test]
fn what_begins_between_a_pause_and_a_resume_is_left_out_on_every_thread() {
    let (workshop, Some(real)) = (Workshop::new(), fetched("roctx/libroctx64.so.4")) else {
        return;
    };
    let (real, folder) = (real.display(), real.parent().unwrap().display());
    workshop.sh(&format!(
        "cc {STRICT} -fPIC $C/paused.c -o paused {real} -Wl,-rpath,{folder} -ldl -pthread"
    ));
    for limit in ["1G", "0"] {
        let (outcome, report) = run(&workshop, "--foreign ./paused", |subject| {
            workshop.traced(subject.env("RANGEMARK_TRACE_LIMIT", limit)).unwrap()
        });
        let calls = [
            "main 1",
            "main/ends in the pause 1",
            "main/timed 1",
            "main/timed/started 1",
            "timed 1",
            "timed/started 1",
        ];
        assert_eq!(
            (report.calls(), &report.0["anomalies"]),
            (calls.map(Into::into).into(), &json!({}))
        );
        assert_eq!(report.marks(), ["main/timed/mark 1", "timed/mark 1"]);
        assert_eq!(outcome.printed("result"), ["0", "0"]);
        assert_eq!(
            outcome.printed("roctx").iter().filter(|&&call| call == "push warm-up").count(),
            2
        );
    }
}

#[test]
fn a_kokkos_programs_regions_loops_fences_and_copies_have_the_calls_of_its_source() {
    let (workshop, Some(include)) = (Workshop::new(), fetched("kokkos/include")) else { return };
    workshop.sh(&format!(
        "c++ -O1 -isystem {} $C/kokkos.cpp -o kokkos -ltrilinos_kokkoscore",
        include.display()
    ));
    let (outcome, report) = run(&workshop, "--foreign ./kokkos", |subject| subject);
    assert_eq!((outcome.status.code(), outcome.printed("sum")), (Some(0), vec!["501500"]));
    let calls = [
        "solve 1",
        "solve/halo 3",
        "solve/offsets 1",
        "solve/step 3",
        "solve/step/deep_copy Host to Host 3",
        "solve/step/fill 3",
        "solve/step/norm 3",
        "solve/wait 1",
    ];
    assert_eq!(
        (report.calls(), report.marks()),
        (calls.map(Into::into).into(), vec!["solve/converged 1".into()])
    );
    assert_eq!(report.row("solve/step/deep_copy Host to Host").0["bytes"]["total"], 24_000);
    assert!(
        report.rows().all(|row| row.0["domain"] == "kokkos") && report.0["anomalies"] == json!({})
    );
    assert_eq!(
        Report::read(&workshop.path("out"), Some("kind")).row("solve/step/norm").0["by"]["kind"],
        "parallel_reduce"
    );

    let line = "KOKKOS_TOOLS_LIBS=/other.so rangemark run --foreign sh -c 'echo $KOKKOS_TOOLS_LIBS$KOKKOS_PROFILE_LIBRARY'";
    let (_, stdout, stderr) = Shell::new().run(line);
    assert!(
        stdout == "/other.so\n" && stderr.contains("Kokkos takes one tool"),
        "{stdout}{stderr}"
    );
}

#[test]
fn our_ranges_and_foreign_ones_are_one_tree_and_each_reaches_roctx_once() {
    let Some(workshop) = with_roctx() else { return };
    let traced = |subject| workshop.traced(subject).unwrap();
    let (outcome, report) = run(&workshop, "--foreign ./marked", traced);
    let (without, own) = run(&workshop, "./marked", traced);
    assert_eq!(outcome.stdout, without.stdout);
    assert_eq!(outcome.printed("roctx").iter().filter(|&&call| call == "push ours").count(), 2);
    assert_eq!(own.calls(), ["ours 2", "ours/started 2"]);
    let all =
        ["solve 1", "solve/ours 2", "solve/ours/spmv 2", "solve/ours/started 2", "solve/upload 1"];
    assert_eq!((report.calls(), &report.0["dropped"]), (all.map(Into::into).into(), &json!(0)));

    let chosen = |subject: Subject| subject.env("RANGEMARK_DOMAINS", "mylib");
    assert_eq!(run(&workshop, "--foreign ./marked", chosen).1.calls(), own.calls());
    // With no recording there is a short cut to roctx, which foreign ranges must not take.
    let preload = program("librangemark_preload.so");
    let unrecorded =
        traced(workshop.subject(&format!("sh preloaded {} ./marked", preload.display())));
    workshop.sh("echo 'LD_PRELOAD=$1:$LD_PRELOAD exec $2' > preloaded");
    assert_eq!(unrecorded.on().run().stdout, without.stdout);
}

#[test]
fn a_roctx_that_came_with_a_library_opened_later_is_found() {
    let Some(workshop) = with_roctx().filter(|_| installed("python3")) else { return };
    workshop.sh("echo \"import ctypes; ctypes.CDLL('./local.so').main(1, None)\" > open.py");
    let (outcome, report) = run(&workshop, "--foreign python3 open.py", |subject| subject);
    assert_eq!(outcome.stdout, workshop.subject("./plain").run().stdout);
    assert_eq!(report.calls(), PLAIN);
}

#[test]
fn past_the_limits_foreign_ranges_are_counted_and_the_rest_stays_paired() {
    let Some(workshop) = with_roctx() else { return };
    let (outcome, report) = run(&workshop, "--foreign ./plain 100000", |subject| subject);
    assert!(outcome.status.success() && report.rows().all(|row| row.number("open") == 0));
    let calls: u64 = report.rows().map(|row| row.number("calls")).sum();
    assert_eq!(calls + report.0["dropped"].as_u64().unwrap(), 200_001);
    assert_eq!(
        (report.row("outer/open").number("calls"), &report.0["anomalies"]),
        (1 << 16, &json!({}))
    );
}

#[test]
fn every_kind_of_nvtx_call_is_recorded_with_its_domain_payload_and_counters() {
    let (workshop, Some(include)) = (Workshop::new(), fetched("nvtx-headers/include")) else {
        return;
    };
    workshop.sh(&format!(
        "build() {{ cc {STRICT} -isystem {} $C/foreign_nvtx.c \"$@\" -pthread -ldl; }}
         build -o nvtx; build -fsanitize=address -o sanitized",
        include.display()
    ));
    for (line, has_exact_faults) in [("./sanitized", false), ("./nvtx", true)] {
        let options = format!("--foreign --counters cpu:page_faults {line}");
        let (outcome, report) =
            run(&workshop, &options, |subject| subject.env("ASAN_OPTIONS", "detect_leaks=0"));
        assert_eq!(outcome.status.code(), Some(7), "{}", outcome.stderr);
        assert_eq!(outcome.stdout, workshop.subject("./nvtx").run_to_any_end().stdout);
        let rows = report.rows().filter(|row| row.number("calls") > 0);
        let mut rows = Vec::from_iter(rows.map(|row| {
            format!("{} {} {}", row.path(), row.0["domain"].as_str().unwrap(), row.0["calls"])
        }));
        rows.sort();
        let expected = [
            "outlives/(null) nvtx 1",
            "solve nvtx 1",
            "solve/download blas 1",
            "solve/gemm blas 3",
            "solve/outlives blas 1",
            "solve/upload nvtx 1",
            "solve/été nvtx 1",
        ];
        assert_eq!(rows, expected);
        assert_eq!(report.marks(), ["solve/été/converged 1"]);
        assert_eq!(report.0["anomalies"], json!({"end_without_begin": 1}));
        let (faults, _) = report.row("solve/gemm").exact("cpu:page_faults");
        // The first pop runs pages of code for the first time.
        assert!(faults >= 30 && (faults <= 36 || !has_exact_faults), "{faults}");
    }
    let split = Report::read(&workshop.path("out"), Some("payload"));
    let gemms = split.rows().filter(|row| row.path() == "solve/gemm");
    let gemms =
        Vec::from_iter(gemms.map(|row| (row.0["by"]["payload"].as_i64(), row.number("calls"))));
    assert_eq!(gemms, [(Some(-1), 1), (Some(64), 2)]);
}

#[test]
fn markers_of_the_payload_extension_are_named_by_their_message_or_schema() {
    let (workshop, Some(include)) = (Workshop::new(), fetched("nvtx-headers/include")) else {
        return;
    };
    workshop.sh(&format!(
        "cc {STRICT} -isystem {} $C/foreign_payloads.c -o payloads -ldl",
        include.display()
    ));
    let (outcome, report) = run(&workshop, "--foreign ./payloads", |subject| subject);
    assert!(outcome.status.success(), "{}", outcome.stderr);
    assert_eq!(report.calls(), ["step 1", "step/read 1", "step/upload 1"]);
    assert_eq!(report.marks(), ["step/(payload) 1", "step/rank 1"]);
}

#[test]
fn pythons_nvtx_package_is_recorded() {
    ["nvtx", "older"].into_iter().for_each(python_is_recorded_with);
}

fn python_is_recorded_with(release: &str) {
    let (workshop, Some(package)) =
        (Workshop::new(), fetched(&format!("python-nvtx/wheels-{release}")))
    else {
        return;
    };
    let script = "import nvtx
@nvtx.annotate('train', domain='model')
def train():
    for _ in range(3):
        with nvtx.annotate('step', color='red'):
            nvtx.mark('loss')
    nvtx.end_range(nvtx.start_range('save', domain='io'))
nvtx.push_range('main')
train()
nvtx.pop_range()";
    std::fs::write(workshop.path("train.py"), script).unwrap();
    let (outcome, report) =
        run(&workshop, "--foreign --counters cpu:time python3 train.py", |subject| {
            subject.env("PYTHONPATH", &package)
        });
    assert!(outcome.status.success() && messages(&outcome).is_empty(), "{}", outcome.stderr);
    assert_eq!(
        report.calls(),
        ["main 1", "main/train 1", "main/train/save 1", "main/train/step 3"]
    );
    assert_eq!(
        (report.marks(), &report.row("main/train").0["domain"]),
        (vec!["main/train/step/loss 3".into()], &json!("model"))
    );
    assert!(report.row("main").exact("cpu:time").0 > 0);
}

#[test]
fn a_program_with_only_our_ranges_has_the_same_report() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        drop((start!(GPU_DOMAIN, "upload"), range!(GPU_DOMAIN, "row {}", 1 + 1)));
        mark!(GPU_DOMAIN, "converged");
    });
    let launcher = [program("rangemark").to_str().unwrap(), "run", "-o", "out", "--foreign", "--"];
    let (own, subject) = (subject.report(), subject.under(&launcher));
    for subject in
        [subject.env("RANGEMARK_ROCTX_LIBRARY", program("librangemark_preload.so")), subject]
    {
        let report = subject.run().report();
        assert_eq!((report.calls(), report.marks()), (own.calls(), own.marks()));
        assert_eq!((&report.0["dropped"], &report.0["anomalies"]), (&json!(0), &json!({})));
    }
}

#[test]
fn another_tool_keeps_nvtx_and_a_library_that_cannot_be_preloaded_is_an_error() {
    let shell = Shell::new();
    let (code, stdout, stderr) = shell.run(
        "NVTX_INJECTION64_PATH=/other.so rangemark run --foreign printenv NVTX_INJECTION64_PATH",
    );
    assert!(
        (code, &*stdout) == (0, "/other.so\n") && stderr.contains("NVTX takes one tool"),
        "{stderr}"
    );
    let line = "RANGEMARK_LIBRARY='a place/librangemark.so' rangemark run --foreign true";
    assert!(shell.error(line).contains("needs librangemark-preload.so"));
    shell.write("a place/librangemark-preload.so", "");
    assert!(shell.error(line).contains("splits a path at spaces"));
}
