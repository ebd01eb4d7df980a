//! A profile's page.

use super::details::Details;
use super::{MAX_ROWS, Page, View, charts, ranges, summary, timeline};
use crate::Profile;
use crate::profile::{Listing, Metric, Subject};
use crate::write::{columns, notes};
use std::io::{self, Write};

const NOTES: usize = 40;

const VIEWS: [View; 4] = [
    View { id: "tree", title: "Tree", table: "tree", shape: "tree" },
    View { id: "flat", title: "Flat", table: "flat", shape: "tree" },
    View { id: "callers", title: "Callers", table: "tree", shape: "callers" },
    View { id: "kernels", title: "Kernels", table: "kernels", shape: "tree" },
];

pub(in crate::write) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let (mut page, shown, details) = (Page::default(), profile.shown(), Details::new(profile));
    let (metrics, rows, by_name) = (Metric::all(&shown), profile.tree_rows(), profile.flattened());
    let mut kernels = profile.kernels();
    let more_kernels = kernels.drain(MAX_ROWS.min(kernels.len())..).count();

    let pool = &mut page.pool;
    let tree = ranges::of_ranges(Listing::Tree, &rows, &metrics, &details, pool);
    let flat =
        ranges::of_ranges(Listing::Flat, &profile.flat_rows(&by_name), &metrics, &details, pool);
    let of_kernels = ranges::of_kernels(&kernels, &details, pool);
    let mut others = profile.analyses.tables(profile);
    others.retain(|table| !table.title.is_empty());
    page.measures = summary::measures(profile, &tree, &shown, pool);
    (page.charts, page.heat) =
        (charts::over_time(profile, pool), charts::heat_map(profile, &tree.ranges, pool));
    (page.ranks, page.roofline) =
        (charts::ranks(profile, pool), charts::roofline(&tree.ranges, pool));
    page.timeline = match &profile.lanes {
        Ok(lanes) => timeline::of(profile, lanes, (&tree, &details.short), pool),
        Err(reason) => pool.name(reason).into(),
    };

    let mut warnings = notes::warnings(profile);
    warnings.extend(notes::on_selection(profile));
    if let left_out @ 1.. = tree.left_out + more_kernels {
        warnings
            .insert(0, format!("the {left_out} shortest rows are left out; the JSON has them all"));
    }
    let subjects =
        tree.ranges.iter().map(|(_, row)| row.subject()).chain([Subject::outside(profile)]);
    let subjects = Vec::from_iter(subjects);
    let on_cells = notes::on_cells(
        &shown,
        &columns::chosen(profile, Listing::Tree, &metrics, &subjects),
        &subjects,
    );
    let on_cells = on_cells
        .into_iter()
        .map(|note| if kernels.is_empty() { note } else { format!("In the tree, {note}") });
    let on_cells = notes::on_means(&shown).into_iter().chain(on_cells).collect();
    [page.warnings, page.notes] = [warnings, notes::on_numbers(profile, &rows, on_cells)]
        .map(|notes| notes.iter().take(NOTES).map(|note| pool.name(note)).collect());

    summary::headline(profile, &mut page);
    summary::findings(profile, [&tree, &flat], &kernels, &mut page);
    let hottest = |listed| summary::hottest(listed).first().map_or(0, |(place, _)| *place);
    page.opening = match profile.listing() {
        _ if profile.lists_single_calls() => ("slowest", 0),
        Listing::Tree | Listing::Why => ("tree", hottest(&tree)),
        Listing::Flat => ("flat", hottest(&flat)),
        Listing::Kernels => ("kernels", 0),
    };
    let has_ranges = tree.table.rows.len() > usize::from(tree.outside.is_some());
    let tables = others
        .iter()
        .map(|table| (table.key, ranges::of_table(table, &tree, profile, &mut page.pool)));
    let tables = Vec::from_iter(tables);
    page.tables = [("tree", tree.table), ("flat", flat.table), ("kernels", of_kernels)].into();
    page.tables.extend(tables);
    let others = others.iter().map(|its| View {
        id: its.key,
        title: its.title,
        table: its.key,
        shape: "tree",
    });
    let is_offered = |view: &View| {
        view.id == page.opening.0
            || (!page.tables[view.table].rows.is_empty()
                && (has_ranges || !["tree", "flat"].contains(&view.table)))
    };
    page.views = VIEWS.into_iter().chain(others).filter(is_offered).collect();
    page.write(output)
}
