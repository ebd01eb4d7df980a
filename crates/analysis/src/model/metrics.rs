//! Every built-in number. To add one to all outputs and options, add a line at the end.

use super::metric::Formula;
use super::spread::Spread;
use super::{Cell, GpuSum, GpuTotals, Group, Metric, Number, Subject, SubjectKind, Unit, Work};

const ONLY_SUMS: &str =
    "not collected: calls past RANGEMARK_TRACE_LIMIT, or in totals of version 1, are only in sums";
const NO_PART: &str =
    "undefined: a range took longer than its parent, on other threads or by outlasting it";

fn integer(number: impl Into<Option<u64>>) -> Cell {
    number.into().map_or(Cell::Blank, |number| Cell::Exact(Number::Integer(number.into())))
}

fn float(number: Option<f64>) -> Cell {
    number.map_or(Cell::Blank, |number| Cell::Exact(Number::Float(number)))
}

fn share(row: &Subject<'_>) -> Cell {
    let ns = if row.is_flat { row.totals.self_ns } else { row.totals.total_ns };
    let share = row.whole_ns.map(|whole| 100.0 * ns as f64 / whole.max(1) as f64);
    share.map_or(Cell::Unknown(NO_PART.into()), |share| float(Some(share)))
}

fn mean(row: &Subject<'_>) -> Cell {
    match row.kind == SubjectKind::Kernel
        && row.totals.gpu.as_ref().is_some_and(|gpu| gpu.own.untimed > 0)
    {
        true => Cell::Unknown("not collected: some work was not timed".into()),
        false => integer(row.totals.mean_ns()),
    }
}

/// For a number that takes every single call.
fn of_each_call(row: &Subject<'_>, number: Option<u64>) -> Cell {
    if row.totals.has_each_call() { integer(number) } else { Cell::Unknown(ONLY_SUMS.into()) }
}

fn threads(row: &Subject<'_>, part: fn(Spread) -> u64) -> Cell {
    of_each_call(row, row.totals.thread_spread().map(part))
}

fn ranks(row: &Subject<'_>, part: fn(Spread) -> u64) -> Cell {
    integer(row.totals.ranks.spread().map(part))
}

fn field(work: Option<Work>, cell: impl Fn(Work) -> Cell) -> Cell {
    work.map_or(Cell::Blank, |work| match work.total() {
        Some(_) => cell(work),
        None => Cell::Unknown(Work::NOT_FINITE.into()),
    })
}

fn gpu(row: &Subject<'_>, number: impl Fn(&GpuSum, &GpuSum) -> Result<u64, &'static str>) -> Cell {
    let none = GpuTotals::default();
    let GpuTotals { own, all } = row.totals.gpu.as_deref().unwrap_or(&none);
    match number(all, own).map(|number| Number::Integer(number.into())) {
        _ if !row.profile.gpu.is_traced => Cell::Blank,
        Err(reason) => Cell::Unknown(reason.into()),
        Ok(number) if row.gpu_reason().is_none() => Cell::Exact(number),
        Ok(number) => Cell::AtLeast(number),
    }
}

/// Those that stand before the counters in the CSV, whose columns keep their places, and those after.
#[rustfmt::skip]
pub(super) fn built_in() -> [Vec<Metric<'static>>; 2] {
    use {Group::*, Unit::*};
    const NS: Unit<'_> = Of("ns");
    const NO_SIZES: &str = "not collected: the file does not give the size of some copies";
    const NO_WAITS: &str = "not collected: the input does not say when the host waited";
    let one = |name: &'static str, heading: &'static str, json, unit, group, formula| Metric {
        name: name.into(), heading: heading.into(), json, unit, group, formula: Formula::BuiltIn(formula),
    };
    let before = vec![
        one("calls", "calls", "calls", Count, Range, |row| integer(row.totals.calls)),
        one("open", "open", "open", Count, Range, |row| integer(row.totals.open)),
        one("total_ns", "total", "total_ns", NS, Calls, |row| integer(row.totals.total_ns)),
        one("self_ns", "self", "self_ns", NS, Calls, |row| integer(row.totals.self_ns)),
        one("min_ns", "min", "min_ns", NS, Calls, |row| integer(row.totals.min_ns())),
        one("max_ns", "max", "max_ns", NS, Calls, |row| integer(row.totals.max_ns())),
        one("flops", "flops", "flops.total", Of(""), Calls, |row| field(row.totals.flops(), |work| Cell::Exact(work.sum))),
        one("flops_per_second", "host FLOP/s", "flops.per_second", PerSecond, Calls, |row| field(row.totals.flops(), |work| float(work.per_second()))),
        one("bytes", "bytes", "bytes.total", Of("B"), Calls, |row| field(row.totals.bytes(), |work| Cell::Exact(work.sum))),
        one("bytes_per_second", "host B/s", "bytes.per_second", PerSecond, Calls, |row| field(row.totals.bytes(), |work| float(work.per_second()))),
        one("gpu_ns", "GPU", "gpu_ns", NS, Gpu, |row| gpu(row, |all, _| Ok(all.ns))),
        one("gpu_self_ns", "GPU self", "gpu.self_ns", NS, Gpu, |row| gpu(row, |_, own| Ok(own.ns))),
        one("launches", "launches", "gpu.launches", Count, Gpu, |row| gpu(row, |all, _| Ok(all.launches(0)))),
        one("copies", "copies", "gpu.copies", Count, Gpu, |row| gpu(row, |all, _| Ok(all.copies))),
        one("bytes_copied", "copied", "gpu.bytes_copied", Of("B"), Gpu, |row| gpu(row, |all, _| all.bytes_copied().ok_or(NO_SIZES))),
        one("gpu_complete", "GPU complete", "gpu.complete", Count, Gpu, |row| match row.profile.gpu.is_traced {
            true => Cell::Flag(row.gpu_reason().is_none()),
            false => Cell::Blank,
        }),
        one("ranks", "ranks", "ranks.count", Count, Ranks, |row| ranks(row, |all| all.count)),
        one("rank_min_ns", "rank min", "ranks.min_ns", NS, Ranks, |row| ranks(row, |all| all.min_ns)),
        one("rank_mean_ns", "rank mean", "ranks.mean_ns", NS, Ranks, |row| ranks(row, |all| all.mean_ns)),
        one("rank_max_ns", "rank max", "ranks.max_ns", NS, Ranks, |row| ranks(row, |all| all.max_ns)),
        one("slowest_rank", "slowest", "ranks.slowest", Count, Ranks, |row| ranks(row, |all| all.slowest)),
    ];
    let after = vec![
        one("gpu_kernel_ns", "in kernels", "gpu.kernel_ns", NS, Gpu, |row| gpu(row, |all, _| Ok(all.kernel_and_copy_ns()[0]))),
        one("gpu_copy_ns", "in copies", "gpu.copy_ns", NS, Gpu, |row| gpu(row, |all, _| Ok(all.kernel_and_copy_ns()[1]))),
        one("gpu_wait_ns", "waiting", "gpu.wait_ns", NS, Gpu, |row| gpu(row, |all, _| row.profile.wait_ns(all).ok_or(NO_WAITS))),
        one("flops_gpu_per_second", "GPU FLOP/s", "flops.gpu_per_second", PerSecond, Gpu, |row| field(row.totals.flops(), |work| float(row.profile.gpu_rate(row.totals, work)))),
        one("bytes_gpu_per_second", "GPU B/s", "bytes.gpu_per_second", PerSecond, Gpu, |row| field(row.totals.bytes(), |work| float(row.profile.gpu_rate(row.totals, work)))),
        one("share", "share", "", Percent, Calls, share),
        one("flop_rate", "FLOP/s", "", PerSecond, Calls, |row| field(row.totals.flops(), |work| float(row.profile.shown_rate(row.totals, work)))),
        one("byte_rate", "B/s", "", PerSecond, Calls, |row| field(row.totals.bytes(), |work| float(row.profile.shown_rate(row.totals, work)))),
        one("mean_ns", "mean", "mean_ns", NS, Calls, mean),
        one("p50_ns", "median", "p50_ns", NS, Calls, |row| of_each_call(row, row.totals.percentile_ns(50))),
        one("p90_ns", "p90", "p90_ns", NS, Calls, |row| of_each_call(row, row.totals.percentile_ns(90))),
        one("p99_ns", "p99", "p99_ns", NS, Calls, |row| of_each_call(row, row.totals.percentile_ns(99))),
        one("threads", "threads", "threads.count", Count, Calls, |row| threads(row, |all| all.count)),
        one("thread_min_ns", "thread min", "threads.min_ns", NS, Calls, |row| threads(row, |all| all.min_ns)),
        one("thread_mean_ns", "thread mean", "threads.mean_ns", NS, Calls, |row| threads(row, |all| all.mean_ns)),
        one("thread_max_ns", "thread max", "threads.max_ns", NS, Calls, |row| threads(row, |all| all.max_ns)),
        one("slowest_thread", "slowest thread", "threads.slowest", Count, Calls, |row| threads(row, |all| all.slowest)),
        one("file", "file", "source.file", Count, Range, |row| row.source.map_or(Cell::Blank, |at| Cell::Text(at.file.clone()))),
        one("line", "line", "source.line", Count, Range, |row| integer(row.source.map(|at| at.line.into()))),
        one("source", "source", "", Count, Range, |row| row.source.map_or(Cell::Blank, |at| Cell::Text(format!("{}:{}", at.file, at.line)))),
        one("rank_median_ns", "rank median", "ranks.median_ns", NS, Ranks, |row| integer(row.totals.ranks.median_ns())),
    ];
    [before, after]
}
