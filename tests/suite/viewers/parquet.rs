//! DuckDB, with the query of the manual.

use super::{busy_program, recorded};
use crate::gpu::Machine;
use crate::harness::{Shell, fetched, subject};
use serde_json::{Value, json};

#[test]
fn the_manuals_query_gives_the_reports_sums() {
    #[allow(clippy::redundant_closure, reason = "the closure's type names the test")]
    let subject = subject(|| busy_program());
    let Some(python) = fetched("viewers/python/bin/python") else { return };
    let ((outcome, report), shell) = (recorded(&Machine::amd(7), &subject), Shell::new());
    let manual = include_str!("../../../docs/exports.md").split_once("```sql").unwrap().1;
    shell.write("query.sql", manual.split_once("```").unwrap().0);
    let rows = shell.output(&format!(
        "rangemark export {} --format parquet -o run.parquet && {} -c \
         'import duckdb, json; print(json.dumps(duckdb.sql(open(\"query.sql\").read()).fetchall()))'",
        outcome.recordings().display(),
        python.display()
    ));
    let expected = report.rows().filter(|row| row.number("calls") > 0).map(|row| {
        let (path, own) = (row.path().replace('/', " / "), &row.0["gpu"]["self_ns"]);
        json!([path, row.0["calls"], row.0["total_ns"], row.0["self_ns"], own])
    });
    let mut both = [serde_json::from_str::<Vec<Value>>(&rows).unwrap(), expected.collect()];
    both.iter_mut().for_each(|rows| rows.sort_by_key(Value::to_string));
    assert_eq!(both[0], both[1]);

    let query = "SELECT bool_and((launch_ns IS NOT NULL AND launch_ns <= start_ns) = (kind IN ('kernel', 'copy'))) FROM 'run.parquet' WHERE kind IN ('kernel', 'copy', 'range')";
    shell.write("launches.py", format!("import duckdb; print(duckdb.sql({query:?}).fetchone())"));
    assert_eq!(shell.output(&format!("{} launches.py", python.display())), "(True,)\n");
}
