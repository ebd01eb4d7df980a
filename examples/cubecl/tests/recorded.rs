//! The example on a real Vulkan driver, recorded by the command that the main workspace's tests have built.

use serde_json::Value;
use std::process::Command;

const COMMAND: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/debug/rangemark");

#[test]
fn a_launch_has_its_kernels_name_and_its_span_has_cubecls_own_time() {
    let output = tempfile::tempdir().unwrap();
    let mut run = Command::new("timeout");
    run.args(["120", COMMAND, "run", "-o"]).arg(output.path());
    let run = run.arg(env!("CARGO_BIN_EXE_solve-cubecl")).output().unwrap();
    assert!(run.status.success(), "{run:?}");
    let printed = String::from_utf8(run.stdout).unwrap();
    let own: u64 = printed.split(' ').next().unwrap().parse().unwrap();

    let mut report = Command::new(COMMAND);
    let report = report.args(["report", "--format", "json"]).arg(output.path()).output().unwrap();
    let report: Value = serde_json::from_slice(&report.stdout).unwrap();
    let row = |path: &[&str]| {
        let mut rows = report["ranges"].as_array().unwrap().iter();
        rows.find(|row| row["path"] == Value::from(path)).unwrap_or_else(|| panic!("{path:?}"))
    };
    let smooth = row(&["smooth"]);
    assert!(own > 0 && smooth["gpu_ns"] == own && smooth["gpu"]["complete"] == true, "{smooth}");
    assert_eq!(
        row(&["smooth", "solve_cubecl::relax::Relax<cubecl_wgpu::runtime::WgpuRuntime>"])["calls"],
        10
    );
}
