//! The `nvml` backend: NVIDIA devices' energy, power, load and memory, sampled.

mod gpm;
mod visible;

use crate::vendor::{Check, Vendor, listed};
use gpm::Gpm;
use nvml_wrapper::enums::gpm::GpmMetricId as Metric;
use nvml_wrapper::error::NvmlError;
use rangemark_collector::counters::{Backend, Counter, Device, Give, Kind, Reader};
use rangemark_collector::devices;
use rangemark_sys::heap::leak;
use std::time::{Duration, Instant};

pub(crate) const VENDOR: Vendor = Vendor {
    in_host: &[&Nvml],
    in_command: &[&Nvml],
    checks: &[Check {
        name: "NVML",
        probe: || {
            let all = devices().map_err(anyhow::Error::msg)?.into_iter();
            listed(all.map(|(uuid, device)| device.name().unwrap_or(uuid)), "NVIDIA GPU")
        },
        gives: "nvml: counters",
        next_step: "install NVIDIA's driver; in a container, add the utility capability",
    }],
    ..Vendor::NOTHING
};

/// The driver updates the energy about ten times a second. A count that is still the same after
/// this long has truly not grown.
const LONGEST_STEP: Duration = Duration::from_millis(250);

type Handle = nvml_wrapper::Device<'static>;

#[derive(Clone, Copy)]
enum Source {
    Energy,
    Level(fn(&Handle) -> Result<f64, NvmlError>),
    /// With the factor that gives our unit.
    Gpm(Metric, f64),
}

const MIB: f64 = (1 << 20) as f64;

#[rustfmt::skip]
static COUNTERS: [([&str; 4], Source); 18] = [
    (["energy", "energy", "mJ", "Energy of the board"], Source::Energy),
    (["power", "energy", "mW", "Power of the board, which recent devices average over a second"],
        Source::Level(|device| device.power_usage().map(f64::from))),
    (["utilization", "load", "%", "Time in which a kernel was running, over the driver's last period of up to a second"],
        Source::Level(|device| Ok(device.utilization_rates()?.gpu.into()))),
    (["memory_utilization", "load", "%", "Time in which memory was read or written, over the same period"],
        Source::Level(|device| Ok(device.utilization_rates()?.memory.into()))),
    (["memory_used", "memory", "B", "Device memory that all processes have allocated"],
        Source::Level(|device| Ok(device.memory_info()?.used as f64))),
    (["graphics_utilization", "gpm", "%", "Time in which any program was active"], Source::Gpm(Metric::GraphicsUtil, 1.0)),
    (["sm_utilization", "gpm", "%", "Multiprocessors that were busy"], Source::Gpm(Metric::SmUtil, 1.0)),
    (["sm_occupancy", "gpm", "%", "Active warps, of the most that fit"], Source::Gpm(Metric::SmOccupancy, 1.0)),
    (["integer_utilization", "gpm", "%", "Time in integer arithmetic"], Source::Gpm(Metric::IntegerUtil, 1.0)),
    (["tensor_utilization", "gpm", "%", "Time in the tensor cores"], Source::Gpm(Metric::AnyTensorUtil, 1.0)),
    (["fp64_utilization", "gpm", "%", "Time in double precision, outside the tensor cores"], Source::Gpm(Metric::Fp64Util, 1.0)),
    (["fp32_utilization", "gpm", "%", "The same in single precision"], Source::Gpm(Metric::Fp32Util, 1.0)),
    (["fp16_utilization", "gpm", "%", "The same in half precision"], Source::Gpm(Metric::Fp16Util, 1.0)),
    (["dram_utilization", "gpm", "%", "Memory bandwidth, of its peak"], Source::Gpm(Metric::DramBwUtil, 1.0)),
    (["pcie_sent", "gpm", "B/s", "PCIe traffic from the device"], Source::Gpm(Metric::PcieTxPerSec, MIB)),
    (["pcie_received", "gpm", "B/s", "PCIe traffic to the device"], Source::Gpm(Metric::PcieRxPerSec, MIB)),
    (["nvlink_sent", "gpm", "B/s", "NVLink traffic from the device"], Source::Gpm(Metric::NvlinkTotalTxPerSec, MIB)),
    (["nvlink_received", "gpm", "B/s", "NVLink traffic to the device"], Source::Gpm(Metric::NvlinkTotalRxPerSec, MIB)),
];

fn reason(error: &NvmlError) -> String {
    match error {
        NvmlError::NoPermission => format!("denied: NVML says: {error}"),
        NvmlError::LibloadingError(_) => "unsupported: there is no NVML (libnvidia-ml.so.1)".into(),
        NvmlError::NotSupported | NvmlError::DriverNotLoaded | NvmlError::FailedToLoadSymbol(_) => {
            format!("unsupported: NVML says: {error}")
        }
        _ => format!("not collected: NVML says: {error}"),
    }
}

/// The devices that this process may use, each with its UUID. The library stays open.
pub(crate) fn devices() -> Result<Vec<(String, Handle)>, String> {
    let list = || {
        let nvml = &*leak(nvml_wrapper::Nvml::init()?);
        let named =
            |index| nvml.device_by_index(index).and_then(|device| Ok((device.uuid()?, device)));
        // A container may hide some devices.
        let all = (0..nvml.device_count()?).map(named);
        all.filter(|device| !matches!(device, Err(NvmlError::NoPermission)))
            .collect::<Result<_, _>>()
    };
    let all = list().map_err(|error| reason(&error))?;
    Ok(visible::keep(all, std::env::var("CUDA_VISIBLE_DEVICES").ok().as_deref()))
}

pub(crate) struct Nvml;

impl Backend for Nvml {
    fn name(&self) -> &str {
        "nvml"
    }

    fn counters(&self) -> Vec<Counter> {
        let kind =
            |source| if matches!(source, Source::Energy) { Kind::Cumulative } else { Kind::Gauge };
        Counter::numbered(COUNTERS.iter().map(|&(texts, source)| (kind(source), texts)))
    }

    fn open_devices(&self, counters: &[Counter]) -> Result<Vec<Device>, String> {
        let handles = devices()
            .inspect_err(|why| devices::complain(&format_args!("NVML's counters are {why}")))?;
        let sources: Vec<_> =
            counters.iter().map(|counter| COUNTERS[counter.index as usize].1).collect();
        let device = |(name, handle): (String, Handle)| {
            let gpm = Gpm::open(&handle, &sources);
            let board = Board { handle, sources: sources.clone(), energy: None, gpm };
            Device::with_all(name, counters, Box::new(board))
        };
        Ok(handles.into_iter().map(device).collect())
    }
}

struct Board {
    handle: Handle,
    sources: Vec<Source>,
    /// The last count that was given, and when.
    energy: Option<(u64, Instant)>,
    gpm: Gpm,
}

impl Reader for Board {
    fn read(&mut self, give: Give<'_>) {
        for (place, source) in self.sources.iter().enumerate() {
            let value = match source {
                Source::Level(read) => read(&self.handle).map(f64::to_bits),
                Source::Energy => match (self.handle.total_energy_consumption(), self.energy) {
                    // Repeats would put a whole step into the last sample period, and into its range.
                    (Ok(now), Some((last, at))) if now == last && at.elapsed() < LONGEST_STEP => {
                        continue;
                    }
                    (now, _) => now.inspect(|&now| self.energy = Some((now, Instant::now()))),
                },
                Source::Gpm(..) => continue,
            };
            match value {
                Ok(value) => give(place, Ok(value)),
                Err(error) => give(place, Err(&reason(&error))),
            }
        }
        self.gpm.read(&self.handle, give);
    }
}
