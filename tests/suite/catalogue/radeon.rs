//! GPUPerfAPI, against a double of each of its tables.

use super::names;
use crate::harness::{Shell, plugin};
use serde_json::json;

#[test]
fn both_tables_give_the_catalogue_passes_and_results() {
    let shell = Shell::new();
    for major in [3, 4] {
        let double = plugin("tests/doubles/gpa.c", &format!("-DMAJOR={major}"));
        let counters = format!("RANGEMARK_GPA_LIBRARY={} rangemark counters", double.display());
        let ask =
            |question: &str| shell.json(&format!("{counters} {question} --device gpa:0x744C"));
        assert_eq!(names(&ask("list")), ["GPUTime", "GPUBusy", "Waves"]);
        assert_eq!(
            ask("show gpubusy")["counters"][0],
            json!({"name": "GPUBusy", "backend": "gpa", "index": 1, "group": "Timing", "description": "How busy it was.",
                   "data_type": "float64", "usage": "percentage", "unit": null, "uuid": "a1b2c301-1234-5678-090a-0b0000000000",
                   "sample_type": "discrete", "inputs": ["CP_BUSY", "CP_ALL"]})
        );
        assert_eq!(
            ask("plan GPUTime GPUBusy gputime"),
            json!({"pass_count": 2, "passes": [["TIMESTAMP"], ["CP_BUSY", "CP_ALL"]]})
        );
        let results = [
            "GPUBusy 250 500",
            "GPUTime 250",
            "Waves 7",
            "Waves 0",
            "GPUBusy 0,500",
            "GPUBusy 250,0",
            "GPUBusy 0,0",
        ];
        let values = results.map(|inputs| ask(&format!("compute {inputs}"))["value"].as_f64());
        assert_eq!(values, [Some(50.0), Some(2500.0), Some(7.0), Some(0.0), Some(0.0), None, None]);

        let repeated = shell.json(&format!("SAME_UUID=1 {counters} list --device gpa:744c"));
        assert!(repeated["counters"][0]["uuid"].is_null());
        assert!(
            shell
                .error(&format!("{counters} list --device gpa:0x740F"))
                .contains("--device gfx90a")
        );
        assert!(
            shell
                .error(&format!("{counters} compute GPUBusy 1 --device gpa:0x744C"))
                .contains("needs 2 values")
        );
    }
}
