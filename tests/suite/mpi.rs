//! `run --mpi` under Open MPI and MPICH, and the late rank in other tools' traces.

use crate::harness::{Report, Shell, fetched, holds, installed, repository};
use crate::vendors::real_files;
use serde_json::{Value, json};

/// The suffix of each one's commands, and its launcher.
fn implementations() -> impl Iterator<Item = (&'static str, &'static str)> {
    // hwloc would load OpenCL, and a process that has done so gets no rates without --gpu.
    let all = [
        (
            "openmpi",
            "env HWLOC_PLUGINS_PATH=/none timeout 120 mpirun.openmpi --allow-run-as-root --oversubscribe",
        ),
        ("mpich", "env HWLOC_PLUGINS_PATH=/none timeout 120 mpirun.mpich"),
    ];
    all.into_iter().filter(|(name, _)| installed(&format!("mpicc.{name}")))
}

fn with_solver(name: &str) -> Shell {
    let shell = Shell::new();
    shell.output(&format!(
        "mpicc.{name} -O2 -I$ROOT/ffi/include $ROOT/tests/c/ranks.c -o ranks -ldl -pthread"
    ));
    shell
}

fn calls(report: &Report) -> Value {
    let all = report.0["runtime_calls"].as_array().unwrap().iter();
    all.map(|call| (call["name"].as_str().unwrap(), call["calls"].clone())).collect()
}

/// Each one's name, bytes, ranks and calls.
fn collectives(report: &Report) -> Vec<String> {
    let all = report.0["collectives"].as_array().unwrap().iter();
    let mut all = Vec::from_iter(all.map(|it| {
        format!("{} {} {} {}", it["name"].as_str().unwrap(), it["bytes"], it["ranks"], it["calls"])
    }));
    all.sort();
    all
}

#[test]
fn the_late_rank_and_its_range_are_named_also_past_the_limit_and_through_totals() {
    for (name, mpirun) in implementations() {
        let shell = with_solver(name);
        shell.output(&format!(
            "{mpirun} -n 4 rangemark run --mpi -o whole -- ./ranks 2
             RANGEMARK_TRACE_LIMIT=0 rangemark run --mpi -o summed -- {mpirun} -n 4 ./ranks 2
             mkdir totals; for rank in 0 1 2 3; do rangemark export whole/*-r$rank-* --format totals -o totals/$rank.rmt; done"
        ));
        for input in ["whole", "summed", "totals"] {
            let report = shell.report(input);
            let late = &report.0["ranks"]["late"];
            assert!(
                holds(late, &json!({"rank": 2, "path": ["solve", "spmv"]})),
                "{name} {input}: {late}"
            );
            assert!((400e6..800e6).contains(&late["excess_ns"].as_f64().unwrap()), "{late}");
            let mut findings = report.0["findings"].as_array().unwrap().iter();
            assert!(findings.any(|it| it["kind"] == "late_rank" && it["rank"] == 2));
            assert_eq!(report.calls(), ["solve 4", "solve/dot 16", "solve/spmv 16"]);
            assert_eq!(collectives(&report), ["MPI_Allreduce 8 4 16"]);

            let [solve, dot, spmv] =
                ["solve", "solve/dot", "solve/spmv"].map(|path| report.row(path));
            assert_eq!([solve.number("mpi_ns"), spmv.number("mpi_ns")], [dot.number("mpi_ns"), 0]);
            assert_eq!(report.0["collectives"][0]["time_ns"], dot.number("mpi_ns"));
            let work_ns = (dot.number("total_ns") - dot.number("mpi_ns")) as f64;
            assert!((160e6..dot.number("mpi_ns") as f64).contains(&work_ns), "{work_ns}");
            assert_eq!(dot.0["flops"]["per_second"], 16e6 * 1e9 / work_ns);
            let longest = solve.0["ranks"]["max_ns"].as_f64().unwrap();
            assert_eq!(solve.0["ranks"]["flops_per_second"], 32e6 * 1e9 / longest);
        }
        assert_eq!(shell.report("whole").0["rank_times"], shell.report("totals").0["rank_times"]);
        let parts = shell.report("whole --by step --name dot");
        let sum: u64 = parts.rows().map(|row| row.number("mpi_ns")).sum();
        assert_eq!(sum, shell.report("whole").row("solve/dot").number("mpi_ns"));
        assert!(shell.output("rangemark report whole").contains("Rank 2 is late by"));
        if let Some(python) = fetched("viewers/python/bin/python") {
            let query = "select count(*), sum(duration_ns), min(bytes) from 'all.parquet' where kind = 'mpi' and path = 'solve / dot'";
            shell.write(
                "query.py",
                format!("import duckdb; print(*duckdb.sql({query:?}).fetchone())"),
            );
            let line = format!(
                "rangemark export whole --format parquet -o all.parquet; {} query.py",
                python.display()
            );
            assert_eq!(shell.output(&line), format!("16 {sum} 8\n"));
        }
    }
}

#[test]
fn level_ranks_get_no_verdict_and_nor_do_ranks_whose_waits_are_not_known() {
    for (name, mpirun) in implementations() {
        let shell = with_solver(name);
        shell.output(&format!(
            "{mpirun} -n 2 rangemark run --mpi -o level -- ./ranks 9; {mpirun} -n 2 rangemark run -o unknown -- ./ranks 1"
        ));
        let level = json!({"late": null, "late_reason": "the ranks are level"});
        assert!(
            holds(&shell.report("level").0["ranks"], &level),
            "{}",
            shell.output("rangemark report level")
        );
        assert_eq!(shell.report("unknown").0["ranks"]["late"], Value::Null);
        let table = shell.output("rangemark report unknown");
        assert!(
            table.contains("most unbalanced range is solve /") && !table.contains("slowest"),
            "{table}"
        );
    }
}

#[test]
fn each_call_counts_once_and_keeps_its_result_also_beside_another_tool() {
    for (name, mpirun) in implementations() {
        let shell = with_solver(name);
        shell.output(&format!(
            "mpicc.{name} -shared -fPIC $ROOT/tests/c/pmpi_tool.c -o tool.so
             mpicc.{name} -I$ROOT/ffi/include $ROOT/tests/c/ranks.c $ROOT/tests/c/pmpi_tool.c -o linked -ldl"
        ));
        for (before, program, tool_lines) in
            [("", "ranks", 0), ("env LD_PRELOAD=./tool.so", "ranks", 2), ("", "linked", 2)]
        {
            let bare = shell.output(&format!("{mpirun} -n 2 ./{program} calls | grep got:"));
            assert!(bare.starts_with("got: 0 1 1 "), "{bare}");
            let line = format!(
                "rm -rf out; {mpirun} -n 2 {before} rangemark run --mpi -o out -- ./{program} calls"
            );
            let printed = shell.output(&line);
            assert!(
                printed.contains(bare.trim()) && printed.matches("tool: ").count() == tool_lines,
                "{printed}"
            );
            let report = shell.report("out");
            let once = "Init Gather Bcast Irecv Send Wait Sendrecv Comm_split Intercomm_create Barrier Win_create Win_free \
                        File_open File_write_at_all File_close Allreduce Finalize";
            let once = once.split_whitespace().map(|name| (format!("MPI_{name}"), 2));
            assert_eq!(
                calls(&report),
                Value::from_iter(once.chain([("MPI_Win_fence".into(), 4)])),
                "{line}"
            );
            assert_eq!(
                collectives(&report),
                ["MPI_Barrier null 1 2", "MPI_Bcast 32 2 2", "MPI_Gather 32 2 2"]
            );
        }
        let table = shell.output("rangemark report out; rangemark report out --why");
        assert!(table.contains("MPI_Win_fence") && table.contains("MPI_Gather, 32 B"), "{table}");
    }
}

#[test]
fn fortran_and_mpi4py_are_timed() {
    for (name, mpirun) in implementations() {
        let shell = Shell::new();
        for module in ["mpi", "mpi_f08"] {
            let printed = shell.output(&format!(
                "mpif90.{name} -DMODULE={module} $ROOT/tests/c/ranks.F90 -o ranks; {mpirun} -n 2 rangemark run --mpi -o {module} ./ranks"
            ));
            let expected = ["MPI_Allreduce 24 2 2", "MPI_Barrier 0 2 2"];
            assert_eq!(printed.matches("got: 2").count(), 2);
            assert_eq!(collectives(&shell.report(module)), expected, "{name} {module}");
        }
        let Some(python) = fetched("mpi/python/bin/python") else { continue };
        // Debian gives MPICH's library another name than the wheel asks for.
        let printed = shell.output(&format!(
            "ln -s /usr/lib/*/libmpich.so.12 libmpi.so.12
             LD_LIBRARY_PATH=$PWD MPI4PY_MPIABI={name} {mpirun} -n 2 rangemark run --mpi -o out {} $ROOT/tests/python/on_mpi.py",
            python.display()
        ));
        assert_eq!(printed, "got: 2.0 [7, 8, 8] ['', 'ab']\n");
        let expected = ["MPI_Allgatherv null 2 2", "MPI_Allreduce 40 2 2", "MPI_Gatherv null 2 2"];
        let found = collectives(&shell.report("out"));
        assert!(expected.iter().all(|it| found.contains(&it.to_string())), "{name}: {found:?}");
    }
}

#[test]
fn each_wrapper_has_as_many_arguments_as_mpichs_header_gives_its_function() {
    if !installed("mpicc.mpich") {
        return;
    }
    let header = Shell::new().output("echo '#include <mpi.h>' | mpicc.mpich -E -P -x c -");
    let source = std::fs::read_to_string(repository().join("ffi/mpi/src/functions.rs")).unwrap();
    let count = |text: &str| {
        let list = text.split_once(')').unwrap().0;
        list.split(',').filter(|it| !["", "void"].contains(&it.trim())).count()
    };
    let rows = source.rsplit_once("functions! {").unwrap().1.split(';');
    let rows = Vec::from_iter(rows.filter_map(|row| row.trim().split_once('(')));
    assert!(rows.len() > 100);
    for (name, rest) in rows {
        for suffix in ["", "_c"].into_iter().take(1 + usize::from(rest.contains("[large]"))) {
            let declared = header.split_once(&format!("int MPI_{name}{suffix}(")).expect(name).1;
            assert_eq!(count(rest), count(declared), "{name}{suffix}");
        }
    }
}

#[test]
fn nsyss_tables_name_the_late_rank() {
    let (Some(nsys), Some((name, mpirun))) = (fetched("nsys/nsys"), implementations().next())
    else {
        return;
    };
    let shell = with_solver(name);
    shell.output(&format!(
        "mkdir out; MYLIB_ROCTX=1 {mpirun} -n 2 {} profile --trace=mpi,nvtx --sample=none --cpuctxsw=none --export=sqlite \
         -o out/%q{{OMPI_COMM_WORLD_RANK}} ./ranks 1",
        nsys.display()
    ));
    let report = shell.report("out");
    let late = &report.0["ranks"]["late"];
    assert!(holds(late, &json!({"rank": 1, "path": ["solve", "spmv"]})), "{late}");
    assert_eq!(collectives(&report), ["MPI_Allreduce 8 2 8"]);
    assert_eq!(report.0["collectives"][0]["time_ns"], report.row("solve/dot").number("mpi_ns"));
}

#[test]
fn the_rank_whose_collective_is_short_is_late() {
    let shell = Shell::new();
    for (rank, compute_us) in [(0, 30_000), (1, 90_000)] {
        let event = |category, name, [ts, dur]: [u64; 2], id: u64| {
            json!({"ph": "X", "cat": category, "name": name, "ts": ts, "dur": dur, "pid": 1, "tid": 1,
                   "args": {"correlation": id, "device": 0, "stream": id}})
        };
        let events = [
            event("user_annotation", "ProfilerStep#1", [0, 100_000], 0),
            event("cpu_op", "aten::mm", [10, 20], 0),
            event("cuda_runtime", "cudaLaunchKernel", [15, 5], 1),
            event("kernel", "gemm", [30, compute_us], 1),
            event("cuda_runtime", "cudaLaunchKernel", [105, 5], 2),
            event(
                "kernel",
                "ncclDevKernel_AllReduce_Sum_f32",
                [30 + compute_us, 99_000 - compute_us],
                2,
            ),
            event("cuda_runtime", "cudaDeviceSynchronize", [200, 99_000], 3),
        ];
        let trace =
            json!({"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events});
        shell.write(&format!("job/{rank}.json"), trace.to_string());
    }
    let report = shell.report("job");
    let late = json!({"rank": 1, "path": ["ProfilerStep", "aten::mm"], "excess_ns": 60_000_000});
    assert_eq!(report.0["ranks"]["late"], late);
    assert_eq!(collectives(&report), ["allreduce null null 2"]);
}

#[test]
fn real_traces_give_the_straggler_and_the_all_reduces() {
    let (shell, Some(real)) = (Shell::new(), real_files()) else { return };
    let report = |name| shell.report(&real.join(name).display().to_string());
    assert_eq!(report("two-ranks").0["ranks"]["late"]["rank"], 1);
    let ddp = report("ddp");
    let mut all = ddp.0["collectives"].as_array().unwrap().iter();
    let found = all.find(|it| it["bytes"] == 4 * 7_875_584).unwrap();
    assert!(
        holds(found, &json!({"name": "allreduce", "calls": 3, "time_ns": 11_081_355})),
        "{found}"
    );
    assert_eq!(found["bus_bytes_per_second"], 4.0 * 7_875_584.0 * 3.0 * 1e9 / 11_081_355.0);
    assert_eq!(calls(&report("saxpy-mpi"))["MPI_Init"], 1);
}

#[test]
fn compare_takes_commands_that_start_with_mpirun() {
    for (name, mpirun) in implementations().take(1) {
        let job = format!("{mpirun} -n 2 ./ranks");
        let line = format!("rangemark compare --mpi --for 1ms '{job} 9' '{job} 1'");
        let (status, table, said) = with_solver(name).run(&line);
        assert!(status == 4 && table.contains("in MPI"), "{status} {table}{said}");
    }
}

#[test]
fn a_listener_a_stall_and_uneven_work_do_not_pass_for_level_ranks() {
    let Some((name, mpirun)) = implementations().next() else { return };
    let shell = with_solver(name);
    let report = |mode: &str, ranks| {
        shell.run(&format!("{mpirun} -n {ranks} rangemark run --mpi -o {mode} -- ./ranks {mode}"));
        shell.report(mode).0
    };
    assert_eq!(report("listen", 2)["ranks"]["late"]["rank"], 1);
    assert!(report("stall", 2)["ranks"]["late_reason"].as_str().unwrap().contains("incomplete"));
    for (mode, ranks, cause) in
        [("rotate", 2, "reach it at different times"), ("idle", 4, "on rank 0 to")]
    {
        let findings = report(mode, ranks)["findings"].to_string();
        assert!(findings.contains(cause) && findings.contains("most in MPI_Barrier"), "{findings}");
    }
    let why = shell.output("rangemark report idle --why");
    assert!(why.contains("\ncollective ") && why.contains("\nrank 2 "), "{why}");
}
