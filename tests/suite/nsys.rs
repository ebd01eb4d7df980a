//! What NVIDIA's real nsys records.

use crate::harness::{clean, fetched, program, sleep_ms, subject, text};
use crate::{GPU_DOMAIN, OTHER_DOMAIN};
use rangemark::{mark, range, start};
use std::ffi::OsString;
use std::path::Path;

const MARK: i64 = 34;
const PUSH_POP: i64 = 59;
const START_END: i64 = 60;

#[derive(Debug)]
pub struct Event {
    kind: i64,
    pub domain: String,
    pub name: String,
    pub is_registered: bool,
    start: i64,
    pub end: Option<i64>,
    payload: Option<f64>,
    /// The colour and the category.
    pub style: (Option<u32>, Option<u32>),
}

pub fn launcher(options: &[&str]) -> Option<Vec<OsString>> {
    let always = [
        "profile",
        "-t",
        "nvtx",
        "-s",
        "none",
        "--cpuctxsw=none",
        "--export",
        "sqlite",
        "-o",
        "trace",
    ];
    Some(
        [fetched("nsys/nsys")?.into()]
            .into_iter()
            .chain(always.iter().chain(options).map(Into::into))
            .collect(),
    )
}

/// The ranges and marks in a directory's trace, by start.
pub fn events(directory: &Path) -> Vec<Event> {
    let database = rusqlite::Connection::open(directory.join("trace.sqlite")).unwrap();
    let query = "SELECT e.eventType, d.text, coalesce(e.text, s.value), s.value IS NOT NULL, e.start, e.end,
                        coalesce(e.uint64Value, e.int64Value, e.doubleValue), e.color, nullif(e.category, 0)
                 FROM NVTX_EVENTS e LEFT JOIN StringIds s ON s.id = e.textId
                 JOIN NVTX_EVENTS d ON d.eventType = 75 AND d.domainId = e.domainId
                 WHERE e.eventType IN (34, 59, 60) ORDER BY e.start";
    let mut query = database.prepare(query).unwrap();
    let event = |row: &rusqlite::Row<'_>| {
        let (kind, domain, name, is_registered, start, end, payload, color, category) =
            row.try_into()?;
        Ok(Event {
            kind,
            domain,
            name,
            is_registered,
            start,
            end,
            payload,
            style: (color, category),
        })
    };
    query.query_map([], event).unwrap().map(Result::unwrap).collect()
}

#[test]
fn it_records_names_nesting_domains_and_payloads() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve"; kind = "cg", rows = 900, nnz = 1);
        let upload = start!(GPU_DOMAIN, "upload"; offset = -3);
        for row in 0..2 {
            let _row = range!(GPU_DOMAIN, "row {row}");
            let _gemm = range!(OTHER_DOMAIN, "gemm");
        }
        std::thread::spawn(move || drop(upload)).join().unwrap();
        mark!(GPU_DOMAIN, "converged"; residual = 0.5);
    });
    let Some(nsys) = launcher(&[]) else { return };
    let outcome = subject.on().under(&nsys).run();
    assert!(!outcome.stderr.contains("rangemark:"), "{}", outcome.stderr);
    let events = events(outcome.directory());
    let seen: Vec<_> =
        events.iter().map(|e| (e.kind, &*e.domain, &*e.name, e.is_registered, e.payload)).collect();
    let expected = [
        (PUSH_POP, "mylib", "solve", true, Some(900.0)),
        (START_END, "mylib", "upload", true, Some(-3.0)),
        (PUSH_POP, "mylib", "row 0", false, None),
        (PUSH_POP, "other", "gemm", true, None),
        (PUSH_POP, "mylib", "row 1", false, None),
        (PUSH_POP, "other", "gemm", true, None),
        (MARK, "mylib", "converged", true, Some(0.5)),
    ];
    assert_eq!(seen, expected);
    let end = |index: usize| events[index].end.unwrap();
    assert!(
        end(3) <= end(2)
            && end(2) <= events[4].start
            && end(5) <= end(4)
            && end(4) <= end(1)
            && events[6].start <= end(0)
    );
}

#[test]
fn a_literal_name_starts_a_capture() {
    let subject = subject(|| {
        drop(range!(GPU_DOMAIN, "before"));
        let solve = range!(GPU_DOMAIN, "solve");
        drop(range!(GPU_DOMAIN, "inside"));
        drop(solve);
        drop(range!(GPU_DOMAIN, "after"));
    });
    let Some(nsys) = launcher(&["-c", "nvtx", "-p", "solve@mylib", "--capture-range-end=stop"])
    else {
        return;
    };
    let names: Vec<_> = events(subject.on().under(&nsys).run().directory())
        .into_iter()
        .map(|event| event.name)
        .collect();
    assert!(names.contains(&"inside".into()) && !names.contains(&"before".into()), "{names:?}");
}

#[test]
fn each_domains_stack_stays_balanced_when_guards_drop_out_of_order() {
    let subject = subject(|| {
        let (a, b, c) =
            (range!(GPU_DOMAIN, "a"), range!(OTHER_DOMAIN, "b"), range!(GPU_DOMAIN, "c"));
        drop((a, b));
        sleep_ms(1);
        drop(c);
        drop(range!(GPU_DOMAIN, "after"));
    });
    let Some(nsys) = launcher(&[]) else { return };
    let [a, b, c, after] =
        <[_; 4]>::try_from(events(subject.on().under(&nsys).run().directory())).unwrap();
    assert!(
        b.end < c.end && c.end <= a.end && a.end <= Some(after.start),
        "{a:?} {b:?} {c:?} {after:?}"
    );
}

#[test]
fn threads_that_race_to_the_first_marker_share_one_domain() {
    let subject = subject(|| {
        let barrier = std::sync::Barrier::new(8);
        let work = || {
            barrier.wait();
            drop(range!(GPU_DOMAIN, "raced"));
        };
        std::thread::scope(|scope| drop([(); 8].map(|()| scope.spawn(work))));
    });
    let Some(nsys) = launcher(&[]) else { return };
    let events = events(subject.on().under(&nsys).run().directory());
    assert_eq!(
        events
            .iter()
            .map(|event| (&*event.domain, &*event.name, event.is_registered))
            .collect::<Vec<_>>(),
        [("mylib", "raced", true); 8]
    );
}

#[test]
fn the_example_solver_shows_the_calls_that_we_record() {
    let Some(nsys) = launcher(&[]) else { return };
    let directory = tempfile::tempdir().unwrap();
    let mut command = clean(&nsys[0]);
    command.args(&nsys[1..]).arg(program("solve")).args(["--grid", "8"]).current_dir(&directory);
    let output = command.env("MYLIB_ROCTX", "1").env("RANGEMARK_OUTPUT", "out").output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));

    let mut calls = std::collections::BTreeMap::<String, u64>::new();
    let mut open: Vec<Event> = Vec::new();
    for event in events(directory.path()).into_iter().filter(|event| event.kind == PUSH_POP) {
        open.retain(|outer| outer.end > Some(event.start));
        open.push(event);
        *calls
            .entry(open.iter().map(|event| &*event.name).collect::<Vec<_>>().join("/"))
            .or_default() += 1;
    }
    let ours = crate::harness::Report::read(&directory.path().join("out"), None);
    assert!(calls["solve/iteration/spmv"] > 5);
    assert_eq!(calls, ours.rows().map(|row| (row.path(), row.number("calls"))).collect());
}
