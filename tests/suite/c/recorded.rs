//! Programs whose recordings are easy to get wrong.

use crate::harness::{STRICT, Shell, Workshop, can_unshare, holds, installed, program};
use crate::viewers::perfetto::ask;
use serde_json::json;

fn shell() -> Shell {
    let shell = Shell::new();
    shell.output("cc -O2 -I$ROOT/ffi/include $ROOT/tests/c/recorded.c -o recorded -ldl -pthread");
    shell
}

#[test]
fn the_field_of_a_scope_whose_level_is_off_is_not_its_parents() {
    let shell = shell();
    for level in [1, 2] {
        shell.output(&format!("RANGEMARK_LEVEL={level} rangemark run -o {level} ./recorded level"));
        let expected = json!({"flops": {"total": 1_000_000}, "bytes": {"total": 8}});
        let report = shell.report(&level.to_string());
        assert!(
            holds(report.row("gemm").0, &expected) && report.rows().count() == level,
            "{report:?}"
        );
    }
}

#[test]
fn a_scope_takes_one_to_four_fields_of_any_type_on_each_route() {
    let shell = shell();
    for (index, variables) in
        ["", "RANGEMARK_TRACE_LIMIT=0", "RANGEMARK_TRACE_KEEP=last"].iter().enumerate()
    {
        shell.output(&format!("{variables} rangemark run -o {index} ./recorded fields"));
        let report = shell.report(&index.to_string());
        for (path, expected) in [
            ("gemm", json!({"flops": {"total": 12625.0}, "bytes": {"total": 5050}})),
            ("gemm/made", json!({"bytes": {"total": 5050}})),
            ("gemm/made/tile", json!({"flops": {"total": 700}, "bytes": {"total": 100}})),
        ] {
            assert!(holds(report.row(path).0, &expected), "{variables}: {:?}", report.row(path));
        }
    }
    let table = shell.output("rangemark report 0 --by kind --format csv");
    assert!(table.contains("column") && table.contains("row"), "{table}");
    assert!(shell.output("rangemark report 0 --by m").contains("-100"));
}

#[test]
fn coroutines_scopes_keep_their_own_fields_and_do_not_nest_in_each_other() {
    let shell = Shell::new();
    for compiler in
        ["g++", "g++ -O2", "clang++", "clang++ -O2"].into_iter().filter(|it| installed(it))
    {
        shell.output(&format!(
            "{compiler} -std=c++20 {STRICT} -I$ROOT/ffi/include $ROOT/tests/c/event_loop.cpp -o loop -ldl"
        ));
        for (in_flight, requests) in [(2, 10), (5000, 20_000)] {
            shell
                .output(&format!("rm -rf out; rangemark run -o out ./loop {in_flight} {requests}"));
            let (report, [gets, puts]) = (shell.report("out"), [7, 3].map(|it| requests / 10 * it));
            let calls = [format!("get {gets}"), format!("parse {puts}"), format!("put {puts}")];
            assert_eq!(report.calls(), calls, "{compiler}");
            let bytes =
                ["get", "put", "parse"].map(|path| report.row(path).0["bytes"]["total"].clone());
            assert_eq!(bytes, [100 * gets, puts, 5 * puts], "{compiler}");
        }
    }
}

#[test]
fn reading_a_threads_time_does_not_move_its_waits_into_an_empty_parent() {
    let shell = shell();
    shell.output("rangemark run -o out --counters cpu:time ./recorded shared_core");
    let report = shell.report("out");
    let [own, total] = ["self_ns", "total_ns"].map(|key| report.row("all").number(key));
    assert!(own * 4 < total, "{own} of {total}");
}

#[test]
fn a_thread_that_has_exited_is_not_stuck_and_a_process_that_closed_its_files_runs() {
    let shell = shell();
    for limit in ["1G", "0"] {
        shell.output(&format!(
            "rm -rf out; (until rangemark report out --open --format json >open 2>/dev/null && grep -q barrier open;
             do sleep 0.05; done) | RANGEMARK_TRACE_LIMIT={limit} timeout 60 rangemark run -o out ./recorded hang"
        ));
        let open: serde_json::Value = serde_json::from_str(&shell.output("cat open")).unwrap();
        let expected = json!([{"path": ["solve", "barrier"], "count": 1, "running": true}]);
        assert!(holds(&open["stacks"], &expected), "{limit}: {open}");
    }
}

#[test]
fn in_a_directory_that_cannot_be_mapped_a_kill_loses_nothing_and_open_ranges_show() {
    if !can_unshare("-rm") {
        return;
    }
    let (shell, library) = (shell(), program("librangemark.so").display());
    shell.write(
        "script",
        format!(
            "set -e; mkdir far; mount -t ramfs none far; mount -t tmpfs none /dev/shm; export RANGEMARK_LIBRARY={library}
             mkdir /dev/shm/rangemark-mirror-killed; touch /dev/shm/rangemark-mirror-killed/left.rmk
             rangemark run -o far/first ./recorded crash || true
             RANGEMARK_TRACE_LIMIT=0 rangemark run -o far/sums ./recorded crash || true
             (until rangemark report far/live --open 2>/dev/null | grep -q barrier; do sleep 0.1; done) |
               timeout 60 rangemark run -o far/live ./recorded hang
             cp -r far/* .; ls /dev/shm"
        ),
    );
    assert_eq!(shell.output("unshare -rm sh script"), "");
    for directory in ["first", "sums"] {
        let report = shell.report(directory);
        assert_eq!(report.calls(), ["serve 0+1", "serve/fatal 0+1", "serve/request 1000"]);
    }
    assert_eq!(shell.report("live").completeness(), [true]);
}

#[test]
fn the_latest_calls_tell_which_request_a_crash_was_in() {
    let workshop = Workshop::new();
    workshop.sh("cc -O2 $C/recorded.c -o recorded -ldl -pthread");
    let subject = workshop.with_library("./recorded crash").env("RANGEMARK_TRACE_KEEP", "last");
    let columns = "name, count(*), sum(extract_arg(arg_set_id, 'debug.id')), min(dur) < 0";
    let query = [(columns, "slice WHERE name != 'serve' GROUP BY name ORDER BY name")];
    let Some([calls]) = ask(&subject.recorded().run_to_any_end(), query) else { return };
    assert_eq!(calls, json!([["fatal", 1, 424_242, 1], ["request", 1000, 499_500, 0]]));
}

#[test]
fn the_latest_calls_of_many_short_threads_share_their_room() {
    let shell = shell();
    shell.output(
        "RANGEMARK_TRACE_KEEP=last RANGEMARK_TRACE_LIMIT=64M rangemark run -o out ./recorded churn",
    );
    let calls = shell.json("rangemark report out --name request --slowest 100000");
    assert_eq!(calls["slowest"].as_array().unwrap().len(), 30_000);
    assert!(shell.output("cat out/* | wc -c").trim().parse::<u32>().unwrap() < 4 << 20);
}
