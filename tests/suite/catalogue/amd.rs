//! `counter_defs.yaml`: a small one of our own, and AMD's.

use super::names;
use crate::harness::{Shell, skip};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const OURS: &str = "--device MI210 --defs $ROOT/tests/fixtures/counter_defs.yaml";

fn texts(list: &Value) -> BTreeSet<&str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
}

#[test]
fn definitions_give_inputs_values_and_passes() {
    let shell = Shell::new();
    let ask = |question: &str| shell.json(&format!("rangemark counters {question} {OURS}"));
    assert_eq!(ask("show hitrate")["counters"][0]["inputs"], json!(["HIT", "MISS"]));
    assert_eq!(
        ask("plan READ WRITE STALL HitRate Occupancy")["passes"],
        json!([["HIT", "MISS", "LEVEL", "accumulate(LEVEL,HIGH_RES)", "READ", "WRITE"], ["STALL"]])
    );
    assert_eq!(ask("compute HitRate HIT=40,50 MISS=10")["value"], 90.0);
    assert_eq!(ask("compute Occupancy 'accumulate(LEVEL, HIGH_RES)=30,80' UNITS=8")["value"], 10.0);
    assert_eq!(ask("compute HitRate HIT=0 MISS=0")["reason"], "division by zero");
    assert_eq!(ask("compute HitRate HIT=1")["reason"], "there is no value for MISS");
    assert!(
        shell
            .error(&format!("rangemark counters compute HitRate HITS=1 {OURS}"))
            .contains("needs HIT, MISS")
    );
    let elsewhere = |device| {
        shell.error(&format!("rangemark counters plan HitRate {}", OURS.replace("MI210", device)))
    };
    assert!(elsewhere("MI300X").contains("needs MISS, which gfx942 does not have"));
    assert!(elsewhere("gfx1100").contains("only for: gfx90a, gfx942"));
}

#[test]
fn a_file_is_found_under_rocm_and_reads_the_same_however_it_was_saved() {
    let shell = Shell::new();
    let expected = shell.json(&format!("rangemark counters list {OURS}"));
    let saved = r"mkdir -p share/rocprofiler-sdk; (printf '\357\273\277'; sed 's/$/\r/' $ROOT/tests/fixtures/counter_defs.yaml) >share/rocprofiler-sdk/counter_defs.yaml";
    assert_eq!(
        shell.json(&format!("{saved}; ROCM_PATH=. rangemark counters list --device gfx90a:xnack-")),
        expected
    );

    let list = "rangemark counters list --device gfx90a --defs defs.yaml";
    shell.write("defs.yaml", "schema-version: 1\nHIT:\n  architectures:\n    gfx9/gfx90a:\n      block: TCC\n      event: 1\n");
    assert_eq!(names(&shell.json(list)), ["HIT"], "the layout of ROCm 6.4");
    for (content, cause) in
        [("", "counter definitions"), ("a: [", "line"), ("schema-version: 2", "version 2")]
    {
        shell.write("defs.yaml", content);
        assert!(shell.error(list).contains(cause), "{}", shell.error(list));
    }
}

#[test]
fn every_definition_of_amds_parses_and_every_plan_keeps_to_the_slots() {
    let Ok(data) = std::env::var("RANGEMARK_TEST_DATA") else {
        return skip("RANGEMARK_TEST_DATA is not set");
    };
    let (shell, path) = (Shell::new(), format!("{data}/amd-counters/counter_defs.yaml"));
    let text = std::fs::read_to_string(&path).unwrap();
    let architectures: BTreeSet<_> =
        text.lines().filter_map(|line| line.trim().strip_prefix("- gfx")).collect();
    let (mut all, mut counts) = (BTreeSet::new(), BTreeMap::new());
    for architecture in architectures {
        let ask = |question: &str| {
            shell.json(&format!(
                "rangemark counters {question} --device gfx{architecture} --defs {path}"
            ))
        };
        let (listed, plan) = (ask("list"), ask("plan"));
        let entries = listed["counters"].as_array().unwrap();
        let blocks: BTreeMap<_, _> = names(&listed)
            .into_iter()
            .zip(entries.iter().map(|entry| entry["group"].as_str().unwrap()))
            .collect();
        let fits = |counters: &BTreeSet<&str>| {
            let slots = [
                ("SQ", if architecture.starts_with("12") { 16 } else { 8 }),
                ("SPI", 6),
                ("TCC", 4),
                ("TCP", 4),
                ("TCA", 4),
                ("GL2C", 4),
            ];
            let mut used = BTreeMap::<_, u32>::new();
            for name in counters {
                *used
                    .entry(
                        blocks[name.trim_start_matches("accumulate(").split(',').next().unwrap()],
                    )
                    .or_default() += 1;
            }
            used.iter()
                .all(|(block, used)| *used <= *BTreeMap::from(slots).get(block).unwrap_or(&2))
        };
        let passes: Vec<_> = plan["passes"].as_array().unwrap().iter().map(texts).collect();
        assert!(passes.iter().all(fits) && plan["pass_count"] == passes.len());
        for entry in entries {
            let inputs = texts(&entry["inputs"]);
            assert!(inputs.iter().all(|input| passes.iter().any(|pass| pass.contains(input))));
            assert!(!fits(&inputs) || passes.iter().any(|pass| inputs.is_subset(pass)), "{entry}");
        }
        all.extend(names(&listed).into_iter().map(String::from));
        counts.insert(architecture, entries.len());
        if architecture == "90a" {
            assert_eq!(
                ask("show L2CacheHit")["counters"][0]["inputs"],
                json!(["TCC_HIT", "TCC_MISS"])
            );
            assert_eq!(ask("compute L2CacheHit TCC_HIT=90 TCC_MISS=10")["value"], 90.0);
        }
    }
    assert_eq!([all.len(), counts["90a"], counts["942"], counts["950"]], [789, 471, 419, 628]);
}
