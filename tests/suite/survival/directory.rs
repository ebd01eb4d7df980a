//! An output directory that is read-only, full, or deleted.

use super::{dropped, finish, steps, sum, survivor, whole_calls};
use crate::harness::{Report, can_unshare, subject};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

/// Has this thread obey the modes of files, even as root.
fn drop_capabilities() {
    const VERSION_3: u32 = 0x2008_0522;
    // SAFETY: the pointers are to a header for this thread and to two empty sets of three words.
    assert_eq!(unsafe { libc::syscall(libc::SYS_capset, &mut [VERSION_3, 0], &[0u32; 6]) }, 0);
}

#[test]
fn a_read_only_directory_gets_one_message_and_no_file() {
    let subject = subject(|| {
        fs::create_dir("out").unwrap();
        fs::set_permissions("out", Permissions::from_mode(0o555)).unwrap();
        drop_capabilities();
        steps(30_000);
        std::thread::spawn(|| steps(3)).join().unwrap();
        rangemark::flush();
        finish();
    });
    for counters in ["", "cpu:time,system:cpu_time"] {
        let outcome = survivor(&subject.counting(counters));
        assert!(outcome.message().ends_with("/out: Permission denied; check RANGEMARK_OUTPUT"));
        assert_eq!(outcome.recordings().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn on_a_full_disk_recording_stops_and_the_rest_is_counted() {
    let subject = subject(|| {
        steps(50_000);
        std::thread::spawn(|| steps(1000)).join().unwrap();
        steps(1000);
        finish();
    });
    if !can_unshare("-rm") {
        return;
    }
    // One page of the disk is taken already.
    let script =
        "mkdir disk; mount -t tmpfs -o size=$((4 + FREE_KIB))k none disk; echo > disk/taken
                  \"$@\" || code=$?; cp -r disk out; exit $code";
    let subject = subject.under(&["unshare", "-rm", "sh", "-ec", script, "sh"]);
    // No room for the header, none for the first chunk, none for its copy, and none for a later one.
    for (free_kib, least_calls) in [(0, 0), (32, 0), (100, 5000), (160, 10_000)] {
        let subject = subject.on().env("RANGEMARK_OUTPUT", "disk");
        let outcome = survivor(&subject.env("FREE_KIB", free_kib.to_string()));
        assert!(outcome.message().contains("No space left on device"), "{}", outcome.stderr);
        let report = outcome.report();
        let [calls, open] = ["calls", "open"].map(|key| sum(&report, "step", key));
        assert!(calls >= least_calls && report.completeness() == [false], "{report:?}");
        // With no header there is nowhere to count.
        let counted = if free_kib == 0 { 0 } else { 52_000 };
        assert_eq!(calls + open + dropped(&report), counted, "{free_kib} KiB");
    }
}

#[test]
fn a_directory_that_is_deleted_is_not_made_again_and_the_file_stays_right() {
    let subject = subject(|| {
        steps(1000);
        // A second name lets the test read what the first has lost.
        let recording = fs::read_dir("out").unwrap().next().unwrap().unwrap().path();
        fs::hard_link(recording, "kept.rmk").unwrap();
        fs::remove_dir_all("out").unwrap();
        if std::env::var_os("CLOSES").is_some() {
            // SAFETY: nothing else in the subject uses these descriptors.
            (3..64).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        }
        steps(50_000);
        std::thread::spawn(|| steps(1000)).join().unwrap();
        finish();
    })
    .recorded();
    let run = |subject| {
        let outcome = survivor(&subject);
        assert!(!outcome.recordings().exists());
        (Report::read(&outcome.directory().join("kept.rmk"), None), outcome)
    };
    assert_eq!(whole_calls(&run(subject.clone()).0), ["step 52000"]);

    let (report, outcome) = run(subject.env("CLOSES", "1"));
    assert!(outcome.message().ends_with("No such file or directory"), "{}", outcome.stderr);
    let [calls, open] = ["calls", "open"].map(|key| sum(&report, "step", key));
    assert!(calls >= 1000 && report.completeness() == [false]);
    assert_eq!(calls + open + dropped(&report), 52_000);
}
