//! Windows that a program opens itself.

use super::{Server, paths, servers};
use crate::GPU_DOMAIN;
use crate::harness::{Report, Shell, program, steps, subject};
use rangemark::{Context, range, record, start};
use serde_json::json;

#[test]
fn a_server_records_as_often_as_it_likes_in_c_and_in_rust() {
    let shell = Shell::new();
    let libraries = program("librangemark.so").parent().unwrap().display();
    for program in servers(&shell) {
        shell.output("rm -rf one two");
        let mut server = Server::start(
            &shell,
            &format!(
                "LD_LIBRARY_PATH={libraries} RANGEMARK_LIBRARY={libraries}/librangemark.so {program}"
            ),
        );
        assert_eq!(server.say("+server/x"), format!("{} +server/x 0", libc::ENOTDIR), "{program}");
        assert_eq!(server.say("+one"), "0 +one 1");
        assert_eq!(server.say("+two"), format!("{} +two 1", libc::EBUSY));
        let refusal = shell.error(&format!("rangemark attach {} --for 5s", server.pid()));
        assert!(refusal.contains("recording already"), "{program}: {refusal}");
        for (line, answer) in [("-", "0 - 0"), ("-", "0 - 0"), ("+two", "0 +two 1"), ("-", "0 - 0")]
        {
            assert_eq!(server.say(line), answer, "{program}");
        }
        let [one, two] = ["one", "two"].map(|name| shell.report(name));
        server.stop();
        let outermost =
            |report| Vec::from_iter(paths(report).into_iter().filter(|path| !path.contains('/')));
        assert_eq!(
            (outermost(&one), outermost(&two)),
            (
                ["+one", "+two", "batch"].map(String::from).into(),
                ["+two", "batch"].map(String::from).into()
            )
        );
        assert_eq!([one.completeness(), two.completeness()], [[true]; 2]);
    }
}

#[test]
fn what_spans_an_edge_of_a_window_is_no_whole_call_and_does_no_harm() {
    let outcome = subject(|| {
        GPU_DOMAIN.enable();
        let first = record("first").unwrap();
        let outer = range!(GPU_DOMAIN, "outer");
        let (started, context) = (start!(GPU_DOMAIN, "started"), Context::current());
        let work = rangemark::launch!(GPU_DOMAIN, "kernel");
        steps(3);
        drop(first);
        let between = range!(GPU_DOMAIN, "between");
        steps(5);
        let _second = record("second").unwrap();
        steps(7);
        std::thread::spawn(move || (context.enter(), steps(11)).1).join().unwrap();
        work.finish(0, 9);
        drop((between, started, outer));
        steps(13);
        assert!(GPU_DOMAIN.is_enabled());
    })
    .run();
    let [first, second] =
        ["first", "second"].map(|name| Report::read(&outcome.directory().join(name), None));
    assert_eq!(first.calls(), ["outer 0+1", "outer/started 0+1", "outer/step 3"]);
    assert_eq!(
        second.calls(),
        ["outer 0", "outer/between 0", "outer/between/step 7", "outer/step 11", "step 13"]
    );
    assert_eq!([&first.0["anomalies"], &second.0["anomalies"]], [&json!({}); 2]);
}

#[test]
fn a_thousand_windows_beside_busy_threads_leave_no_descriptor_or_mapping() {
    let outcome = subject(|| {
        let held = || {
            ["/proc/self/fd", "/proc/self/map_files"]
                .map(|path| std::fs::read_dir(path).unwrap().count())
        };
        for _ in 0..2 {
            std::thread::spawn(|| {
                loop {
                    let _round = range!(GPU_DOMAIN, "round");
                    std::thread::sleep(std::time::Duration::from_micros(50));
                }
            });
        }
        let window = |index| (record(format!("out/{}", index % 2)).unwrap(), steps(2)).1;
        (0..10).for_each(window);
        let before = held();
        (10..1000).for_each(window);
        let after = held();
        assert!(after[0] <= before[0] + 4 && after[1] <= before[1] + 8, "{before:?} {after:?}");
    })
    .run();
    let report = outcome.report();
    assert_eq!(
        (report.row("step").number("calls"), report.completeness()),
        (2000, vec![true; 1000])
    );
    assert_eq!((&*outcome.stderr, &report.0["anomalies"]), ("", &json!({})));
}
