//! The `system` backend: the whole machine's counters from `/proc`, and its energy from RAPL.

mod rapl;

use super::{Backend, Counter, Device, Give, Kind, Reader};
use core::ffi::CStr;
use rangemark_sys::descriptor::Reopened;
use rangemark_sys::errno::Errno;
use std::path::Path;

type Parse = fn(&str) -> Option<u64>;

enum Source {
    Proc(&'static CStr, Parse),
    /// RAPL's zones whose names start with this.
    Rapl(&'static str),
}

/// The numbers on the line that starts with the word `key`.
fn numbers<'a>(text: &'a str, key: &str) -> Option<impl Iterator<Item = u64> + use<'a>> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '))?;
    Some(rest.split_ascii_whitespace().map_while(|word| word.parse().ok()))
}

fn number(text: &str, key: &str) -> Option<u64> {
    numbers(text, key)?.next()
}

/// User, nice, system, irq and softirq. Guests' time is within the first two.
fn busy_time(text: &str) -> Option<u64> {
    let ticks =
        numbers(text, "cpu")?.enumerate().filter(|(index, _)| matches!(index, 0..=2 | 5 | 6));
    // SAFETY: the call has no precondition.
    let per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) } as u64;
    let ticks = ticks.map(|(_, ticks)| ticks).fold(0, u64::wrapping_add);
    Some(ticks.wrapping_mul(1_000_000_000u64.checked_div(per_second)?))
}

fn memory_used(text: &str) -> Option<u64> {
    let kib = number(text, "MemTotal:")?.checked_sub(number(text, "MemAvailable:")?)?;
    Some((kib as f64 * 1024.0).to_bits())
}

/// One column of `/proc/net/dev`, over every interface but the loopback.
fn network(text: &str, column: usize) -> Option<u64> {
    let interfaces = text.lines().filter_map(|line| line.rsplit_once(':'));
    let others = interfaces.filter(|(name, _)| name.trim() != "lo");
    let mut counts = others.map(|(_, row)| row.split_ascii_whitespace().nth(column)?.parse().ok());
    counts.try_fold(0u64, |sum, count| sum.checked_add(count?))
}

#[rustfmt::skip]
static COUNTERS: [(Kind, [&str; 4], Source); 10] = [
    (Kind::Cumulative, ["cpu_time", "processor", "ns", "Time that all processors were busy, in the kernel's ticks of 10 ms"],
        Source::Proc(c"/proc/stat", busy_time)),
    (Kind::Cumulative, ["context_switches", "processor", "", "Context switches on all processors"],
        Source::Proc(c"/proc/stat", |text| number(text, "ctxt"))),
    (Kind::Cumulative, ["page_faults", "memory", "", "Minor and major page faults of all processes"],
        Source::Proc(c"/proc/vmstat", |text| number(text, "pgfault"))),
    (Kind::Gauge, ["memory_used", "memory", "B", "Memory that is not available to new programs"],
        Source::Proc(c"/proc/meminfo", memory_used)),
    (Kind::Cumulative, ["disk_read", "storage", "B", "Bytes read from block devices"],
        Source::Proc(c"/proc/vmstat", |text| number(text, "pgpgin")?.checked_mul(1024))),
    (Kind::Cumulative, ["disk_written", "storage", "B", "Bytes written to block devices"],
        Source::Proc(c"/proc/vmstat", |text| number(text, "pgpgout")?.checked_mul(1024))),
    (Kind::Cumulative, ["network_received", "network", "B", "Bytes received on all interfaces but the loopback, without RDMA"],
        Source::Proc(c"/proc/net/dev", |text| network(text, 0))),
    (Kind::Cumulative, ["network_sent", "network", "B", "Bytes sent on all interfaces but the loopback, without RDMA"],
        Source::Proc(c"/proc/net/dev", |text| network(text, 8))),
    (Kind::Cumulative, ["energy", "energy", "uJ", "Energy of the processor packages, from RAPL"],
        Source::Rapl("package")),
    (Kind::Cumulative, ["dram_energy", "energy", "uJ", "Energy of main memory, from RAPL"],
        Source::Rapl("dram")),
];

pub(super) struct System;

impl Backend for System {
    fn name(&self) -> &str {
        "system"
    }

    fn counters(&self) -> Vec<Counter> {
        Counter::numbered(COUNTERS.iter().map(|&(kind, texts, _)| (kind, texts)))
    }

    fn open_devices(&self, counters: &[Counter]) -> Result<Vec<Device>, String> {
        let (mut devices, mut files) = (Vec::new(), Vec::<File>::new());
        for (place, counter) in counters.iter().enumerate() {
            match COUNTERS[counter.index as usize].2 {
                Source::Proc(path, parse) => {
                    match files.iter_mut().find(|file| file.source.path() == path) {
                        Some(file) => file.counters.push((place, parse)),
                        None => files.push(File::new(path, place, parse)),
                    }
                }
                Source::Rapl(zone) => {
                    devices.extend(rapl::devices(Path::new("/sys/class/powercap"), zone, place));
                }
            }
        }
        if !files.is_empty() {
            let places = files.iter().flat_map(|file| &file.counters);
            let counters = places.map(|&(place, _)| (place, 0)).collect();
            devices.push(Device { name: "machine".into(), counters, reader: Box::new(files) });
        }
        Ok(devices)
    }
}

/// A file of the kernel's, and the counters in it.
struct File {
    source: Reopened,
    text: Vec<u8>,
    counters: Vec<(usize, Parse)>,
}

impl File {
    fn new(path: &CStr, place: usize, parse: Parse) -> Self {
        Self { source: Reopened::new(path), text: Vec::new(), counters: vec![(place, parse)] }
    }
}

impl Reader for Vec<File> {
    fn read(&mut self, give: Give<'_>) {
        for file in self {
            let text = file.source.read_whole(&mut file.text).map(String::from_utf8_lossy);
            let path = file.source.path().to_string_lossy();
            for &(place, parse) in &file.counters {
                match text.as_deref().map(parse) {
                    Ok(Some(value)) => give(place, Ok(value)),
                    Ok(None) => {
                        give(place, Err(&format_args!("unsupported: {path} does not have it")))
                    }
                    Err(Errno(libc::EACCES | libc::EPERM)) => {
                        give(place, Err(&format_args!("denied: only root may read {path}")));
                    }
                    Err(error) => {
                        give(
                            place,
                            Err(&format_args!("not collected: cannot read {path}: {error}")),
                        );
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_time_guests_and_the_loopback_are_left_out() {
        assert_eq!(busy_time("cpu  1 2 4 800 900 8 16 700 1 1\ncpu0 5 5 5\n"), Some(310_000_000));
        let devices = "Inter-| Receive\n face |bytes\n    lo: 500 0 0 0 0 0 0 0 500 0\n  \
                       eth0:12345678901 1 0 0 0 0 0 0 7 1\n   ib0: 9 1 0 0 0 0 0 0 30 1\n";
        assert_eq!([0, 8].map(|column| network(devices, column)), [Some(12_345_678_910), Some(37)]);
        assert_eq!(number("pgpgin_other 1\npgpgin 2\n", "pgpgin"), Some(2));
    }
}

#[cfg(test)]
#[path = "../../../../../tests/unit/proc_mutations.rs"]
mod mutations;
