//! The wheel, in a fresh environment outside the checkout. `tests/python` has the tests of its API.

use crate::c::installing::snapshot;
use crate::c::one_collector::{SHARED, rust_libraries};
use crate::harness::{Report, Workshop, fetched, installed, released_library};
use crate::nsys;
use std::path::PathBuf;
use std::sync::LazyLock;

const TREE: [&str; 3] = ["step 1", "step/a 1", "step/a/slim 1"];

/// Makes `env` with this Python, for a `pip` that needs no network. The libraries are `a` and `slim`.
fn environment(python: &str) -> Option<(Workshop, String)> {
    let (workshop, wheels) = (Workshop::outside(), fetched("wheelhouse")?);
    workshop.sh(&format!(
        "{python} env; cp $ROOT/tests/python/*.py {}/libslim.so .; cc -DNAME=a {SHARED} -o liba.so",
        rust_libraries().display()
    ));
    Some((
        workshop,
        format!("export PIP_NO_INDEX=1 PIP_FIND_LINKS={}; env/bin/pip -q", wheels.display()),
    ))
}

static WHEEL: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let ((workshop, pip), directory) =
        (environment("python3 -m venv")?, concat!(env!("CARGO_TARGET_TMPDIR"), "/wheel"));
    let wheel = workshop.build(&format!(
        "rm -rf {directory}; {pip} wheel $ROOT -w {directory}; ls {directory}/*-abi3-*.whl"
    ));
    Some(wheel.trim().into())
});

fn with_wheel(python: &str, others: &str) -> Option<Workshop> {
    let (workshop, pip) = environment(python)?;
    workshop.sh(&format!("{pip} install {} {others}", WHEEL.as_ref()?.display()));
    Some(workshop)
}

fn assert_gives_one_tree(workshop: &Workshop) {
    workshop.sh("env/bin/rangemark run -o out --foreign -- env/bin/python native.py");
    let report = Report::read(&workshop.path("out"), None);
    assert_eq!((report.calls(), report.completeness()), (TREE.map(Into::into).into(), vec![true]));
    assert_eq!(workshop.sh("env/bin/python native.py record"), "step\nstep/a\nstep/a/slim\n");
}

#[test]
fn python_calls_c_that_calls_rust_in_one_tree_that_reaches_roctx_and_nsys() {
    let Some(workshop) = with_wheel("python3 -m venv", "") else { return };
    assert_gives_one_tree(&workshop);
    workshop
        .sh("env/bin/rangemark run -o example -- env/bin/python $ROOT/examples/python/ranges.py");
    assert_eq!(
        Report::read(&workshop.path("example"), None).row("solve/sum_of_squares").number("calls"),
        3
    );

    let subject = workshop.subject("env/bin/python native.py").on();
    let (Some(traced), Some(launcher)) = (workshop.traced(subject.clone()), nsys::launcher(&[]))
    else {
        return;
    };
    assert_eq!(
        traced.run().printed("roctx"),
        ["push step", "push a", "push slim", "pop", "pop", "pop"]
    );
    subject.under(&launcher).run();
    let events = nsys::events(&workshop.path(""))
        .into_iter()
        .map(|event| [event.domain, event.name].join(" "));
    assert_eq!(Vec::from_iter(events), ["script step", "a a", "slim slim"]);
}

#[test]
fn pip_installs_it_from_a_git_url() {
    let Some((workshop, pip)) = environment("python3 -m venv") else { return };
    snapshot(&workshop);
    // A copy of the checkout's build spares compiling the dependencies again.
    let built = WHEEL.as_ref().and(released_library().parent()).unwrap().display();
    workshop.build(&format!("mkdir target; cp -a {built} target; export CARGO_TARGET_DIR=$PWD/target; {pip} install git+file://$PWD/origin; rm -rf origin target"));
    assert_gives_one_tree(&workshop);
}

#[test]
fn the_api_passes_its_tests_and_its_page_works_in_a_notebooks_frame() {
    let Some(workshop) = with_wheel("python3 -m venv", "pandas pytest uvloop") else { return };
    workshop.sh("timeout 600 env/bin/python -m pytest -q -W error");
    workshop.sh(&format!("env/bin/python {}", crate::released::frozen("client.py").display()));
    if installed("chromium") && fetched("viewers/node").is_some() {
        workshop.sh("env/bin/python native.py notebook > cell.html; timeout 120 node $ROOT/tests/viewers/notebook.mjs cell.html");
    }
}

fn with_pytorch() -> Workshop {
    let python = fetched("pytorch/env/bin/python").unwrap();
    with_wheel(&format!("{} -m venv --system-site-packages", python.display()), "").unwrap()
}

#[test]
#[ignore = "`make test-pytorch` fetches PyTorch and runs this"]
fn pytorch_trains_with_a_native_library_and_a_loaders_workers() {
    let workshop = with_pytorch();
    for method in ["fork", "spawn"] {
        let line = format!("timeout 300 env/bin/python train.py {method}");
        workshop.sh(&format!(
            "rm -rf run window; env/bin/rangemark run -o run -- {line}; {line} window"
        ));
        for directory in ["run", "window"] {
            let report = Report::read(&workshop.path(directory), None);
            let mut calls = report.calls();
            // A forked worker is inside what its parent was in.
            calls.iter_mut().for_each(|line| *line = line.replace("epoch/Samples", "Samples"));
            calls.sort();
            let expected = [
                "Samples.__getitem__ 64",
                "Samples.__getitem__/a 64",
                "Samples.__getitem__/a/slim 64",
                "epoch 1",
                "epoch/backward 8",
                "epoch/forward 8",
                "epoch/forward/a 8",
                "epoch/forward/a/slim 8",
            ];
            assert_eq!(
                (calls, report.completeness()),
                (expected.map(Into::into).into(), vec![true; 3]),
                "{method} {directory}"
            );
        }
    }
}

#[test]
#[ignore = "`make test-pytorch` fetches PyTorch and runs this"]
fn pytorch_compiles_as_if_unmarked_profiles_the_ranges_and_counts_the_same_flops() {
    let workshop = with_pytorch();
    for first in ["rangemark", "torch._dynamo"] {
        let counted = workshop.sh(&format!("timeout 300 env/bin/python with_torch.py {first}"));
        let counted: serde_json::Value = serde_json::from_str(&counted).unwrap();
        let report = Report::read(&workshop.path("trace.json"), None);
        assert_eq!(
            ["forward", "marked", "marked/inner"].map(|path| report.row(path).number("calls")),
            [1; 3]
        );
        let flops = |name: &str| {
            let rows = report.rows().filter(|row| row.path().ends_with(name));
            rows.map(|row| row.0["flops"]["total"].as_u64().unwrap()).sum::<u64>()
        };
        for name in ["convolution", "mm", "bmm"] {
            assert_eq!(counted[format!("aten.{name}")], flops(&format!("aten::{name}")), "{name}");
        }
        // PyTorch's counter leaves out attention on the CPU, and ignores groups in a weight's gradient.
        assert_eq!(
            flops("aten::convolution_backward"),
            2 * flops("aten::convolution") - 2 * (2 * 8 * 8 * 8) * (2 * 3 * 3)
        );
        let attention = 4 * (2 * 4) * 18 * 18 * 16;
        assert_eq!([flops("_for_cpu"), flops("_for_cpu_backward")], [attention, attention * 5 / 2]);
    }
}

#[test]
#[ignore = "`make test-pytorch` fetches this Python and runs this"]
fn a_free_threaded_python_keeps_its_lock_off_and_every_threads_ranges() {
    let python = format!("{} -m venv", fetched("free-threaded/env/bin/python").unwrap().display());
    let (workshop, pip) = environment(&python).unwrap();
    workshop.build(&format!("{pip} install $ROOT"));
    workshop
        .sh("timeout 300 env/bin/rangemark run -o out -- env/bin/python -W error free_threads.py");
    let expected = ["shared 80000", "shared/leaf 80000", "task 1", "task/leaf 80000"];
    assert_eq!(Report::read(&workshop.path("out"), None).calls(), expected);
}

#[test]
#[ignore = "`make test-pytorch` fetches PyTorch and runs this"]
fn a_launch_under_torch_profiler_gets_one_message_that_its_trace_may_lack_the_gpu() {
    let (workshop, python) = (Workshop::new(), fetched("pytorch/env/bin/python").unwrap());
    let script = "import ctypes, os, sys, torch\n\
        device = ctypes.CDLL(os.environ['SUITE_DRIVER']); device.sim_start()\n\
        device.sim_kernel(b'before', 1); print('profiling', file=sys.stderr)\n\
        with torch.profiler.profile(): [device.sim_kernel(b'during', 1) for _ in range(2)]";
    std::fs::write(workshop.path("profiled.py"), script).unwrap();
    let subject = workshop.subject(&format!("{} profiled.py", python.display()));
    for machine in crate::gpu::Machine::all() {
        let said = machine.run(&subject, "--gpu").run().stderr;
        let parts = Vec::from_iter(said.split("torch.profiler is on"));
        assert!(parts.len() == 2 && parts[0].contains("profiling"), "{said}");
    }
}
