//! Hosts whose markers stand where nothing may be loaded or waited for.
//!
//! `ATTACHES=1000` attaches that often to each host, with markers in C and with markers in Rust.

use super::{Server, paths, signal, wait_until};
use crate::c::one_collector::{SHARED, rust_libraries};
use crate::harness::{Shell, program, sleep_ms, subject, text};
use std::process::Stdio;

/// The libraries whose markers the hosts call: C's, and Rust's with `client`.
const LIBRARIES: [&str; 2] = ["a", "slim"];

/// With the host `./NAME` for each library.
fn shell() -> Shell {
    let shell = Shell::new();
    shell.output(&format!(
        "set -e; export C=$ROOT/tests/c CPATH=$ROOT/ffi/include; ln -s {}/libslim.so .; cp libslim.so plug-slim.so
         cc -DNAME=a {SHARED} -o liba.so; cp liba.so plug-a.so
         cc -shared -fPIC -DREGISTRANT $C/attached.c -o registrant.so
         cc -shared -fPIC $C/allocator.c -o allocator.so -ldl
         for name in a slim; do
           cc -O2 -DRUN=${{name}}_run $C/attached.c -o $name -rdynamic -L. -l$name -Wl,-rpath,$PWD -ldl -pthread
         done",
        rust_libraries().display()
    ));
    shell
}

/// The first attach to a process is the one that loads, so each process gets only a few.
fn survives(mode: &str, variables: &str) {
    const EACH: usize = 5;
    let attaches: usize = std::env::var("ATTACHES").map_or(20, |count| count.parse().unwrap());
    let shell = shell();
    for name in LIBRARIES {
        let words = format!("{variables} ./{name} {mode} ./plug-{name}.so {name}_run");
        let mut recorded = 0;
        for _ in 0..attaches / EACH {
            let mut host = Server::start(&shell, &words);
            for _ in 0..EACH {
                let line = format!("rm -rf out; rangemark attach {} --for 20ms -o out", host.pid());
                let (code, table, said) = shell.run(&line);
                assert!(code == 0 || said.contains("reached no marker"), "{name}: {said}");
                recorded += usize::from(table.contains(&format!("\n{name} ")));
                assert_eq!(host.say(""), "");
            }
            host.stop();
        }
        println!("{mode}, {name}: {recorded} of {attaches} attaches had calls");
        assert!(recorded > 0, "{name}");

        let library = program("librangemark.so").display();
        let recording =
            format!("RANGEMARK_DOMAINS=all RANGEMARK_OUTPUT=run RANGEMARK_LIBRARY={library}");
        (0..3).for_each(|_| Server::start(&shell, &format!("{recording} {words}")).stop());
        assert!(shell.report("run").row(name).number("calls") >= 3, "{name}");
    }
}

#[test]
fn a_marker_under_a_mutex_that_a_constructor_takes() {
    survives("registry", "");
}

#[test]
fn a_marker_in_a_signal_handler_whose_thread_is_in_malloc() {
    survives("handler", "");
}

#[test]
fn a_marker_under_the_lock_of_a_preloaded_allocator() {
    survives("alloc", "LD_PRELOAD=./allocator.so");
}

#[test]
fn memory_where_a_plug_in_was_stays_zero() {
    survives("canary", "");
}

#[test]
fn dlerror_and_errno_stay_the_hosts_and_no_call_is_interrupted() {
    survives("dlerr", "");
}

#[test]
fn a_walk_of_the_loaders_objects_that_opens_files() {
    survives("walker", "");
}

#[test]
fn children_that_load_a_library_right_after_a_marker() {
    survives("loading_children", "");
}

#[test]
fn a_host_that_closes_every_descriptor_and_opens_its_own() {
    survives("closer", "");
}

#[test]
fn a_process_whose_main_thread_has_exited_is_attached_to() {
    let shell = shell();
    shell.write(
        "main.c",
        "#include <pthread.h>\n#include <unistd.h>\n\
        void a_run(void (*)(void *), void *); static void rest(void *_) { usleep(1000); }\n\
        static void *serve(void *_) { while (access(\"done\", F_OK)) a_run(rest, 0); return 0; }\n\
        int main(void) { pthread_t t; pthread_create(&t, 0, serve, 0); pthread_exit(0); }",
    );
    let table = shell.output(
        "cc main.c -o headless $PWD/liba.so -pthread; ./headless & until grep -q ') Z' /proc/$!/stat; do sleep 0.01; done
         rangemark attach $! --for 500ms -o out; touch done; wait $!",
    );
    assert!(table.contains("\na "), "{table}");
}

#[test]
fn a_server_that_forks_for_each_request() {
    survives("prefork", "");
    let shell = shell();
    for name in LIBRARIES {
        let host = Server::start(&shell, &format!("./{name} prefork"));
        shell.output(&format!("rangemark attach {} --for 1s -o {name}.out", host.pid()));
        host.stop();
        assert!(paths(&shell.report(&format!("{name}.out"))).contains(&format!("{name}/{name}")));
    }
}

#[test]
fn a_program_with_its_own_malloc_is_refused() {
    let shell = shell();
    shell.output(
        "cd $ROOT/tests/c; cc -I../../ffi/include attached.c allocator.c -o $OLDPWD/own -rdynamic \
         $OLDPWD/liba.so -ldl -pthread",
    );
    let mut host = Server::start(&shell, "./own alloc");
    let refusal = shell.error(&format!("rangemark attach {} --for 100ms", host.pid()));
    assert!(refusal.contains("has its own malloc"), "{refusal}");
    assert_eq!(host.say(""), "");
    host.stop();
}

#[test]
fn a_finished_recording_never_changes_and_may_be_truncated() {
    let shell = shell();
    for name in LIBRARIES {
        let mut host = Server::start(&shell, &format!("./{name} idle"));
        shell.output(&format!("rm -rf out; rangemark attach {} --for 200ms -o out", host.pid()));
        let finished = shell.output("cat out/* | cksum");
        (0..20).for_each(|_| assert_eq!(host.say(""), ""));
        assert_eq!(shell.output("cat out/* | cksum"), finished);
        shell.output("truncate -s 0 out/*");
        (0..20).for_each(|_| assert_eq!(host.say(""), ""));
        host.stop();
        assert_eq!(shell.output("cat out/*"), "");
    }
}

#[test]
fn a_command_that_was_suspended_says_how_long_its_recording_is() {
    let shell = shell();
    let host = Server::start(&shell, "./a idle");
    let mut command =
        shell.command(&format!("exec rangemark attach {} --for 60s -o out", host.pid()));
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let completeness = || shell.run("rangemark report out --format json").1;
    wait_until(|| completeness().contains("\"calls\""));
    signal(&command, libc::SIGSTOP);
    wait_until(|| shell.report("out").completeness() == [true] || (sleep_ms(200), false).1);
    signal(&command, libc::SIGCONT);
    let output = command.wait_with_output().unwrap();
    let said = text(&output.stderr);
    assert!(
        !output.status.success() && said.contains("covers") && said.contains("Ctrl-Z"),
        "{said}"
    );
    assert!(text(&output.stdout).contains("\na "));
    host.stop();
}

#[test]
fn a_program_with_only_spans_under_gpu_layer_gives_its_spans() {
    let subject = subject(|| {
        use tracing_subscriber::prelude::*;
        let layer = match &*std::env::var("LAYER").unwrap() {
            "new" => rangemark::GpuLayer::new(),
            _ => rangemark::GpuLayer::for_domain(&crate::GPU_DOMAIN),
        };
        tracing_subscriber::registry().with(layer).init();
        // SAFETY: the call takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY) };
        let mut command = std::process::Command::new(std::env::var_os("COMMAND").unwrap());
        command.args(["attach", &std::process::id().to_string(), "--for", "1s", "-o", "out"]);
        let mut command = command.spawn().unwrap();
        while command.try_wait().unwrap().is_none() {
            tracing::info_span!("request").in_scope(|| sleep_ms(1));
        }
    })
    .env("COMMAND", program("rangemark"));
    for layer in ["new", "for_domain"] {
        assert_eq!(paths(&subject.env("LAYER", layer).run().report()), ["request"]);
    }
}

#[test]
fn a_range_that_outlasts_its_window_stays_open_in_the_file() {
    let outcome = subject(|| {
        let recording = rangemark::record("out").unwrap();
        let long = rangemark::range!(crate::GPU_DOMAIN, "long_wait");
        std::thread::spawn(|| drop(recording)).join().unwrap();
        let content = || {
            std::fs::read(std::fs::read_dir("out").unwrap().next().unwrap().unwrap().path())
                .unwrap()
        };
        let finished = content();
        drop(long);
        assert!(content() == finished);
    })
    .run();
    assert_eq!(outcome.report().calls(), ["long_wait 0+1"]);
}
