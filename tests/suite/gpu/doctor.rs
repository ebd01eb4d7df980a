//! `rangemark doctor`.

use super::Machine;
use crate::harness::{Shell, fetched};

#[test]
fn each_part_says_what_was_found_or_the_next_step() {
    let shell = Shell::new();
    let (Some(nvidia), Some(real)) = (Machine::nvidia(13), fetched("nvidia-driver/lib")) else {
        return;
    };
    let details = |machine: Machine| {
        let variables: String =
            machine.0.iter().map(|(name, path)| format!("{name}={} ", path.display())).collect();
        let checks = shell.json(&format!("{variables} rangemark doctor"))["checks"]
            .as_array()
            .unwrap()
            .clone();
        assert!(checks.iter().all(|check| check["gives"].is_string()
            && check["next_step"].is_null() == (check["found"] == true)));
        checks
            .iter()
            .map(|check| format!("{} {} {}\n", check["name"], check["found"], check["detail"]))
            .collect::<String>()
            .replace('"', "")
    };
    for (machine, lines) in [
        (
            nvidia,
            [
                "NVIDIA GPU true 1 × Simulated H100, CUDA 13.0",
                "NVIDIA counters true GH100",
                "NVML true 2 × Simulated H100",
            ],
        ),
        (
            Machine::amd(6),
            [
                "AMD GPU true 1 × Simulated MI210 (gfx90a)",
                "rocprofiler-sdk true",
                "ROCm's definitions true",
            ],
        ),
        (
            Machine(vec![("LD_LIBRARY_PATH", real), ("RANGEMARK_BACKENDS", "gone.so".into())]),
            ["librangemark.so true", "NVML false", "plug-ins false"],
        ),
    ] {
        let details = details(machine);
        assert!(lines.iter().all(|line| details.contains(line)), "{details}");
    }
    let (code, table, stderr) = shell.run("rangemark doctor");
    assert!(
        code == 0 && stderr.is_empty() && table.lines().all(|line| line.chars().count() <= 100),
        "{table}"
    );
}
