//! `rangemark attach`, on servers that were started with nothing.

use super::{Server, paths, servers, signal, wait_until};
use crate::harness::{Report, Shell, can_unshare, program, skip, text};
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

/// Gives the command once the window is open.
fn attach(shell: &Shell, server: &Server, directory: &str, options: &str) -> Child {
    let line = format!("exec rangemark attach {} -o {directory} {options}", server.pid());
    let command = shell.command(&line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let has_calls = || shell.run(&format!("rangemark report {directory}")).1.contains("ready");
    wait_until(has_calls);
    command.unwrap()
}

fn wait_for_state(pid: u32, state: &str) {
    let stat = format!("/proc/{pid}/stat");
    wait_until(|| std::fs::read_to_string(&stat).unwrap().contains(&format!(") {state} ")));
}

fn freeze(process: &Child) {
    signal(process, libc::SIGSTOP);
    wait_for_state(process.id(), "T");
}

/// Its threads, descriptors and mapped files.
fn holdings(shell: &Shell, server: &Server) -> String {
    shell.output(&format!(
        "cd /proc/{}; ls task; readlink fd/*; grep -o '/.*' maps | sort -u",
        server.pid()
    ))
}

#[test]
fn each_of_two_windows_has_its_own_calls_and_the_server_is_left_as_it_was() {
    let shell = Shell::new();
    for (index, program) in servers(&shell).iter().enumerate() {
        let mut server = Server::start(&shell, program);
        let before = holdings(&shell, &server);
        assert!(!before.contains("librangemark") && !before.contains(".rmk"), "{before}");
        assert_eq!(
            before.lines().filter(|line| line.parse::<u32>().is_ok()).count(),
            index.min(1) + 1
        );

        let first = attach(&shell, &server, &format!("first{index}"), "--counters cpu:time");
        assert_eq!(server.say("during"), "during 1");
        signal(&first, libc::SIGINT);
        let first = first.wait_with_output().unwrap();
        assert!(first.status.success() && text(&first.stdout).contains("pushed"), "{first:?}");
        assert_eq!(server.say("between"), "between 0");
        assert_eq!(server.say("second"), "second 0");
        let second = format!(
            "rangemark attach {} -o second{index} --for 1s --domains mylib --level 2",
            server.pid()
        );
        assert!(shell.output(&second).contains("fine"));
        assert_eq!(server.say("after"), "after 0");
        let after = holdings(&shell, &server);
        let new = Vec::from_iter(after.lines().filter(|line| !before.contains(line)));
        assert!(new.iter().all(|line| line.contains("/lib")), "{new:?}");
        server.stop();

        let [first, second] =
            ["first", "second"].map(|name| shell.report(&format!("{name}{index}")));
        let mut ended = paths(&first);
        // These depend on the moments at which the window opened and closed.
        ended.retain(|path| !path.starts_with("batch/") && path != "pushed");
        assert_eq!(ended, ["during", "during/pushed", "ready", "ready/pushed"], "{program}");
        assert_eq!(first.row("during").number("calls"), 1);
        assert!(first.row("during").exact("cpu:time").0 < first.row("during").number("total_ns"));
        ended = paths(&second);
        ended.retain(|path| path != "fine");
        assert_eq!(ended, ["second", "second/fine"], "{program}");
        let row = second.row("second");
        assert_eq!(row.0["bytes"]["total"], 8 * row.number("calls"));
        for report in [first, second] {
            assert_eq!((report.completeness(), &report.0["anomalies"]), (vec![true], &json!({})));
        }
    }
}

#[test]
fn a_window_ends_when_the_command_is_killed_and_the_command_when_the_process_exits() {
    let shell = Shell::new();
    for (index, program) in servers(&shell).iter().enumerate() {
        let mut server = Server::start(&shell, program);
        let mut killed = attach(&shell, &server, &format!("killed{index}"), "");
        let busy = shell.error(&format!("rangemark attach {} --for 1s", server.pid()));
        assert!(busy.contains("another rangemark attach"), "{busy}");
        killed.kill().and_then(|()| killed.wait()).unwrap();
        wait_until(|| server.say("ready") == "ready 0");
        assert_eq!(shell.report(&format!("killed{index}")).completeness(), [true]);

        let last = attach(&shell, &server, &format!("last{index}"), "");
        server.stop();
        let last = last.wait_with_output().unwrap();
        assert!(last.status.success() && text(&last.stdout).contains("pushed"), "{last:?}");
    }
}

#[test]
fn a_process_that_exits_before_its_answer_is_read_has_recorded_and_a_silent_one_has_not() {
    let shell = Shell::new();
    let [c, ..] = servers(&shell);
    let [mut brief, mut silent] = [(); 2].map(|()| Server::start(&shell, &c));
    [&brief.child, &silent.child].into_iter().for_each(freeze);
    let line = format!("exec rangemark attach {} {} -o out", brief.pid(), silent.pid());
    let mut command =
        shell.command(&line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(command.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(said.next().unwrap(), "rangemark: recording until Ctrl-C");
    // It sleeps once it has written its requests.
    wait_for_state(command.id(), "S");
    freeze(&command);

    signal(&brief.child, libc::SIGCONT);
    wait_until(|| brief.say("brief") == "brief 1");
    brief.say("brief");
    brief.stop();
    silent.child.kill().and_then(|()| silent.child.wait()).unwrap();
    signal(&command, libc::SIGCONT);
    let ended = format!("rangemark: process {} ended before it had answered", silent.pid());
    assert_eq!(Vec::from_iter(said), [&ended, "rangemark: recorded in out"]);
    let output = command.wait_with_output().unwrap();
    assert!(!output.status.success() && text(&output.stdout).contains("brief"), "{output:?}");
}

#[test]
fn a_silent_process_is_named_although_one_in_another_container_has_its_pid() {
    let (shell, contained) = (Shell::new(), "-rp --kill-child");
    if !can_unshare(contained) {
        return;
    }
    let [c, ..] = servers(&shell);
    let servers = [(); 2].map(|()| Server::start(&shell, &format!("unshare {contained} {c}")));
    let [busy, silent] = servers.each_ref().map(|server| {
        let children = format!("cat /proc/{0}/task/{0}/children", server.pid());
        shell.output(&children).trim().parse::<u32>().unwrap()
    });
    shell.output(&format!("kill -STOP {silent}"));
    wait_for_state(silent, "T");
    let line = format!("rangemark attach {busy} {silent} --for 2s -o out");
    let output = shell.command(&line).output().unwrap();
    shell.output(&format!("kill -CONT {silent}"));
    servers.into_iter().for_each(Server::stop);
    let is_named = |pid| text(&output.stderr).contains(&format!("{pid} reached no marker"));
    assert!(!output.status.success() && is_named(silent) && !is_named(busy), "{output:?}");
    assert_eq!(shell.report("out").completeness(), [true]);
}

#[test]
fn several_processes_are_one_report_and_a_switch_that_was_on_stays_on() {
    let shell = Shell::new();
    let mut servers = servers(&shell)
        .map(|program| Server::start(&shell, &format!("MYLIB_ROCTX=1 {program} 2>/dev/null")));
    let pids = servers.each_ref().map(|server| server.pid().to_string()).join(" ");
    let table = shell.output(&format!(
        "rangemark attach {pids} --for 2s -o out --counters cpu:time,system:cpu_time"
    ));
    let report = Report::read(&shell.path("out"), None);
    assert_eq!(report.completeness(), [true; 3]);
    assert!(
        !paths(&report).iter().any(|path| path.ends_with("serving") || path.ends_with("batch")),
        "{table}"
    );
    assert!(report.row("ready").exact("cpu:time").0 > 0);
    assert!(report.row("ready").unavailable("system:cpu_time").contains("start"), "{table}");
    servers.iter_mut().for_each(|server| assert_eq!(server.say("after"), "after 1"));
    servers.into_iter().for_each(Server::stop);
}

#[test]
fn each_refusal_names_its_cause_and_changes_nothing() {
    let shell = Shell::new();
    let [c, ..] = servers(&shell);
    let refusal = |prefix: &str, pid: u32| {
        shell.error(&format!("{prefix} rangemark attach {pid} --for 500ms"))
    };
    let Some(released) = crate::released::libraries::source("bd1f9bd") else { return };
    shell.output(&format!(
        "cc -I{}/ffi/include $ROOT/tests/c/server.c -o released -ldl",
        released.display()
    ));
    shell.output("cc -static -w -I$ROOT/ffi/include $ROOT/tests/c/server.c -o static 2>/dev/null");
    let recording = format!(
        "RANGEMARK_DOMAINS=all RANGEMARK_OUTPUT=own RANGEMARK_LIBRARY={} {c}",
        program("librangemark.so").display()
    );
    for (words, prefix, cause) in [
        ("/bin/sh -c '/bin/cat; exit 7'", "", "no library that is marked"),
        ("./released", "", "rebuild its libraries"),
        (&recording, "", "is recording already"),
        (&c, "RANGEMARK_LIBRARY=/nowhere", "cannot load /nowhere"),
    ] {
        let mut server = Server::start(&shell, words);
        let before = (holdings(&shell, &server), server.say("same"));
        let message = refusal(prefix, server.pid());
        assert!(message.contains(cause), "{message}");
        assert_eq!((holdings(&shell, &server), server.say("same")), before);
        let pid = server.pid();
        server.stop();
        assert!(refusal("", pid).contains("there is no process"));
    }
    let mut server = Server::start(&shell, "./static");
    assert!(refusal("", server.pid()).contains("static"));
    assert_eq!(server.say("same"), "same 0");
    server.stop();

    let mut server = Server::start(&shell, &c);
    freeze(&server.child);
    assert!(refusal("", server.pid()).contains("reached no marker"));
    signal(&server.child, libc::SIGCONT);
    assert_eq!(server.say("same"), "same 0");
    server.stop();
    assert_eq!(shell.output("ls | grep -c rangemark- || true"), "0\n");
}

#[test]
fn the_kernel_refuses_another_user_and_a_set_user_id_program_takes_no_request() {
    // SAFETY: the call cannot fail.
    if unsafe { libc::geteuid() } != 0 {
        return skip("only root can become another user");
    }
    let (shell, nobody) = (Shell::new(), "setpriv --reuid=65534 --regid=65534 --clear-groups");
    let [c, ..] = servers(&shell);
    let [command, library] = ["rangemark", "librangemark.so"].map(|name| program(name).display());
    shell.output(&format!(
        "cp {command} {library} .; chmod 755 .; cp server setuid; chmod 4755 setuid; mkdir closed"
    ));
    let mut server = Server::start(&shell, &c);
    let message = shell.error(&format!("{nobody} ./rangemark attach {} --for 1s", server.pid()));
    assert!(
        message.contains("the kernel does not let this user") && message.contains("as root"),
        "{message}"
    );
    assert_eq!(server.say("same"), "same 0");
    server.stop();

    let mut server = Server::start(&shell, &format!("{nobody} {c}"));
    let message = shell.error(&format!("./rangemark attach {} --for 5s -o closed", server.pid()));
    assert!(
        message.contains("cannot record into") && message.contains("Permission denied"),
        "{message}"
    );
    assert!(
        shell
            .output(&format!("./rangemark attach {} --for 1s -o new", server.pid()))
            .contains("pushed")
    );
    assert_eq!(server.say("same"), "same 0");
    server.stop();

    let server = Server::start(&shell, &format!("{nobody} ./setuid"));
    if shell.output(&format!("grep Uid: /proc/{}/status", server.pid())).contains("65534\t0") {
        assert!(
            shell
                .error(&format!("./rangemark attach {} --for 1s", server.pid()))
                .contains("set-user-id")
        );
    }
    server.stop();
}

#[test]
fn a_process_that_has_sandboxed_itself_is_refused_and_lives() {
    let shell = Shell::new();
    shell.output("cc -I$ROOT/ffi/include $ROOT/tests/c/sandboxed.c -o sandboxed");
    let mut host = shell.command("exec ./sandboxed");
    let mut host = host.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(host.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let error = shell.error(&format!("rangemark attach {} --for 100ms", host.id()));
    assert!(error.contains("has a seccomp filter"), "{error}");
    assert!(host.wait().unwrap().success());
}
