//! The command's options, and the keys of its JSON. The golden recordings have the report's.

use super::{assert_is_listed, frozen};
use crate::harness::{Shell, plugin};
use serde_json::Value;
use std::collections::BTreeSet;

/// Lines such as `report --format` and `report --format csv`, for a command and those below it.
fn options(shell: &Shell, command: &str) -> Vec<String> {
    let (help, mut found) = (shell.output(&format!("{command} -h")), vec![command.to_owned()]);
    let mut lines = help.lines();
    while let Some(line) = lines.next() {
        if line == "Commands:" {
            let names = lines.by_ref().map_while(|line| line.split_whitespace().next());
            for name in names.filter(|&name| name != "help") {
                found.extend(options(shell, &format!("{command} {name}")));
            }
        }
        let flags = line.split([' ', ',']).filter(|word| !word.is_empty());
        let flags = Vec::from_iter(flags.take_while(|word| word.starts_with('-')));
        found.extend(flags.iter().map(|flag| format!("{command} {flag}")));
        if let (Some(flag), Some((_, values))) =
            (flags.last(), line.split_once("[possible values: "))
        {
            let values = values.trim_end_matches(']').split(", ");
            found.extend(values.map(|value| format!("{command} {flag} {value}")));
        }
    }
    found.retain(|line| !line.ends_with(" -h") && !line.ends_with(" --help"));
    found
}

#[test]
fn the_command_has_its_options_and_no_others() {
    assert_is_listed("options.txt", options(&Shell::new(), "rangemark"));
}

/// Adds each key, such as `.ranges[].calls`, alone and with its type. A null has no type.
fn add_keys(value: &Value, place: &str, keys: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => None,
        Value::Bool(_) => Some("bool"),
        Value::Number(_) => Some("number"),
        Value::String(_) => Some("string"),
        Value::Array(items) => {
            items.iter().for_each(|item| add_keys(item, &format!("{place}[]"), keys));
            Some("array")
        }
        Value::Object(members) => {
            members
                .iter()
                .for_each(|(key, value)| add_keys(value, &format!("{place}.{key}"), keys));
            Some("object")
        }
    };
    keys.extend(kind.map(|kind| format!("{place} {kind}")).into_iter().chain([place.into()]));
}

#[test]
fn each_commands_json_has_its_keys_with_their_types() {
    let (shell, list) = (Shell::new(), std::fs::read_to_string(frozen("keys.txt")).unwrap());
    let variables = format!(
        "RANGEMARK_BACKENDS={} GOLDEN={} DEFS=$ROOT/tests/fixtures/simulated_defs.yaml; export RANGEMARK_BACKENDS;",
        plugin("tests/doubles/device.c", "").display(),
        frozen("recordings").display()
    );
    for paragraph in list.split("\n\n") {
        let (line, expected) = paragraph.split_once('\n').unwrap();
        let mut keys = BTreeSet::new();
        // A gate refuses two runs of which only one has GPU work.
        let line = line.trim_end_matches(" --fail-above 1e12");
        add_keys(&shell.json(&format!("{variables} {line}")), "", &mut keys);
        let gone = Vec::from_iter(expected.lines().filter(|key| !keys.contains(*key)));
        assert!(gone.is_empty(), "{line} no longer gives {gone:?}");
    }
}
