//! A marked crate in the builds where markers are compiled out, and on the oldest Rust.

use crate::harness::{cargo, fetched};
use std::path::{Path, PathBuf};
use std::process::Command;

fn target_directory(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[test]
fn it_compiles_on_the_minimum_rust_for_linux_windows_and_wasm_and_without_std() {
    let Some(bin) = fetched("minimum-rust/bin") else { return };
    let check = |arguments: &[&str]| {
        let mut command = Command::new(bin.join("cargo"));
        command
            .args(["check", "--locked", "--message-format=json-render-diagnostics"])
            .args(arguments);
        command
            .env("RUSTC", bin.join("rustc"))
            .env("CARGO_TARGET_DIR", target_directory("minimum-rust"));
        // cargo's own run has set this to the other toolchain's libraries.
        assert!(
            !cargo(command.env("RUSTFLAGS", "-Dwarnings").env_remove("LD_LIBRARY_PATH")).is_empty()
        );
    };
    for target in ["x86_64-pc-windows-msvc", "wasm32-unknown-unknown", "aarch64-unknown-linux-gnu"]
    {
        check(&["-p", "marked", "--features", "rangemark/layer", "--target", target]);
    }
    check(&["-p", "marked", "--features", "panic-handler"]);
    check(&["--workspace", "--features", "rangemark/layer"]);
}

/// The instructions of each function, with the names that differ between builds left out.
fn machine_code(features: &str) -> Vec<Vec<String>> {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("marked.s");
    let mut command = Command::new(env!("CARGO"));
    command.args([
        "rustc",
        "--locked",
        "--release",
        "-p",
        "marked",
        "--features",
        features,
        "--target-dir",
    ]);
    cargo(command.arg(target_directory("machine-code")).args([
        "--",
        "-Ccodegen-units=1",
        &format!("--emit=asm={}", file.display()),
    ]));

    let text = std::fs::read_to_string(file).unwrap();
    let instruction = |line: &str| {
        let words =
            line.strip_prefix('\t').filter(|line| !line.starts_with('.'))?.split_whitespace();
        Some(
            words
                .map(|word| {
                    if word.contains(".L") || word.contains("_ZN") || word.contains("_R") {
                        "name"
                    } else {
                        word
                    }
                })
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    assert!(
        ["enable", "disable", "state"]
            .iter()
            .all(|toggle| text.contains(&format!(".globl\tmylib_{toggle}_roctx")))
    );
    let mut functions: Vec<Vec<_>> = text
        .split(".cfi_startproc")
        .skip(1)
        .map(|function| function.lines().filter_map(instruction).collect())
        .collect();
    functions.sort();
    functions
}

#[test]
fn with_feature_off_the_machine_code_is_that_of_unmarked_code() {
    let unmarked = machine_code("rangemark/std,rangemark/off,unmarked");
    assert!(unmarked.concat().len() > 50);
    assert_eq!(machine_code("rangemark/std,rangemark/off"), unmarked);
    assert_ne!(machine_code("rangemark/std"), unmarked);
    if cfg!(target_arch = "x86_64") {
        assert!(
            unmarked.contains(&vec!["xorl %eax, %eax".into(), "retq".into()]),
            "the state is 0"
        );
    }
}
