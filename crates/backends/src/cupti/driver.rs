//! NVIDIA's driver, for what CUPTI does not say.

use super::library::Cupti;
use super::sys as profiling;
use super::tracing_sys::{self as sys, Cuda};
use crate::search::text;
use anyhow::{Result, anyhow, bail};
use rangemark_sys::library::Library;
use std::path::PathBuf;
use std::ptr;

pub(crate) struct Driver(Cuda);

pub(crate) struct Device {
    pub(crate) name: String,
    /// The numbers that give the device's peaks, under the names of its properties. 0 where the driver does not say.
    pub(super) numbers: [(&'static str, u64); 5],
    /// In hexadecimal. Empty if the driver gives none.
    pub(super) uuid: String,
}

// SAFETY (every call below): each pointer is to a live local of the size that is stated, and what
// the driver gives back is null or a C string.
impl Driver {
    pub(crate) fn load() -> Result<Self> {
        let library = Library::open(b"libcuda.so.1");
        Cuda::load(&library.map_err(|_| anyhow!("there is no NVIDIA driver (libcuda.so.1)"))?)
            .map(Self)
    }

    fn check(&self, function: &str, code: u32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut meaning = ptr::null();
        // SAFETY: see above.
        let meaning = unsafe {
            (self.0.cuGetErrorString)(code, &mut meaning);
            text(meaning)
        };
        bail!("{function} gave error {code} ({meaning})")
    }

    /// After this a forked child cannot use CUDA.
    pub(crate) fn start(&self) -> Result<()> {
        // SAFETY: see above.
        self.check("cuInit", unsafe { (self.0.cuInit)(0) })
    }

    /// The driver's version of CUDA, such as 12090. Needs no `start`.
    pub(crate) fn version(&self) -> u32 {
        let mut version = u32::MAX;
        // SAFETY: see above.
        unsafe { (self.0.cuDriverGetVersion)(&mut version) };
        version
    }

    pub(crate) fn devices(&self) -> Vec<Device> {
        let mut count = 0;
        // SAFETY: see above.
        unsafe { (self.0.cuDeviceGetCount)(&mut count) };
        let device = |number| {
            let (mut name, mut uuid) = ([0; 256], [0; 16]);
            let attribute = |which| {
                let mut value = 0;
                // SAFETY: see above.
                unsafe { (self.0.cuDeviceGetAttribute)(&mut value, which, number) };
                u64::try_from(value).unwrap_or(0)
            };
            // Memory moves data on both edges of its clock.
            let transfers = 2000 * attribute(sys::MEMORY_CLOCK_KHZ);
            let numbers = [
                ("multiprocessors", attribute(sys::MULTIPROCESSOR_COUNT)),
                ("clock_hz", 1000 * attribute(sys::CLOCK_KHZ)),
                ("compute_major", attribute(sys::COMPUTE_MAJOR)),
                ("compute_minor", attribute(sys::COMPUTE_MINOR)),
                (
                    "memory_bytes_per_second",
                    transfers.saturating_mul(attribute(sys::MEMORY_BUS_BITS) / 8),
                ),
            ];
            // SAFETY: see above.
            unsafe {
                (self.0.cuDeviceGetName)(name.as_mut_ptr(), name.len() as i32 - 1, number);
                let has_uuid = (self.0.cuDeviceGetUuid_v2)(&mut uuid, number) == 0;
                let uuid = has_uuid.then(|| format!("{:032x}", u128::from_be_bytes(uuid)));
                Device { name: text(name.as_ptr()), numbers, uuid: uuid.unwrap_or_default() }
            }
        };
        (0..count).map(device).collect()
    }

    /// The first device's context. It lasts as long as the process, so it is not for a host.
    pub(super) fn first_context(&self) -> Result<*mut std::ffi::c_void> {
        let mut context = ptr::null_mut();
        // SAFETY: see above.
        let code = unsafe { (self.0.cuDevicePrimaryCtxRetain)(&mut context, 0) };
        self.check("cuDevicePrimaryCtxRetain", code).map(|()| context)
    }

    /// The device of the calling thread's context.
    pub(super) fn current_device(&self) -> Result<usize> {
        let mut device = 0;
        // SAFETY: see above.
        self.check("cuCtxGetDevice", unsafe { (self.0.cuCtxGetDevice)(&mut device) })?;
        Ok(device as usize)
    }

    /// The file of the CUPTI that goes with this driver.
    pub(crate) fn cupti_path(driver: Option<&Self>) -> Result<PathBuf> {
        Ok(Cupti::load_for(driver.map_or(u32::MAX, Self::version))?.path().unwrap_or_default())
    }

    /// The first device's chip. Needs `start` first.
    pub(crate) fn first_chip(&self) -> Result<String> {
        chip_of(&Cupti::load_for(self.version())?, 0)
    }
}

pub(super) fn chip_of(cupti: &Cupti, device: usize) -> Result<String> {
    // SAFETY: the parameters hold no pointer of ours, and CUPTI gives a C string.
    unsafe {
        cupti.call(profiling::InitializeProfiler::default())?;
        let asked = profiling::GetDeviceChip { deviceIndex: device, ..Default::default() };
        Ok(text(cupti.call(asked)?.pChipName))
    }
}
