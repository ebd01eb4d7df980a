//! The rows of rocpd and of nsys's export. An input is SQL that changes the fixture's cells.
//!
//! The bytes of the file are SQLite's to parse.

use crate::outputs::read_and_write;
use crate::{fixture, saved};
use fuzz::{Mutator, Target};
use rusqlite::Connection;

#[rustfmt::skip]
const ODD_VALUES: &[&str] = &[
    "NULL", "''", "'soon'", "1.5", "-1.5", "1e308", "9e999", "x'ff00fe'", "CAST(x'ff00fe' AS TEXT)",
    "'{\"message\": 7}'", "'{\"message\": [1'", "'RANK=4294967295'", "'WORLD_SIZE=4294967295'", "'='",
    "'_Z3dotIfEvPT_i'", "'TCC_HIT[DIMENSION_INSTANCE=1]'", "'MARKER_CORE_API'", "'roctxProcessRangeA'",
    "printf('%.20000c', 'é')",
];

/// Each table's name, its columns, and how many rows it has.
fn tables(database: &Connection) -> Vec<(String, Vec<String>, usize)> {
    let texts = |query: &str| -> Vec<String> {
        let mut statement = database.prepare(query).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let describe = |table: String| {
        let columns = texts(&format!("SELECT name FROM pragma_table_info('{table}')"));
        let rows = texts(&format!("SELECT '' FROM {table}")).len();
        (table, columns, rows)
    };
    texts("SELECT name FROM sqlite_master WHERE type = 'table'").into_iter().map(describe).collect()
}

fn statement(mutator: &mut Mutator, tables: &[(String, Vec<String>, usize)]) -> String {
    let (table, columns, rows) = mutator.pick(tables);
    let [column, other] = [(); 2].map(|()| mutator.pick(columns));
    let rows = match mutator.below(3) {
        0 => String::new(),
        _ => format!(" WHERE rowid = {}", 1 + mutator.below(*rows)),
    };
    let value = match mutator.below(16) {
        0 => return format!("DELETE FROM {table}{rows};\n"),
        1 | 2 => return format!("INSERT INTO {table} SELECT * FROM {table}{rows};\n"),
        3 | 4 => (*mutator.pick(ODD_VALUES)).into(),
        5 => format!("\"{other}\""),
        6 => format!("(SELECT max(\"{column}\") FROM {table})"),
        7..=9 => format!("\"{column}\" + {}", mutator.below(200) as i64 - 100),
        _ => (mutator.number(0) as i64).to_string(),
    };
    format!("UPDATE {table} SET \"{column}\" = {value}{rows};\n")
}

fn run(scripts: &[&str]) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("valid.db");
    let valid = Connection::open(&path).unwrap();
    let rows = scripts.iter().map(|name| std::fs::read_to_string(fixture(name)).unwrap());
    valid
        .execute_batch(&format!(
            "PRAGMA page_size = 512; BEGIN; {} COMMIT",
            String::from_iter(rows)
        ))
        .unwrap();
    let (tables, valid) = (tables(&valid), std::fs::read(path).unwrap());
    drop(directory);

    let change = move |mutator: &mut Mutator, input: &mut Vec<u8>| {
        input.extend(statement(mutator, &tables).bytes());
    };
    // The connection sees by the file's change counter that its pages have been put back.
    let mut writer = None;
    Target::new([""]).changed_by(change).by_default(300).run(|input| {
        let path = saved("input.db", &valid);
        let writer = writer.get_or_insert_with(|| {
            let writer = Connection::open(&path).unwrap();
            writer.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF").unwrap();
            writer
        });
        writer.execute_batch(&format!("BEGIN; {} COMMIT", str::from_utf8(input).unwrap())).unwrap();
        read_and_write(input, &[path])
    });
}

#[test]
fn mutations_of_the_rows_of_rocpd() {
    run(&["rocpd.sql", "seeds/rocpd.sql"]);
}

#[test]
fn mutations_of_the_rows_of_nsys() {
    run(&["seeds/nsys.sql"]);
}
