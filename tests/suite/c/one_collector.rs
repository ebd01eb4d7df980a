//! Libraries in either language, however they are linked and loaded, give one file and one tree.

use crate::harness::{Subject, Workshop, cargo, installed};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

/// A directory with the Rust libraries: `librusty.so` is stripped and built with LTO.
pub fn rust_libraries() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugin");
        let lto = [
            "--release",
            "--config=profile.release.lto=true",
            "--config=profile.release.strip=true",
        ];
        let builds = [
            ("librusty.so", "cdylib", &lto[..]),
            ("librusty.a", "staticlib", &[]),
            ("libslim.so", "cdylib", &["--no-default-features"]),
            ("libcrabby.so", "cdylib", &["--features=second"]),
            ("libcrabby.a", "staticlib", &["--features=second"]),
        ];
        for (name, kind, options) in builds {
            let mut command = Command::new(env!("CARGO"));
            command.args([
                "rustc",
                "--locked",
                "--message-format=json-render-diagnostics",
                "-p",
                "plugin",
                "--lib",
                "--crate-type",
                kind,
            ]);
            let built =
                cargo(command.args(options).arg("--target-dir").arg(&directory)).pop().unwrap();
            std::fs::copy(built, directory.join(name)).unwrap();
        }
        directory
    })
}

pub const SHARED: &str = "-O2 -fPIC -shared -fvisibility=hidden $C/library.c -ldl";

/// With `host`, the Rust libraries, and C libraries `a` and `b`.
pub fn workshop() -> Workshop {
    let workshop = Workshop::new();
    workshop.sh(&format!("ln -s {}/lib* .; cc $C/host.c -o host -ldl -pthread; for name in a b; do cc -DNAME=$name {SHARED} -o lib$name.so; done", rust_libraries().display()));
    workshop
}

/// With the collector of a Rust library, and with `librangemark.so`.
pub fn both_ways(workshop: &Workshop, line: &str) -> [Subject; 2] {
    [workshop.subject(line), workshop.with_library(line)]
}

pub fn nested(names: &[&str]) -> Vec<String> {
    (1..=names.len()).map(|depth| format!("{} 1", names[..depth].join("/"))).collect()
}

#[test]
fn a_cpp_program_calls_a_rust_cdylib_that_calls_a_c_library() {
    let workshop = workshop();
    let main = r#"
        #include <rangemark.h>
        RANGEMARK_DEFINE_DOMAIN(app, "APP_ROCTX");
        extern "C" void rusty_run(void (*)(void *), void *), a_run(void (*)(void *), void *);
        int main() {
          RANGEMARK_SCOPE(app, "app");
          rusty_run([](void *) { a_run([](void *) {}, nullptr); }, nullptr);
        }"#;
    std::fs::write(workshop.path("main.cpp"), main).unwrap();
    workshop.sh("c++ main.cpp -o app -L. -lrusty -la -Wl,-rpath,$PWD -ldl");
    for subject in both_ways(&workshop, "./app") {
        let report = subject.report();
        assert_eq!(report.calls(), nested(&["app", "rusty", "a"]));
        assert!(
            report
                .rows()
                .all(|row| row.0["domain"] == *row.0["path"].as_array().unwrap().last().unwrap())
        );
        for (off, rest) in [
            ("APP_ROCTX", ["rusty", "a"]),
            ("RUSTY_ROCTX", ["app", "a"]),
            ("a_ROCTX", ["app", "rusty"]),
        ] {
            assert_eq!(subject.env(off, "0").report().calls(), nested(&rest));
        }
    }
}

#[test]
fn they_meet_under_rtld_local_stripping_lto_and_version_scripts() {
    let workshop = workshop();
    workshop.sh("echo '{ global: *_run; *_roctx; local: *; };' > exports");
    let hostile =
        "-s -ffunction-sections -fdata-sections -Wl,--gc-sections,--version-script=exports";
    let builds = [
        "gcc -flto",
        "g++ -x c++ -flto -flto-partition=max",
        "gcc -fuse-ld=gold",
        "clang -flto -fuse-ld=lld",
        "clang++ -x c++ -flto=thin -fuse-ld=lld",
    ];
    for build in builds.into_iter().filter(|build| installed(build)) {
        workshop.sh(&format!("{build} -DNAME=a {SHARED} {hostile} -o liba.so; {build} -DNAME=b -DHEADER_ONLY {SHARED} {hostile} -o libb.so; {build} -DNAME=d -DHEADER_ONLY {SHARED} {hostile} -o libd.so"));
        for order in [["a", "rusty", "b", "crabby"], ["crabby", "b", "rusty", "a"]] {
            for subject in both_ways(
                &workshop,
                &format!("./host open:a open:rusty open:b open:crabby run:{}", order.join(",")),
            ) {
                assert_eq!(subject.report().calls(), nested(&order), "{build}");
            }
        }
        // Only a note that survived lets one library switch another.
        let shared = workshop.subject("./host open:b open:d state:b:shared_state_roctx call:d:shared_enable_roctx state:b:shared_state_roctx");
        assert_eq!(shared.run().printed("state"), ["0", "1"], "{build}");
    }
}

#[test]
fn static_libraries_link_together_and_switch_separately() {
    let workshop = workshop();
    let wanted = ["a", "b", "rusty", "crabby"].map(|name| format!("-Wl,-u,{name}_run")).join(" ");
    workshop.sh(&format!(
        "for name in a b; do cc -DNAME=$name -fPIC -c $C/library.c -o $name.o; ar rc lib$name.a $name.o; done
         cc $C/host.c -o linked -rdynamic -Wl,--gc-sections {wanted} liba.a librusty.a libb.a libcrabby.a -ldl -lm -pthread
         cc -shared -o liball.so {wanted} liba.a librusty.a libb.a libcrabby.a -ldl -lm"
    ));
    for subject in both_ways(&workshop, "./linked run:a,rusty,b,crabby") {
        assert_eq!(subject.report().calls(), nested(&["a", "rusty", "b", "crabby"]));
        assert_eq!(
            subject
                .env("RANGEMARK_DOMAINS", "x")
                .env("b_ROCTX", "1")
                .env("CRABBY_ROCTX", "1")
                .env("a_ROCTX", "0")
                .env("RUSTY_ROCTX", "0")
                .report()
                .calls(),
            nested(&["b", "crabby"])
        );
    }
    assert_eq!(
        workshop
            .subject("./linked run:crabby,rusty")
            .env("LD_PRELOAD", workshop.path("liball.so"))
            .report()
            .calls(),
        nested(&["crabby", "rusty"])
    );
}

#[test]
fn closing_whichever_came_first_loses_nothing() {
    let workshop = workshop();
    for (first, later) in [("a", "rusty"), ("rusty", "a"), ("rusty", "crabby"), ("crabby", "a")] {
        let line = format!(
            "./host open:{first} open:{later} run:{first} close:{first} run:{later} close:{later} open:b run:b open:{first} run:{first}"
        );
        for subject in both_ways(&workshop, &line) {
            let mut expected = [format!("{first} 2"), format!("{later} 1"), "b 1".into()];
            expected.sort();
            assert_eq!(subject.report().calls(), expected);
        }
    }
    let unloading = workshop.with_library(
        "./host open:a open:rusty run:a,rusty close:a close:rusty mapped:a mapped:rusty",
    );
    assert_eq!(
        unloading.recorded().run().printed("mapped"),
        ["0", "0"],
        "only the collector's owner is pinned"
    );
}

#[test]
fn a_first_marker_inside_dlclose_starts_no_collector_that_is_about_to_go() {
    let workshop = workshop();
    workshop.sh(&format!(
        "cc -DNAME=d -DDESTRUCTOR {SHARED} -o libd.so -Wl,--no-as-needed,-rpath,$PWD -L. -lrusty
         cc -DNAME=e -DDESTRUCTOR {SHARED} -o libe.so -Wl,-u,rusty_run librusty.a
         echo 'void rusty_run(void (*)(void *), void *); static void nothing(void *p) {{}}
               __attribute__((destructor)) static void unload(void) {{ rusty_run(nothing, 0); }}' > f.c
         cc -fPIC -shared f.c -o libf.so -Wl,-rpath,$PWD -L. -lrusty"
    ));
    for name in ["d", "e", "f"] {
        let line = format!("./host open:a open:{name} close:{name} open:crabby run:a,crabby");
        for subject in both_ways(&workshop, &line) {
            assert!(subject.on().run().stderr.lines().count() <= 1, "{name}");
            let mut calls = subject.report().calls();
            // A process that is to record has its collector from a constructor.
            calls.retain(|call| !["destructor 1", "rusty 1"].contains(&&**call));
            assert_eq!(calls, nested(&["a", "crabby"]), "{name}");
        }
    }
}

#[test]
fn a_collector_that_arrives_late_takes_over_and_vendors_stay_balanced() {
    let workshop = workshop();
    let subject = workshop.subject("./host open:a call:a:a_push open:rusty run:rusty,a call:a:a_push call:a:a_pop call:a:a_pop");
    let Some(subject) = workshop.traced(subject.recorded()) else { return };
    let outcome = subject.run();
    assert_eq!(
        outcome.printed("roctx"),
        ["push pushed", "push rusty", "push a", "pop", "pop", "push pushed", "pop", "pop"]
    );
    assert_eq!(outcome.report().calls(), ["pushed 1", "rusty 1", "rusty/a 1"]);
}

#[test]
fn libraries_with_no_listener_print_one_hint_between_them() {
    let workshop = workshop();
    if !crate::host::has_rocm() {
        for steps in [
            "open:a open:b run:a,b open:rusty run:rusty",
            "open:rusty run:rusty open:a open:crabby run:a,crabby",
        ] {
            assert!(
                workshop
                    .subject(&format!("./host {steps}"))
                    .on()
                    .run()
                    .message()
                    .contains("nothing listens")
            );
        }
    }
}

#[test]
fn a_context_crosses_threads_in_a_library_whose_own_domain_is_off() {
    let workshop = workshop();
    for subject in both_ways(
        &workshop,
        "./host open:rusty open:a open:b run:a open:crabby run:a,crabby_queue,b run:b,rusty_queue,a",
    ) {
        assert_eq!(subject.report().calls(), ["a 2", "a/b 1", "b 1", "b/a 1"]);
    }
}

#[test]
fn a_header_only_library_in_two_shared_objects_has_one_switch() {
    let workshop = workshop();
    workshop.sh(&format!("cc -DNAME=a -DHEADER_ONLY {SHARED} -o liba.so; c++ -x c++ -DNAME=b -DHEADER_ONLY -fPIC -c $C/library.c -o b.o; c++ -x c++ -DNAME=d -DHEADER_ONLY {SHARED} -x none b.o -o libb.so"));
    let steps = "open:a call:a:shared_enable_roctx open:b run:a,b call:b:shared_disable_roctx run:a,b state:a:shared_state_roctx call:a:shared_enable_roctx state:b:shared_state_roctx call:a:a_push call:b:b_pop run:b";
    let outcome =
        workshop.with_library(&format!("./host {steps}")).recorded().env("SHARED_ROCTX", "0").run();
    assert_eq!(outcome.printed("state"), ["0", "1"]);
    assert_eq!(outcome.report().calls(), ["a 1", "a/b 1", "b 1", "pushed 1"]);
    assert!(
        workshop
            .subject("./host open:a open:b run:a,b")
            .env("SHARED_ROCTX", "maybe")
            .run()
            .message()
            .contains("not a switch value")
    );

    workshop.sh("cc $C/host.c -o linked -Wl,--no-as-needed,-rpath,$PWD -L. -la -lb -ldl -pthread");
    let across = "./linked call:a:a_push call:a:shared_disable_roctx call:b:b_push call:a:shared_enable_roctx call:a:a_pop run:b call:a:shared_disable_roctx call:b:b_pop";
    assert_eq!(workshop.with_library(across).report().calls(), ["pushed 1", "pushed/b 1"]);
}

#[test]
fn a_rust_and_a_c_library_of_one_name_have_one_switch() {
    let workshop = workshop();
    workshop.sh(&format!("cc -DNAME=rusty {SHARED} -o libhalf.so"));
    let steps = "open:rusty call:rusty:rusty_enable_roctx open:half state:half:rusty_state_roctx call:half:rusty_disable_roctx state:rusty:rusty_state_roctx call:rusty:rusty_enable_roctx state:half:rusty_state_roctx";
    assert_eq!(
        workshop.subject(&format!("./host {steps}")).run().printed("state"),
        ["1", "0", "1"]
    );
    let other_way =
        "./host open:half call:half:rusty_enable_roctx open:rusty state:rusty:rusty_state_roctx";
    assert_eq!(workshop.subject(other_way).run().printed("state"), ["1"]);
}

#[test]
fn first_use_in_constructors_and_racing_with_dlopen_never_deadlocks() {
    let workshop = workshop();
    workshop.sh(&format!(
        "for name in a b d e; do cc -DNAME=$name -DCONSTRUCTOR -DDESTRUCTOR {SHARED} -o lib$name.so; done"
    ));
    let names = [
        &["a", "b"][..],
        &["constructor"; 4],
        &["crabby", "d"],
        &["destructor"; 4],
        &["e", "rusty"],
    ];
    let expected: Vec<_> = names.concat().iter().map(|name| format!("{name} 1")).collect();
    let subjects = [
        workshop.with_library("./host race:a,rusty,b,crabby,d,e"),
        workshop.subject("./host open:rusty race:a,rusty,b,crabby,d,e"),
    ];
    for subject in subjects {
        (0..40).for_each(|_| assert_eq!(subject.report().calls(), expected));
    }
    let Some(header_alone) = workshop.traced(workshop.subject("./host race:a,b,d,e").on()) else {
        return;
    };
    (0..20).for_each(|_| assert_eq!(header_alone.run().printed("roctx").len(), 24));
}
