//! The report as CSV, for spreadsheets: one row per path, and an empty cell for what is unknown.

use crate::Profile;
use crate::model::{CounterValue, GpuTotals, Kind, Shown, Totals, Value};
use std::io::{self, Write};

/// Keeps users' text as text: a spreadsheet would run `=1+1`, and many readers stop at a NUL.
fn text(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, text.replace('\0', "\\0"))
}

fn number(number: Option<impl ToString>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

fn counter_cells(counter: &Shown<'_>, value: Option<CounterValue<'_>>) -> Vec<String> {
    let covered = counter.kernels().map(|pattern| format!("only kernels that match {pattern}"));
    let (numbers, basis, reason) = match &value {
        Some(Ok(figure)) => (
            [Some(figure.total), figure.own, figure.shared],
            figure.basis.name(),
            covered.as_deref().unwrap_or(""),
        ),
        Some(Err(reason)) => ([None; 3], "unavailable", &**reason),
        None => ([None; 3], "", ""),
    };
    let count = if counter.kind().0 == Kind::Exact { 2 } else { 3 };
    numbers[..count].iter().copied().map(number).chain([basis.into(), text(reason)]).collect()
}

fn gpu_cells(profile: &Profile, totals: &Totals) -> Vec<String> {
    let none = GpuTotals::default();
    let GpuTotals { own, all } = totals.gpu.as_deref().unwrap_or(&none);
    let numbers = [all.ns, own.ns, all.launches(0), all.copies];
    let cells = numbers
        .iter()
        .map(u64::to_string)
        .chain([number(all.bytes_copied()), profile.is_gpu_complete(totals).to_string()]);
    cells.filter(|_| profile.gpu.is_traced).collect()
}

/// They stand last, since a script may take the earlier columns by their places.
const GPU_PARTS: [&str; 5] =
    ["gpu_kernel_ns", "gpu_copy_ns", "gpu_wait_ns", "flops_gpu_per_second", "bytes_gpu_per_second"];

fn gpu_part_cells(profile: &Profile, totals: &Totals) -> Vec<String> {
    let none = GpuTotals::default();
    let all = &totals.gpu.as_deref().unwrap_or(&none).all;
    let times = all.kernel_and_copy_ns().map(Some).into_iter().chain([profile.wait_ns(all)]);
    let rates = [totals.flops(), totals.bytes()]
        .map(|work| number(work.and_then(|work| profile.gpu_rate(totals, work))));
    times.map(number).chain(rates).filter(|_| profile.gpu.is_traced).collect()
}

fn rank_cells(totals: &Totals) -> [String; 5] {
    let numbers = totals
        .spread()
        .map(|all| [all.count as u64, all.min_ns, all.mean_ns, all.max_ns, all.slowest]);
    numbers.map(|numbers| numbers.map(|number| number.to_string())).unwrap_or_default()
}

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    write_rows(profile, csv::Writer::from_writer(output)).map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    })
}

fn write_rows(profile: &Profile, mut output: csv::Writer<&mut dyn Write>) -> csv::Result<()> {
    let mut header: Vec<_> = ["path", "name", "domain", "depth"].map(String::from).into();
    header.extend(profile.by.as_ref().map(|key| format!("by {key}")));
    header.extend(["calls", "open", "total_ns", "self_ns", "min_ns", "max_ns"].map(String::from));
    header.extend(["flops", "flops_per_second", "bytes", "bytes_per_second"].map(String::from));
    let (before_gpu, shown) = (header.len(), profile.shown());
    let gpu = ["gpu_ns", "gpu_self_ns", "launches", "copies", "bytes_copied", "gpu_complete"];
    header.extend(gpu.into_iter().filter(|_| profile.gpu.is_traced).map(String::from));
    let ranks = ["ranks", "rank_min_ns", "rank_mean_ns", "rank_max_ns", "slowest_rank"];
    let rank_columns = profile.job().map_or(0, |_| ranks.len());
    header.extend(ranks.into_iter().take(rank_columns).map(String::from));
    for counter in &shown {
        let shared = (counter.kind().0 != Kind::Exact).then_some(" shared");
        let suffixes = ["", " self"].into_iter().chain(shared).chain([" basis", " reason"]);
        header.extend(suffixes.map(|suffix| text(&format!("{}{suffix}", counter.name))));
    }
    header.extend(GPU_PARTS.into_iter().filter(|_| profile.gpu.is_traced).map(String::from));
    output.write_record(header)?;

    for row in profile.rows().iter().filter(|row| row.is_match && row.is_range()) {
        for (value, totals) in row.parts() {
            let mut cells = vec![
                text(&row.path().join(" / ")),
                text(&row.label.name),
                text(&row.label.domain),
                row.depth.to_string(),
            ];
            cells.extend(profile.by.as_ref().map(|_| match value {
                Some(Value::Text(value)) => text(value),
                other => number(other),
            }));
            cells.extend(
                [totals.calls, totals.open, totals.total_ns, totals.self_ns]
                    .map(|value| value.to_string()),
            );
            cells.extend([totals.min_ns(), totals.max_ns()].map(number));
            for work in [totals.flops(), totals.bytes()] {
                cells.extend([
                    number(work.and_then(|work| work.total())),
                    number(work.and_then(|work| work.per_second())),
                ]);
            }
            cells.extend(gpu_cells(profile, totals));
            cells.extend(rank_cells(totals).into_iter().take(rank_columns));
            cells.extend(shown.iter().flat_map(|one| counter_cells(one, Some(one.value(totals)))));
            cells.extend(gpu_part_cells(profile, totals));
            output.write_record(cells)?;
        }
    }
    if super::has_outside(profile, &shown) {
        let mut cells = vec![String::new(); before_gpu];
        cells[1] = super::OUTSIDE.into();
        cells.extend(gpu_cells(profile, profile.outside_totals()));
        cells.extend(vec![String::new(); rank_columns]);
        cells.extend(shown.iter().flat_map(|one| counter_cells(one, one.outside())));
        cells.extend(gpu_part_cells(profile, profile.outside_totals()));
        output.write_record(cells)?;
    }
    Ok(output.flush()?)
}
