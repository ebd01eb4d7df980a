//! How long each device had any work, and the span from its first work to its last.

use super::{GpuWork, Origin, Profile, Value};
use serde::{Deserialize, Serialize};

/// The intervals that a device keeps apart: 16 MB. Earlier ones are then added up.
const MAX_INTERVALS: usize = 1 << 20;

/// Which device, of those that all processes have used.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct DeviceKey {
    host: String,
    vendor: String,
    /// Its UUID where that is known, else its number. With a process's own clock, that process too.
    identity: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Occupancy {
    /// As the first process that used it numbers it.
    number: u64,
    name: Option<String>,
    /// The first start and the last end.
    span: Option<[u64; 2]>,
    /// The busy time of the intervals that have been added up, and when the last of them ends.
    summed_ns: u64,
    summed_until: u64,
    /// Whether work came for a time that had been added up.
    has_late_work: bool,
    #[serde(skip)]
    intervals: Vec<[u64; 2]>,
}

impl Occupancy {
    fn widen(&mut self, [start, end]: [u64; 2]) {
        let [first, last] = self.span.unwrap_or([start, end]);
        self.span = Some([first.min(start), last.max(end)]);
    }

    fn add(&mut self, interval: [u64; 2]) {
        self.widen(interval);
        self.has_late_work |= interval[0] < self.summed_until && interval[0] < interval[1];
        self.intervals.push(interval);
        if self.intervals.len() >= MAX_INTERVALS {
            self.sum(MAX_INTERVALS / 2);
        }
    }

    /// Adds up the earliest `count` intervals. One that the next overlaps is split there, so that
    /// only work that comes later can be late.
    fn sum(&mut self, count: usize) {
        self.intervals.sort_unstable();
        let limit = self.intervals.get(count).map_or(u64::MAX, |&[start, _]| start);
        let mut furthest = 0;
        for [start, end] in self.intervals.drain(..count) {
            let until = end.min(limit).max(self.summed_until);
            self.summed_ns += until.saturating_sub(start.max(self.summed_until));
            (self.summed_until, furthest) = (until, furthest.max(end));
        }
        self.intervals.extend((furthest > limit).then_some([limit, furthest]));
    }

    /// Adds up what is left, once the reading has ended.
    pub(super) fn finish(&mut self) {
        self.sum(self.intervals.len());
    }

    /// Adds what a totals file has. Where the two overlap, only the larger is certain.
    pub(super) fn merge(&mut self, other: Self) {
        let Some([start, end]) = other.span else { return };
        let Some([first, last]) = self.span else { return *self = other };
        self.finish();
        let is_apart = end <= first || last <= start;
        self.summed_ns = match is_apart {
            true => self.summed_ns.saturating_add(other.summed_ns),
            false => self.summed_ns.max(other.summed_ns),
        };
        self.has_late_work |= other.has_late_work || !is_apart;
        self.summed_until = last.max(end);
        self.widen([start, end]);
    }
}

/// One entry of the report's `gpus`.
#[derive(Serialize)]
pub(crate) struct Busy<'a> {
    pub(crate) host: &'a str,
    pub(crate) vendor: &'a str,
    pub(crate) number: u64,
    pub(crate) name: Option<&'a str>,
    pub(crate) busy_ns: u64,
    pub(crate) span_ns: u64,
    pub(crate) complete: bool,
    /// Why the times are lower bounds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

impl Busy<'_> {
    /// None where the times are lower bounds.
    pub(crate) fn percent(&self) -> Option<f64> {
        self.complete.then(|| 100.0 * self.busy_ns as f64 / self.span_ns.max(1) as f64)
    }
}

impl Profile {
    pub(super) fn occupy(&mut self, origin: &Origin, work: &GpuWork) {
        let Some(ns) = work.ns.filter(|_| work.is_launched() && origin.pass == 0) else { return };
        let key = (origin.number, work.runtime, work.device);
        let place = self.gpu.device_places.get(&key).copied().unwrap_or_else(|| {
            let place = self.find_device(origin, work);
            *self.gpu.device_places.entry(key).or_insert(place)
        });
        self.gpu.devices[place].add([work.start_ns, work.start_ns.saturating_add(ns)]);
    }

    fn find_device(&mut self, origin: &Origin, work: &GpuWork) -> usize {
        let (vendor, number) = (&*self.gpu.names[work.runtime as usize], work.device);
        let known = self.gpu.agents.iter().filter(|agent| agent.host == origin.host);
        let mut agents = origin.agents.iter().chain(known);
        let agent = agents.find(|agent| agent.vendor == vendor && agent.number == number);
        let property = |key| agent?.properties.get(key).map(Value::to_string);
        let identity = match work.class {
            super::Class::OwnKernel => format!("process {}", origin.pid.unwrap_or(0)),
            // Ranks on unnamed machines may have different devices of one number.
            _ if origin.host.is_empty() && origin.rank.is_some() => {
                format!("{number} of rank {}", origin.rank.unwrap_or(0))
            }
            _ => property("uuid").unwrap_or_else(|| number.to_string()),
        };
        let name = property("product_name").filter(|name| !name.is_empty());
        let key = DeviceKey { host: origin.host.clone(), vendor: vendor.into(), identity };
        let entry = self.gpu.devices.entry(key);
        let place = entry.index();
        entry.or_insert(Occupancy { number, name, ..Occupancy::default() });
        place
    }

    /// Each device that had work, by host, vendor and number.
    pub(crate) fn busy_devices(&self) -> Vec<Busy<'_>> {
        let past_limit =
            self.gpu.has_sums.then_some("work past RANGEMARK_TRACE_LIMIT has no start");
        let gaps = self.work_gaps(self.has_untimed_work());
        let all = self.gpu.devices.iter().map(|(key, device)| {
            let late = device.has_late_work.then_some("its processes' work overlaps in sums");
            let reasons = Vec::from_iter([gaps.as_deref(), past_limit, late].into_iter().flatten());
            Busy {
                host: &key.host,
                vendor: &key.vendor,
                number: device.number,
                name: device.name.as_deref(),
                busy_ns: device.summed_ns,
                span_ns: device.span.map_or(0, |[first, last]| last.saturating_sub(first)),
                complete: reasons.is_empty(),
                reason: (!reasons.is_empty()).then(|| reasons.join("; ")),
            }
        });
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|device| (device.host, device.vendor, device.number));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_work_counts_once_in_bounded_memory() {
        let (mut device, count) = (Occupancy::default(), 3 * MAX_INTERVALS as u64);
        device.add([0, 10 * MAX_INTERVALS as u64]);
        for start in (0..count).map(|index| 10 * index) {
            [[start + 2, start + 6], [start, start + 4]]
                .into_iter()
                .for_each(|one| device.add(one));
            assert!(device.intervals.len() < MAX_INTERVALS);
        }
        device.finish();
        let expected = (10 + 2 * 6) * MAX_INTERVALS as u64;
        assert_eq!((device.summed_ns, device.has_late_work), (expected, false));
        device.add([3, 4]);
        assert!(device.has_late_work);
    }
}
