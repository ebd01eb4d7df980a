//! Cargo keeps the crates' dependencies running one way. This does so for the collector's modules.

use crate::harness::{repository, text};
use std::process::Command;

#[test]
fn a_module_of_the_collector_uses_only_those_declared_before_it() {
    let source = repository().join("crates/collector/src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let modules: Vec<_> = root
        .lines()
        .take_while(|line| !line.starts_with("#[cfg(test)]"))
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    assert!(modules.len() > 5);
    for (place, module) in modules.iter().enumerate().take(modules.len() - 1) {
        let later = format!(r"crate::(\{{[^}}]*)?\b({})\b", modules[place + 1..].join("|"));
        let own = Some(source.join(module)).filter(|folder| folder.is_dir());
        let own = own.unwrap_or_else(|| source.join(format!("{module}.rs")));
        let found = Command::new("grep").args(["-rnE", &later]).arg(own).output().unwrap();
        assert_eq!((found.status.code(), text(&found.stdout)), (Some(1), String::new()));
    }
}
