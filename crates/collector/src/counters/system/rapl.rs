//! RAPL's zones, as the kernel's powercap class shows them on Intel and AMD processors.

use super::File;
use crate::counters::{Device, Give, Reader};
use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

struct NoZone;

impl Reader for (usize, NoZone) {
    fn read(&mut self, give: Give<'_>) {
        give(
            self.0,
            Err(&"unsupported: the kernel shows no such RAPL zone, as in most virtual machines"),
        );
    }
}

/// One device for each zone whose name starts with `wanted`, or one device that reports that there is no such zone.
pub(super) fn devices(class: &Path, wanted: &str, place: usize) -> Vec<Device> {
    let zone = |entry: fs::DirEntry| {
        // `intel-rapl-mmio` shows the same packages again.
        let number = String::from(entry.file_name().to_str()?.strip_prefix("intel-rapl:")?);
        let read = |file| fs::read_to_string(entry.path().join(file)).ok();
        let name = read("name").filter(|name| name.starts_with(wanted))?;
        let highest = read("max_energy_range_uj").and_then(|text| text.trim().parse::<u64>().ok());
        let path = CString::new(entry.path().join("energy_uj").into_os_string().into_vec()).ok()?;
        Some(Device {
            name: format!("RAPL {number} {}", name.trim()),
            counters: vec![(place, highest.map_or(0, |highest| highest.wrapping_add(1)))],
            reader: Box::new(vec![File::new(&path, place, |text| text.trim().parse().ok())]),
        })
    };
    let zones: Vec<_> =
        fs::read_dir(class).into_iter().flatten().flatten().filter_map(zone).collect();
    if zones.is_empty() {
        let reader = Box::new((place, NoZone));
        return vec![Device { name: "RAPL".into(), counters: vec![(place, 0)], reader }];
    }
    zones
}

#[cfg(test)]
#[path = "../../../../../tests/unit/rapl.rs"]
mod tests;
