//! `#[instrument_gpu]` on an `async fn`.

use crate::GPU_DOMAIN;
use crate::harness::{block_on, poll_once, roctx, sleep_ms, subject, touch_pages, yield_once};
use rangemark::{instrument_gpu, range};

macro_rules! tasks {
    ($($name:ident)*) => {$(
        #[instrument_gpu(name = stringify!($name), fields(bytes = pages))]
        async fn $name(pages: usize) {
            drop(range!(GPU_DOMAIN, "before"));
            touch_pages(pages);
            yield_once().await;
            let _after = range!(GPU_DOMAIN, "after");
            touch_pages(pages);
        }
    )*};
}
tasks!(stays moves dropped);

#[test]
fn interleaved_futures_are_one_call_each_and_do_not_nest() {
    let report = subject(|| {
        let _executor = range!(GPU_DOMAIN, "executor");
        let (mut stays, mut moves, mut dropped) =
            (Box::pin(stays(500)), Box::pin(moves(1000)), Box::pin(dropped(1)));
        assert!(poll_once(stays.as_mut()).is_pending());
        assert!(poll_once(moves.as_mut()).is_pending());
        assert!(poll_once(dropped.as_mut()).is_pending());
        sleep_ms(10);
        drop(dropped);
        std::thread::spawn(move || block_on(moves)).join().unwrap();
        block_on(stays);
    })
    .counting("cpu:page_faults")
    .report();
    let expected = [
        "executor 1",
        "executor/dropped 1",
        "executor/dropped/before 1",
        "executor/moves 1",
        "executor/moves/after 1",
        "executor/moves/before 1",
        "executor/stays 1",
        "executor/stays/after 1",
        "executor/stays/before 1",
    ];
    assert_eq!(report.calls(), expected);

    let executor = report.row("executor");
    assert_eq!(executor.number("self_ns"), executor.number("total_ns"));
    for (name, pages) in [("stays", 500), ("moves", 1000)] {
        let [task, before, after] =
            ["", "/before", "/after"].map(|child| report.row(&format!("executor/{name}{child}")));
        assert!(task.number("total_ns") >= 10_000_000 && task.0["bytes"]["total"] == pages);
        assert_eq!(
            task.number("self_ns"),
            task.number("total_ns") - before.number("total_ns") - after.number("total_ns")
        );
        let (total, own) = task.exact("cpu:page_faults");
        assert!(
            total.abs_diff(2 * pages) <= 10 && own.abs_diff(pages) <= 10,
            "{name}: {total} {own}"
        );
    }
}

#[test]
fn roctx_gets_a_start_and_a_stop_and_a_push_for_each_poll() {
    let subject = subject(|| {
        block_on(stays(1));
        assert_eq!(roctx::depth(), Some(0));
    });
    let Some(subject) = subject.on().with_roctx() else { return };
    let expected = [
        "start stays",
        "push stays",
        "push before",
        "pop",
        "pop",
        "push stays",
        "push after",
        "pop",
        "pop",
        "stop 1",
    ];
    assert_eq!(subject.run().printed("roctx"), expected);
}

#[test]
fn a_future_that_awaits_another_is_its_parent_and_one_never_polled_is_no_call() {
    #[instrument_gpu(name = "outer")]
    async fn outer() {
        drop(dropped(1));
        stays(1).await;
    }
    let report = subject(|| block_on(outer())).report();
    assert_eq!(
        report.calls(),
        ["outer 1", "outer/stays 1", "outer/stays/after 1", "outer/stays/before 1"]
    );
}
