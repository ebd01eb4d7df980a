//! ROCm's `counter_defs.yaml`, and what `rangemark counters` is given beside it.

use crate::{fixture, saved};
use fuzz::Target;
use rangemark_backends::catalogue;

/// The layout of ROCm 6.4.
const MAP: &str = "schema-version: 1
HIT:
  architectures:
    gfx90a/gfx942: &hit {block: TCC, event: 1}
    gfx908: *hit
  description: Hits.
Twice:
  architectures:
    gfx90a: {expression: 2*HIT}
";

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "&a ", "*a", "*hit", "!!binary ", "!tag ", "<<: ", "? ", "- ", "|\n", "~", "---\n", "HitRate", "Occupancy",
    "Twice", "expression", "block", "accumulate(", "reduce(", "+", "/",
];

#[test]
fn mutations_of_counter_definitions() {
    let list = std::fs::read_to_string(fixture("counter_defs.yaml")).unwrap();
    Target::new([&list, MAP]).words(WORDS).by_default(1000).run(|input| {
        let path = saved("counter_defs.yaml", input);
        let Ok(catalogue) = catalogue::open(Some("gfx90a"), Some(&path), &|_| {}) else {
            return false;
        };
        // A plan lists every counter first.
        assert!(catalogue.plan(&[]).ok().is_none_or(|plan| plan.pass_count > 0));
        true
    });
}

/// A counter's name and its inputs, one to a line.
#[test]
fn mutations_of_the_arguments_of_counters_compute() {
    let valid = [
        "HitRate\nHIT=9,1\nMISS[DIMENSION_INSTANCE=1]=90",
        "rocprofiler:occupancy\naccumulate(LEVEL, HIGH_RES)=4,8\nUNITS=2",
    ];
    let definitions = fixture("counter_defs.yaml");
    let catalogue = catalogue::open(Some("MI210"), Some(&definitions), &|_| {}).unwrap();
    Target::new(valid).words(&["simd_count", "UNITS"]).by_default(1000).run(|input| {
        let lines = Vec::from_iter(String::from_utf8_lossy(input).split('\n').map(String::from));
        let computed = catalogue.compute(&lines[0], &lines[1..]);
        computed.map(|value| assert!(value.ok().is_none_or(f64::is_finite))).is_ok()
    });
}
