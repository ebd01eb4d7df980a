//! Reading rocpd and nsys's export.

use super::rocprofv3::check_the_fixtures_report;
use super::times;
use crate::harness::{Report, Shell, subject};
use crate::{GPU_DOMAIN, OTHER_DOMAIN, nsys};
use rangemark::{mark, range, start};
use rusqlite::Connection;

#[test]
fn rocpd_gives_the_same_report_as_the_csv_files() {
    let shell = Shell::new();
    let database = Connection::open(shell.path("results.db")).unwrap();
    database.execute_batch(include_str!("../../fixtures/rocpd.sql")).unwrap();
    let report = shell.report("results.db");
    check_the_fixtures_report(&report);
    assert_eq!(report.row("solve").0["gpu"]["bytes_copied"], 4096);

    database.execute_batch("UPDATE regions SET start = 'soon' WHERE stack_id = 4").unwrap();
    assert!(shell.error("rangemark report results.db").contains("results.db: regions, row 2"));
    let newer = "CREATE TABLE rocpd_metadata_0a1 AS SELECT 'schema_version' AS tag, '4' AS value";
    database.execute_batch(newer).unwrap();
    assert!(shell.error("rangemark report results.db").contains("has rocpd's schema 4"));
    database.execute_batch("DROP TABLE regions; DROP TABLE rocpd_metadata_0a1").unwrap();
    assert!(shell.error("rangemark report results.db").contains("neither rocprofv3's rocpd nor"));
}

#[test]
fn rocpd_that_names_regions_after_their_message_nests_them_by_time_and_says_when_it_cannot() {
    let shell = Shell::new();
    let database = Connection::open(shell.path("results.db")).unwrap();
    database.execute_batch(include_str!("../../fixtures/rocpd.sql")).unwrap();
    let on_the_main_thread =
        "UPDATE regions SET tid = 7, start = 280, end = 400 WHERE stack_id = 6";
    database.execute_batch(on_the_main_thread).unwrap();
    let older = shell.report("results.db");
    let renaming = "UPDATE regions SET name = extdata ->> 'message' WHERE category LIKE 'MARKER%'";
    database.execute_batch(renaming).unwrap();
    let newer = shell.report("results.db");
    assert_eq!(
        (&newer.0["ranges"], &newer.0["outside"]),
        (&older.0["ranges"], &older.0["outside"])
    );
    assert_eq!(newer.row("solve/upload").number("gpu_ns"), 0);
    assert!(older.0["anomalies"]["crossed_range"].is_null());
    assert_eq!(newer.0["anomalies"]["crossed_range"], 1);
}

#[test]
fn one_run_recorded_by_us_and_by_nsys_has_the_same_paths_and_calls() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        let upload = start!(GPU_DOMAIN, "upload");
        for row in 0..200 {
            let _row = range!(GPU_DOMAIN, "row \"{}\"", row % 3);
            let _gemm = range!(OTHER_DOMAIN, "gemm");
        }
        std::thread::spawn(move || drop((upload, range!(GPU_DOMAIN, "worker")))).join().unwrap();
        mark!(GPU_DOMAIN, "converged");
    });
    let Some(nsys) = nsys::launcher(&[]) else { return };
    let outcome = subject.recorded().under(&nsys).run();
    let (ours, path) = (outcome.report(), outcome.directory().join("trace.sqlite"));
    let theirs = Report::read(&path, None);
    assert_eq!((theirs.calls(), theirs.marks()), (ours.calls(), ours.marks()));
    assert_eq!(theirs.row("solve/row \"1\"/gemm").0["domain"], "other");

    let (shell, folder) = (Shell::new(), std::path::Path::new(&nsys[0]).parent().unwrap());
    std::fs::copy(path.with_extension("nsys-rep"), shell.path("100%n.nsys-rep")).unwrap();
    let report = format!("PATH={}:$PATH TMPDIR=tmp rangemark report", folder.display());
    let exported = shell.output(&format!("mkdir tmp; {report} 100%n.nsys-rep --format json"));
    assert_eq!(Report(serde_json::from_str(&exported).unwrap()).0["ranges"], theirs.0["ranges"]);
    let error = shell.error(&format!("head -c 999 *.nsys-rep > cut; {report} cut"));
    assert!(error.contains("cut: `nsys export` failed"), "{error}");
    assert_eq!(shell.output("ls -A tmp | grep -c '^.tmp' || true").trim(), "0");
    let error = shell.error("PATH= $(command -v rangemark) report 100%n.nsys-rep");
    assert!(error.contains("`nsys export -t sqlite 100%n.nsys-rep`"), "{error}");

    // A machine with no GPU has no launches, so these tables are ours, in nsys's columns.
    let launch = "
        INSERT INTO StringIds VALUES (900001, 'cudaLaunchKernel'), (900002, 'dot(int)');
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS
          SELECT start, start AS end, globalTid, 5 AS correlationId, 900001 AS nameId FROM NVTX_EVENTS
          WHERE textId = (SELECT id FROM StringIds WHERE value = 'worker');
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS
          SELECT start + 1000000 AS start, start + 1000700 AS end, globalTid >> 24 << 24 AS globalPid,
            correlationId, 900002 AS demangledName, 0 AS deviceId, 7 AS streamId, 1 AS gridId,
            1 AS gridX, 1 AS gridY, 1 AS gridZ, 32 AS blockX, 1 AS blockY, 1 AS blockZ, 16 AS registersPerThread,
            0 AS staticSharedMemory, 0 AS dynamicSharedMemory, 0 AS localMemoryPerThread
          FROM CUPTI_ACTIVITY_KIND_RUNTIME";
    Connection::open(&path).unwrap().execute_batch(launch).unwrap();
    let launched = times(&Report::read(&path, None)).into_iter().filter(|row| !row.ends_with(" 0"));
    let [only] = &Vec::from_iter(launched)[..] else { panic!() };
    assert!(only.starts_with("worker 1 ") && only.ends_with(" 700"), "{only}");
}

/// The report of the invented nsys export after `changes`.
fn changed_export(changes: &str) -> Report {
    let shell = Shell::new();
    let database = Connection::open(shell.path("a.sqlite")).unwrap();
    database.execute_batch(include_str!("../../fixtures/seeds/nsys.sql")).unwrap();
    database.execute_batch(changes).unwrap();
    shell.report("a.sqlite")
}

#[test]
fn work_is_on_the_device_that_its_processs_ordinal_stands_for_in_old_exports_and_new() {
    let mapped = "INSERT INTO TARGET_INFO_GPU VALUES ('NVIDIA A100', 3);
        CREATE TABLE TARGET_INFO_CUDA_DEVICE AS SELECT 7 AS pid, 0 AS cudaId, 3 AS gpuId";
    let old = "ALTER TABLE TARGET_INFO_GPU RENAME id TO deviceId";
    for (changes, number, name) in [(mapped, 3, "NVIDIA A100"), (old, 0, "NVIDIA H100")] {
        let report = changed_export(changes);
        let device = &report.0["gpus"][0];
        assert_eq!(
            (&device["number"], &device["name"]),
            (&number.into(), &name.into()),
            "{device}"
        );
    }
}

#[test]
fn a_thread_that_nsys_names_as_autograds_works_for_the_callers_range() {
    let launch = "DELETE FROM NVTX_EVENTS WHERE text = 'never ends';
        UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET globalTid = 117440520 WHERE correlationId = 1;";
    let named = "INSERT INTO StringIds VALUES (9, 'pt_autograd_0');
        CREATE TABLE ThreadNames AS SELECT 9 AS nameId, 117440520 AS globalTid";
    let [without, with] = [launch, &format!("{launch}{named}")]
        .map(|changes| changed_export(changes).row("solve/spmv").number("gpu_ns"));
    assert_eq!(with - without, 100);
}
