//! The real CUPTI, with no GPU.

use crate::harness::{Shell, fetched};
use serde_json::json;

/// The start of a command line with the CUPTI of this release of CUDA.
fn counters(release: u32) -> Option<String> {
    let library = fetched(&format!("cupti/{release}/lib/libcupti.so.{release}"))?;
    Some(format!("RANGEMARK_CUPTI_LIBRARY={} rangemark counters", library.display()))
}

#[test]
fn chips_have_their_counts_of_counters_ratios_and_throughputs() {
    let (shell, Some(counters)) = (Shell::new(), counters(13)) else { return };
    for (device, expected) in [("H100", [3389, 205, 56]), ("ga100", [2876, 160, 26])] {
        let listed = shell.json(&format!("{counters} list --device {device}"));
        let entries = || listed["counters"].as_array().unwrap().iter();
        let count = |usage| entries().filter(|entry| entry["usage"] == usage).count();
        assert_eq!(["counter", "ratio", "throughput"].map(count), expected);
    }
}

#[test]
fn metrics_have_their_passes_and_properties() {
    let shell = Shell::new();
    for counters in [12, 13].into_iter().filter_map(counters) {
        let simple = "cupti:dram__bytes_read.sum dram__bytes_write.sum,SM__cycles_active.SUM";
        let throughput = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
        for (metrics, chip, passes) in [
            (simple, "GH100", 1),
            (simple, "GA100", 1),
            (throughput, "GH100", 8),
            (throughput, "GA100", 5),
        ] {
            assert_eq!(
                shell.json(&format!("{counters} plan --device {chip} {metrics}")),
                json!({"pass_count": passes})
            );
        }
        let shown = &shell
            .json(&format!("{counters} show --device GH100 dram__bytes_read.sum.per_second"))["counters"]
            [0];
        assert_eq!((&shown["group"], &shown["unit"]), (&json!("dram"), &json!("byte/second")));
        assert!(shown["inputs"].as_array().unwrap().len() > 1 && shown["submetrics"][0] == ".avg");
        for (arguments, advice) in [
            ("GH100 dram__byte_read.sum", "did you mean dram__bytes_read.sum?"),
            ("GH100 dram__bytes_read.summ", "did you mean dram__bytes_read.sum?"),
            ("GH100 dram__bytes_read", "as in dram__bytes_read.sum"),
            ("GH999 dram__bytes_read.sum", "GA100"),
        ] {
            assert!(
                shell.error(&format!("{counters} plan --device {arguments}")).contains(advice),
                "{arguments}"
            );
        }
    }
}

#[test]
fn an_image_with_nested_ranges_decodes_and_a_cut_or_damaged_one_is_an_error() {
    let shell = Shell::new();
    let Some(newer) = counters(13) else { return };
    let shown = shell.json(&format!("{newer} show --device GH100 dram__bytes_read.sum"));
    let (cupti, raw) = ("$ROOT/.cache/cupti/13", &shown["counters"][0]["inputs"][0]);
    let made = shell.run(&format!(
        "cc -I{cupti}/include $ROOT/tests/c/counter_image.c -L{cupti}/lib -lnvperf_host -o make && \
         LD_LIBRARY_PATH={cupti}/lib ./make {raw} >image"
    ));
    assert_eq!(made.0, 0, "{made:?}");
    for counters in [12, 13].into_iter().filter_map(counters) {
        // Nothing ran, so only what the chip itself determines has a value.
        let metrics = "sm__warps_active.avg.peak_sustained dram__bytes_read.sum";
        let image = shell.json(&format!("{counters} decode image {metrics} --delimiter ' > '"));
        assert_eq!((&image["chip"], &image["range_count"]), (&json!("GH100"), &json!(3)));
        assert_eq!(
            image["ranges"][2],
            json!({"index": 2, "name": "solve > a/b > spmv", "leaf": "spmv", "path": ["solve", "a/b", "spmv"],
                   "metrics": {"sm__warps_active.avg.peak_sustained": 64.0, "dram__bytes_read.sum": null}})
        );
        let table = shell.run(&format!("{counters} decode image {metrics}")).1;
        assert!(table.contains("solve/a/b/spmv") && table.contains("n/a"), "{table}");

        for length in ["0", "5", "20", "70", "300", "1500", "-100", "-1"] {
            let message = shell
                .error(&format!("head -c {length} image >cut; {counters} decode cut {metrics}"));
            assert!(message.contains("cannot read cut"), "{length}: {message}");
        }
        let damage = "(head -c 32 image; head -c 4000 /dev/zero | tr '\\0' '\\177') >cut";
        assert!(
            shell.error(&format!("{damage}; {counters} decode cut {metrics}")).contains("damaged")
        );
        assert!(
            shell
                .error(&format!("{counters} decode golden.rmk"))
                .contains("not a counter data image")
        );
    }
}
