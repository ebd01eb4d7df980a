//! Keeping a long table readable: the rows that matter to no column are left out.

use crate::Profile;
use crate::profile::{Group, Metric, Subject};
use std::io;

/// A table of at most this many rows is whole, and a longer one keeps at least half as many.
const FEW_ROWS: usize = 40;
/// A row with less than this share of every column does not matter.
const LEAST_SHARE: f64 = 0.01;
/// With the kernels, the notes and the findings under the table, a report then fits in 150 lines.
const MOST_LINES: usize = 75;

/// Of the usual columns, those whose rows are parts of a whole. Counters count too.
const AMOUNTS: &str =
    "open total_ns self_ns gpu_ns gpu_self_ns gpu_idle_ns gpu_idle_self_ns gpu_wait_ns";

/// Whether a table with so many rows is cut down.
pub(super) fn applies(profile: &Profile, rows: usize) -> bool {
    rows > FEW_ROWS && !profile.view.shows_all && profile.filter.top.is_none()
}

/// Each row's largest share of any column. A column's whole is the sum over the outermost rows, or of
/// self values over all.
fn shares(profile: &Profile, rows: &[(Subject<'_>, bool)], columns: &[&Metric<'_>]) -> Vec<f64> {
    let (view, mut shares) = (&profile.view, vec![0f64; rows.len()]);
    let sort = view.sort.as_ref().and_then(|name| {
        Metric::find(&Vec::from_iter(columns.iter().copied().cloned()), name).ok().cloned()
    });
    let counts = |metric: &&&Metric<'_>| match &sort {
        Some(sort) => metric.name == sort.name,
        None => {
            !view.columns.is_empty()
                || metric.group == Group::Counter
                || AMOUNTS.split(' ').any(|name| metric.name == name)
        }
    };
    let amount = |metric: &Metric<'_>, row| {
        metric.measured(row).number().map_or(0.0, |its| its.to_f64().abs())
    };
    let mut amounts = Vec::from_iter(columns.iter().filter(counts).map(|metric| {
        let is_own = metric.name.ends_with("self_ns") || metric.name.ends_with(" self");
        (Vec::from_iter(rows.iter().map(|(row, _)| amount(metric, row))), is_own)
    }));
    if amounts.iter().flat_map(|(column, _)| column).all(|&amount| amount == 0.0) {
        amounts.push((rows.iter().map(|(row, _)| row.totals.total_ns as f64).collect(), false));
    }
    for (column, is_own) in amounts {
        let outermost =
            column.iter().zip(rows).filter(|(_, (_, is_outermost))| is_own || *is_outermost);
        let whole =
            column.iter().copied().fold(outermost.map(|(amount, _)| amount).sum(), f64::max);
        shares
            .iter_mut()
            .zip(column)
            .for_each(|(share, amount)| *share = share.max(amount / whole));
    }
    shares
}

/// `render` makes the table of the rows that it is to keep, and says how many it kept with their
/// ancestors. Gives the table, and a line on the rows that were left out.
pub(super) fn pruned(
    profile: &Profile,
    rows: &[(Subject<'_>, bool)],
    columns: &[&Metric<'_>],
    render: impl Fn(&[bool], &mut Vec<u8>) -> io::Result<usize>,
) -> io::Result<Vec<u8>> {
    let shares = shares(profile, rows, columns);
    let mut order = Vec::from_iter(0..rows.len());
    order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
    let mattering = shares.iter().filter(|&&share| share >= LEAST_SHARE).count();
    let mut count = mattering.clamp(FEW_ROWS / 2, MOST_LINES).min(rows.len());
    loop {
        let (mut is_kept, mut text) = (vec![false; rows.len()], Vec::new());
        order[..count].iter().for_each(|&place| is_kept[place] = true);
        let left_out = rows.len() - render(&is_kept, &mut text)?;
        let lines = text.iter().filter(|&&byte| byte == b'\n').count();
        // The parts of `--by` were asked for, however many they are.
        if lines > MOST_LINES && count > 1 && profile.names.by.is_none() {
            count -= 1;
            continue;
        }
        if let Some(&next) = order.get(count).filter(|_| left_out > 0) {
            let percent = (1000.0 * shares[next]).ceil() / 10.0;
            let rows = if left_out == 1 { "row is" } else { "rows are" };
            let line = format!(
                "{left_out} {rows} left out, none with over {percent}% of a column; --all shows them\n"
            );
            text.extend(line.bytes());
        }
        return Ok(text);
    }
}
