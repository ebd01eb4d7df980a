//! The JSON report, with short ways to ask it things.

use rangemark_analysis::{Format, Options};
use serde_json::Value;
use std::path::Path;

pub fn written(path: &Path, by: Option<&str>, format: Format) -> String {
    let mut output = Vec::new();
    rangemark_analysis::read(
        &[path.into()],
        Options { by: by.map(Into::into), ..Options::default() },
    )
    .unwrap()
    .write(format, &mut output)
    .unwrap();
    String::from_utf8(output).unwrap()
}

#[derive(Debug, PartialEq)]
pub struct Report(pub Value);

#[derive(Clone, Copy, Debug)]
pub struct Row<'a>(pub &'a Value);

impl Report {
    pub fn read(path: &Path, by: Option<&str>) -> Self {
        Self(serde_json::from_str(&written(path, by, Format::Json)).unwrap())
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.0["ranges"].as_array().unwrap().iter().map(Row)
    }

    /// The row of a path such as `solve/spmv`.
    #[track_caller]
    pub fn row(&self, path: &str) -> Row<'_> {
        self.rows()
            .find(|row| row.path() == path)
            .unwrap_or_else(|| panic!("no {path} in {:?}", self.calls()))
    }

    /// Sorted lines such as `solve/spmv 3`, with `+1` after the calls for one that is open.
    pub fn calls(&self) -> Vec<String> {
        let line = |row: Row<'_>| match row.number("open") {
            0 => format!("{} {}", row.path(), row.number("calls")),
            open => format!("{} {}+{open}", row.path(), row.number("calls")),
        };
        sorted(self.rows().map(line))
    }

    pub fn marks(&self) -> Vec<String> {
        let marks = self.0["marks"].as_array().unwrap().iter().map(Row);
        sorted(marks.map(|mark| format!("{} {}", mark.path(), mark.number("count"))))
    }

    /// For each device that has the counter: its delta, ranges, shared, outside and withheld.
    pub fn devices(&self, counter: &str) -> Vec<[u64; 5]> {
        let devices = self.0["devices"].as_array().unwrap().iter();
        let parts = |device| {
            ["delta", "ranges", "shared", "outside", "withheld"].map(|key| Row(device).number(key))
        };
        devices.filter(|device| device["counter"] == counter).map(parts).collect()
    }

    pub fn completeness(&self) -> Vec<bool> {
        self.0["processes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|process| process["complete"] == true)
            .collect()
    }
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

impl Row<'_> {
    pub fn path(self) -> String {
        let names: Vec<_> =
            self.0["path"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
        names.join("/")
    }

    #[track_caller]
    pub fn number(self, key: &str) -> u64 {
        self.0[key].as_u64().unwrap()
    }

    /// The total and the self value of a counter, which must be exact.
    #[track_caller]
    pub fn exact(self, counter: &str) -> (u64, u64) {
        let counter = &self.0["counters"][counter];
        assert_eq!(counter["basis"], "exact", "{counter}");
        (counter["total"].as_u64().unwrap(), counter["self"].as_u64().unwrap())
    }

    /// The total, the self value and the shared part of a counter, which must have this basis.
    #[track_caller]
    pub fn sampled(self, counter: &str, basis: &str) -> [f64; 3] {
        let counter = &self.0["counters"][counter];
        assert_eq!(counter["basis"], basis, "{counter}");
        ["total", "self", "shared"].map(|key| counter[key].as_f64().unwrap_or(f64::NAN))
    }

    /// The reason for a counter, which must be unavailable.
    #[track_caller]
    pub fn unavailable(self, counter: &str) -> String {
        let counter = &self.0["counters"][counter];
        assert!(
            counter["basis"] == "unavailable"
                && counter["total"].is_null()
                && counter["self"].is_null(),
            "{counter}"
        );
        counter["reason"].as_str().unwrap().into()
    }
}

/// Whether `actual` has everything in `expected`. Later releases may add keys.
pub fn holds(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(expected)) => expected
            .iter()
            .all(|(key, value)| actual.get(key).is_some_and(|actual| holds(actual, value))),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| holds(a, b))
        }
        _ => actual == expected,
    }
}
