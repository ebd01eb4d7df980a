//! Traces from real GPUs, against budgets that were computed without rangemark.

use super::{budgets, findings};
use crate::harness::{Report, Shell};
use crate::vendors::real_files;

fn real(arguments: &str) -> Option<Report> {
    Some(Shell::new().report(&format!("{}/{arguments}", real_files()?.display())))
}

#[test]
fn each_devices_budget_is_the_one_computed_independently() {
    let ranks = [
        [210_320_000, 336_983_000, 353_000, 675_191_000, 281_106_000],
        [271_973_000, 303_523_000, 4_554_000, 651_136_000, 319_948_000],
    ];
    for (name, expected) in [
        ("bert/h100.json.gz", &[[307_197, 0, 2_240, 3_598_388, 3_179_854]][..]),
        ("ddp", &[[115_655_847, 39_559_468, 2_284_699, 503_050_991, 471_913_020]]),
        ("two-ranks", &ranks),
        ("epoch-times", &[[468_153_602, 0, 4_300_839, 7_574_738, 963_007]]),
        ("sglang-graphs", &[[9_759_749, 0, 13_177, 463_977_017, 376_512]]),
    ] {
        let Some(report) = real(name) else { return };
        assert_eq!(budgets(&report), expected, "{name}");
    }
}

#[test]
fn the_range_that_kept_the_device_waiting_is_named_and_a_host_that_waits_is_not() {
    for (name, range, ns, sentence) in [
        ("bert/h100.json.gz", "aten::linear", 878_815, "879 µs in aten::linear"),
        (
            "ddp",
            "## forward ##",
            251_304_601,
            "The GPU waited 472 ms (71%) for the host, 251 ms of it in ## forward ##",
        ),
    ] {
        let Some(flat) = real(&format!("{name} --flat")) else { return };
        assert_eq!(flat.row(range).0["gpu"]["idle_ns"], ns);
        let first = findings(&flat)[0]["text"].as_str().unwrap();
        assert!(first.contains(sentence), "{first}");
    }
    let graphs = real("sglang-graphs").unwrap();
    assert_eq!(Vec::from_iter(findings(&graphs).iter().map(|one| &one["kind"])), ["idle_queued"]);
}

#[test]
fn every_trace_prints_a_short_table_that_ends_with_findings_and_all_has_every_row() {
    let Some(folder) = real_files() else { return };
    let shell = Shell::new();
    let listing = format!("cd {}; ls -d */*.gz */*.sqlite llama-* two-ranks", folder.display());
    let inputs = shell.output(&listing);
    assert!(inputs.lines().count() >= 18, "{inputs}");
    for input in inputs.lines() {
        let table = shell.output(&format!("rangemark report {}/{input}", folder.display()));
        assert!(table.lines().count() <= 150, "{input}: {table}");
        assert!(table.contains("\nWhere the time goes"), "{input}: {table}");
    }
    let count = |options: &str| {
        let line = format!("rangemark report {}/ddp --columns calls {options}", folder.display());
        let table = shell.output(&line);
        let left_out = table.lines().find_map(|line| line.split_once(" rows are left out"));
        let is_row =
            |line: &&str| line.rsplit(' ').next().is_some_and(|last| last.parse::<u64>().is_ok());
        let rows = table.lines().take_while(|line| !line.is_empty()).filter(is_row).count();
        (rows, left_out.map_or(0, |(count, _)| count.parse().unwrap()))
    };
    let ((shown, left_out), all) = (count(""), real("ddp").unwrap().rows().count());
    assert_eq!((left_out > 0, shown + left_out, count("--all")), (true, all, (all, 0)));
}
