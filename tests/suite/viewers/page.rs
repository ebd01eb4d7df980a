//! The HTML page in Chromium.

use crate::GPU_DOMAIN;
use crate::diff::run_of;
use crate::harness::{Shell, cargo, fetched, program, repository, sleep_ms, subject};
use rangemark::{launch, mark, range};
use serde_json::{Value, json};
use std::process::Command;

const HOSTILE: [&str; 4] = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)><b>",
    "/*DATA*/ /*SCRIPT*/ ${a} $& <!--",
    "\"\\",
];

fn with_browser() -> Option<Shell> {
    fetched("viewers/node").and(fetched("axe/node")).map(|_| Shell::new())
}

/// Checks that each page shows its JSON's numbers, and gives how many were compared.
fn compare_numbers(shell: &Shell, commands: &[String]) -> u64 {
    for (name, command) in commands.iter().enumerate() {
        shell.output(&format!(
            "for to in html json; do rangemark {command} --format $to -o {name}.$to || exit; done"
        ));
        let unsplit = command.split(" --by").next().unwrap();
        let views =
            [("flat", &**command, ""), ("kernels", unsplit, ""), ("slowest", unsplit, "100")];
        for (view, command, count) in views.into_iter().filter(|_| command.starts_with("report")) {
            shell.output(&format!(
                "rangemark {command} --{view} {count} --format json -o {name}.{view}.json"
            ));
        }
    }
    let line =
        format!("timeout 500 node $ROOT/tests/viewers/numbers.mjs $(seq 0 {})", commands.len() - 1);
    shell.output(&line).trim().parse().unwrap()
}

#[test]
fn a_reader_can_investigate_a_job_by_keyboard_and_names_stay_text() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        for name in HOSTILE {
            let _hostile = range!(GPU_DOMAIN, "{name}"; note = name);
            launch!(GPU_DOMAIN, "{name}").finish(0, 1000);
            sleep_ms(20);
        }
        for call in 0..20 {
            let _setup = (call < 2).then(|| range!(GPU_DOMAIN, "setup"));
            let _spmv = range!(GPU_DOMAIN, "spmv"; nnz = call % 2);
            launch!(GPU_DOMAIN, "gemm").finish(2000 * call, 2000 * call + 500);
            sleep_ms(if call < 2 { 150 } else { 0 });
        }
        mark!(GPU_DOMAIN, "converged");
    });
    let Some(shell) = with_browser() else { return };
    let ranks = r#"for RUN in a b; do for RANK in 0 1 3; do RANGEMARK_RUN=$RUN RANK=$RANK WORLD_SIZE=4 "$@" & done; wait; done"#;
    let outcome =
        subject.under(&["sh", "-c", ranks, "sh"]).counting("cpu:time,system:cpu_time").run();
    let job = outcome.recordings().display().to_string();
    assert!(
        compare_numbers(&shell, &[format!("report {job} --by nnz"), format!("diff {job} {job}")])
            > 500
    );
    shell.output(&format!(
        "timeout 500 node $ROOT/tests/viewers/page.mjs 0.html 1.html '{}'",
        HOSTILE.join("' '")
    ));
}

#[test]
fn the_demos_pages_show_the_numbers_of_their_json() {
    let Some(shell) = with_browser() else { return };
    let solve = program("solve").display();
    shell.output(&format!(
        "rangemark run -o demo --counters cpu:time,cpu:page_faults -- {solve} --grid 20"
    ));
    let mut commands = vec!["report demo".into(), "report golden.rmk".into()];
    if fetched("opencl/include").is_some() {
        let build = "build --locked --message-format=json-render-diagnostics -p mylib-opencl";
        let built = cargo(Command::new(env!("CARGO")).args(build.split(' ')));
        let solve = built.iter().find(|file| file.ends_with("solve-opencl")).unwrap().display();
        shell.output(&format!(
            "OCL_ICD_VENDORS=pocl.icd timeout 300 rangemark run -o device --gpu -- {solve}"
        ));
        commands.push("report device".into());
    }
    commands.push(format!(
        "report {}",
        repository().join("tests/fixtures/released/recordings/v1-amd.rmk").display()
    ));
    assert!(compare_numbers(&shell, &commands) > 1000);
}

#[test]
fn the_pages_of_real_traces_show_the_numbers_of_their_json() {
    let (Some(shell), Some(real)) = (with_browser(), crate::vendors::real_files()) else { return };
    let inputs = "bert/h100.json.gz bert/mi300.json.gz cloverleaf llama-counters llama-decode saxpy-mpi sglang-graphs \
                  pytorch-nsys/before.sqlite pytorch-nsys/after.sqlite";
    shell.output(&format!("ln -s {} real", real.display()));
    let mut commands =
        Vec::from_iter(inputs.split_whitespace().map(|input| format!("report real/{input}")));
    commands.push("diff real/pytorch-nsys/before.sqlite real/pytorch-nsys/after.sqlite".into());
    assert!(compare_numbers(&shell, &commands) > 10_000);
}

#[test]
fn of_two_ranks_the_median_is_between_them() {
    let shell = Shell::new();
    for (rank, us) in [(0, 10.0), (1, 30.0)] {
        let events = [crate::questions::operator("step", 7, 0.0, us)];
        shell.write(
            &format!("job/{rank}.json"),
            json!({"distributedInfo": {"rank": rank}, "traceEvents": events}).to_string(),
        );
    }
    assert_eq!(shell.report("job").row("step").0["ranks"]["median_ns"], 20_000);
    let page = shell.output("rangemark report job --format html");
    assert!(page.contains("\"0.50×\"") && page.contains("\"1.50×\""));
}

#[test]
fn every_row_is_in_reach_up_to_a_limit_which_the_page_states() {
    let Some(shell) = with_browser() else { return };
    let names = Vec::from_iter((0..25_100).map(|number| format!("range {number}")));
    shell.write("a.csv", run_of(&Vec::from_iter(names.iter().map(|name| (&**name, 1)))));
    let seen = shell.output("rangemark report a.csv --format html -o a.html && timeout 500 node $ROOT/tests/viewers/large.mjs a.html");
    let seen: Value = serde_json::from_str(&seen).unwrap();
    assert_eq!(seen["rows"], 25_000);
    assert_eq!(
        seen["warnings"],
        json!(["the 100 shortest rows are left out; the JSON has them all"])
    );
}
