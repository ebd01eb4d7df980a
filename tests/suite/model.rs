//! Seeded random programs against a simple model, and their recordings cut and damaged.

use crate::GPU_DOMAIN;
use crate::harness::{Report, subject};
use rangemark::{Context, range, start};
use rangemark_analysis::{Format, Options};
use std::any::Any;
use std::collections::BTreeMap;

/// Runs random markers and prints the calls that the report should have.
fn run_program(seed: u64, steps: usize) {
    enum Lends {
        Name(char),
        Path(String),
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let mut open: Vec<(Lends, Box<dyn Any>)> = Vec::new();
    let mut started = Vec::new();
    let mut contexts = Vec::new();
    let mut calls = BTreeMap::<String, u64>::new();
    drop(range!(GPU_DOMAIN, "first"));
    for _ in 0..steps {
        let parent = open.iter().fold(String::new(), |path, (frame, _)| match frame {
            Lends::Name(name) => format!("{path}{name}/"),
            Lends::Path(lent) => lent.clone(),
        });
        let (name, is_on) = (random.char('a'..='c'), GPU_DOMAIN.is_enabled());
        let mut count = || *calls.entry(format!("{parent}{name}")).or_default() += u64::from(is_on);
        match random.u8(..16) {
            0..=5 if open.len() < 5 => {
                let guard = range!(GPU_DOMAIN, "{name}"; bytes = random.u8(..));
                count();
                open.extend(is_on.then(|| (Lends::Name(name), Box::new(guard) as _)));
            }
            0..=8 => drop(open.pop()),
            9 if !open.is_empty() => drop(open.remove(random.usize(..open.len()))),
            10 => {
                started.push(start!(GPU_DOMAIN, "{name}"));
                count();
            }
            11 if !started.is_empty() => {
                let range = started.swap_remove(random.usize(..started.len()));
                std::thread::spawn(move || drop(range)).join().unwrap();
            }
            12 if parent.len() < 8 => contexts.push((Context::current(), parent)),
            13 => open.extend(random.choice(&contexts).map(|(context, path)| {
                (Lends::Path(path.clone()), Box::new(context.enter()) as _)
            })),
            14 if random.u8(..4) == 0 => GPU_DOMAIN.disable(),
            _ => GPU_DOMAIN.enable(),
        }
    }
    calls
        .iter()
        .filter(|(_, calls)| **calls > 0)
        .for_each(|(path, calls)| println!("model: {path} {calls}"));
}

fn variable(name: &str) -> u64 {
    std::env::var(name).unwrap().parse().unwrap()
}

#[test]
fn random_programs_give_the_models_calls() {
    let subject = subject(|| run_program(variable("SEED"), 3000));
    for seed in 0..6 {
        let counters = if seed % 2 == 0 { "" } else { "cpu:time" };
        let outcome = subject.env("SEED", seed.to_string()).counting(counters).run();
        let report = outcome.report();
        let calls: Vec<_> = report
            .calls()
            .into_iter()
            .filter(|line| !line.ends_with(" 0") && line != "first 1")
            .collect();
        assert_eq!(calls, outcome.printed("model"), "seed {seed}");
        assert!(report.rows().all(|row| row.number("self_ns") <= row.number("total_ns")));
        assert_eq!(report.0["anomalies"], serde_json::json!({}));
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
    let whole = std::fs::read(crate::format::golden()).unwrap();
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
