//! rocprofiler-sdk's calls, counters for each dispatch, and device counting.

use super::{DRIVER, Device, Machine, messages};
use crate::GPU_DOMAIN;
use crate::harness::{STRICT, Workshop, fetched, program, sleep_ms, subject};
use rangemark::range;
use serde_json::json;

#[test]
fn a_hit_rate_comes_from_summed_hits_and_misses() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        for (hits, accesses) in [(9, 10), (1, 90)] {
            let _call = range!(GPU_DOMAIN, "call");
            // SAFETY: the variable is the double's, and only this thread runs.
            unsafe { *device.get::<*mut u64>("sim_accesses") = accesses };
            device.kernel(c"spmv", 10 * hits);
        }
    });
    for machine in [6, 7].map(Machine::amd) {
        let counters = "rocprofiler:l2cachehit,rocprofiler:WavesPerCU,rocprofiler:Occupancy";
        let subject =
            machine.run(&subject, &format!("--counters {counters} --derive miss=100-L2CacheHit"));
        let outcome = subject.run();
        let report = outcome.report();
        let call = report.row("solve/call");
        assert_eq!(
            [call.exact("rocprofiler:TCC_HIT"), report.row("solve").exact("rocprofiler:TCC_MISS")],
            [(10, 10), (90, 0)]
        );
        assert_eq!(
            ["L2CacheHit", "WavesPerCU"]
                .map(|name| call.sampled(&format!("rocprofiler:{name}"), "exact")[0]),
            [10.0, 100.0]
        );
        assert!(call.unavailable("rocprofiler:Occupancy").contains("does not add up"));
        assert!(
            outcome.stderr.contains("90.0") && messages(&outcome).is_empty(),
            "{}",
            outcome.stderr
        );

        let calls = report.0["runtime_calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| format!("{} {}", call["name"], call["calls"]));
        let mut calls: Vec<_> = calls.collect();
        calls.sort();
        assert_eq!(calls, [r#""SCRATCH_MEMORY_ALLOC" 1"#, r#""hipLaunchKernel" 2"#]);
        let agent = &report.0["agents"][1];
        assert_eq!(
            (&agent["number"], &agent["properties"]["simd_count"]),
            (&json!(4), &json!(416))
        );
    }
}

#[test]
fn more_counters_than_a_block_has_slots_take_replay() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        device.kernel(c"dot", 40);
    });
    let (machine, names) =
        (Machine::amd(7), ["A", "B", "C"].map(|name| format!("rocprofiler:TA_{name}")));
    let counters = format!("--counters {}", names.join(","));
    assert!(machine.run(&subject, &counters).run_to_any_end().message().contains("need 2 passes"));
    let report = machine.run(&subject, &format!("--replay {counters}")).run().report();
    assert!(names.iter().all(|name| report.row("solve").exact(name) == (40, 40)));
    assert_eq!(
        (report.completeness().len(), &report.row("solve").0["gpu"]["launches"]),
        (2, &json!(1))
    );
}

#[test]
fn a_device_is_sampled_from_when_hsa_starts_until_the_sdk_ends() {
    let subject = subject(|| {
        drop(range!(GPU_DOMAIN, "before"));
        let _device = Device::start();
        rangemark::flush();
        let _solve = range!(GPU_DOMAIN, "solve");
        sleep_ms(400);
        rangemark::flush();
    });
    for machine in [6, 7].map(Machine::amd) {
        let names = ["GRBM_COUNT", "TCC_HIT", "L2CacheHit"]
            .map(|name| format!("rocprofiler_device:{name}"));
        let report =
            machine.run(&subject, &format!("--counters {}", names.join(","))).run().report();
        let solve = report.row("solve");
        for (name, per_ns) in [(&names[0], 1.0), (&names[1], 0.1)] {
            let ratio =
                solve.sampled(name, "sampled")[0] / per_ns / solve.number("total_ns") as f64;
            assert!((0.9..1.1).contains(&ratio), "{name}: {ratio}");
        }
        assert!(solve.unavailable(&names[2]).contains("a ratio cannot be sampled"));
        assert!(report.row("before").unavailable(&names[0]).contains("no samples"));
    }
}

#[test]
fn samples_taken_without_cap_perfmon_come_with_a_warning() {
    let subject = subject(|| {
        let (_device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        sleep_ms(50);
    });
    let name = "rocprofiler_device:GRBM_COUNT";
    let run = Machine::amd(7);
    let subject = run.run(&subject, &format!("--counters {name}")).without("-perfmon,-sys_admin");
    let outcome = subject.run();
    let warning = outcome.report().row("solve").0["counters"][name]["warning"].to_string();
    assert!(warning.contains("CAP_PERFMON"), "{warning}");
    assert!(outcome.stderr.contains(&format!("{name}: without CAP_PERFMON")), "{}", outcome.stderr);
}

#[test]
fn an_sdk_that_fails_or_is_too_new_gets_one_message() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        device.kernel(c"dot", 40);
    });
    for (mode, cause) in
        [("failing", "creating a buffer gave status 1"), ("newer", "rocprofiler-sdk 2.0 is not")]
    {
        let outcome = Machine::amd(7).run(&subject, "--gpu").env("SIM", mode).run();
        assert!(
            matches!(messages(&outcome)[..], [only] if only.contains(cause)),
            "{}",
            outcome.stderr
        );
        assert!(outcome.report().row("solve").0["gpu_ns"].is_null());
    }
}

#[test]
fn under_another_tool_we_decline_and_without_an_sdk_we_name_none() {
    let workshop = Workshop::new();
    let [rangemark, library, tool] = ["rangemark", "librangemark.so", "librangemark_rocm.so"]
        .map(|name| program(name).display());
    let printed = workshop.sh(&format!(
        r#"echo 'void *rocprofiler_configure(int, char *, int, void *); int main(void) {{ return !!rocprofiler_configure(10000, 0, 0, 0); }}' |
           cc -x c - -x none {tool} -o declined; RANGEMARK_LIBRARY={library} ./declined
           ROCM_PATH=/nowhere {rangemark} run --gpu sh -c 'echo "[$ROCP_TOOL_LIBRARIES]"'
           ROCM_PATH={} ROCP_TOOL_LIBRARIES=other.so {rangemark} run --gpu sh -c 'echo $ROCP_TOOL_LIBRARIES'"#,
        Machine::amd(7).0[0].1.display()
    ));
    assert_eq!(printed, format!("[]\n{tool}:other.so:\n"));
}

fn two_kernels() {
    let (_solve, device) = (range!(GPU_DOMAIN, "solve"), Device::start());
    device.kernel(c"dot", 40);
    device.kernel(c"dot", 2);
}

#[test]
fn a_runtime_with_its_own_rocprofiler_register_is_led_to_the_sdk() {
    let (workshop, Some(libraries)) = (Workshop::new(), fetched("rocprofiler-register/lib")) else {
        return;
    };
    workshop.sh(&format!("cc {STRICT} $C/rocm_runtime.c -o runtime -rdynamic -ldl"));
    let line = format!(
        "{0}/ld-linux-x86-64.so.2 --library-path {0} {1}",
        libraries.display(),
        workshop.path("runtime").display()
    );
    let outcome =
        Machine::amd(7).run(&workshop.subject(&line).in_its_own_directory(), "--gpu").run();
    assert_eq!(outcome.report().0["outside"]["gpu_ns"], 40, "{}", outcome.stderr);
}

#[test]
fn a_program_that_brings_its_own_sdk_is_traced_through_that_one() {
    #[allow(clippy::redundant_closure, reason = "a subject is named by its closure")]
    let subject = subject(|| two_kernels());
    let (workshop, machine) = (Workshop::new(), Machine::amd(7));
    std::fs::copy(&machine.0[1].1, workshop.path("own.so")).unwrap();
    let outcome = machine.run(&subject, "--gpu").env(DRIVER, workshop.path("own.so")).run();
    assert_eq!((outcome.report().row("solve").number("gpu_ns"), messages(&outcome)), (42, vec![]));
}

#[test]
fn an_sdk_that_never_calls_gives_null_and_a_kernel_without_a_record_a_lower_bound() {
    #[allow(clippy::redundant_closure, reason = "a subject is named by its closure")]
    let subject = subject(|| two_kernels());
    let run = Machine::amd(7).run(&subject, "--gpu");
    let outcome = run.env("ROCPROFILER_REGISTER_ENABLED", "0").run();
    assert!(matches!(messages(&outcome)[..], [only] if only.contains("REGISTER_ENABLED")));
    assert!(outcome.report().row("solve").0["gpu_ns"].is_null());

    let report = run.env("SIM", "untimed").run().report();
    let solve = report.row("solve");
    assert_eq!((solve.number("gpu_ns"), &solve.0["gpu"]["complete"]), (40, &json!(false)));
}

#[test]
fn an_sdk_that_starts_within_a_marker_drops_none() {
    #[allow(clippy::redundant_closure, reason = "a subject is named by its closure")]
    let subject = subject(|| two_kernels());
    let machine = Machine::amd(7);
    let run = machine.run(&subject, "--gpu").env("RANGEMARK_ROCTX_LIBRARY", &machine.0[1].1);
    let report = run.run().report();
    assert_eq!((report.row("solve").number("gpu_ns"), &report.0["dropped"]), (42, &json!(0)));
}

#[test]
fn definitions_are_found_by_either_name_and_run_says_beforehand_what_they_lack() {
    let (workshop, mut machine) = (Workshop::new(), Machine::amd(7));
    workshop.sh(&format!(
        "mkdir -p lib share/rocprofiler-sdk; cp {} lib/librocprofiler-sdk.so.1",
        machine.0[1].1.display()
    ));
    machine.0[0].1 = workshop.path("");
    let run = |names: &str| {
        machine.run(&workshop.subject("true"), &format!("--counters {names}")).run_to_any_end()
    };
    let three = "rocprofiler:TA_A,rocprofiler:TA_B,rocprofiler:TA_C";
    let outcome = run(three);
    assert!(outcome.status.success() && outcome.stderr.contains("passes cannot be planned"));

    workshop.sh("cp $ROOT/tests/fixtures/simulated_defs.yaml share/rocprofiler-sdk/config.yaml");
    assert!(run(three).message().contains("need 2 passes"));
    let outcome = run("rocprofiler:OnlyOnRadeon");
    assert!(
        !outcome.status.success()
            && outcome.message().contains("gfx90a has no counter OnlyOnRadeon")
    );
    let outcome = run("rocprofiler:TCC_HITT");
    assert!(
        !outcome.status.success() && outcome.message().contains("TCC_HIT?"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_program_that_never_starts_rocm_has_null_for_its_gpu_time() {
    let subject = subject(|| drop(range!(GPU_DOMAIN, "solve")));
    let report = Machine::amd(7).run(&subject, "--gpu").run().report();
    assert!(report.row("solve").0["gpu_ns"].is_null());
}

#[test]
fn of_hsas_calls_only_waits_are_recorded_unless_all_are_asked_for_and_none_in_a_pause() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        for is_paused in [false, true] {
            (crate::names::table().pause)(is_paused);
            device.kernel(c"dot", 40);
            device.call("sim_wait");
        }
    });
    let run = Machine::amd(7).run(&subject, "--gpu");
    for (run, inits) in
        [(run.clone(), json!(null)), (run.env("RANGEMARK_HSA_CALLS", "1"), json!(1))]
    {
        let report = run.run().report();
        let calls = |name| {
            let mut calls = report.0["runtime_calls"].as_array().unwrap().iter();
            calls
                .find(|call| call["name"] == name)
                .map_or(json!(null), |call| call["calls"].clone())
        };
        assert_eq!(calls("hsa_init"), inits);
        assert_eq!(
            ["hipLaunchKernel", "hipDeviceSynchronize", "hsa_signal_wait_scacquire"].map(calls),
            [1; 3]
        );
    }
}

#[test]
fn a_rocm_from_pip_beside_the_command_comes_before_the_systems() {
    let (workshop, machine) = (Workshop::new(), Machine::amd(7));
    let wheel = workshop.path("env/lib/python3.12/site-packages/_rocm_sdk_core/lib");
    workshop.sh(&format!(
        "mkdir -p env/bin {0}; cp $(which printenv) env/bin/python
         cp {1} {0}/librocprofiler-sdk.so.1; touch {0}/librocprofiler-sdk-roctx.so.1",
        wheel.display(),
        machine.0[1].1.display()
    ));
    let subject =
        workshop.subject("env/bin/python ROCPROFILER_REGISTER_LIBRARY RANGEMARK_ROCTX_LIBRARY");
    let expected = format!(
        "{0}/librocprofiler-sdk.so.1\n{0}/librocprofiler-sdk-roctx.so.1\n",
        wheel.display()
    );
    assert_eq!(machine.run(&subject, "--gpu").run().stdout, expected);
}

#[test]
fn the_doubles_structs_have_the_sdks_layouts() {
    // Each of the double's structs, with the SDK's name for it and for its members.
    const STRUCTS: [(&str, &str, &str); 12] = [
        (
            "info",
            "kernel_dispatch_info_t",
            "agent=agent_id queue=queue_id kernel=kernel_id dispatch=dispatch_id \
            scratch=private_segment_size lds=group_segment_size block=workgroup_size grid=grid_size padding=reserved_padding",
        ),
        (
            "counting",
            "dispatch_counting_service_data_t",
            "correlation=correlation_id start=start_timestamp end=end_timestamp info=dispatch_info",
        ),
        (
            "value",
            "record_counter_t",
            "value=counter_value dispatch=dispatch_id data=user_data agent=agent_id",
        ),
        (
            "callback",
            "callback_tracing_record_t",
            "thread=thread_id correlation=correlation_id kind=kind operation=operation phase=phase payload=payload",
        ),
        (
            "symbol",
            "callback_tracing_code_object_kernel_symbol_register_data_t",
            "kernel=kernel_id name=kernel_name \
            sgpr=sgpr_count vgpr=arch_vgpr_count agpr=accum_vgpr_count",
        ),
        ("header", "record_header_t", "category=category kind=kind payload=payload"),
        (
            "tool",
            "tool_configure_result_t",
            "initialize=initialize finalize=finalize data=tool_data",
        ),
        (
            "record",
            "buffer_tracing_kernel_dispatch_record_t",
            "kind=kind operation=operation as.kernel.correlation=correlation_id \
            as.kernel.thread=thread_id as.kernel.start=start_timestamp as.kernel.end=end_timestamp as.kernel.info=dispatch_info",
        ),
        (
            "record",
            "buffer_tracing_memory_copy_record_t",
            "as.copy.correlation=correlation_id as.copy.start=start_timestamp \
            as.copy.end=end_timestamp as.copy.to=dst_agent_id as.copy.from=src_agent_id as.copy.bytes=bytes",
        ),
        (
            "record",
            "buffer_tracing_hip_api_record_t",
            "as.call.correlation=correlation_id as.call.start=start_timestamp \
            as.call.end=end_timestamp as.call.thread=thread_id",
        ),
        (
            "record",
            "buffer_tracing_scratch_memory_record_t",
            "as.scratch.agent=agent_id as.scratch.queue=queue_id \
            as.scratch.thread=thread_id as.scratch.start=start_timestamp as.scratch.end=end_timestamp as.scratch.flags=flags",
        ),
        (
            "agent",
            "agent_v0_t",
            "id=id type=type simd_count=simd_count simd_per_cu=simd_per_cu name=name vendor=vendor_name \
            product=product_name node=node_id logical_node=logical_node_id visibility=runtime_visibility",
        ),
    ];
    const KINDS: [(&str, &str); 5] = [
        ("SCRATCH", "SCRATCH_MEMORY"),
        ("HSA", "HSA_CORE_API"),
        ("HIP", "HIP_RUNTIME_API"),
        ("COPY", "MEMORY_COPY"),
        ("KERNEL", "KERNEL_DISPATCH"),
    ];
    for release in [6, 7] {
        let table = support::rocprofiler_layouts(release);
        let assertion = |ours: String, theirs: String| {
            format!("_Static_assert({ours} == {}, \"{theirs}\");\n", table[&theirs])
        };
        let mut source = String::from("#include <doubles/rocprofiler.c>\n#include <stddef.h>\n");
        for (ours, theirs, members) in STRUCTS {
            source.extend(members.split(' ').filter_map(|pair| pair.split_once('=')).map(
                |(own, its)| {
                    assertion(
                        format!("offsetof(struct {ours}, {own})"),
                        format!("offsetof(rocprofiler_{theirs}, {its})"),
                    )
                },
            ));
        }
        source.extend(
            KINDS.map(|(own, its)| {
                assertion(own.into(), format!("ROCPROFILER_BUFFER_TRACING_{its}"))
            }),
        );
        let workshop = Workshop::new();
        std::fs::write(workshop.path("layouts.c"), source).unwrap();
        workshop.sh(&format!("cc -DROCM={release} -I$ROOT/tests -fsyntax-only layouts.c"));
    }
}
