//! What the table, the JSON and the CSV show.

use crate::GPU_DOMAIN;
use crate::harness::{Report, golden, subject, written};
use rangemark::range;
use rangemark_analysis::Format;
use serde_json::json;

#[test]
fn the_golden_recordings_table_is_as_kept() {
    assert_eq!(written(&golden(), Some("nnz"), Format::Table), include_str!("../fixtures/v1.txt"));
}

#[test]
fn the_csv_has_the_jsons_numbers() {
    let report = Report::read(&golden(), Some("nnz"));
    let csv = written(&golden(), Some("nnz"), Format::Csv);
    let records: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(records.len(), report.rows().count());
    for (record, row) in records.iter().zip(report.rows()) {
        assert_eq!(record["path"].replace(" / ", "/"), row.path());
        let faults = &row.0["counters"]["cpu:page_faults"];
        let plain = ["calls", "open", "total_ns", "self_ns", "min_ns", "max_ns"]
            .map(|key| (key, &row.0[key]));
        let nested = [
            ("by nnz", &row.0["by"]["nnz"]),
            ("flops", &row.0["flops"]["total"]),
            ("bytes", &row.0["bytes"]["total"]),
            ("cpu:page_faults", &faults["total"]),
            ("cpu:page_faults self", &faults["self"]),
        ];
        for (column, value) in plain.into_iter().chain(nested) {
            assert_eq!(record[column].parse().ok(), value.as_f64(), "{column} of {row:?}");
        }
        assert_eq!(record["cpu:page_faults basis"], faults["basis"]);
    }
}

#[test]
fn a_rate_is_over_the_time_of_the_calls_that_have_the_field() {
    let outcome = subject(|| {
        drop(range!(GPU_DOMAIN, "copy"; bytes = u64::MAX, flops = 0.5, timed = true));
        drop(range!(GPU_DOMAIN, "copy"; bytes = 1, flops = 1, timed = true));
        let _without = range!(GPU_DOMAIN, "copy"; bytes = "many");
        crate::harness::sleep_ms(5);
    })
    .recorded()
    .run();
    let ns = Report::read(&outcome.recordings(), Some("timed")).row("copy").number("total_ns");
    let report = outcome.report();
    assert_eq!(report.row("copy").0["flops"]["total"], 1.5);
    assert!(
        (report.row("copy").0["flops"]["per_second"].as_f64().unwrap() * ns as f64 / 1.5e9 - 1.0)
            .abs()
            < 1e-9
    );
    assert!(
        written(&outcome.recordings(), None, Format::Json)
            .contains("\"total\": 18446744073709551616,")
    );
}

#[test]
fn a_field_splits_totals_only_when_asked() {
    let outcome = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        for n in [100, -2, 9, 100] {
            let _gemm = range!(GPU_DOMAIN, "gemm"; n);
            let _pack = range!(GPU_DOMAIN, "pack");
        }
        drop(range!(GPU_DOMAIN, "gemm"; n = 9u8));
        drop(range!(GPU_DOMAIN, "gemm"; n = "=auto"));
        drop(range!(GPU_DOMAIN, "gemm"));
    })
    .recorded()
    .run();
    let (whole, split) = (outcome.report(), Report::read(&outcome.recordings(), Some("n")));
    assert_eq!(whole.calls(), ["solve 1", "solve/gemm 7", "solve/gemm/pack 4"]);
    let parts: Vec<_> = split.rows().filter(|row| row.path() == "solve/gemm").collect();
    let values: Vec<_> =
        parts.iter().map(|row| json!([row.0["by"]["n"], row.0["calls"]])).collect();
    assert_eq!(json!(values), json!([[-2, 1], [9, 2], [100, 2], ["=auto", 1], [null, 1]]));
    assert_eq!(
        parts.iter().map(|row| row.number("total_ns")).sum::<u64>(),
        whole.row("solve/gemm").number("total_ns")
    );
    assert!(written(&outcome.recordings(), Some("n"), Format::Csv).contains(",'=auto,"));
}

#[test]
fn the_table_fits_100_columns_and_loses_nothing() {
    fn nest(depth: usize) {
        let _level = range!(GPU_DOMAIN, "{}", "long::name::".repeat(depth); flops = 1, bytes = 1);
        if depth < 14 {
            nest(depth + 1);
        }
    }
    let counters =
        ["cpu:time", "cpu:page_faults", "cpu:context_switches", "cpu:cycles", "cpu:instructions"];
    let outcome = subject(|| nest(1)).counting(&counters.join(",")).run();
    let table = written(&outcome.recordings(), None, Format::Table);
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
    assert!(
        counters.iter().chain(&["FLOP/s", "B/s", "share"]).all(|heading| table.contains(heading)),
        "{table}"
    );
    let first_table = table.split("\n\n").next().unwrap();
    assert_eq!(
        first_table.lines().skip(1).collect::<String>().matches(':').count(),
        4 * (1..=14).sum::<usize>()
    );
}

#[test]
fn processes_merge_and_a_counter_that_some_lack_has_no_total() {
    let subject = subject(|| drop(range!(GPU_DOMAIN, "solve")));
    let with = subject.counting("cpu:time").env("PMI_RANK", "1").run();
    subject.on().env("RANGEMARK_OUTPUT", with.recordings()).run();
    let report = with.report();
    assert_eq!(report.calls(), ["solve 2"]);
    assert!(report.row("solve").unavailable("cpu:time").starts_with("not collected"));
    assert!(report.0["processes"].as_array().unwrap().iter().any(|process| process["rank"] == 1));
}
