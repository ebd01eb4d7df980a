use super::*;
use std::string::ToString;

/// Each device's name, where it wraps, and what it reads.
fn sampled(class: &Path, wanted: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for mut device in devices(class, wanted, 3) {
        device.reader.read(&mut |place, value| {
            let value = value.map_or_else(ToString::to_string, |value| value.to_string());
            lines.push(format!("{} {:?} {place}: {value}", device.name, device.counters));
        });
    }
    lines.sort();
    lines
}

#[test]
fn each_package_is_one_device_and_its_parts_and_copies_are_not_added() {
    let class = tempfile::tempdir().unwrap();
    for (zone, name, energy) in [
        ("intel-rapl:0", "package-0", 11),
        ("intel-rapl:0:0", "core", 5),
        ("intel-rapl:0:1", "dram", 7),
        ("intel-rapl:1", "package-1", 13),
        ("intel-rapl:2", "psys", 99),
        ("intel-rapl-mmio:0", "package-0", 11),
    ] {
        let zone = class.path().join(zone);
        fs::create_dir(&zone).unwrap();
        fs::write(zone.join("name"), format!("{name}\n")).unwrap();
        fs::write(zone.join("energy_uj"), format!("{energy}\n")).unwrap();
        fs::write(zone.join("max_energy_range_uj"), "999\n").unwrap();
    }
    assert_eq!(
        sampled(class.path(), "package"),
        ["RAPL 0 package-0 [(3, 1000)] 3: 11", "RAPL 1 package-1 [(3, 1000)] 3: 13"]
    );
    assert_eq!(sampled(class.path(), "dram"), ["RAPL 0:1 dram [(3, 1000)] 3: 7"]);
    assert!(sampled(&class.path().join("none"), "dram")[0].contains("unsupported: "));
}
