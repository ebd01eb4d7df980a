//! `rangemark diff`.

use crate::harness::Shell;
use serde_json::json;

/// Ranges one after the other, with their microseconds, as rocprofv3 would write them.
pub fn run_of(ranges: &[(&str, u64)]) -> String {
    let rows = ranges.iter().zip(1u64..).map(|((name, us), id)| {
        format!("MARKER_CORE_API,{name},1,1,{id},{},{}\n", id << 40, (id << 40) + 1000 * us)
    });
    let header =
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n";
    [header.into()].into_iter().chain(rows).collect()
}

#[test]
fn it_shows_each_change_and_fails_only_above_the_threshold_and_the_floor() {
    let shell = Shell::new();
    shell.write(
        "a.csv",
        run_of(&[("slower", 10_000), ("faster", 8000), ("tiny", 10), ("old", 3000)]),
    );
    shell.write(
        "b.csv",
        run_of(&[("slower", 12_000), ("faster", 4000), ("tiny", 900), ("fresh", 50_000)]),
    );
    let diff = shell.json("rangemark diff a.csv b.csv");
    let rows = diff["ranges"].as_array().unwrap().iter();
    let rows = rows.map(|row| json!([row["path"][0], row["status"], row["change_percent"]]));
    let expected = json!([
        ["fresh", "new", null],
        ["faster", "kept", -50.0],
        ["old", "vanished", null],
        ["slower", "kept", 20.0],
        ["tiny", "kept", 8900.0],
    ]);
    assert_eq!(json!(Vec::from_iter(rows)), expected);

    for (options, code, failing) in [
        ("", 0, ""),
        ("--fail-above 20", 1, ""),
        ("--fail-above 20 --exclude fresh", 0, ""),
        ("--fail-above 19.9%", 3, "slower"),
        ("--fail-above 20 --floor 500us", 3, "tiny"),
        ("--fail-above 10 --name fast", 0, ""),
        ("--fail-above nan", 2, ""),
        ("--fail-above 5 --floor 7", 2, ""),
    ] {
        let (status, table, _) = shell.run(&format!("rangemark diff a.csv b.csv {options}"));
        let failed = table.lines().filter(|line| line.contains("FAILS"));
        let failed: String = failed.filter_map(|line| line.split(' ').next()).collect();
        assert_eq!((status, &*failed), (code, failing), "{options}\n{table}");
    }
    assert!(shell.error("rangemark diff a.csv missing").contains("cannot read missing"));
}

#[test]
fn gpu_time_that_has_grown_fails_too() {
    let shell = Shell::new();
    shell.output(
        "cp -r $ROOT/tests/fixtures/rocprofv3 a; cp -r a b; sed -i s/000220/000270/ b/*kernel*",
    );
    let (code, table, _) = shell.run("rangemark diff a b --fail-above 48 --floor 0");
    assert!(
        code == 3 && table.matches("FAILS").count() == 1 && table.contains("+50.0%"),
        "{table}"
    );
}

#[test]
fn the_table_leaves_out_the_middle_of_a_deep_path() {
    let (shell, row) = (Shell::new(), "MARKER_CORE_API,f,1,1,1,10,20\n");
    shell.write("deep.csv", run_of(&[]) + &row.repeat(100));
    let table = shell.output("rangemark diff deep.csv deep.csv --all");
    assert!(table.contains("(84 more)") && !table.contains("(85 more)"), "{table}");
    let diff = shell.json("rangemark diff deep.csv deep.csv");
    let depths =
        diff["ranges"].as_array().unwrap().iter().map(|row| row["path"].as_array().unwrap().len());
    assert_eq!(depths.max(), Some(100));
}
