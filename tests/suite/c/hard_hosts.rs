//! Hosts with crowds, small stacks, jumps, forks and C libraries of their own.
//!
//! They get the library of a release build, whose use of the stack is what a user has.

use crate::harness::{
    Outcome, Report, STRICT, Subject, Workshop, installed, program, released_library,
};
use std::os::unix::fs::MetadataExt;

struct Hosts(Workshop, Vec<&'static str>);

impl Hosts {
    fn with(flags: &str) -> Self {
        let compilers = Vec::from_iter(["gcc", "clang"].into_iter().filter(|name| installed(name)));
        let workshop = Workshop::outside();
        for name in &compilers {
            workshop
                .sh(&format!("{name} -O2 {STRICT} $C/hard_host.c -o {name} -pthread -ldl {flags}"));
        }
        Self(workshop, compilers)
    }

    /// What each compiler made, with the library at hand.
    fn each(&self, way: &str) -> impl Iterator<Item = Subject> {
        let subject = move |name| self.0.subject(&format!("timeout 120 ./{name} {way}"));
        self.1.iter().map(move |name| subject(name).env("RANGEMARK_LIBRARY", released_library()))
    }

    /// Runs each switched off, and gives what it leaves when it is recorded.
    fn recorded(&self, way: &str) -> impl Iterator<Item = Outcome> {
        self.each(way).map(|subject| {
            assert_eq!(subject.run().stderr, "");
            subject.recorded().run()
        })
    }
}

fn bytes_on_disk(outcome: &Outcome) -> u64 {
    let files =
        outcome.recordings().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap());
    files.map(|file| file.len().min(file.blocks() * 512)).sum()
}

fn is_whole(report: &Report) -> bool {
    report.completeness().iter().all(|&is_complete| is_complete) && report.0["dropped"] == 0
}

#[test]
fn five_thousand_threads_that_start_together_are_all_recorded() {
    for outcome in Hosts::with("").recorded("together 5000") {
        let report = outcome.report();
        assert!(report.calls() == ["work 50000"] && is_whole(&report), "{:?}", report.calls());
    }
}

#[test]
fn an_idle_thread_and_a_process_that_has_exited_keep_under_8_kb() {
    let hosts = Hosts::with("");
    for (way, count, calls) in [("sleepers", 4000, "work 40000"), ("processes", 200, "work 200")] {
        for (subject, limit) in hosts.each(&format!("{way} {count}")).zip(["0", "1G"]) {
            let outcome = subject.recorded().env("RANGEMARK_TRACE_LIMIT", limit).run();
            assert_eq!(outcome.report().calls(), [calls]);
            assert!(bytes_on_disk(&outcome) < count * 8000, "{way}: {}", bytes_on_disk(&outcome));
        }
    }
}

#[test]
fn the_first_marker_fits_a_thread_of_16_kb_and_a_signal_stack_of_8() {
    let hosts = Hosts::with("-Wl,-z,now");
    for outcome in hosts.recorded("small_stack").chain(hosts.recorded("signal_stack")) {
        assert_eq!(outcome.report().calls(), ["brief 1 1"]);
    }
}

#[test]
fn a_jump_past_a_scope_ends_nothing() {
    for flags in ["-O0", "-O2"] {
        let reports = Hosts::with(flags)
            .recorded("past_scopes")
            .map(|outcome| outcome.report())
            .collect::<Vec<_>>();
        assert_eq!(reports[0].calls(), ["outer 1", "outer/entered 4", "outer/last 1"], "{flags}");
        assert!(reports.iter().all(is_whole));
    }
}

#[test]
fn a_thread_that_jumps_out_of_markers_goes_on_recording_and_exits_in_order() {
    for outcome in Hosts::with("").recorded("jumps 100") {
        let report = outcome.report();
        let calls = |name: &str| -> u64 {
            report
                .rows()
                .filter(|row| row.path().ends_with(name))
                .map(|row| row.number("calls"))
                .sum()
        };
        assert_eq!((calls("brief 1"), report.completeness()), (1, vec![true]));
        assert!(
            calls("after") == 10 || (calls("after") == 9 && report.0["dropped"] != 0),
            "{:?}",
            report.calls()
        );
    }
}

#[test]
fn a_child_made_without_the_fork_handlers_leaves_the_parents_file_alone() {
    for outcome in Hosts::with("").recorded("raw_fork 1000000") {
        let report = outcome.report();
        assert_eq!(
            ["before", "parent"].map(|path| report.row(path).number("calls")),
            [5, 1_000_000]
        );
    }
}

#[test]
fn a_handler_may_fork_in_the_middle_of_a_marker() {
    for outcome in Hosts::with("").recorded("fork_in_handler 50") {
        let report = outcome.report();
        let own: u64 = outcome.printed("calls")[0].parse().unwrap();
        // A child may finish the call that the signal came before.
        assert!((own..=own + 50).contains(&report.row("parent").number("calls")));
        assert_eq!(report.row("child").number("calls"), 150);
    }
}

#[test]
fn a_thread_may_fork_while_another_exits() {
    for outcome in Hosts::with("").recorded("fork_at_exit") {
        assert_eq!(outcome.report().calls(), ["work 1"]);
    }
}

#[test]
fn a_child_forked_during_a_toggle_can_toggle() {
    Hosts::with("").each("fork_while_toggling 300").for_each(|subject| drop(subject.run()));
}

#[test]
fn a_message_at_the_file_size_limit_raises_no_signal() {
    let hosts = Hosts::with("");
    for name in &hosts.1 {
        hosts.0.subject(&format!("./{name} full_stderr")).run();
        assert_eq!(hosts.0.path("stderr.txt").metadata().unwrap().len(), 0);
    }
}

#[test]
fn a_static_program_runs_and_is_told_why_nothing_is_recorded() {
    for outcome in Hosts::with("-static -DSTATIC").recorded("past_scopes") {
        assert!(outcome.message().contains("static"), "{}", outcome.stderr);
    }
}

#[test]
fn a_library_in_a_namespace_of_its_own_leaves_the_hosts_keys() {
    let hosts = Hosts::with("");
    hosts.0.sh("cc -shared -fPIC -DNAME=a $C/library.c -o liba.so -ldl");
    for outcome in hosts.recorded("own_namespace") {
        assert_eq!(outcome.report().calls(), ["a 1"]);
    }
}

#[test]
fn an_ordinary_user_cannot_truncate_a_live_recording() {
    // Without this capability, root too has to follow a file's permissions.
    for subject in Hosts::with("").each("truncated 100000") {
        assert_eq!(subject.without("-dac_override").report().calls(), ["work 100001"]);
    }
}

#[test]
fn clients_are_clean_under_thread_sanitizer() {
    let workshop = Workshop::new();
    workshop.sh("for name in hard_host markers; do gcc -O1 -fsanitize=thread $C/$name.c -o $name -pthread -ldl; done
                 g++ -std=c++20 -O1 -fsanitize=thread $C/moving.cpp -o moving -pthread -ldl");
    for line in ["hard_host together 16", "hard_host raw_fork 1", "markers tree", "moving"] {
        // The sanitizer needs its addresses, which a kernel with much randomness takes.
        let subject = workshop.subject(&format!("setarch -R ./{line}"));
        let loaded = subject.env("RANGEMARK_LIBRARY", program("librangemark.so"));
        for subject in [subject.clone(), subject.on(), loaded.recorded()] {
            assert!(!subject.run().stderr.contains("ThreadSanitizer"));
        }
    }
}

#[test]
fn a_scope_in_a_coroutine_ends_whichever_thread_resumes_it() {
    let workshop = Workshop::new();
    for compiler in ["g++", "clang++"].into_iter().filter(|name| installed(name)) {
        workshop.sh(&format!(
            "{compiler} -std=c++20 -O2 {STRICT} $C/moving.cpp -o moving -pthread -ldl"
        ));
        workshop.subject("./moving").run();
        let report = workshop.with_library("./moving").report();
        assert_eq!(report.calls(), ["job 3", "later 1", "pool 1"]);
        for subject in [workshop.subject("./moving"), workshop.with_library("./moving")] {
            let Some(outcome) = workshop.traced(subject.on()).map(|traced| traced.run()) else {
                continue;
            };
            let mut calls = outcome.printed("roctx");
            let count = |wanted: &str| calls.iter().filter(|&&call| call == wanted).count();
            assert!(count("start job") == count("stop") && count("pop") <= 5, "{calls:?}");
            calls.retain(|&call| call != "stop");
            let pool = calls.iter().position(|&call| call == "push pool").unwrap();
            assert_eq!(calls[pool + 1], "pop", "{calls:?}");
        }
    }
}
