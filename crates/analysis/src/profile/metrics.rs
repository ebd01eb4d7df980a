//! Every built-in number. To add one to all outputs and options, add a line at the end.

use super::metric::Formula;
use super::{Group, Metric, Roofline, Subject, SubjectKind};
use crate::analyses::launches::Size;
use crate::analyses::totals::{GpuSum, GpuTotals, Spread};
use crate::event::{FieldSum, Number};
use crate::table::{Cell, NS, Unit};

const ONLY_SUMS: &str =
    "not collected: calls past RANGEMARK_TRACE_LIMIT, or in totals of version 1, are only in sums";
const NOT_EACH_LAUNCH: &str = "not collected: the input lacks the time of some single launches, as it does past RANGEMARK_TRACE_LIMIT";
const NO_PART: &str =
    "undefined: a range took longer than its parent, on other threads or by outlasting it";

fn share(row: &Subject<'_>) -> Cell {
    let ns = if row.is_flat { row.totals.self_ns } else { row.totals.total_ns };
    let share = row.whole_ns.map(|whole| 100.0 * ns as f64 / whole.max(1) as f64);
    share.map_or(Cell::Unknown(NO_PART.into()), |share| Cell::float(Some(share)))
}

fn mean(row: &Subject<'_>) -> Cell {
    match row.kind == SubjectKind::Kernel
        && row.totals.gpu.as_ref().is_some_and(|gpu| gpu.own.untimed > 0)
    {
        true => Cell::Unknown("not collected: some work was not timed".into()),
        false => Cell::integer(row.totals.mean_ns()),
    }
}

/// The cell of a number that is known only if every call was seen by itself.
fn of_each_call(row: &Subject<'_>, number: Option<u64>) -> Cell {
    Some(Cell::integer(number))
        .filter(|_| row.totals.has_each_call())
        .unwrap_or_else(|| not_each(row))
}

fn not_each(row: &Subject<'_>) -> Cell {
    Cell::Unknown(if row.kind == SubjectKind::Kernel { NOT_EACH_LAUNCH } else { ONLY_SUMS }.into())
}

/// The cell of a minimum or maximum. A range's sums keep their extremes, and a kernel's sums do not.
fn extreme(row: &Subject<'_>, ns: Option<u64>) -> Cell {
    if row.kind == SubjectKind::Kernel { of_each_call(row, ns) } else { Cell::integer(ns) }
}

/// A cell made from a kernel's most common size of launch, and the number of its different sizes.
fn usual_size(row: &Subject<'_>, cell: fn(Size, u64) -> Cell) -> Cell {
    match row.launches.and_then(|launches| launches.usual_size()) {
        _ if row.launches.is_none() => Cell::Blank,
        _ if !row.totals.has_each_call() => not_each(row),
        Some((size, _)) if matches!(size.global(), Cell::Blank) => Cell::Blank,
        Some((size, count)) => cell(size, count),
        None => Cell::Unknown("not collected: it has over 1,024 different sizes".into()),
    }
}

fn idle(row: &Subject<'_>, is_own: bool) -> Cell {
    match &row.profile.budget {
        Err(reason) if row.profile.coverage.is_traced => {
            Cell::Unknown(format!("not collected: {reason}").into())
        }
        _ => gpu(row, |all, own| Ok(if is_own { own.idle_ns } else { all.idle_ns })),
    }
}

/// The rate of `flops` (index 0) or of `bytes` (index 1).
fn rate(row: &Subject<'_>, index: usize, is_gpu_only: bool) -> Cell {
    let (profile, totals) = (row.profile, row.totals);
    let is_inherited = totals.inherits()[index];
    field([totals.flops(), totals.bytes()][index], |sum| match is_gpu_only {
        _ if totals.is_partly_counted() => Cell::Unknown(super::gpu::UNCOUNTED.into()),
        true => Cell::float(profile.gpu_rate(totals, sum, is_inherited)),
        false => profile.true_rate(totals, sum, is_inherited),
    })
}

fn amount(row: &Subject<'_>, work: FieldSum) -> Cell {
    if row.totals.is_partly_counted() { Cell::AtLeast(work.sum) } else { Cell::Exact(work.sum) }
}

fn backward(row: &Subject<'_>) -> Cell {
    if row.profile.has_backward_passes {
        gpu(row, |all, _| Ok(all.backward_ns))
    } else {
        Cell::Blank
    }
}

fn mpi(row: &Subject<'_>, part: fn(&GpuTotals) -> &GpuSum) -> Cell {
    let ns = row.totals.gpu.as_ref().map_or(0, |gpu| part(gpu).mpi_ns);
    Cell::integer(row.profile.coverage.has_mpi.then_some(ns))
}

/// All ranks' flops over the longest rank's time, waiting included. The host's time is not that of work
/// which a range only launches, so the time is at least a rank's part of the GPU's.
fn job_rate(row: &Subject<'_>) -> Cell {
    let (totals, spread) = (row.totals, row.totals.ranks.spread());
    let Some((flops, spread)) = totals.flops().zip(spread.filter(|it| it.count > 1)) else {
        return Cell::Blank;
    };
    if flops.ns == 0 || row.profile.true_rate(totals, flops, totals.inherits()[0]).exact().is_none()
    {
        return Cell::Blank;
    }
    let gpu_ns = totals.gpu.as_ref().map_or(0, |gpu| gpu.all.ns / spread.count);
    Cell::float(FieldSum { ns: spread.max_ns.max(gpu_ns), ..flops }.per_second())
}

fn roofline(row: &Subject<'_>, cell: fn(Roofline) -> Cell) -> Cell {
    Roofline::of(row).map_or(Cell::Blank, cell)
}

fn threads(row: &Subject<'_>, part: fn(Spread) -> u64) -> Cell {
    of_each_call(row, row.totals.thread_spread().map(part))
}

fn ranks(row: &Subject<'_>, part: fn(Spread) -> u64) -> Cell {
    Cell::integer(row.totals.ranks.spread().map(part))
}

fn field(work: Option<FieldSum>, cell: impl Fn(FieldSum) -> Cell) -> Cell {
    work.map_or(Cell::Blank, |work| match work.total() {
        Some(_) => cell(work),
        None => Cell::Unknown(FieldSum::NOT_FINITE.into()),
    })
}

fn gpu(row: &Subject<'_>, number: impl Fn(&GpuSum, &GpuSum) -> Result<u64, &'static str>) -> Cell {
    let none = GpuTotals::default();
    let GpuTotals { own, all } = row.totals.gpu.as_deref().unwrap_or(&none);
    match number(all, own).map(|number| Number::Integer(number.into())) {
        _ if !row.profile.coverage.is_traced => Cell::Blank,
        Err(reason) => Cell::Unknown(reason.into()),
        Ok(number) if row.gpu_reason().is_none() => Cell::Exact(number),
        Ok(number) => Cell::AtLeast(number),
    }
}

fn one(
    name: &'static str,
    heading: &'static str,
    json: &'static str,
    unit: Unit<'static>,
    group: Group,
    formula: fn(&Subject<'_>) -> Cell,
) -> Metric<'static> {
    Metric {
        name: name.into(),
        heading: heading.into(),
        json,
        unit,
        group,
        formula: Formula::BuiltIn(formula),
    }
}

/// The columns that only a kernel has.
#[rustfmt::skip]
pub(super) fn of_launches() -> [Metric<'static>; 4] {
    use {Group::Gpu, Unit::Count};
    [
        one("grid", "grid", "grid", Count, Gpu, |row| usual_size(row, |size, _| size.grid())),
        one("block", "block", "block", Count, Gpu, |row| usual_size(row, |size, _| size.block())),
        one("global_size", "global size", "global_size", Count, Gpu, |row| usual_size(row, |size, _| size.global())),
        one("sizes", "sizes", "sizes", Count, Gpu, |row| usual_size(row, |_, count| Cell::integer(count))),
    ]
}

/// The CSV's columns keep their places: those before the counters, those after them, and those after
/// the counters over all threads.
#[rustfmt::skip]
pub(super) fn built_in() -> [Vec<Metric<'static>>; 3] {
    use {Group::*, Unit::*};
    const NO_SIZES: &str = "not collected: the file does not give the size of some copies";
    const NO_WAITS: &str = "not collected: the input does not say when the host waited";
    let before = vec![
        one("calls", "calls", "calls", Count, Range, |row| Cell::integer(row.totals.calls)),
        one("open", "open", "open", Count, Range, |row| Cell::integer(row.totals.open)),
        one("total_ns", "total", "total_ns", NS, Calls, |row| Cell::integer(row.totals.total_ns)),
        one("self_ns", "self", "self_ns", NS, Calls, |row| Cell::integer(row.totals.self_ns)),
        one("min_ns", "min", "min_ns", NS, Calls, |row| extreme(row, row.totals.min_ns())),
        one("max_ns", "max", "max_ns", NS, Calls, |row| extreme(row, row.totals.max_ns())),
        one("flops", "flops", "flops.total", Of(""), Calls, |row| field(row.totals.flops(), |work| amount(row, work))),
        one("flops_per_second", "host FLOP/s", "flops.per_second", PerSecond, Calls, |row| field(row.totals.flops(), |work| row.totals.host_rate(work))),
        one("bytes", "bytes", "bytes.total", Of("B"), Calls, |row| field(row.totals.bytes(), |work| amount(row, work))),
        one("bytes_per_second", "host B/s", "bytes.per_second", PerSecond, Calls, |row| field(row.totals.bytes(), |work| row.totals.host_rate(work))),
        one("gpu_ns", "GPU", "gpu_ns", NS, Gpu, |row| gpu(row, |all, _| Ok(all.ns))),
        one("gpu_self_ns", "GPU self", "gpu.self_ns", NS, Gpu, |row| gpu(row, |_, own| Ok(own.ns))),
        one("launches", "launches", "gpu.launches", Count, Gpu, |row| gpu(row, |all, _| Ok(all.launches(0)))),
        one("copies", "copies", "gpu.copies", Count, Gpu, |row| gpu(row, |all, _| Ok(all.copies))),
        one("bytes_copied", "copied", "gpu.bytes_copied", Of("B"), Gpu, |row| gpu(row, |all, _| all.bytes_copied().ok_or(NO_SIZES))),
        one("gpu_complete", "GPU complete", "gpu.complete", Count, Gpu, |row| match row.profile.coverage.is_traced {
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
        one("gpu_wait_ns", "waiting", "gpu.wait_ns", NS, Gpu, |row| gpu(row, |all, _| (!row.profile.coverage.lacks_waits).then_some(all.wait_ns).ok_or(NO_WAITS))),
        one("flops_gpu_per_second", "GPU FLOP/s", "flops.gpu_per_second", PerSecond, Gpu, |row| rate(row, 0, true)),
        one("bytes_gpu_per_second", "GPU B/s", "bytes.gpu_per_second", PerSecond, Gpu, |row| rate(row, 1, true)),
        one("share", "share", "", Percent, Calls, share),
        one("flop_rate", "FLOP/s", "", PerSecond, Calls, |row| rate(row, 0, false)),
        one("byte_rate", "B/s", "", PerSecond, Calls, |row| rate(row, 1, false)),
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
        one("line", "line", "source.line", Count, Range, |row| Cell::integer(row.source.map(|at| at.line.into()))),
        one("source", "source", "", Count, Range, |row| row.source.map_or(Cell::Blank, |at| Cell::Text(at.to_string()))),
        one("rank_median_ns", "rank median", "ranks.median_ns", NS, Ranks, |row| Cell::integer(row.totals.ranks.median_ns())),
    ];
    let last = vec![
        one("gpu_idle_ns", "idle", "gpu.idle_ns", NS, Gpu, |row| idle(row, false)),
        one("gpu_idle_self_ns", "idle self", "gpu.idle_self_ns", NS, Gpu, |row| idle(row, true)),
        one("intensity", "FLOP/B", "roofline.intensity", Of(""), Calls, |row| roofline(row, |its| Cell::float(Some(its.intensity)))),
        one("bound", "bound", "roofline.bound", Count, Calls, |row| roofline(row, |its| Cell::text(its.bound()))),
        one("roof_share", "of roof", "roofline.share", Fraction, Calls, |row| roofline(row, |its| Cell::float(its.share()))),
        one("gpu_backward_ns", "backward", "gpu.backward_ns", NS, Gpu, backward),
        one("mpi_ns", "MPI", "mpi_ns", NS, Mpi, |row| mpi(row, |gpu| &gpu.all)),
        one("mpi_self_ns", "MPI self", "mpi_self_ns", NS, Mpi, |row| mpi(row, |gpu| &gpu.own)),
        one("job_flops_per_second", "job FLOP/s", "ranks.flops_per_second", PerSecond, Ranks, job_rate),
    ];
    [before, after, last]
}
