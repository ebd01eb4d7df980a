//! The flat view, kernels, columns, single calls, threads and ranks.

use super::{launched, listed, ranges, trace, with_steps};
use crate::GPU_DOMAIN;
use crate::harness::{Shell, sleep_ms, steps, subject};
use rangemark::range;
use serde_json::json;

#[test]
fn rows_are_chosen_by_subtree_and_sorted_by_any_column() {
    let shell = with_steps();
    for (options, expected) in [
        ("--flat", &["step 3 1200000 123000", "f 5 230000 120000"][..]),
        ("--flat --sort calls", &["f 5 230000 120000", "step 3 1200000 123000"]),
        ("--flat --sort gpu_self --top 1", &["f 5 230000 120000"]),
        ("--flat --within step", &["step 3 1200000 123000", "f 3 180000 120000"]),
        ("--exclude STEP", &["f 1 50000 0", "f/f 1 20000 0"]),
        ("--within step --exclude f", &["step 3 1200000 123000"]),
        ("--within step --skip 1", &["step 2 300000 32000", "step/f 2 120000 30000"]),
        ("--from 2ms", &["step 1 200000 21000", "step/f 1 60000 20000"]),
    ] {
        let report = shell.report(&format!("a.json {options}"));
        assert_eq!(ranges(&report, "calls total_ns gpu_ns"), expected, "{options}");
    }
}

#[test]
fn a_column_has_one_value_in_the_table_the_csv_the_json_and_an_expression() {
    let (shell, options) = (with_steps(), "a.json --name step --derive 'tail = p99_ns / p50_ns'");
    let [table, csv] = ["table", "csv"].map(|format| {
        shell.output(&format!(
            "rangemark report {options} --columns median,p99,tail --format {format}"
        ))
    });
    let words = Vec::from_iter(table.split_whitespace().take(10)).join(" ");
    assert_eq!(words, "range median p99 tail step 200 µs 900 µs 4.50");
    assert!(
        csv.starts_with(
            "path,name,domain,depth,p50_ns,p99_ns,tail\nstep,step,pytorch,0,200000,900000,4.5\n"
        ),
        "{csv}"
    );
    let report = shell.report(options);
    assert_eq!(ranges(&report, "p50_ns p99_ns counters/tail/total"), ["step 200000 900000 4.5"]);
}

#[test]
fn kernels_have_a_list_which_a_run_without_ranges_opens_on() {
    let shell = with_steps();
    for (options, expected) in [
        ("", &["gemm 3 120000", "norm 3 3000"][..]),
        ("--within f", &["gemm 3 120000"]),
        ("--name NOR --skip 1 --within step", &["norm 2 2000"]),
    ] {
        let report = shell.report(&format!("a.json --kernels {options}"));
        assert_eq!(listed(&report.0["kernels"], "launches gpu_ns"), expected, "{options}");
    }
    shell.write("bare.json", trace([launched("gemm", 0, 1.0), launched("norm", 9, 3.0)].concat()));
    assert_eq!(
        listed(&shell.report("bare.json").0["kernels"], "gpu_ns"),
        ["norm 3000", "gemm 1000"]
    );
    let table = shell.output("rangemark report bare.json");
    assert!(
        table.starts_with("kernel") && table.contains("busy for 4.00 µs of 12.0 µs, 33.3%"),
        "{table}"
    );
}

#[test]
fn slow_calls_among_many_quick_ones_keep_their_own_fields() {
    let outcome = subject(|| {
        for row in 1..=30_000_i64 {
            let _row = range!(GPU_DOMAIN, "row"; row, flops = 2 * row, scale = 0.5);
            drop(range!(GPU_DOMAIN, "quick"; back = -row));
            let _slow = match row % 2 {
                0 => range!(GPU_DOMAIN, "slow"; row),
                _ => range!(GPU_DOMAIN, "slow"; kind = "odd", row),
            };
            sleep_ms(u64::from(row % 2_999 == 0));
        }
    })
    .recorded()
    .run();
    let directory = outcome.recordings();
    let report = Shell::new().report(&format!("{} --slowest 200", directory.display()));
    let calls = report.0["slowest"].as_array().unwrap();
    assert_eq!(calls.len(), 200);
    for call in calls {
        let row = call["call"].as_i64().unwrap();
        let expected = match &*crate::harness::Row(call).path() {
            "row" => json!({"row": row, "flops": 2 * row, "scale": 0.5}),
            "row/quick" => json!({"back": -row}),
            _ if row % 2 == 0 => json!({"row": row}),
            _ => json!({"kind": "odd", "row": row}),
        };
        assert_eq!(call["fields"], expected, "{call}");
    }
    assert_eq!(report.0["ranges"], outcome.report().0["ranges"]);
}

#[test]
fn a_slow_call_has_its_number_fields_and_source_and_sums_have_no_percentiles() {
    let subject = subject(|| {
        for row in 1..=9 {
            let _row = (range!(GPU_DOMAIN, "row"; row), println!("line: {}", line!()));
            sleep_ms(if row == 6 { 500 } else { 0 });
        }
        steps(100_000);
    });
    let shell = Shell::new();
    let [whole, cut] =
        ["1T", "300K"].map(|limit| subject.recorded().env("RANGEMARK_TRACE_LIMIT", limit).run());
    for (outcome, is_cut) in [(&whole, false), (&cut, true)] {
        let report = shell.report(&format!("{} --slowest 1", outcome.recordings().display()));
        assert_eq!(listed(&report.0["slowest"], "call fields"), [r#"row 6 {"row":6}"#]);
        let (source, step) = (&report.row("row").0["source"], report.row("step").0);
        assert!(
            source["file"] == file!()
                && source["line"].as_u64() == outcome.printed("line")[0].parse().ok()
        );
        assert_eq!(report.0["timeline_only"] == true, is_cut);
        assert!(step["calls"] == 100_000 && step["mean_ns"].is_u64(), "{step}");
        assert_eq!([step["p50_ns"].is_null(), step["threads"].is_null()], [is_cut; 2]);
        assert_eq!(step["reasons"]["p50_ns"].is_string(), is_cut);
    }
    let table =
        shell.output(&format!("rangemark report {} --from 1ns", cut.recordings().display()));
    assert!(table.contains("have no times"), "{table}");

    shell.output(&format!(
        "rangemark export {} --format totals -o a.rmt",
        whole.recordings().display()
    ));
    assert_eq!(shell.report("a.rmt").0["ranges"], whole.report().0["ranges"]);
    assert!(shell.error("rangemark report a.rmt --slowest 1").contains("no single calls"));
}

#[test]
fn totals_split_by_thread_and_by_rank() {
    let shell = with_steps();
    let report = shell.report("a.json --flat --name f --by thread");
    assert_eq!(ranges(&report, "by/thread total_ns gpu_ns"), ["f 7 180000 120000", "f 8 50000 0"]);
    for rank in 0..2 {
        let events = [super::operator("step", 7, 0.0, 10.0 + 20.0 * f64::from(rank))];
        let trace =
            json!({"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events});
        shell.write(&format!("job/{rank}.json"), trace.to_string());
    }
    assert_eq!(
        ranges(&shell.report("job --by rank"), "by/rank total_ns"),
        ["step 0 10000", "step 1 30000"]
    );
    assert_eq!(ranges(&shell.report("job"), "ranks/mean_ns ranks/slowest"), ["step 20000 1"]);
}

#[test]
fn a_question_that_has_no_answer_names_the_cause() {
    let shell = with_steps();
    for (options, cause) in [
        ("--sort totl", "did you mean total"),
        ("--columns calls,p95", "did you mean p9"),
        ("--kernels --sort waiting", "there are gpu, share, launches"),
        ("--from 2ms --to 1ms", "the window is empty"),
        ("--from 1s", "no call began in the window"),
        ("--skip 3", "leaves no call"),
        ("--by rank", "no process has a rank"),
        ("--rename '(=x'", "bad pattern"),
        ("--rename step", "write a pattern, = and what replaces it"),
        ("--from 5", "with its unit"),
    ] {
        let (code, stdout, stderr) = shell.run(&format!("rangemark report a.json {options}"));
        assert!(code != 0 && stdout.is_empty() && stderr.contains(cause), "{options}: {stderr}");
    }
}
