//! The variables, the toggles and the levels.

use crate::harness::{Subject, subject};
use crate::{GPU_DOMAIN, OTHER_DOMAIN};
use rangemark::{instrument_gpu, mark, range, start};

unsafe extern "C" {
    safe fn mylib_enable_roctx();
    safe fn mylib_disable_roctx();
    safe fn mylib_state_roctx() -> i32;
}

fn state(subject: &Subject) -> (String, String) {
    let outcome = subject.run();
    (outcome.printed("state").join(" "), outcome.stderr)
}

#[test]
fn each_value_of_the_variable_means_what_the_table_says() {
    assert_switch_values(&subject(|| {
        println!("state: {} {}", mylib_state_roctx(), mylib_state_roctx())
    }));
}

/// The subject prints the state of `mylib` twice.
pub fn assert_switch_values(subject: &Subject) {
    for line in
        include_str!("../fixtures/switch_values.txt").lines().filter(|line| !line.starts_with('#'))
    {
        let (meaning, quoted) = line.split_once(' ').unwrap();
        let value: String = serde_json::from_str(quoted).unwrap();
        let warning =
            format!("rangemark: MYLIB_ROCTX=\"{value}\" is not a switch value; use 1 or 0\n");
        let expected = match meaning {
            "on" => ("1 1".into(), String::new()),
            "off" => ("0 0".into(), String::new()),
            _ => ("0 0".into(), warning),
        };
        assert_eq!(state(&subject.env("MYLIB_ROCTX", &value)), expected, "{line}");
        assert_eq!(state(&subject.on().env("MYLIB_ROCTX", &value)), expected, "{line}");
    }
}

#[test]
fn the_list_of_domains_switches_those_without_a_variable() {
    let subject =
        subject(|| println!("state: {} {}", GPU_DOMAIN.is_enabled(), OTHER_DOMAIN.is_enabled()));
    assert_eq!(state(&subject).0, "false false");
    let lists = [
        ("all", "true true"),
        ("other", "false true"),
        (" x, mylib ,", "true false"),
        ("my,lib", "false false"),
        ("", "false false"),
    ];
    for (list, expected) in lists {
        assert_eq!(state(&subject.env("RANGEMARK_DOMAINS", list)).0, expected, "{list}");
    }
}

#[test]
fn a_call_beats_the_variable_before_and_after_it_is_read() {
    let subject = subject(|| {
        mylib_disable_roctx();
        println!("state: {}", mylib_state_roctx());
        mylib_enable_roctx();
        println!("state: {} {}", mylib_state_roctx(), OTHER_DOMAIN.is_enabled());
        OTHER_DOMAIN.enable();
        println!("state: {}", OTHER_DOMAIN.is_enabled());
    });
    assert_eq!(
        state(&subject.env("MYLIB_ROCTX", "1").env("OTHER_ROCTX", "0")),
        ("0 1 false true".into(), String::new())
    );
}

#[test]
fn the_variable_is_read_once() {
    let subject = subject(|| {
        drop(range!(GPU_DOMAIN, "first use"));
        // SAFETY: no other thread uses the environment.
        unsafe { std::env::set_var("MYLIB_ROCTX", "1") };
        println!("state: {}", GPU_DOMAIN.is_enabled());
    });
    assert_eq!(state(&subject).0, "false");
}

#[test]
fn a_marker_is_on_from_its_level_up() {
    #[instrument_gpu(name = "third", level = 3)]
    fn third() {}
    let subject = subject(|| {
        for _ in 0..2 {
            drop(range!(GPU_DOMAIN, level = 2, "second"));
            let _first = range!(GPU_DOMAIN, "first");
            drop(start!(GPU_DOMAIN, level = 2, "started"; bytes = 1));
            mark!(GPU_DOMAIN, level = 3, "mark");
            third();
        }
    });
    assert_eq!(subject.report().calls(), ["first 2"]);
    let second = subject.env("RANGEMARK_LEVEL", " 2").report();
    assert_eq!(
        (second.calls(), second.marks().len()),
        (vec!["first 2".into(), "first/started 2".into(), "second 2".into()], 0)
    );
    let all = subject.env("RANGEMARK_LEVEL", "99999999999").report();
    assert_eq!(
        (all.row("first/third").number("calls"), all.marks()),
        (2, vec!["first/mark 2".into()])
    );
    assert!(!subject.env("RANGEMARK_LEVEL", "0").recorded().run().recordings().exists());

    let misspelt = subject.env("RANGEMARK_LEVEL", "high").recorded().run();
    assert!(misspelt.message().contains("RANGEMARK_LEVEL=\"high\" is not a level"));
    assert_eq!(misspelt.report().calls(), ["first 2"]);
}
