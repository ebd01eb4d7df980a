//! The most memory that was allocated on each device, and the range in which that peak was first reached.

use super::{Analysis, Context};
use crate::Profile;
use crate::event::Event;
use crate::names::{NodeId, Places, Tree};
use crate::table::{Cell, Placement, Table};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// More devices than this are listed only by `--why`.
const FEW: usize = 4;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Peak {
    bytes: u64,
    /// What the allocator held at the peak.
    reserved: Option<u64>,
    node: NodeId,
}

/// A host, a rank and a device.
type Key = (String, Option<u64>, String);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Memory {
    #[serde(with = "indexmap::map::serde_seq")]
    peaks: IndexMap<Key, Peak>,
}

impl Memory {
    fn offer(&mut self, key: Key, peak: Peak) {
        let known = self.peaks.entry(key).or_insert(peak);
        *known = if peak.bytes > known.bytes { peak } else { *known };
    }
}

impl Analysis for Memory {
    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, Context { origin, .. }: &mut Context<'_>) {
        if let Event::Allocated { place, device, bytes, reserved } = *event {
            let peak = Peak { bytes, reserved, node: place.node.unwrap_or(Tree::ROOT) };
            self.offer((origin.host.clone(), origin.rank, device.into()), peak);
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        other.peaks.into_iter().try_for_each(|(key, peak)| {
            places.node(peak.node).map(|node| self.offer(key, Peak { node, ..peak }))
        })
    }

    fn finish(&mut self, _: &crate::names::Names) {
        self.peaks.sort_keys();
    }

    fn table(&self, profile: &Profile) -> Option<Table> {
        let row = |((host, rank, device), peak): (&Key, &Peak)| {
            let path = profile.names.tree.path(peak.node);
            let whose =
                rank.filter(|_| profile.job().is_some()).map(|rank| format!(" of rank {rank}"));
            let place = if path.is_empty() {
                "outside any range".into()
            } else {
                format!("in {}", path.join(" / "))
            };
            let cells = vec![
                Cell::Text(host.clone()),
                Cell::integer(*rank),
                Cell::Text(device.clone()),
                Cell::integer(peak.bytes),
                Cell::integer(peak.reserved.filter(|&bytes| bytes > 0)),
                Cell::path(path),
            ];
            (format!("{device}{}, {place}", whose.unwrap_or_default()), cells)
        };
        (!self.peaks.is_empty()).then(|| Table {
            key: "memory",
            title: "Memory",
            placement: if self.peaks.len() <= FEW { Placement::Below } else { Placement::Why },
            subject: "peak memory",
            keys: &["host", "rank", "device", "peak_bytes", "reserved_bytes", "path"],
            headings: &[("peak_bytes", "allocated"), ("reserved_bytes", "reserved")],
            rows: self.peaks.iter().map(row).collect(),
            ..Table::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analyses::testing::{Script, answer, column, merged};
    use crate::event::{Event, Launch};
    use serde_json::json;

    #[test]
    fn each_device_of_each_rank_has_the_first_place_of_its_peak() {
        let file = |rank, levels: &[(&str, u64)]| {
            let mut script = Script::default();
            script.origin.rank = Some(rank);
            for &(path, bytes) in levels {
                let place = Launch { node: Some(script.node(path)), ..Launch::default() };
                script.emit(Event::Allocated { place, device: "cuda:0", bytes, reserved: None });
            }
            script
        };
        let files =
            [file(1, &[("a", 7)]), file(0, &[("a", 5), ("b", 9), ("c", 9)]), file(1, &[("d", 8)])];
        let memory = answer(&merged(files), "memory");
        assert_eq!(
            [column(&memory, "peak_bytes"), column(&memory, "path")],
            [json!([9, 8]), json!([["b"], ["d"]])]
        );
    }
}
