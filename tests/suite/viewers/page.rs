//! The HTML page in Chromium.

use crate::GPU_DOMAIN;
use crate::harness::{Shell, fetched, sleep_ms, subject};
use rangemark::range;
use serde_json::{Value, json};

const HOSTILE: [&str; 4] = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)><b>",
    "/*DATA*/ /*SCRIPT*/ ${a} $& <!--",
    "\"'\\",
];

#[test]
fn it_works_offline_sorts_filters_zooms_and_shows_names_as_text() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        for name in HOSTILE {
            let _hostile = range!(GPU_DOMAIN, "{name}");
            sleep_ms(20);
        }
        (0..50).for_each(|_| drop(range!(GPU_DOMAIN, "spmv")));
    });
    let Some(playwright) = fetched("viewers/node") else { return };
    let ranks = r#"for RANK in 0 1 3; do RANK=$RANK WORLD_SIZE=4 "$@"; done"#;
    let outcome = subject.under(&["sh", "-c", ranks, "sh"]).counting("system:cpu_time").run();
    let seen = Shell::new().output(&format!(
        "rangemark report {} --format html -o page.html && node $ROOT/tests/viewers/page.mjs {} page.html",
        outcome.recordings().display(),
        playwright.display()
    ));
    let seen: Value = serde_json::from_str(&seen).unwrap();
    assert_eq!((&seen["complaints"], &seen["elements"]), (&json!([]), &json!(2)));
    let names = seen["names"].as_array().unwrap();
    assert!(HOSTILE.iter().all(|name| names.contains(&json!(name))), "{seen:#}");
    assert_eq!(
        json!([names[5], seen["byCalls"][1], seen["firstRow"][1]]),
        json!(["spmv", "spmv", "3"])
    );
    assert_eq!(seen["filtered"], json!(["solve", "spmv"]));
    assert!(seen["flame"].as_u64() >= Some(6) && seen["zoomed"] == 1, "{seen:#}");
    assert_eq!(
        ["lines", "heat", "missing"].map(|key| &seen[key]),
        [1, 24, 6].map(Value::from).each_ref()
    );
}

#[test]
fn its_size_is_bounded_whatever_the_paths() {
    let outcome = subject(|| (0..60_000).for_each(|n| drop(range!(GPU_DOMAIN, "<<<<<<<<< {n}"))));
    let outcome = outcome.recorded().run();
    let page =
        crate::harness::written(&outcome.recordings(), None, rangemark_analysis::Format::Html);
    assert!(page.len() < 5_000_000 && page.contains("shortest paths are left out"));
}
