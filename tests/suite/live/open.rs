//! `report --open`.

use super::wait_until;
use crate::GPU_DOMAIN;
use crate::harness::{Shell, fetched, holds, installed, sleep_ms, steps, subject};
use rangemark::range;
use serde_json::json;

#[test]
fn of_eight_ranks_under_mpirun_the_one_that_is_stuck_before_the_barrier_is_named() {
    if !installed("mpirun") || fetched("mpi/include/mpi.h").is_none() {
        return;
    }
    let shell = Shell::new();
    shell.output("cc -I$ROOT/ffi/include -I$ROOT/.cache/mpi/include $ROOT/tests/c/stuck_rank.c -o stuck -l:libmpi.so.40 -ldl");
    let line = "exec timeout 200 mpirun --allow-run-as-root --oversubscribe --mca mpi_yield_when_idle 1 -n 8 nice rangemark run -o job ./stuck >/dev/null 2>&1";
    let mut job = shell.command(line).spawn().unwrap();
    let stacks = json!([
        {"path": ["solve", "checkpoint"], "count": 1, "ranks": [5], "running": true},
        {"path": ["solve", "barrier"], "count": 7, "ranks": [0, 1, 2, 3, 4, 6, 7], "running": true},
    ]);
    let now = || {
        serde_json::from_str::<serde_json::Value>(
            &shell.run("rangemark report job --open --format json").1,
        )
        .unwrap_or_default()
    };
    wait_until(|| {
        holds(&now()["stacks"], &stacks)
            && now()["stacks"][0]["age_ns"].as_u64() > Some(500_000_000)
    });
    let table = shell.output("rangemark report job --open");
    shell.write("go", "");
    assert!(job.wait().unwrap().success());
    let first = Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace());
    assert!(
        first.starts_with(&["solve", "/", "checkpoint", "1"]) && first.ends_with(&["5"]),
        "{table}"
    );
    assert!(
        holds(&now()["stacks"], &json!([{"path": [], "count": 8, "age_ns": null}])),
        "{}",
        now()
    );
}

#[test]
fn a_killed_process_shows_where_each_thread_stood_wherever_the_timeline_ends() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        steps(100_000);
        let (context, (ready, waiting)) =
            (rangemark::Context::current(), std::sync::mpsc::channel());
        for _ in 0..3 {
            let (context, ready) = (context.clone(), ready.clone());
            std::thread::spawn(move || {
                let _inside = (context.enter(), range!(GPU_DOMAIN, "worker"), ready.send(()));
                sleep_ms(100_000);
            });
        }
        assert_eq!(waiting.iter().take(3).count(), 3);
        let _lock = range!(GPU_DOMAIN, "=lock");
        sleep_ms(1200);
        steps(1);
        // SAFETY: the call has no precondition.
        unsafe { libc::raise(libc::SIGKILL) };
    })
    .recorded();
    let shell = Shell::new();
    for (limit, keep) in [("1G", "first"), ("0", "first"), ("300K", "first"), ("300K", "last")] {
        let outcome = subject
            .env("RANGEMARK_TRACE_LIMIT", limit)
            .env("RANGEMARK_TRACE_KEEP", keep)
            .run_to_any_end();
        let line = format!("rangemark report {} --open", outcome.recordings().display());
        let stacks = &shell.json(&line)["stacks"];
        let expected = json!([
            {"path": ["solve", "=lock"], "count": 1, "running": false},
            {"path": ["solve", "worker"], "count": 3, "running": false},
        ]);
        assert!(holds(stacks, &expected), "{limit} {keep}: {stacks}");
        assert!(
            (1_190_000_000..60_000_000_000).contains(&stacks[0]["age_ns"].as_u64().unwrap()),
            "{limit} {keep}: {stacks}"
        );
        assert!(shell.output(&line).contains('≥'));
        assert!(
            shell
                .output(&format!("{line} --format csv"))
                .starts_with("path,age_ns,running,count,ranks\nsolve / =lock,")
        );
    }
}
