//! Work that a range gives to other threads, and `all_threads`.

use crate::GPU_DOMAIN;
use crate::harness::{Report, Row, STRICT, Shell, Workshop, block_on, cargo, subject, touch_pages};
use rangemark::{Context, instrument_gpu, range};
use std::process::Command;

#[track_caller]
fn all_threads(row: Row<'_>, counter: &str) -> u64 {
    row.0["counters"][counter]["all_threads"].as_u64().unwrap_or_else(|| panic!("{row:?}"))
}

/// A parent's time over all threads is its blocks', which are all that it does.
#[track_caller]
fn assert_is_sum(report: &Report, parent: &str, blocks: &str) {
    let (all, (sum, _)) =
        (all_threads(report.row(parent), "cpu:time"), report.row(blocks).exact("cpu:time"));
    assert!((sum..sum + sum / 20).contains(&all), "{parent}: {all} and {sum}");
    assert!(report.row(parent).exact("cpu:time").0 < sum * 3 / 4);
}

#[test]
fn rayons_and_tokios_workers_nest_under_their_parent() {
    let build =
        "build --locked --message-format=json-render-diagnostics --workspace --example pools";
    let built = cargo(Command::new(env!("CARGO")).args(build.split(' '))).pop().unwrap();
    let report = Workshop::new().subject(built.to_str().unwrap()).counting("cpu:time").report();
    assert_eq!(
        report.calls(),
        ["rayon 1", "rayon/block 32", "tokio 1", "tokio/task 16", "tokio/task/block 32"]
    );
    assert_is_sum(&report, "rayon", "rayon/block");
    assert_is_sum(&report, "tokio", "tokio/task/block");
}

#[test]
fn openmps_workers_and_plain_threads_nest_under_their_parent() {
    let workshop = Workshop::new();
    workshop.sh(&format!("g++ -O2 -fopenmp {STRICT} $ROOT/examples/cpp/pools.cpp -o pools -ldl"));
    let subject = workshop
        .with_library("./pools")
        .env("OMP_NUM_THREADS", "4")
        .env("OMP_WAIT_POLICY", "passive");
    let outcome = subject.counting("cpu:time").run();
    let report = outcome.report();
    assert_eq!(report.calls(), ["openmp 1", "openmp/block 32", "threads 1", "threads/block 2"]);
    assert_is_sum(&report, "openmp", "openmp/block");
    assert_is_sum(&report, "threads", "threads/block");
    assert_eq!(subject.run().stdout, outcome.stdout);
}

#[test]
fn each_threads_count_is_in_all_threads_once() {
    #[instrument_gpu(name = "future")]
    async fn future(pages: usize) {
        touch_pages(pages);
    }
    fn elsewhere(work: impl FnOnce() + Send) {
        std::thread::scope(|scope| _ = scope.spawn(work));
    }
    let subject = subject(|| {
        for _ in 0..2 {
            let _solve = range!(GPU_DOMAIN, "solve"; n = 1);
            let (solve, step) = (Context::current(), range!(GPU_DOMAIN, "step"));
            elsewhere(Context::current().bind(|| touch_pages(1000)));
            // The thread that is in `step` takes up a job of its parent's, as rayon's do.
            solve.bind(|| (range!(GPU_DOMAIN, "stolen"), touch_pages(2000)).1)();
            drop(step);
            block_on(future(4000));
            elsewhere(|| block_on(solve.bind_future(future(8000))));
            elsewhere(|| {
                let (outer, inner) = (solve.enter(), solve.enter());
                for context in [outer, inner] {
                    touch_pages(16_000);
                    drop(context);
                }
            });
        }
    })
    .counting("cpu:page_faults");
    let (outcome, shell) = (subject.run(), Shell::new());
    let file = outcome.recording().display().to_string();
    shell.output(&format!("rangemark export {file} --format totals -o totals.rmt"));
    let thousands = |arguments: &str, paths: &[&str]| {
        let report = shell.report(arguments);
        Vec::from_iter(
            paths.iter().map(|path| all_threads(report.row(path), "cpu:page_faults") / 1000),
        )
    };
    let paths = ["solve", "solve/step", "solve/stolen", "solve/future"];
    for arguments in [&file, "totals.rmt", &format!("{file} --by n")] {
        assert_eq!(thousands(arguments, &paths), [94, 6, 4, 24], "{arguments}");
    }
    assert_eq!(thousands(&format!("{file} --skip 1 --within solve"), &["solve"]), [47]);
    assert_eq!(thousands(&format!("{file} --flat"), &["solve", "step"]), [94, 6]);
    assert!(
        shell.output(&format!("rangemark report {file}")).contains("cpu:page_faults all threads")
    );
    assert!(
        shell
            .output(&format!("rangemark report {file} --format csv"))
            .lines()
            .next()
            .unwrap()
            .contains(",cpu:page_faults all_threads,")
    );

    let folded = subject.env("RANGEMARK_TRACE_LIMIT", "0").report();
    let counter = &folded.row("solve").0["counters"]["cpu:page_faults"];
    assert!(
        counter["all_threads"].is_null()
            && counter["all_threads_reason"].to_string().contains("RANGEMARK_TRACE_LIMIT")
    );
}
