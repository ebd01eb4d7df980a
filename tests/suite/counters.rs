//! The `cpu` backend, against the real kernel.

use crate::GPU_DOMAIN;
use crate::harness::{sleep_ms, subject, touch_pages};
use rangemark::{Context, mark, range, start};

#[test]
fn a_thousand_fresh_pages_are_a_thousand_faults_of_their_range_and_thread() {
    let report = subject(|| {
        touch_pages(900);
        let _solve = range!(GPU_DOMAIN, "solve");
        touch_pages(500);
        let _spmv = range!(GPU_DOMAIN, "spmv");
        touch_pages(1000);
        std::thread::spawn(|| touch_pages(3000)).join().unwrap();
    })
    .counting("cpu:page_faults")
    .report();
    let [(solve, solve_self), (spmv, spmv_self)] =
        ["solve", "solve/spmv"].map(|path| report.row(path).exact("cpu:page_faults"));
    assert!((1000..=1020).contains(&spmv) && spmv_self == spmv, "{spmv}");
    assert!((500..=510).contains(&solve_self) && solve == solve_self + spmv, "{solve_self}");
}

#[test]
fn the_recorders_own_faults_are_charged_to_no_range() {
    fn busy(names: usize) {
        for index in 0..names {
            let _named = range!(GPU_DOMAIN, "name {index}"; index);
            drop((start!(GPU_DOMAIN, "started"), Context::current().enter()));
            mark!(GPU_DOMAIN, "mark");
            (0..10).for_each(|_| drop(range!(GPU_DOMAIN, "empty")));
        }
    }
    let report = subject(|| {
        // The test's own code and stack fault here.
        busy(1);
        let _outer = range!(GPU_DOMAIN, "outer");
        busy(3000);
    })
    .counting("cpu:page_faults")
    .report();
    // New names, chunks and pages of the hash table come to more than 300 faults. A few pages of code
    // fault too, depending on where the loader put them.
    let (faults, _) = report.row("outer").exact("cpu:page_faults");
    assert!(faults <= 6, "{faults}");
}

#[test]
fn sleeping_switches_context_and_spinning_takes_cpu_time() {
    let report = subject(|| {
        let sleep = range!(GPU_DOMAIN, "sleep");
        (0..20).for_each(|_| sleep_ms(5));
        drop(sleep);
        let used = || {
            let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: the pointer is to a live local.
            unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
            time.tv_sec * 1_000_000_000 + time.tv_nsec
        };
        let _spin = range!(GPU_DOMAIN, "spin");
        let start = used();
        while used() - start < 50_000_000 {}
    })
    .counting(" cpu:time , cpu:context-switches,cpu:context_switches,")
    .report();
    let (sleep, spin) = (report.row("sleep"), report.row("spin"));
    assert_eq!(sleep.0["counters"].as_object().unwrap().len(), 2);
    assert!(sleep.exact("cpu:context_switches").0 >= 20);
    assert!(sleep.exact("cpu:time").0 < sleep.number("total_ns") / 2);
    assert!(
        (49_900_000..=spin.number("total_ns") * 101 / 100).contains(&spin.exact("cpu:time").0),
        "{spin:?}"
    );
}

#[test]
fn hardware_counters_count_or_say_why_not() {
    let report = subject(|| {
        let _spin = range!(GPU_DOMAIN, "spin");
        (0..1_000_000).for_each(|index| _ = std::hint::black_box(index));
    })
    .counting("cpu:cycles,cpu:instructions,cpu:cache-misses,cpu:branch-misses,cpu:time")
    .report();
    let spin = report.row("spin");
    for (counter, least) in [
        ("cpu:cycles", 100_000),
        ("cpu:instructions", 1_000_000),
        ("cpu:cache_misses", 0),
        ("cpu:branch_misses", 0),
    ] {
        if spin.0["counters"][counter]["basis"] == "exact" {
            assert!(spin.exact(counter).0 >= least);
        } else {
            let reason = spin.unavailable(counter);
            assert!(
                ["unsupported: ", "denied: ", "not collected: "]
                    .iter()
                    .any(|kind| reason.starts_with(kind)),
                "{reason}"
            );
        }
    }
    assert!(spin.exact("cpu:time").0 > 0);
}

/// Has the kernel refuse `perf_event_open`, as a container's default policy does.
fn deny_perf() {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_perf_event_open as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: 4, filter: steps.as_mut_ptr() };
    // SAFETY: the filter is live during the call, and binds only this subject.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter), 0);
    }
}

#[test]
fn a_counter_that_is_denied_misspelt_or_zero_gets_its_own_answer() {
    let outcome = subject(|| {
        deny_perf();
        for name in ["first", "again"] {
            let _empty = range!(GPU_DOMAIN, "{name}");
        }
    })
    .counting("cpu:cycles,cpu:page_fault,cpu:page_faults")
    .run();
    assert!(outcome.message().contains("\"cpu:page_fault\": unknown counter"));
    let report = outcome.report();
    let again = report.row("again");
    assert!(again.unavailable("cpu:cycles").starts_with("denied: "));
    assert!(again.unavailable("cpu:page_fault").ends_with("did you mean cpu:page_faults?"));
    assert_eq!(again.exact("cpu:page_faults"), (0, 0));
}

/// This thread's CPU time, faults and switches, from the system calls.
fn asked() -> [u64; 3] {
    // SAFETY: all-zero is valid for both, and the pointers are to live locals.
    let (time, usage) = unsafe {
        let (mut time, mut usage): (libc::timespec, libc::rusage) = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        (time, usage)
    };
    [
        time.tv_sec * 1_000_000_000 + time.tv_nsec,
        usage.ru_minflt + usage.ru_majflt,
        usage.ru_nvcsw + usage.ru_nivcsw,
    ]
    .map(|count| count as u64)
}

fn spin(ns: u64) {
    let start = std::time::Instant::now();
    while start.elapsed().as_nanos() < ns.into() {}
}

fn move_to(processor: usize) {
    // SAFETY: all-zero is an empty set, and the pointer is to a live local.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::CPU_SET(processor, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}

/// Has the kernel fault a page in, which perf does not count for an ordinary user.
fn populate() {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_POPULATE;
    // SAFETY: nothing else knows of the mapping.
    unsafe { libc::munmap(libc::mmap(std::ptr::null_mut(), 1, libc::PROT_WRITE, flags, -1, 0), 1) };
}

type Disturb = fn(usize);

/// Ways to leave the processor or to fault, in ranges far shorter than a time slice.
const DISTURBANCES: [(&str, Disturb); 6] = [
    ("spin", |_| spin(20_000)),
    ("sleep", |_| std::thread::sleep(std::time::Duration::from_micros(30))),
    ("touch", |_| touch_pages(1)),
    ("populate", |_| populate()),
    ("migrate", |index| move_to(index % 2)),
    ("preempted", |_| spin(100_000)),
];

/// Prints what the system calls count inside the ranges of each kind, and around them.
fn disturbed() {
    for (name, disturb) in DISTURBANCES {
        if name == "preempted" {
            move_to(0);
            std::thread::spawn(|| {
                loop {
                    std::thread::sleep(std::time::Duration::from_micros(50));
                    spin(40_000);
                }
            });
        }
        let mut sums = [[0; 3]; 2];
        disturb(1);
        for index in 0..1000 {
            let (before, range, first) = (asked(), range!(GPU_DOMAIN, "{name}"), asked());
            disturb(index);
            let (last, (), after) = (asked(), drop(range), asked());
            for counter in 0..3 {
                sums[0][counter] += last[counter] - first[counter];
                sums[1][counter] += after[counter] - before[counter];
            }
            // Its edges are too close for the kernel to be asked, and it takes nothing from the rest.
            drop(range!(GPU_DOMAIN, "empty"));
        }
        println!("{name}: {sums:?}");
    }
}

#[test]
fn counts_agree_with_the_system_calls_under_preemption_sleeps_faults_and_migration() {
    const NAMES: [&str; 3] = ["cpu:time", "cpu:page_faults", "cpu:context_switches"];
    let subject = subject(|| {
        std::env::var_os("DENY").is_some().then(deny_perf);
        disturbed();
    });
    let ordinary = subject.without("-perfmon,-sys_admin,-ipc_lock");
    let cases = [
        (&subject, NAMES.join(",")),
        (&ordinary, "cpu:time".into()),
        (&ordinary.env("RANGEMARK_TRACE_LIMIT", "0"), "cpu:time,cpu:context_switches".into()),
        (&ordinary.under(&["prlimit", "--memlock=0"]), "cpu:time,cpu:context_switches".into()),
        (&subject.env("DENY", "1"), "cpu:time,cpu:context_switches".into()),
    ];
    for (case, (subject, counters)) in cases.into_iter().enumerate() {
        let outcome = subject.counting(&counters).run();
        let report = outcome.report();
        for (name, _) in DISTURBANCES {
            let [inside, around]: [[u64; 3]; 2] =
                serde_json::from_str(outcome.printed(name)[0]).unwrap();
            for (index, counter) in
                NAMES.into_iter().enumerate().filter(|(_, name)| counters.contains(name))
            {
                // Time that a hypervisor takes shows on the clock first, and is made up for afterwards.
                let slack = if index == 0 { around[0] / 50 } else { 0 };
                let (ours, _) = report.row(name).exact(counter);
                assert!(
                    inside[index] <= ours + slack && ours <= around[index] + slack,
                    "case {case}, {name}, {counter}: {inside:?} {ours} {around:?}"
                );
            }
        }
    }
}

#[test]
fn reading_counters_takes_none_of_the_hosts_descriptors_or_locked_memory() {
    subject(|| {
        let held = || {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let locked = status
                .lines()
                .filter(|line| line.starts_with("VmLck") || line.starts_with("VmPin"));
            (String::from_iter(locked), std::fs::read_dir("/proc/self/fd").unwrap().count())
        };
        mark!(GPU_DOMAIN, "first");
        let (before, barrier) = (held(), std::sync::Barrier::new(601));
        std::thread::scope(|scope| {
            for _ in 0..600 {
                scope.spawn(|| (range!(GPU_DOMAIN, "wait"), barrier.wait(), barrier.wait()).1);
            }
            let during = (barrier.wait(), held(), barrier.wait()).1;
            assert_eq!(during, before);
        });
    })
    .without("-perfmon,-sys_admin,-ipc_lock")
    .counting("cpu:time")
    .report()
    .row("wait")
    .exact("cpu:time");
}
