//! One page that needs no network, for a report or a comparison. Its size does not grow with the
//! number of calls.
//!
//! A table's numbers come with their texts from here; the script formats only times and sums on its axes. Users' text is only ever in
//! the data, which the script shows as text. `script/data.d.ts` describes the data.

mod charts;
mod data;
mod details;
mod ranges;
mod report;
mod summary;
mod timeline;

pub(crate) use data::{Column, Entry, MAX_ROWS, Measure, Page, Pool, Table, Top, View, longest};
pub(super) use report::write;

use std::io::{self, Write};

/// The script's modules, each after the modules whose values it needs as it loads.
const MODULES: [&str; 15] = [
    include_str!("script/dom.js"),
    include_str!("script/model.js"),
    include_str!("script/state.js"),
    include_str!("script/summary.js"),
    include_str!("script/flame.js"),
    include_str!("script/listing.js"),
    include_str!("script/controls.js"),
    include_str!("script/table.js"),
    include_str!("script/charts.js"),
    include_str!("script/roofline.js"),
    include_str!("script/ranks.js"),
    include_str!("script/lanes.js"),
    include_str!("script/timeline.js"),
    include_str!("script/details.js"),
    include_str!("script/main.js"),
];

/// The modules joined into one script, which works since no two modules have a name in common.
fn script() -> String {
    let lines = MODULES.iter().flat_map(|module| module.split_inclusive('\n'));
    lines
        .filter(|line| !line.starts_with("import "))
        .map(|line| line.trim_start_matches("export "))
        .collect()
}

impl Page {
    pub(crate) fn write(&self, output: &mut dyn Write) -> io::Result<()> {
        let page = include_str!("page.html")
            .replace("/*STYLE*/", include_str!("page.css"))
            .replace("/*SCRIPT*/", &script());
        let (before, after) = page.split_once("/*DATA*/").unwrap_or_default();
        // `<` is escaped so that the data cannot end the element that holds it.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        write!(output, "{before}{data}{after}")
    }
}
