//! Names from outside that the collector and the readers must understand alike.

pub mod calls;
pub mod exchanges;
#[cfg(feature = "demangle")]
pub mod kernels;
pub mod launcher;
mod spelling;

pub use spelling::{is_same_name, suggestion};

/// Whether a thread of this name is one on which PyTorch runs backward passes.
pub fn is_autograd_thread(name: &str) -> bool {
    name.starts_with("pt_autograd_")
}

/// The unit of one of AMD's derived counters, which ROCm gives only in its description. Empty if it is a plain number.
pub fn unit_of_counter(name: &str) -> &'static str {
    const PERCENT: [&str; 9] = [
        "Util",
        "_UTIL",
        "Utilization",
        "Rate",
        "Busy",
        "Stalled",
        "Percent",
        "L2CacheHit",
        "LDSBankConflict",
    ];
    match name.strip_prefix("rocprofiler:") {
        Some("FETCH_SIZE" | "WRITE_SIZE" | "FetchSize" | "WriteSize") => "KiB",
        Some(name) if PERCENT.iter().any(|ending| name.ends_with(ending)) => "%",
        _ => "",
    }
}
