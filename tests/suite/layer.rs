//! `GpuLayer`, beside other layers and under filters.

use crate::GPU_DOMAIN;
use crate::harness::{
    Report, Subject, Workshop, block_on, sleep_ms, subject, touch_pages, yield_once,
};
use rangemark::{GpuLayer, SpanCounters, instrument_gpu, mark, range, start};
use tracing::span::{Attributes, Id};
use tracing::{Level, Subscriber, field, info, info_span};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::{Layer, layer::Context, prelude::*, registry, registry::LookupSpan};

/// Prints what another layer sees.
struct Witness;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Witness {
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = String::new();
        span.record(&mut |key: &field::Field, value: &dyn std::fmt::Debug| {
            fields += &format!(" {key}={value:?}")
        });
        let path: Vec<_> =
            context.span_scope(id).unwrap().from_root().map(|span| span.name()).collect();
        println!(
            "span: {} {} {}{fields}",
            span.metadata().level(),
            span.metadata().target(),
            path.join("/")
        );
    }

    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        println!("event: {}", event.metadata().name());
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let span = context.span(&id).unwrap();
        println!("closed: {}", span.name());
        if let Some(counters) = span.extensions().get::<SpanCounters>() {
            assert_eq!(counters.get("cpu:misspelt"), None);
            println!("faults: {}", counters.get("cpu:page_faults").unwrap());
        }
    }
}

#[instrument_gpu(fields(rows = 3, scale = 0.5, offset = -1, exact = true, kind = "cg"))]
fn solve() {
    let _app = info_span!(target: "app", "callback").entered();
    let _row = range!(GPU_DOMAIN, "row {}", 1 + 1);
    drop(start!(GPU_DOMAIN, "upload"));
    mark!(GPU_DOMAIN, "converged");
}

#[test]
fn markers_are_spans_that_every_layer_sees() {
    let outcome = subject(|| {
        registry().with(Witness).with(GpuLayer::new()).init();
        solve();
    })
    .on()
    .run();
    let expected = [
        "INFO rangemark suite::layer::solve rows=3 scale=0.5 offset=-1 exact=true kind=\"cg\"",
        "INFO app suite::layer::solve/callback",
        "INFO rangemark suite::layer::solve/callback/row {} range.name=\"row 2\"",
        "INFO rangemark suite::layer::solve/callback/row {}/upload",
    ];
    assert_eq!(outcome.printed("span"), expected);
    assert_eq!(outcome.printed("closed"), ["upload", "row {}", "callback", "suite::layer::solve"]);
    assert_eq!((outcome.printed("event"), outcome.stderr.as_str()), (vec!["converged"], ""));
}

#[test]
fn each_range_arrives_exactly_once_whatever_the_layers_and_filters() {
    let subject = subject(|| {
        let only = |target| Targets::new().with_target(target, Level::INFO);
        match &*std::env::var("SETUP").unwrap() {
            "alone" => registry().with(GpuLayer::new()).init(),
            "twice" => {
                registry().with(GpuLayer::new()).with(Witness).with(GpuLayer::new().boxed()).init()
            }
            "beside fmt" => registry()
                .with(tracing_subscriber::fmt::layer().with_filter(LevelFilter::ERROR))
                .with(GpuLayer::new())
                .init(),
            "ours filtered out" => {
                registry().with(GpuLayer::new().with_filter(only("app"))).with(Witness).init()
            }
            "ours rejected" => registry().with(GpuLayer::new()).with(only("app")).init(),
            "app filtered out" => {
                registry().with(GpuLayer::new().with_filter(only("rangemark"))).with(Witness).init()
            }
            "all rejected" => registry().with(GpuLayer::new()).with(LevelFilter::WARN).init(),
            _ => registry().with(Witness).init(),
        }
        solve();
    });
    let Some(subject) = subject.with_roctx() else { return };
    let with_app = [
        "push suite::layer::solve",
        "push callback",
        "push row 2",
        "start upload",
        "stop 1",
        "mark converged",
        "pop",
        "pop",
        "pop",
    ];
    let without_app = [&with_app[..1], &with_app[2..8]].concat();
    // How many spans the other layer sees, and whether the ordinary one is forwarded.
    let setups = [
        ("alone", 0, true),
        ("twice", 4, true),
        ("beside fmt", 0, true),
        ("ours filtered out", 4, true),
        ("ours rejected", 0, true),
        ("app filtered out", 4, false),
        ("all rejected", 0, false),
        ("no GpuLayer", 1, false),
    ];
    for (setup, spans, has_app) in setups {
        let outcome = subject.env("SETUP", setup).recorded().run();
        assert_eq!(
            outcome.printed("roctx"),
            if has_app { &with_app[..] } else { &without_app },
            "{setup}"
        );
        assert_eq!(outcome.printed("span").len(), spans, "{setup}");
        let calls: Vec<_> = outcome.report().rows().map(|row| row.number("calls")).collect();
        assert_eq!(calls, vec![1; 3 + usize::from(has_app)], "{setup}");
    }
}

#[test]
fn an_ordinary_span_is_one_call_in_its_targets_domain() {
    let report = subject(|| {
        registry().with(GpuLayer::new()).init();
        let (linear, never) =
            (info_span!(target: "candle", "linear", flops = 10), info_span!("never entered"));
        (0..3).for_each(|_| linear.in_scope(|| ()));
        let (outer, inner) = (linear.enter(), linear.enter());
        drop((outer, inner, never));
    })
    .report();
    assert_eq!(report.calls(), ["linear 1"]);
    assert!(
        report.row("linear").0["domain"] == "candle"
            && report.row("linear").0["flops"]["total"] == 10
    );
}

/// Each report of a program, with its timeline whole and with only totals.
fn whole_and_summed(subject: &Subject) -> [Report; 2] {
    ["1G", "0"].map(|limit| subject.env("RANGEMARK_TRACE_LIMIT", limit).report())
}

#[test]
fn workers_spans_are_children_of_the_span_that_they_name_or_enter() {
    fn on_workers(work: impl Fn() + Sync) {
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(&work)));
    }
    #[instrument_gpu(name = "marker")]
    fn marker() {
        let (own, unentered) = (tracing::Span::current(), info_span!("unentered"));
        on_workers(|| {
            info_span!(parent: &own, "named").in_scope(|| ());
            own.in_scope(|| drop(range!(GPU_DOMAIN, "entered")));
            info_span!(parent: &unentered, "named").in_scope(|| ());
        });
    }
    let subject = subject(|| {
        registry().with(GpuLayer::new()).init();
        // The last is the first that is shared, long after its site has stopped keeping state.
        for round in 0..1001 {
            let _outer = info_span!("outer").entered();
            let solve = info_span!("solve");
            let _inside = solve.enter();
            if round == 1000 {
                on_workers(|| {
                    solve.in_scope(|| info_span!("entered").in_scope(|| ()));
                    info_span!(parent: &solve, "named").in_scope(|| ());
                });
            }
        }
        let pool = info_span!("pool");
        on_workers(|| pool.in_scope(|| info_span!("part").in_scope(|| sleep_ms(20))));
        marker();
        sleep_ms(300);
    });
    for report in whole_and_summed(&subject) {
        let expected = [
            "marker 1",
            "marker/entered 3",
            "marker/named 3",
            "marker/unentered 0",
            "marker/unentered/named 3",
            "outer 1001",
            "outer/solve 1001",
            "outer/solve/entered 3",
            "outer/solve/named 3",
            "pool 1",
            "pool/part 3",
        ];
        assert_eq!(report.calls(), expected);
        assert!((20_000_000..300_000_000).contains(&report.row("pool").number("total_ns")));
        let [outer, solve] = ["outer", "outer/solve"].map(|path| report.row(path));
        let covered = outer.number("total_ns") - outer.number("self_ns");
        assert!(covered.abs_diff(solve.number("total_ns")) < 10, "{covered}");
    }
}

#[test]
fn an_instrumented_future_is_one_call_under_the_span_that_spawned_it() {
    use tracing::Instrument;
    let subject = subject(|| {
        registry().with(GpuLayer::new()).init();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
        let serve = info_span!("serve").entered();
        let request = || async {
            for _ in 0..5 {
                info_span!("step").in_scope(|| ());
                tokio::task::yield_now().await;
            }
            tracing::Span::current().record("bytes", 2);
        };
        let span = || info_span!("request", bytes = field::Empty);
        let tasks = Vec::from_iter((0..300).map(|_| runtime.spawn(request().instrument(span()))));
        tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
        drop((runtime, serve));
    });
    for report in whole_and_summed(&subject) {
        assert_eq!(report.calls(), ["serve 1", "serve/request 300", "serve/request/step 1500"]);
        assert_eq!(report.row("serve/request").0["bytes"]["total"], 600);
    }
}

#[test]
fn roctx_gets_each_entry_and_a_span_that_is_never_dropped_is_a_call() {
    let subject = subject(|| {
        registry().with(GpuLayer::new()).init();
        let span = info_span!("kept");
        span.in_scope(|| std::thread::scope(|scope| _ = scope.spawn(|| span.in_scope(|| ()))));
        span.in_scope(|| ());
        std::mem::forget(span);
    });
    assert_eq!(subject.report().calls(), ["kept 1"]);
    let Some(subject) = subject.with_roctx() else { return };
    for outcome in [subject.run(), subject.recorded().run()] {
        let expected = ["push kept", "push kept", "pop", "pop", "push kept", "pop"];
        assert_eq!(outcome.printed("roctx"), expected);
    }
}

#[test]
fn a_field_recorded_after_entry_reaches_the_recording() {
    #[instrument_gpu(name = "marker", fields(bytes = 1))]
    fn marker() {
        let span = tracing::Span::current();
        let _inner = range!(GPU_DOMAIN, "inner");
        span.record("bytes", 50);
    }
    #[instrument_gpu(name = "future", fields(bytes = 1))]
    async fn future() {
        yield_once().await;
        tracing::Span::current().record("bytes", 30);
        yield_once().await;
    }
    let outcome = subject(|| {
        registry().with(GpuLayer::new()).init();
        let span = info_span!("ordinary", bytes = field::Empty, kind = field::Empty).entered();
        span.record("bytes", 7).record("bytes", 70);
        let shared = span.clone();
        std::thread::spawn(move || _ = shared.record("kind", field::debug([1, 2]))).join().unwrap();
        marker();
        block_on(future());
    })
    .recorded()
    .run();
    let report = Report::read(&outcome.recordings(), Some("kind"));
    assert_eq!(report.row("ordinary").0["by"]["kind"], "[1, 2]");
    let bytes = ["ordinary", "ordinary/marker", "ordinary/marker/inner", "ordinary/future"]
        .map(|path| report.row(path).0["bytes"]["total"].as_u64());
    assert_eq!(bytes, [Some(70), Some(50), None, Some(30)]);
}

#[test]
fn events_are_marks_only_on_request() {
    let subject = subject(|| {
        registry()
            .with(GpuLayer::new().with_events_as_marks(std::env::var_os("ASKED").is_some()))
            .init();
        info!(count = 2, "loaded {} files", 2);
        mark!(GPU_DOMAIN, "ours");
    });
    let Some(subject) = subject.on().with_roctx() else { return };
    assert_eq!(subject.run().printed("roctx"), ["mark ours"]);
    assert_eq!(
        subject.env("ASKED", "1").run().printed("roctx"),
        ["mark loaded 2 files", "mark ours"]
    );
}

#[test]
fn other_layers_read_a_spans_counters_with_no_recording() {
    #[instrument_gpu]
    async fn polled() {
        touch_pages(1000);
        yield_once().await;
        touch_pages(2000);
    }
    let outcome = subject(|| {
        registry().with(Witness).with(GpuLayer::new()).init();
        let marker = range!(GPU_DOMAIN, "marker");
        touch_pages(1000);
        drop(marker);
        let ordinary = info_span!("ordinary");
        for _ in 0..2 {
            ordinary.in_scope(|| touch_pages(1000));
            touch_pages(500);
        }
        drop(ordinary);
        block_on(polled());
    })
    .on()
    .env("RANGEMARK_COUNTERS", "cpu:misspelt,cpu:page_faults")
    .run();
    let in_fifties: Vec<_> = outcome
        .printed("faults")
        .iter()
        .map(|faults| faults.parse::<u64>().unwrap() / 50 * 50)
        .collect();
    assert_eq!(in_fifties, [1000, 2000, 3000]);
}

#[test]
fn a_subscriber_that_panics_or_has_markers_loses_no_range() {
    struct Unruly;
    impl<S: Subscriber> Layer<S> for Unruly {
        fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
            drop(range!(GPU_DOMAIN, "in subscriber"));
            if span.metadata().name() == "panics" {
                std::panic::resume_unwind(Box::new(()));
            }
        }
    }
    let report = subject(|| {
        registry().with(GpuLayer::new()).with(Unruly).init();
        drop(range!(GPU_DOMAIN, "panics"));
        drop(range!(GPU_DOMAIN, "calm"));
    })
    .report();
    assert_eq!(report.calls(), ["calm 1", "in subscriber 2", "panics 1"]);
}

#[test]
fn the_example_goes_from_spans_to_roctx_and_to_a_plug_ins_counters() {
    let workshop = Workshop::outside();
    workshop.build(&format!(
        "cc -shared -fPIC -I$ROOT/ffi/include $ROOT/examples/backend/io.c -o io.so; here=$PWD; cd $ROOT
         {} build -q --locked --example log_counters --features layer
         cp target/debug/examples/log_counters $here",
        env!("CARGO")
    ));
    let Some(example) = workshop.traced(workshop.subject("./log_counters")) else { return };
    let example = example
        .env("RANGEMARK_BACKENDS", workshop.path("io.so"))
        .env("RANGEMARK_COUNTERS", "io:thread_written,io:written");
    assert_eq!(example.run().stdout, "");
    let outcome = example.on().recorded().run();
    assert_eq!(outcome.printed("roctx"), ["push header", "pop", "push checkpoint", "pop"]);
    assert_eq!(outcome.printed("header").len(), 1, "too short for a share");
    let logged = |line: &str, counter: &str, basis: &str| -> f64 {
        let value = line.strip_prefix(counter).and_then(|rest| rest.strip_suffix(basis));
        value.unwrap_or_else(|| panic!("{line}")).parse().unwrap()
    };
    let lines = outcome.printed("checkpoint");
    let exact = logged(lines[0], "io:thread_written = ", " (Exact)");
    let share = logged(lines[1], "io:written = ", " (Sampled)");
    let report = outcome.report();
    let reported =
        |name: &str| report.row("checkpoint").0["counters"][name]["total"].as_f64().unwrap();
    assert_eq!((exact, reported("io:thread_written")), (60e6, 60e6));
    assert!((share - 60e6).abs() < 2e6 && (share - reported("io:written")).abs() < 1e6, "{share}");
}

#[test]
fn a_share_is_shared_while_another_thread_is_in_a_span() {
    struct Bases;
    impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Bases {
        fn on_close(&self, id: Id, context: Context<'_, S>) {
            let span = context.span(&id).unwrap();
            for share in span.extensions().get::<SpanCounters>().unwrap().shares() {
                println!("basis: {} {:?} {}", span.name(), share.basis, share.value > 1e6);
            }
        }
    }
    let outcome = subject(|| {
        registry().with(GpuLayer::new()).with(Bases).init();
        info_span!("first").in_scope(|| ());
        sleep_ms(100);
        info_span!("beside").in_scope(|| {
            std::thread::spawn(|| info_span!("brief").in_scope(|| ())).join().unwrap();
            sleep_ms(300);
        });
        info_span!("alone").in_scope(|| sleep_ms(300));
    })
    .env("RANGEMARK_COUNTERS", "system:memory_used")
    .run();
    assert_eq!(outcome.printed("basis"), ["beside Shared true", "alone Sampled true"]);
}

#[test]
fn a_layer_for_a_domain_obeys_its_variable_and_its_toggles() {
    let subject = subject(|| {
        registry().with(GpuLayer::for_domain(&GPU_DOMAIN).with_events_as_marks(true)).init();
        info_span!("by the variable", flops = 3).in_scope(|| info!("event"));
        GPU_DOMAIN.disable();
        let early = info_span!("made while off");
        let silent = early.enter();
        info!("silent");
        GPU_DOMAIN.enable();
        let heard = early.enter();
        GPU_DOMAIN.disable();
        early.in_scope(|| ());
        GPU_DOMAIN.enable();
        info_span!("inner").in_scope(|| ());
        drop((heard, silent));
    });
    let report = subject.report();
    assert_eq!(report.calls(), ["by the variable 1", "made while off 1", "made while off/inner 1"]);
    assert!(report.rows().all(|row| row.0["domain"] == "mylib"));
    let Some(subject) = subject.with_roctx() else { return };
    let toggled = ["push made while off", "push inner", "pop", "pop"];
    assert_eq!(subject.run().printed("roctx"), toggled);
    let all = [&["push by the variable", "mark event", "pop"], &toggled[..]].concat();
    assert_eq!(subject.on().run().printed("roctx"), all);
}

#[test]
fn a_domain_that_is_chosen_has_the_spans_of_its_modules() {
    let subject = subject(|| {
        registry().with(GpuLayer::new()).init();
        info_span!(target: "cube", "crate").in_scope(|| ());
        info_span!(target: "cube::client", "module", bytes = 1).in_scope(|| ());
        info_span!(target: "cubes", "other").in_scope(|| ());
    })
    .recorded();
    let chosen = subject.env("RANGEMARK_DOMAINS", "cube").run().report();
    assert_eq!(chosen.calls(), ["crate 1", "module 1"]);
    let all = subject.env("RANGEMARK_DOMAINS", "all").run();
    let mut report = crate::harness::clean(crate::harness::program("rangemark"));
    report.args(["report", "--format", "json", "--domain", "cube"]).arg(all.recordings());
    let report = Report(serde_json::from_slice(&report.output().unwrap().stdout).unwrap());
    assert_eq!((report.calls(), all.report().rows().count()), (chosen.calls(), 3));
}

#[test]
fn a_field_names_the_range() {
    let subject = subject(|| {
        let layer = GpuLayer::new();
        let is_other = std::env::var_os("OTHER").is_some();
        registry().with(if is_other { layer.with_name_field("kernel") } else { layer }).init();
        for name in [Some("gemm"), None, Some("")] {
            info_span!("launch", range.name = name, kernel = %format_args!("k{}", 1))
                .in_scope(|| ());
        }
    });
    assert_eq!(subject.report().calls(), ["gemm 1", "launch 2"]);
    assert_eq!(subject.env("OTHER", "1").report().calls(), ["k1 3"]);
    let Some(subject) = subject.with_roctx() else { return };
    assert_eq!(subject.run().printed("roctx")[..3], ["push gemm", "pop", "push launch"]);
}

fn found_ns(report: &Report, name: &str) -> Option<u64> {
    let mut findings = report.0["findings"].as_array().unwrap().iter();
    findings.find(|it| it["path"][0] == name).and_then(|it| it["ns"].as_u64())
}

#[test]
fn findings_count_a_spans_entries_and_not_its_pauses() {
    let subject = subject(|| {
        registry().with(GpuLayer::new()).init();
        let (seldom, solve) = (info_span!("seldom"), info_span!("solve"));
        seldom.in_scope(|| ());
        (0..2).for_each(|_| solve.in_scope(|| sleep_ms(100)));
        seldom.in_scope(|| ());
    });
    for report in whole_and_summed(&subject) {
        assert_eq!(found_ns(&report, "seldom"), None);
        assert!(found_ns(&report, "solve") >= Some(199_000_000), "{}", report.0["findings"]);
    }
}

#[test]
fn findings_count_all_workers_that_are_in_one_span_at_once() {
    let subject = subject(|| {
        registry().with(GpuLayer::new()).init();
        let (solve, all_inside) = (info_span!("solve"), std::sync::Barrier::new(4));
        let work = || {
            let _inside = solve.enter();
            all_inside.wait();
            solve.in_scope(|| sleep_ms(100));
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
    });
    // With totals alone, nothing tells which entries overlapped.
    for (report, times) in whole_and_summed(&subject).into_iter().zip([1.0, 4.0]) {
        assert_eq!(report.calls(), ["solve 1"]);
        assert!(report.0["findings"].to_string().contains("itself, summed over threads"));
        let (found, total) = (
            found_ns(&report, "solve").unwrap() as f64,
            report.row("solve").number("total_ns") as f64,
        );
        assert!(99e6 * times <= found && found <= 1.001 * times * total, "{found} of {total}");
    }
}

#[test]
fn a_span_with_no_parent_is_outermost() {
    let subject = subject(|| {
        registry().with(GpuLayer::new()).init();
        let _outer = info_span!("outer").entered();
        for _ in 0..300 {
            info_span!(parent: None, "own").in_scope(|| info_span!("part").in_scope(|| ()));
        }
    });
    for report in whole_and_summed(&subject) {
        assert_eq!(report.calls(), ["outer 1", "own 300", "own/part 300"]);
    }
}

#[test]
fn the_manuals_filter_spares_the_program_its_events() {
    let report = subject(|| {
        let spans = tracing_subscriber::filter::filter_fn(|it| it.is_span());
        registry().with(GpuLayer::for_domain(&GPU_DOMAIN).with_filter(spans)).init();
        let _span = tracing::trace_span!("step").entered();
        tracing::trace!(residual = ["unreachable"].map(|it| -> u8 { panic!("{it}") })[0]);
    })
    .report();
    assert_eq!(report.calls(), ["step 1"]);
}

#[test]
fn a_span_takes_its_time_from_the_range_that_its_thread_is_in_whatever_its_parent() {
    let subject = subject(|| {
        registry().with(GpuLayer::new()).init();
        let _outer = info_span!("outer").entered();
        info_span!(parent: None, "job").in_scope(|| sleep_ms(200));
    });
    for report in whole_and_summed(&subject) {
        let [total, own] = ["total_ns", "self_ns"].map(|key| report.row("outer").number(key));
        assert!((total - own).abs_diff(report.row("job").number("total_ns")) < 10);
    }
}

#[test]
fn a_program_that_awaits_is_told_which_future_was_suspended() {
    use tracing::Instrument;
    let subject = subject(|| {
        registry().with(GpuLayer::new()).init();
        let request = async {
            yield_once().instrument(info_span!("query")).await;
            info_span!("render").in_scope(|| sleep_ms(5));
        };
        let mut request = std::pin::pin!(request.instrument(info_span!("request")));
        while request
            .as_mut()
            .poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
            .is_pending()
        {
            sleep_ms(500);
        }
    });
    for report in whole_and_summed(&subject) {
        let first = &report.0["findings"][0];
        assert_eq!(first["path"], serde_json::json!(["request", "query"]), "{first}");
        assert!(first["text"].as_str().unwrap().contains("was suspended for"), "{first}");
    }
}
