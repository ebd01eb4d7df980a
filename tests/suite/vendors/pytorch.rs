//! The traces of PyTorch's profiler.

use super::times;
use crate::harness::Shell;
use crate::questions::listed;

const TRACE: &str = include_str!("../../fixtures/pytorch.json");

fn with_trace() -> Shell {
    let shell = Shell::new();
    shell.write("a.json", TRACE);
    shell
}

#[test]
fn kernels_copies_and_graphs_go_to_the_operator_that_launched_them() {
    let shell = with_trace();
    let report = shell.report("a.json");
    let expected = [
        "ProfilerStep 1 100000 79886 8500",
        "ProfilerStep/aten::linear 1 20114 0 5500",
        "ProfilerStep/aten::linear/aten::addmm 1 20114 20114 5500",
        "autograd \"é\" 1 10000 10000 4000",
    ];
    assert_eq!(times(&report), expected);
    assert_eq!(report.row("ProfilerStep").0["gpu"]["wait_ns"], 30_000);
    assert_eq!(report.row("autograd \"é\"").0["gpu"]["bytes_copied"], 4096);
    assert_eq!(listed(&report.0["gpus"], "busy_ns span_ns"), ["NVIDIA H100 10000 22000"]);
    let split = shell.report("a.json --by 'Input Dims' --name addmm");
    assert_eq!(split.0["ranges"][0]["by"]["Input Dims"], "[[141,512],[]]");

    shell.output("rangemark export a.json --format rocprofv3 -o csv");
    let exported = times(&shell.report("csv"));
    assert_eq!([&exported[0], &exported[3]], [expected[0], expected[3]]);
}

#[test]
fn it_reads_the_same_however_it_was_saved() {
    let shell = with_trace();
    let wide = format!("\u{feff}{TRACE}");
    shell.write("wide.json", Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes)));
    shell.write("windows.txt", wide.replace('\n', "\r\n"));
    // Its events then straddle the pieces in which it is read.
    shell.write("airy.json", TRACE.replace("\": ", &format!("\":{}", " ".repeat(7001))));
    shell.output(
        "mkdir logs; gzip <a.json >logs/host.pt.trace.json.gz; echo '{}' >logs/config.json",
    );
    for saved in ["wide.json", "windows.txt", "airy.json", "logs"] {
        assert_eq!(shell.report(saved), shell.report("a.json"), "{saved}");
    }
}

#[test]
fn a_cut_or_foreign_file_names_the_cause() {
    let shell = with_trace();
    for (making, cause) in [
        ("head -c 1500 a.json", "cut short"),
        ("gzip <a.json | head -c 600", "cut short"),
        ("cat a.json a.json", "more follows the trace"),
        ("rangemark report a.json --format json", "JSON, but no trace"),
        (r#"echo '{"traceEvents": [{"ph": "B", "name": "v8"}]}'"#, "ts is not a number"),
    ] {
        let message = shell.error(&format!("{making} >bad.json; rangemark report bad.json"));
        assert!(message.contains("bad.json") && message.contains(cause), "{making}: {message}");
    }
}

#[test]
fn nothing_of_its_environment_reaches_any_output() {
    let shell = with_trace();
    shell.output(
        "set -e; mkdir out
         for format in table json csv html; do
           for view in '' --flat --kernels '--slowest 9'; do rangemark report a.json $view --format $format; done
         done >out/reports 2>&1
         for format in table json; do rangemark diff a.json a.json --format $format; done >out/diffs
         for format in perfetto rocprofv3 parquet totals; do rangemark export a.json --format $format -o out/$format; done",
    );
    assert_eq!(
        shell.output("grep -rl aten::addmm out | wc -l").trim().parse::<u32>().map(|n| n > 4),
        Ok(true)
    );
    assert_eq!(shell.run("grep -rl -e SECRET -e API_TOKEN out").1, "");
}
