//! Seeded random programs against a simple model, and their recordings cut and damaged.

mod program;

use crate::GPU_DOMAIN;
use crate::harness::{Report, Row, subject};
use crate::plugins::with_sim;
use rangemark::range;
use rangemark_analysis::{Format, Options};

fn variable(name: &str) -> u64 {
    std::env::var(name).unwrap().parse().unwrap()
}

/// The calls, bytes and work of each row that has calls, as the program prints them.
fn sums(report: &Report) -> Vec<String> {
    let line = |row: Row<'_>| {
        let [bytes, work] = [&row.0["bytes"], &row.0["counters"]["sim:a"]];
        let [bytes, work] = [bytes, work].map(|sum| sum["total"].as_u64().unwrap_or(0));
        format!("{} {} {bytes} {work}", row.path(), row.number("calls"))
    };
    let mut lines = Vec::from_iter(report.rows().filter(|row| row.number("calls") > 0).map(line));
    lines.sort();
    lines
}

#[test]
fn random_programs_give_the_models_totals_wherever_the_timeline_ends() {
    let subject = with_sim(&subject(|| program::run(variable("SEED"), 6000)), "sim:a");
    for seed in 0..5 {
        let counters = ["1T", "0", "300K", "400K"].map(|limit| {
            let subject = subject.env("SEED", seed.to_string());
            let outcome = subject.env("RANGEMARK_TRACE_LIMIT", limit).run();
            let (report, case) = (outcome.report(), format!("seed {seed}, limit {limit}"));
            assert_eq!(report.0["processes"][0]["timeline_end_ns"].is_null(), limit == "1T");
            assert_eq!(sums(&report), outcome.printed("range"), "{case}");
            assert_eq!(report.marks(), outcome.printed("mark"), "{case}");
            assert_eq!(report.0["anomalies"], serde_json::json!({}), "{case}");
            let is_sound = |row: Row<'_>| {
                row.number("open") == 0 && row.number("self_ns") <= row.number("total_ns")
            };
            assert!(report.rows().all(is_sound), "{case}");
            let counters = report.rows().map(|row| {
                let counter = &row.0["counters"]["sim:a"];
                assert!(
                    counter["all_threads"]
                        .as_u64()
                        .is_none_or(|all| Some(all) >= counter["total"].as_u64())
                );
                format!(
                    "{} {:?}",
                    row.path(),
                    ["total", "self", "basis", "reason"].map(|key| &counter[key])
                )
            });
            std::collections::BTreeSet::from_iter(counters)
        });
        // The reader works out self values from the timeline, and the host from its own frames.
        for folded in &counters[1..] {
            let differences = Vec::from_iter(folded.symmetric_difference(&counters[0]));
            assert!(differences.is_empty(), "seed {seed}: {differences:#?}");
        }
    }
}

#[test]
fn a_random_program_cut_anywhere_gives_no_more_than_a_longer_piece() {
    let subject = with_sim(&subject(|| program::run(7, 1500)), "sim:a");
    for limit in ["1T", "300K"] {
        let outcome = subject.env("RANGEMARK_TRACE_LIMIT", limit).run();
        let (file, mut longer) = (outcome.recording(), outcome.report());
        let (mut length, mut random) =
            (file.metadata().unwrap().len(), fastrand::Rng::with_seed(3));
        while let Some(cut) = length.checked_sub(random.u64(1..12_000)).filter(|&cut| cut > 0) {
            std::fs::File::options().write(true).open(&file).unwrap().set_len(cut).unwrap();
            let report = Report::read(&file, None);
            assert_eq!(report.completeness(), [false], "cut at {cut}");
            let calls = |report: &Report| -> std::collections::HashMap<_, _> {
                report.rows().map(|row| (row.path(), row.number("calls"))).collect()
            };
            let before = calls(&longer);
            for (path, calls) in calls(&report) {
                assert!(calls <= before.get(&path).copied().unwrap_or(0), "{path}, cut at {cut}");
            }
            (length, longer) = (cut, report);
        }
    }
}

#[test]
fn a_recording_cut_anywhere_gives_a_prefix() {
    let outcome = subject(|| {
        for round in 0..3 {
            let _round = range!(GPU_DOMAIN, "round {round}");
            (0..8000).for_each(|_| drop(range!(GPU_DOMAIN, "step")));
        }
    })
    .recorded()
    .run();
    let file = outcome.recording();
    let length = file.metadata().unwrap().len();
    let mut random = fastrand::Rng::with_seed(1);
    let mut cuts: Vec<_> =
        (1..400).chain((0..60).map(|_| random.u64(1..length))).chain([length - 1]).collect();
    cuts.sort();
    let mut longer = 24_000;
    for cut in cuts.into_iter().rev() {
        std::fs::File::options().write(true).open(&file).unwrap().set_len(cut).unwrap();
        let report = Report::read(&file, None);
        assert_eq!(report.completeness(), [false], "cut at {cut}");
        let steps = [0, 1, 2].map(|round| {
            report
                .rows()
                .find(|row| row.path() == format!("round {round}/step"))
                .map_or(0, |row| row.number("calls"))
        });
        assert!(
            steps.windows(2).all(|two| two[1] == 0 || two[0] == 8000),
            "cut at {cut}: {steps:?}"
        );
        assert!(steps.iter().sum::<u64>() <= std::mem::replace(&mut longer, steps.iter().sum()));
    }
}

#[test]
fn a_damaged_recording_gives_a_report_or_an_error() {
    let whole = std::fs::read(crate::harness::golden()).unwrap();
    let places: Vec<_> = (0..whole.len()).filter(|&index| whole[index] != 0).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    let mut noticed = 0;
    for _ in 0..2000 {
        let mut damaged = whole.clone();
        (0..random.u8(1..4))
            .for_each(|_| damaged[places[random.usize(..places.len())]] = random.u8(..));
        std::fs::write(&file, damaged).unwrap();
        let options = Options { by: random.bool().then(|| "nnz".into()), ..Options::default() };
        let Ok(profile) = rangemark_analysis::read(&[file.path().into()], options) else {
            continue;
        };
        noticed += usize::from(!profile.warnings().is_empty());
        for format in [Format::Table, Format::Json, Format::Csv] {
            profile.write(format, &mut std::io::sink()).unwrap();
        }
    }
    assert!(noticed > 500, "{noticed}");
}
