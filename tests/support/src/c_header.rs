//! Holds our declarations against a real C header, by having the C compiler assert them.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// Each C expression must have the value beside it. Several headers are separated by spaces.
pub fn assert_agrees(include: &Path, header: &str, facts: &[(&str, u64)]) {
    let assert = |(expression, value): &(&str, u64)| {
        format!("_Static_assert(({expression}) == {value}ull, \"{expression} is {value}\");\n")
    };
    let includes = ["stddef.h"]
        .into_iter()
        .chain(header.split(' '))
        .map(|name| format!("#include <{name}>\n"));
    let source: String = includes.chain(facts.iter().map(assert)).collect();
    let mut compiler = Command::new("cc");
    compiler.args(["-fsyntax-only", "-x", "c", "-", "-I"]).arg(include).stdin(Stdio::piped());
    compiler.arg("-I").arg(crate::repository().join("tests/doubles/include"));
    // rocprofiler-sdk includes HIP, which has to be told its vendor.
    compiler.arg("-D__HIP_PLATFORM_AMD__");
    let mut compiler = compiler.spawn().expect("cc runs");
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success(), "{header} disagrees; see the compiler's errors");
}
