//! The values of the variables that the host's user sets.

#[allow(clippy::duplicate_mod, reason = "the sampler keeps it to itself")]
#[path = "../../crates/collector/src/sampler/period.rs"]
mod period;

use crate::counters::Selection;
use core::time::Duration;
use fuzz::Target;
use rangemark_sys::env;
use std::ffi::CString;

/// Runs `read` with a variable set to `value`, up to its first NUL.
fn with_variable<R>(name: &str, value: &[u8], read: impl FnOnce() -> R) -> R {
    let value = value.split(|&byte| byte == 0).next().unwrap();
    let setting = CString::new([name.as_bytes(), b"=", value].concat()).unwrap();
    // SAFETY: a target's process runs nothing else, and the setting outlives its place in the
    // environment. `setenv` would keep a copy of every value.
    unsafe {
        libc::putenv(setting.as_ptr().cast_mut());
        let result = read();
        std::env::remove_var(name);
        result
    }
}

#[test]
fn mutations_of_a_switch() {
    let valid = ["1", " -007\r\n", "True", "off", ""];
    Target::new(valid).words(&["yes", "NO", "0"]).run(|input| {
        let switch = env::parse_switch(input);
        if let Ok(Ok(number)) = str::from_utf8(input.trim_ascii()).map(str::parse::<i128>) {
            assert_eq!(switch, Some(number != 0));
        }
        switch.is_some()
    });
}

#[test]
fn mutations_of_a_level_or_a_rank() {
    Target::new(["2", " 4294967295\n"]).run(|input| {
        let number = env::parse_number(input);
        let digits = str::from_utf8(input.trim_ascii()).ok().filter(|text| !text.starts_with('+'));
        if let Some(Ok(expected)) = digits.map(str::parse::<u128>) {
            assert_eq!(number, Some(expected.try_into().unwrap_or(u32::MAX)));
        }
        number.is_some()
    });
}

#[test]
fn mutations_of_a_period() {
    let valid = ["20ms", " 0.05 S\r", "250µs", "1500000.5ns"];
    Target::new(valid).words(&["ns", "us", "ms", "s", "000000000"]).run(|input| {
        let period = with_variable("RANGEMARK_SAMPLE_PERIOD", input, period::from_environment);
        assert!((Duration::from_micros(100)..=Duration::from_secs(3600)).contains(&period));
        let is_accepted = period != Duration::from_millis(10);
        if is_accepted {
            let text = str::from_utf8(input.split(|&byte| byte == 0).next().unwrap()).unwrap();
            let number = text.trim().trim_end_matches(char::is_alphabetic);
            let number: f64 = number.replace(char::is_whitespace, "").parse().unwrap();
            let is_meant = |unit: f64| (number * unit - period.as_nanos() as f64).abs() <= 1.0;
            assert!([1.0, 1e3, 1e6, 1e9].into_iter().any(is_meant), "{period:?}");
        }
        is_accepted
    });
}

#[test]
fn mutations_of_a_list_of_counters() {
    let valid = ["cpu:time, CPU:Page-Faults,,system:energy", "cpu:cycles,nvml:energy,cpu:tim"];
    Target::new(valid).words(&["cpu:", "system:", "cupti:"]).by_default(1000).run(|input| {
        let chosen = with_variable("RANGEMARK_COUNTERS", input, Selection::from_environment).chosen;
        assert!(chosen.len() <= input.split(|&byte| byte == b',').count());
        chosen.iter().any(|chosen| chosen.counter.is_ok())
    });
}

#[test]
fn mutations_of_a_trace_limit() {
    let valid = ["64M", " 1.5 GiB\r", "5000", "0"];
    Target::new(valid).words(&["K", "T", "iB", ".", "000000000"]).run(|input| {
        let Some(bytes) = rangemark_sys::quantity::parse_size(input) else { return false };
        let number = str::from_utf8(input).unwrap().trim().trim_end_matches(char::is_alphabetic);
        let number: f64 = number.trim_end().parse().unwrap();
        let is_meant = |power| {
            let meant = (number * 1024f64.powi(power)).min(u64::MAX as f64);
            (meant - bytes as f64).abs() <= 1.0 + meant * 1e-12
        };
        assert!((0..=4).any(is_meant), "{bytes}");
        true
    });
}
