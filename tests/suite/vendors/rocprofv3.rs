//! Reading rocprofv3's CSV and JSON files.

use super::{public_files, times};
use crate::harness::{Report, Shell};
use serde_json::json;

const MARKERS: &str = include_str!("../../fixtures/rocprofv3/7_marker_api_trace.csv");
const FIXTURE: &str = "$ROOT/tests/fixtures/rocprofv3";

/// What the run of the fixtures has to give, from any kind of file.
#[track_caller]
pub fn check_the_fixtures_report(report: &Report) {
    let expected = [
        "solve 1 200 75 107",
        "solve/b 1 115 115 0",
        "solve/a, \"first\"; é 1 10 10 100",
        "upload 1 25 25 0",
        "b 1 5 5 0",
    ];
    assert_eq!(times(report), expected);
    assert_eq!(report.marks(), ["solve/converged 1"]);
    let waves = |row: &serde_json::Value| row["counters"]["rocprofiler:SQ_WAVES"]["total"].as_f64();
    let (rows, outside) = (&report.0["ranges"], &report.0["outside"]);
    assert_eq!(
        [&rows[0], &rows[1], &rows[2], outside].map(waves),
        [16.5, 0.0, 16.5, 9.0].map(Some)
    );
    assert_eq!((&outside["gpu_ns"], &report.0["anomalies"]), (&json!(9), &json!({})));
}

#[test]
fn kernels_and_counters_go_to_the_range_that_launched_them_whatever_the_files_are_called() {
    let shell = Shell::new();
    check_the_fixtures_report(&shell.report(FIXTURE));
    shell.output(&format!("mkdir r; n=9; for f in {FIXTURE}/*; do cp $f r/$((n-=1)).txt; done"));
    check_the_fixtures_report(&shell.report("r/*"));
}

#[test]
fn the_json_gives_the_same_report_and_nothing_of_its_metadata() {
    let (shell, file) = (Shell::new(), format!("{FIXTURE}.json"));
    check_the_fixtures_report(&shell.report(&file));
    let written =
        shell.output(&format!("for f in html json; do rangemark report {file} --format $f; done"));
    assert!(!written.contains("SECRET"));
    let error =
        shell.error(&format!("sed '/_Z4latev/s/11/12/' {file} > a.json; rangemark report a.json"));
    assert!(error.contains("a.json") && error.contains("names kernel 11"), "{error}");
}

#[test]
fn agents_may_be_numbered_by_their_kind() {
    let shell = Shell::new();
    shell.output(&format!("cp -r {FIXTURE} r; sed -i 's/Agent 4/GPU 0/; s/Agent 0/CPU 0/' r/*"));
    check_the_fixtures_report(&shell.report("r"));
}

#[test]
fn files_that_a_spreadsheet_saved_again_read_the_same() {
    let shell = Shell::new();
    for (delimiter, title) in [(b',', ""), (b';', "Run of Monday;;\r\n\r\n"), (b'\t', "\r\n")] {
        for file in
            crate::harness::repository().join("tests/fixtures/rocprofv3").read_dir().unwrap()
        {
            let path = file.unwrap().path();
            let valid =
                std::fs::read_to_string(&path).unwrap().replace("\"first\"", "\"\"first\"\"");
            let mut writer = csv::WriterBuilder::new();
            let writer = writer.delimiter(delimiter).terminator(csv::Terminator::CRLF);
            let mut writer = writer.from_writer(Vec::from(format!("\u{feff}{title}")));
            for row in
                csv::ReaderBuilder::new().has_headers(false).from_reader(valid.as_bytes()).records()
            {
                let (row, point) = (row.unwrap(), if delimiter == b';' { "," } else { "." });
                writer.write_record(row.iter().map(|cell| cell.replace('.', point))).unwrap();
                writer.write_record(row.iter().map(|_| "")).unwrap();
            }
            let mut bytes = writer.into_inner().unwrap();
            if delimiter == b'\t' {
                bytes = str::from_utf8(&bytes)
                    .unwrap()
                    .encode_utf16()
                    .flat_map(u16::to_le_bytes)
                    .collect();
            }
            shell.write(&format!("saved/{}", path.file_name().unwrap().display()), bytes);
        }
        check_the_fixtures_report(&shell.report("saved"));
    }
}

#[test]
fn lines_may_end_in_a_carriage_return_alone() {
    let shell = Shell::new();
    for (start, end) in [("", ""), ("\u{feff}Run of Monday\r\r", ""), ("", "\n")] {
        for file in
            crate::harness::repository().join("tests/fixtures/rocprofv3").read_dir().unwrap()
        {
            let path = file.unwrap().path();
            let text = std::fs::read_to_string(&path).unwrap().replace('\n', "\r");
            let name = format!("saved/{}", path.file_name().unwrap().display());
            shell.write(&name, format!("{start}{text}{end}"));
        }
        check_the_fixtures_report(&shell.report("saved"));
    }
    shell.write("m.csv", MARKERS.replace('\n', "\r").replace(",7,7,4,", ",7,x,4,"));
    assert!(shell.error("rangemark report m.csv").contains("m.csv, line 4: Thread_Id"));
}

#[test]
fn a_bad_row_is_named_by_file_and_line() {
    let shell = Shell::new();
    for (from, to, message) in [
        (
            "1520113899000115",
            "1.2E+15",
            "line 4: a spreadsheet has rounded Start_Timestamp to 1.2E+15",
        ),
        ("1520113899000115", "1,52E+15", "line 4: the row does not have the 7 columns"),
        (",7,7,4,", ",7,x,4,", "line 4: Thread_Id is \"x\", which is not a whole number"),
        ("1520113899000230", "1", "line 4: it ends before it starts"),
        (",1520113899000105\n", "", "line 7: the row does not have the 7 columns"),
        ("\"Thread_Id\"", "\"Thread\"", "line 1: the header lacks Thread_Id"),
    ] {
        shell.write("m.csv", MARKERS.replace(from, to));
        let error = shell.error("rangemark report m.csv");
        assert!(error.contains(&format!("cannot read m.csv, {message}")), "{error}");
    }
}

#[test]
fn a_counter_that_may_be_a_ratio_is_not_added_up() {
    let shell = Shell::new();
    shell.output(&format!(
        "cp -r {FIXTURE} r; sed -i 's/SQ_WAVES/L2CacheHit/' r/*counter*; sed -i 's/000300,/000103,/' r/*hip*"
    ));
    assert!(shell.report("r").row("solve").unavailable("rocprofiler:L2CacheHit").contains("add"));
}

#[test]
fn every_public_file_reads_with_all_its_rows() {
    let Some(data) = public_files() else { return };
    let files =
        data.read_dir().unwrap().flat_map(|release| release.unwrap().path().read_dir().unwrap());
    let mut count = 0;
    for path in files.map(|file| file.unwrap().path()) {
        let (report, text) = (Report::read(&path, None), std::fs::read_to_string(&path).unwrap());
        let sum = |list: &str, key: &str| -> u64 {
            report.0[list].as_array().unwrap().iter().map(|row| row[key].as_u64().unwrap()).sum()
        };
        let work =
            ["launches", "copies"].map(|key| report.0["outside"]["gpu"][key].as_u64().unwrap_or(0));
        let seen = sum("ranges", "calls") + sum("marks", "count") + sum("runtime_calls", "calls");
        let rows = text.lines().skip(1).filter(|line| !line.is_empty());
        let weight = |row: &str| match text.starts_with("\"Name\"") {
            true => row.split(',').nth(1).unwrap().parse().unwrap(),
            false => 1,
        };
        assert_eq!(seen + work[0] + work[1], rows.map(weight).sum::<u64>(), "{path:?}");
        count += 1;
    }
    assert!(count >= 23, "{count}");
    let markers = Report::read(&data.join("7.0/marker_api_trace.csv"), None);
    assert_eq!(markers.row("hipLaunchKernel/hipMemcpy").number("total_ns"), 1_342_308);
}

#[test]
fn a_counter_whose_sum_is_no_number_is_unavailable_also_in_totals() {
    let shell = Shell::new();
    shell.output("cp -r $ROOT/tests/fixtures/rocprofv3 run; sed -Ei 's/,(16.5|9.0)0*,/,1e308,/' run/*counter*");
    shell.output(
        "sed -i 's/^9,/3,/' run/*counter*; sed -i 's/\"late()\",9,/\"late()\",3,/' run/*kernel*",
    );
    shell.output("rangemark export run --format totals -o run.rmt");
    for input in ["run", "run.rmt"] {
        let report = shell.report(input);
        assert_eq!(report.row("solve").0["gpu"]["launches"], 2);
        let counter = &report.row("solve").0["counters"]["rocprofiler:SQ_WAVES"];
        assert_eq!(counter["basis"], "unavailable", "{counter}");
    }
}
