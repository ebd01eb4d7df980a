//! Jobs of many ranks, and totals.

use crate::GPU_DOMAIN;
use crate::harness::{Report, Shell, installed, program, sleep_ms, subject};
use rangemark::range;
use serde_json::json;

#[test]
fn of_16_ranks_under_mpirun_the_unbalanced_range_and_the_killed_rank_are_named() {
    let subject = subject(|| {
        let rank: u32 = std::env::var("OMPI_COMM_WORLD_RANK").unwrap().parse().unwrap();
        let _solve = range!(GPU_DOMAIN, "solve");
        drop(range!(GPU_DOMAIN, "setup"));
        if rank == 11 {
            // SAFETY: the call has no precondition.
            unsafe { libc::raise(libc::SIGKILL) };
        }
        sleep_ms(if rank == 5 { 1500 } else { 20 });
    });
    if !installed("mpirun") {
        return;
    }
    // mpirun would end the job at the first rank that fails.
    let mpirun = "mpirun --allow-run-as-root --oversubscribe -n 16 sh -c".split(' ');
    let mpirun = Vec::from_iter(
        mpirun.chain([r#""$0" run "$@"; true"#, program("rangemark").to_str().unwrap()]),
    );
    let outcome = subject.under(&mpirun).run();
    let directory = outcome.directory().join(outcome.message().rsplit(' ').next().unwrap());
    assert_eq!(directory.read_dir().unwrap().count(), 16);
    let (report, shell) = (Report::read(&directory, None), Shell::new());
    assert_eq!(report.calls(), ["solve 15+1", "solve/setup 16"]);
    assert_eq!(
        report.0["ranks"],
        json!({"count": 16, "expected": 16, "slowest": 5, "late": null, "late_reason": report.0["ranks"]["late_reason"], "missing": [], "incomplete": [11]})
    );
    let (solve, ranks) = (report.row("solve"), &report.row("solve").0["ranks"]);
    let [min, total, max] = ["min_ns", "total_ns", "max_ns"].map(|key| solve.number(key));
    let expected =
        json!({"count": 15, "min_ns": min, "mean_ns": total / 15, "max_ns": max, "slowest": 5});
    assert!(crate::harness::holds(ranks, &expected), "{ranks}");

    shell.output(&format!("mv {} job; rm job/*-r15-* job/*-r2-*", directory.display()));
    let table = shell.output("rangemark report job");
    assert!(
        table.contains("most unbalanced range is solve")
            && table.contains("--mpi")
            && table.contains("2, 15"),
        "{table}"
    );
    assert_eq!(shell.report("job").0["ranks"]["missing"], json!([2, 15]));
}

#[test]
fn each_launchers_ranks_share_one_directory() {
    let shell = Shell::new();
    for (rank, job) in [
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=9 SLURM_STEP_ID=0"),
        ("RANK", "WORLD_SIZE=3 TORCHELASTIC_RUN_ID=none"),
        ("PMI_RANK", "PMI_SIZE=3"),
        ("FLUX_TASK_RANK", "FLUX_JOB_SIZE=3 FLUX_JOB_ID=f1 SLURM_PROCID=7"),
        ("PALS_RANKID", "PMI_SIZE=3 PALS_APID=a1"),
    ] {
        shell.output(&format!("rm -rf rangemark-job*; for n in 0 1; do {job} {rank}=$n rangemark run solve --grid 4; done; true"));
        assert_eq!(shell.output("ls -d rangemark-* | wc -l"), "1\n");
        assert_eq!(shell.report("rangemark-job-*").0["ranks"]["missing"], json!([2]), "{rank}");
    }
}

#[test]
fn a_rank_that_a_second_job_lacks_is_not_hidden_by_the_first_jobs() {
    let shell = Shell::new();
    shell.output(
        "for n in 0 1 2 3 0 1 2; do RANK=$n WORLD_SIZE=4 rangemark run -o job solve --grid 4; done",
    );
    assert_eq!(shell.report("job").0["ranks"]["missing_by_run"], json!([[], [3]]));
    assert!(shell.output("rangemark report job").contains("missing ranks in run 2 of 2: 3"));
}

#[test]
fn a_rank_of_an_mpi_job_is_not_started_twice() {
    let (shell, rank) = (Shell::new(), "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2");
    let error = shell.error(&format!("{rank} rangemark run --repeat 2 touch ran"));
    assert!(error.contains("`rangemark run --repeat 2 -- mpirun"), "{error}");
    assert!(!shell.path("ran").exists());
}

#[test]
fn totals_merge_to_the_report_of_the_recordings_and_nothing_counts_twice() {
    let shell = Shell::new();
    shell.output(
        "for n in 0 1 2 3; do RANK=$n WORLD_SIZE=4 rangemark run -o node$((n / 2)) --counters cpu:time solve --grid 4; done
         rangemark export node0 --format totals -o 0.rmt && rangemark export node1 --format totals -o t/ --this-host
         rangemark export 0.rmt t --format totals -o all.rmt",
    );
    // These ranks ran one after the other, and totals files take the time between them for a pause.
    let report = |paths| {
        let mut report = shell.report(paths);
        assert!(report.0["whole"]["elapsed_ns"].take().is_u64());
        report
    };
    let whole = report("node0 node1");
    for paths in ["0.rmt t", "0.rmt node1", "all.rmt"] {
        assert_eq!(report(paths), whole, "{paths}");
    }
    let twice = shell.report("all.rmt node0");
    assert_eq!(
        (twice.calls(), &twice.0["anomalies"]),
        (whole.calls(), &json!({"duplicate_recording": 2}))
    );
    for (line, message) in [
        ("report 0.rmt all.rmt", "would count twice"),
        ("report all.rmt --by nnz", "totals have no fields"),
        ("export all.rmt --format perfetto -o p", "totals have no timeline"),
        ("export golden.rmk --format totals --this-host -o golden.rmk", "is a recording"),
    ] {
        assert!(shell.error(&format!("rangemark {line}")).contains(message), "{line}");
    }
    assert!(
        shell
            .error("head -c 900 all.rmt > cut.rmt; rangemark report cut.rmt")
            .contains("cut short")
    );
}

#[test]
fn any_number_of_recordings_read_and_export_with_few_descriptors() {
    let shell = Shell::new();
    let solve = "seq 0 79 | xargs -I {} env RANK={} RANGEMARK_OUTPUT=job RANGEMARK_DOMAINS=all RANGEMARK_COUNTERS=system:cpu_time solve --grid 2";
    shell.output(&format!("{solve}; ulimit -n 24; rangemark export job --format rocprofv3 -o x"));
    assert_eq!(shell.json("ulimit -n 24; rangemark report job")["ranks"]["count"], 80);
    assert_eq!(
        shell.json("ulimit -n 24; rangemark report x")["processes"].as_array().unwrap().len(),
        80
    );
}

#[test]
fn a_long_list_of_missing_ranks_is_cut_and_counted() {
    let shell = Shell::new();
    shell.output("RANK=1 WORLD_SIZE=1000000 rangemark run -o job solve --grid 4");
    assert_eq!(shell.report("job").0["ranks"]["missing"].as_array().unwrap().len(), 65_536);
    let table = shell.output("rangemark report job");
    assert!(
        table.contains("1000000 ranks are missing: 0, 2-65536 and more, 999999 in all"),
        "{table}"
    );
}
