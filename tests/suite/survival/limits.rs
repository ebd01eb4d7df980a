//! Names, depth and fields far past their limits, in a process that may map 1 GB.

use super::{OWN_CODE, dropped, finish, survivor};
use crate::GPU_DOMAIN;
use crate::harness::{Report, Subject, Workshop, subject};
use crate::names::table;
use rangemark::range;
use rangemark_abi::field::Field;
use rangemark_abi::table::INNERMOST;
use rangemark_analysis::{Filter, Format, Options};
use serde_json::json;
use std::path::Path;

const CAP: [&str; 4] = ["sh", "-c", "ulimit -v 1000000; exec \"$@\"", "sh"];

fn at_both_limits(subject: &Subject) -> [Subject; 2] {
    ["256M", "0"].map(|limit| subject.under(&CAP).recorded().env("RANGEMARK_TRACE_LIMIT", limit))
}

/// A C program with this body, which then ends as `finish` does.
fn c_program(workshop: &Workshop, body: &str) -> Subject {
    let source = format!(
        "#include <rangemark.h>
         RANGEMARK_DEFINE_DOMAIN(mylib, \"MYLIB_ROCTX\");
         int main(void) {{ {{ {body} }} puts(\"host: done\"); return {OWN_CODE}; }}"
    );
    std::fs::write(workshop.path("main.c"), source).unwrap();
    workshop.sh("cc -O2 -include stdio.h main.c -o main -ldl");
    workshop.with_library("./main")
}

#[test]
fn ten_million_distinct_names_are_kept_up_to_the_limit_and_folded_past_it() {
    let workshop = Workshop::new();
    // A debug build takes minutes over this.
    workshop.build("make -s -C $ROOT install PREFIX=$PWD");
    let body = r#"RANGEMARK_SCOPE(mylib, "all");
        for (int number = 0; number < 10000000; number++) { RANGEMARK_SCOPEF(mylib, "row %d", number); }
        RANGEMARK_SCOPE(mylib, "a literal comes late");"#;
    let subject = c_program(&workshop, body).env("RANGEMARK_LIBRARY", "lib/librangemark.so");
    for subject in at_both_limits(&subject) {
        let outcome = survivor(&subject);
        let json = workshop.sh(&format!(
            "bin/rangemark report '{}' --format json --name other --name literal --name 249999",
            outcome.recordings().display()
        ));
        let report = Report(serde_json::from_str(&json).unwrap());
        let [kept, late, folded] = ["row 249999", "a literal comes late", "(other names)"]
            .map(|name| report.row(&format!("all/{name}")).number("calls"));
        assert!((kept, late) == (1, 1) && (9_000_000..9_750_000).contains(&folded), "{folded}");
        assert_eq!(
            (&report.0["anomalies"], dropped(&report)),
            (&json!({"folded_name": folded}), 0)
        );
    }
}

fn assert_a_million_were_nested(recordings: &Path) {
    let mut profile = rangemark_analysis::read(&[recordings.into()], Options::default()).unwrap();
    profile.filter = Filter { depth: Some(2), ..Filter::default() };
    let mut json = Vec::new();
    profile.write(Format::Json, &mut json).unwrap();
    let report = Report(serde_json::from_slice(&json).unwrap());
    assert_eq!(report.calls(), ["after 1", "deep 1", "deep/deep 1"]);
    assert_eq!((dropped(&report), &report.0["anomalies"]), (1_000_000 - 4096, &json!({})));
}

#[test]
fn a_depth_of_a_million_is_cut_and_the_rest_is_counted() {
    let subject = subject(|| {
        let mut open = Vec::from_iter((0..1_000_000).map(|_| range!(GPU_DOMAIN, "deep")));
        while open.pop().is_some() {}
        drop(range!(GPU_DOMAIN, "after"));
        finish();
    });
    let workshop = Workshop::new();
    workshop.sh(r#"echo '#include <rangemark.h>
        RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");
        int main(void) {
          for (int depth = 0; depth < 1000000; depth++) RANGEMARK_PUSH(mylib, "deep");
          for (int depth = 0; depth < 1000000; depth++) RANGEMARK_POP(mylib);
          RANGEMARK_SCOPE(mylib, "after");
          puts("host: done");
          return 7;
        }' | cc -include stdio.h -x c - -o pushes -ldl"#);
    for subject in [subject, workshop.with_library("./pushes")].iter().flat_map(at_both_limits) {
        assert_a_million_were_nested(&survivor(&subject).recordings());
    }
}

#[test]
fn keys_past_the_limit_are_counted_and_flops_and_bytes_never_are() {
    let subject = subject(|| {
        let wide = range!(GPU_DOMAIN, "wide");
        for key in (0..100_000).map(|number| format!("key {number}")).chain(["bytes".into()]) {
            (table().field)(INNERMOST, &Field::new(&key, &5));
        }
        drop(wide);
        finish();
    });
    let report = survivor(&subject.under(&CAP).recorded()).report();
    assert_eq!(report.row("wide").0["bytes"]["total"], 5);
    assert_eq!(report.0["anomalies"], json!({"dropped_field": 100_000 - 4096}));
}
