//! What the vendors' backends share for counters whose catalogue depends on the device.

use rangemark_collector::counters::{Counter, Kind};

/// A counter that is known only by its name until there is a device.
pub(crate) fn named(name: &str, kind: Kind) -> Counter {
    let [group, description, unit] = Default::default();
    Counter { index: 0, name: name.to_owned().into(), group, description, unit, kind, wraps_at: 0 }
}

/// Gives each counter the first pass in which it fits. One that fits in none gets its own.
pub(crate) fn pack(counters: &[Counter], fits: impl Fn(&[&str]) -> bool) -> Vec<u32> {
    let (mut passes, mut numbers) = (Vec::<Vec<&str>>::new(), Vec::new());
    for Counter { name, .. } in counters {
        let open = passes.iter().position(|pass| fits(&[&pass[..], &[name]].concat()));
        let index = open.unwrap_or(passes.len());
        passes.resize_with(passes.len().max(index + 1), Vec::new);
        passes[index].push(name);
        numbers.push(index as u32);
    }
    numbers
}
