//! The HTML page in Chromium and Firefox.

use crate::GPU_DOMAIN;
use crate::diff::run_of;
use crate::harness::{Shell, cargo, fetched, program, repository, sleep_ms, subject};
use crate::questions::{launched, operator, trace};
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
        let events = [operator("step", 7, 0.0, us)];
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

/// Five steps that keep a GPU waiting while they load. The fourth loads for longer, and launches `rare`.
fn steps_with_gaps() -> String {
    let step = |number: u64| {
        let (start, load) = (10_000 * number, if number == 3 { 6000 } else { 2000 });
        let at = |us: u64| (start + us) as f64;
        let ranges = [
            operator("step", 7, at(0), load as f64 + 2000.0),
            operator("load", 7, at(10), load as f64),
            operator("matmul", 7, at(load + 100), 50.0),
        ];
        let name = if number == 3 { "rare" } else { "gemm" };
        let block =
            format!("FSDP::pre_forward_and_unshard (blocks.{number}.attention.output_projection)");
        let block = (number < 2).then(|| operator(&block, 7, at(load + 1000), 10.0));
        ranges.into_iter().chain(block).chain(launched(name, start + load + 110, 1500.0))
    };
    trace((0..5).flat_map(step))
}

#[test]
fn the_timeline_and_the_pages_history_work_by_mouse_touch_and_keys_in_both_browsers() {
    let Some(shell) = with_browser() else { return };
    shell.write("a b.json", steps_with_gaps());
    shell.output("rangemark report 'a b.json' --format html -o a.html");
    for browser in ["chromium", "firefox"] {
        let command = shell.output(&format!(
            "BROWSER={browser} timeout 300 node $ROOT/tests/viewers/timeline.mjs a.html"
        ));
        // The command that the page gives for the slowest step exports that step alone.
        let command = command
            .trim()
            .replace("perfetto -o window.pftrace", &format!("rocprofv3 -o {browser}"));
        shell.output(&command);
        assert_eq!(shell.report(browser).calls(), ["step 1", "step/load 1", "step/matmul 1"]);
    }
}

fn data(page: &str) -> Value {
    let data = page.split_once(r#"type="application/json">"#).unwrap().1;
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn a_long_run_has_its_typical_and_slowest_call_in_full_and_a_page_that_stops_growing() {
    let subject = subject(|| {
        for step in 0..std::env::var("STEPS").unwrap().parse().unwrap() {
            let _step = range!(GPU_DOMAIN, "step");
            (0..9).for_each(|_| drop(range!(GPU_DOMAIN, "part")));
            (step == 77).then(|| sleep_ms(400));
        }
    });
    for steps in ["10000", "40000"] {
        let outcome = subject.env("STEPS", steps).recorded().run();
        let page = Shell::new()
            .output(&format!("rangemark report {} --format html", outcome.recordings().display()));
        let timeline = &data(&page)["timeline"];
        let floors = Vec::from_iter((0..3).map(|place| timeline["regions"][place][1].is_null()));
        assert_eq!(floors[..2], [false, true]);
        let numbers: Vec<u64> =
            serde_json::from_value(timeline["lanes"][0]["slices"].clone()).unwrap();
        let starts = numbers.chunks(6).scan(0, |start, slice| {
            *start += slice[0];
            Some(*start)
        });
        let [typical, slowest]: [[u64; 2]; 2] =
            serde_json::from_value(timeline["repeating"][1].clone()).unwrap();
        assert!(slowest[1] - slowest[0] >= 400_000_000 && typical[1] - typical[0] < 10_000_000);
        assert_eq!(starts.filter(|start| (typical[0]..typical[1]).contains(start)).count(), 10);
        assert!(page.len() < 1_200_000, "{}", page.len());
    }
}

#[test]
fn the_page_has_the_roofline_and_each_ranks_waiting() {
    let (shell, solve) = (Shell::new(), program("solve").display());
    shell.output(&format!("rangemark run -o demo -- {solve} --grid 20"));
    let page =
        data(&shell.output("rangemark report demo --peak flops=50G,bytes=20G --format html"));
    let number = |cell: &Value| page["cells"][0][cell.as_u64().unwrap() as usize].as_f64().unwrap();
    let texts =
        Vec::from_iter(page["cells"][1].as_array().unwrap().iter().filter_map(Value::as_str));
    for unit in ["FLOP/s", "B/s", "FLOP/B"] {
        assert!(texts.iter().any(|text| text.ends_with(unit)), "{unit}");
    }
    assert_eq!([0, 1].map(|place| number(&page["roofline"]["roofs"][0][place])), [50e9, 20e9]);
    let intensity = shell.report("demo").row("solve/iteration/spmv").0["roofline"]["intensity"]
        .as_f64()
        .unwrap();
    assert!(
        page["roofline"]["points"]
            .as_array()
            .unwrap()
            .iter()
            .any(|point| number(&point[1]) == intensity)
    );

    let Some(real) = crate::vendors::real_files() else { return };
    let page = data(
        &shell.output(&format!("rangemark report {}/two-ranks --format html", real.display())),
    );
    assert!(page["ranks"]["late"] == 1 && page["ranks"]["bars"].as_array().unwrap().len() == 2);
}

#[test]
fn by_a_counter_each_path_has_its_own_part_of_a_kernel() {
    let shell = Shell::new();
    let markers = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n\
                   MARKER_CORE_RANGE_API,setup,1,1,1,0,100\nMARKER_CORE_RANGE_API,solve,1,1,3,200,300\n";
    let calls = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n\
                 HIP_RUNTIME_API,hipLaunchKernel,1,1,2,10,20\nHIP_RUNTIME_API,hipLaunchKernel,1,1,4,210,220\n";
    let counters = "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Kernel_Name,Counter_Name,\
                    Counter_Value,Start_Timestamp,End_Timestamp\n\
                    2,1,Agent 1,1,1,1,gemm,SQ_WAVES,30,30,40\n4,2,Agent 1,1,1,1,gemm,SQ_WAVES,500,230,240\n";
    shell.write("out/1_marker_api_trace.csv", markers);
    shell.write("out/1_hip_api_trace.csv", calls);
    shell.write("out/1_counter_collection.csv", counters);
    let page = data(&shell.output("rangemark report out --format html"));
    let measure = page["measures"].as_array().unwrap().last().unwrap();
    let rows = page["tables"]["tree"]["rows"].as_array().unwrap().iter().take(2);
    let cells = rows.map(|row| &row["own"][0][measure["kernels"].as_u64().unwrap() as usize]);
    let mut waves = Vec::from_iter(
        cells.map(|cell| page["cells"][0][cell.as_u64().unwrap() as usize].as_u64()),
    );
    waves.sort_unstable();
    assert_eq!(waves, [Some(30), Some(500)]);
}
