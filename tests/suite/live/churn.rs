//! Attaching at any moment, to a host that does everything at once.

use super::{Server, signal};
use crate::c::one_collector::{SHARED, rust_libraries};
use crate::harness::{Report, Shell, text};
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

#[test]
fn a_host_survives_500_attaches_while_it_forks_loads_unloads_and_exits() {
    let shell = Shell::new();
    shell.output(&format!(
        "export C=$ROOT/tests/c CPATH=$ROOT/ffi/include; ln -s {}/lib* .
         cc -DNAME=a {SHARED} -o liba.so && cc -O2 $C/churn.c -o churn -ldl -pthread",
        rust_libraries().display()
    ));
    let mut with_calls = 0;
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut host = Some(Server::start(
            &shell,
            ["./churn a", "./churn a slim", "./churn rusty a slim"][seed as usize % 3],
        ));
        let pid = host.as_ref().unwrap().pid();
        for round in 0..10 {
            let counters = ["", "--counters cpu:time,cpu:page_faults"][random.usize(..2)];
            let line = format!(
                "rm -rf out; exec rangemark attach {pid} -o out --for {}ms {counters}",
                random.u32(1..60)
            );
            let command =
                shell.command(&line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            sleep(Duration::from_micros(random.u64(..60_000)));
            let is_killed = random.u8(..4) == 0;
            is_killed.then(|| signal(&command, libc::SIGKILL));
            host.take_if(|_| round == 9).into_iter().for_each(Server::stop);
            let (output, case) =
                (command.wait_with_output().unwrap(), format!("seed {seed}, round {round}"));
            let Some(host) = &mut host else { break };
            assert_eq!(host.say(""), "", "{case}");
            if output.status.success() {
                let report = Report::read(&shell.path("out"), None);
                assert_eq!(report.0["anomalies"], serde_json::json!({}), "{case}");
                with_calls += u32::from(report.rows().count() > 0);
            } else {
                assert!(
                    is_killed || text(&output.stderr).contains("reached no marker"),
                    "{case}: {output:?}"
                );
            }
        }
    }
    assert!(with_calls > 100, "{with_calls}");
}
