//! Writing rocprofv3's CSV files.

use super::rocprofv3::check_the_fixtures_report;
use super::{public_files, times};
use crate::gpu::{Device, Machine};
use crate::harness::bytes::*;
use crate::harness::{Shell, subject};
use crate::{GPU_DOMAIN, OTHER_DOMAIN};
use rangemark::{mark, range};

#[test]
fn export_and_then_read_gives_the_same_report_and_the_headers_are_rocprofv3s() {
    let subject = subject(|| {
        let device = Device::start();
        device.kernel(c"early", 9);
        let _solve = range!(GPU_DOMAIN, "solve");
        for name in ["=1+1", "a \"b\", c\nd", " \"\" ", "", "spmv", "spmv"] {
            let _inner = range!(OTHER_DOMAIN, "{name}");
            device.kernel(c"_Z4spmvIdEvPKT_i", 1000 + name.len() as u64);
        }
        device.copy(4096);
        mark!(GPU_DOMAIN, "converged");
    });
    let amd = (Machine::amd(7), "--counters rocprofiler:SQ_WAVES");
    for (machine, options) in
        Machine::nvidia(13).map(|nvidia| (nvidia, "--gpu")).into_iter().chain([amd])
    {
        let outcome = machine.run(&subject, options).env("RANGEMARK_HSA_CALLS", "1").run();
        let shell = Shell::new();
        shell.output(&format!(
            "rangemark export {} --format rocprofv3 -o x",
            outcome.recordings().display()
        ));
        let (ours, again) = (outcome.report(), shell.report("x"));
        assert_eq!((times(&again), again.marks()), (times(&ours), ours.marks()));
        for (again, ours) in again.rows().zip(ours.rows()) {
            assert_eq!(
                (&again.0["counters"], &again.0["gpu"]["kernels"]),
                (&ours.0["counters"], &ours.0["gpu"]["kernels"])
            );
        }
        assert!(shell.output("cat x/*/*marker_api_trace.csv").contains(",\"=1+1\","));
        assert!(shell.output("rangemark report x --format csv").contains(",'=1+1,"));
        if options == "--gpu" {
            continue;
        }
        let names = shell.output("ls x/* | sed 's/^[0-9]*_//; s/.csv$//' | LC_ALL=C sort | xargs");
        let expected = "agent_info counter_collection domain_stats hip_api_stats hip_api_trace hsa_api_stats \
            hsa_api_trace kernel_stats kernel_trace marker_api_stats marker_api_trace memory_copy_stats \
            memory_copy_trace scratch_memory_stats scratch_memory_trace\n";
        assert_eq!(names, expected);
        let Some(public) = public_files() else { return };
        for name in names.split_whitespace().skip(1) {
            let real = match name {
                _ if name.ends_with("stats") => "hip_api_stats",
                "hip_api_trace" => "hip_trace",
                "hsa_api_trace" => "hsa_core_api_trace",
                same => same,
            };
            let real = shell.output(&format!("head -1 {}/7.0/{real}.csv", public.display()));
            assert_eq!(shell.output(&format!("head -1 x/*/*[0-9]_{name}.csv")), real, "{name}");
        }
    }
}

#[test]
fn a_vendors_files_go_out_as_they_came_in() {
    let shell = Shell::new();
    let export = "rangemark export $ROOT/tests/fixtures/rocprofv3 --format rocprofv3 -o x";
    shell.output(export);
    check_the_fixtures_report(&shell.report("x"));
    shell.output("for f in kernel_trace counter_collection memory_copy_trace hip_api_trace; do cmp x/7_$f.csv $ROOT/tests/fixtures/rocprofv3/7_$f.csv || exit 1; done");
    assert!(shell.error(export).contains("holds files of rocprofv3 already"));

    let Some(public) = public_files() else { return };
    for name in ["kernel_trace", "counter_collection", "memory_copy_trace", "scratch_memory_trace"]
    {
        let real = format!("{}/7.0/{name}.csv", public.display());
        shell.output(&format!("rangemark export {real} --format rocprofv3 -o {name}"));
        let written = shell.output(&format!("cat {name}/*_{name}.csv"));
        assert_eq!(written.trim_end(), std::fs::read_to_string(real).unwrap().trim_end());
    }
}

#[test]
fn statistics_have_the_sample_deviation_and_do_not_overflow() {
    let calls =
        [(SOLVE, 100), (SOLVE, 200), (SOLVE, 600), (SPMV, 5_000_000_000), (SPMV, 7_000_000_000)];
    let records = calls.map(|(site, ns)| [begin(2, site), end(2 * ns)].concat());
    let (process, shell) = ([words(&[0]), sized(b"node"), sized(b"solve")], Shell::new());
    shell.write("a.rmk", file(1, 42, &process, &[chunk(0, 0, 0, &records)]));
    let rows = shell.output("rangemark export a.rmk --format rocprofv3 -o x; tail -qn+2 x/node/42_marker_api_stats.csv x/node/42_domain_stats.csv");
    let expected = "\"spmv\",2,12000000000,6000000000.000000,100.00,5000000000,7000000000,1414213562.373095\n\
                    \"solve\",3,900,300.000000,7.500e-06,100,600,264.575131\n\
                    \"MARKER_API\",5,12000000900,2400000180.000000,100.00,100,7000000000,";
    assert!(rows.starts_with(expected), "{rows}");
}
