//! CUPTI's range profiler, started and stopped around one launch at a time.
//!
//! That makes kernels run one by one, and ties each one's metrics to its launch with no guessing.

use super::host::Host;
use super::library::{Cupti, Names};
use super::{NAME, metrics, sys};
use anyhow::{Result, ensure};
use rangemark_collector::devices::{self, Journal};
use std::ffi::c_void;

/// What is measured on one device.
pub(super) struct Setup {
    host: Host<'static>,
    metrics: Names,
    /// For each metric, the number of its name in the recording if it is to be there.
    numbers: Vec<Option<u64>>,
    configuration: Vec<u8>,
}

/// The profiler of one context. It is configured once, and must not outlive its [`Setup`].
pub(super) struct Profiler {
    cupti: &'static Cupti,
    object: *mut c_void,
    pub(super) context: *mut c_void,
    /// The most kernels that one launch may have.
    pub(super) capacity: usize,
    image: Vec<u8>,
}

// SAFETY: CUPTI's objects belong to no thread, and these are used under a lock.
unsafe impl Send for Setup {}
// SAFETY: likewise.
unsafe impl Send for Profiler {}

/// One kernel.
pub(super) struct Measured {
    pub(super) ns: u64,
    pub(super) values: Vec<[u64; 2]>,
}

impl Setup {
    /// None if no metric that was asked for exists.
    pub(super) fn new(
        cupti: &'static Cupti,
        device: usize,
        journal: &Journal,
    ) -> Result<Option<Self>> {
        let host = Host::of_device(cupti, device, std::ptr::null_mut())?;
        let names: Vec<_> =
            devices::counters_of(NAME).iter().map(|counter| &*counter.name).collect();
        let (inputs, numbers) =
            (metrics::inputs(&host, &names), metrics::declare(&host, &names, journal));
        if numbers.is_empty() {
            return Ok(None);
        }
        let (configuration, passes) = host.configure(&inputs)?;
        ensure!(
            passes == 1 || std::env::var_os("RANGEMARK_PASS").is_some(),
            "the metrics need {passes} passes; use `rangemark run --replay`"
        );
        let numbers = inputs.iter().map(|input| numbers.get(input).copied()).collect();
        Ok(Some(Self { host, metrics: Names::new(&inputs)?, numbers, configuration }))
    }

    /// None if the kernel has no duration.
    fn measured(&self, values: &[f64]) -> Option<Measured> {
        let recorded = self.numbers.iter().zip(values).filter(|(_, value)| value.is_finite());
        let recorded = recorded.filter_map(|(number, value)| Some([(*number)?, value.to_bits()]));
        values[0].is_finite().then(|| Measured { ns: values[0] as u64, values: recorded.collect() })
    }
}

// SAFETY (every call below): the object is live until the drop, and the names and images that CUPTI
// is given live as long.
impl Profiler {
    pub(super) fn enable(
        cupti: &'static Cupti,
        setup: &Setup,
        context: *mut c_void,
        capacity: usize,
    ) -> Result<Self> {
        // SAFETY: see above.
        unsafe {
            let object = cupti
                .call(sys::Enable { ctx: context, ..Default::default() })?
                .pRangeProfilerObject;
            let mut profiler = Self { cupti, object, context, capacity, image: Vec::new() };
            let asked = sys::GetCounterDataSize {
                pRangeProfilerObject: object,
                pMetricNames: setup.metrics.pointers.as_ptr(),
                numMetrics: setup.numbers.len(),
                maxNumOfRanges: capacity,
                maxNumRangeTreeNodes: capacity as u32,
                ..Default::default()
            };
            profiler.image = vec![0; cupti.call(asked)?.counterDataSize];
            profiler.empty_image()?;
            cupti.call(sys::SetConfig {
                pRangeProfilerObject: object,
                configSize: setup.configuration.len(),
                pConfig: setup.configuration.as_ptr(),
                counterDataImageSize: profiler.image.len(),
                pCounterDataImage: profiler.image.as_mut_ptr(),
                range: sys::AUTO_RANGE,
                replayMode: sys::KERNEL_REPLAY,
                maxRangesPerPass: capacity,
                numNestingLevels: 1,
                minNestingLevel: 1,
                targetNestingLevel: 1,
                ..Default::default()
            })?;
            Ok(profiler)
        }
    }

    fn empty_image(&mut self) -> Result<()> {
        let asked = sys::InitializeImage {
            pRangeProfilerObject: self.object,
            counterDataSize: self.image.len(),
            pCounterData: self.image.as_mut_ptr(),
            ..Default::default()
        };
        // SAFETY: see above.
        unsafe { self.cupti.call(asked) }.map(drop)
    }

    pub(super) fn start(&mut self) -> Result<()> {
        // SAFETY: see above.
        unsafe {
            self.cupti.call(sys::Start { pRangeProfilerObject: self.object, ..Default::default() })
        }
        .map(drop)
    }

    /// The kernels that ran since the start, and whether the list is complete.
    pub(super) fn stop(&mut self, setup: &Setup) -> Result<(Vec<Measured>, bool)> {
        let (cupti, object, mut kernels) = (self.cupti, self.object, Vec::new());
        // SAFETY: see above. The image is CUPTI's own work, and whole.
        let is_whole = unsafe {
            cupti.call(sys::Stop { pRangeProfilerObject: object, ..Default::default() })?;
            let decoded = cupti
                .call(sys::DecodeData { pRangeProfilerObject: object, ..Default::default() })?;
            let info = cupti.call(sys::GetCounterDataInfo {
                pCounterDataImage: self.image.as_ptr(),
                counterDataImageSize: self.image.len(),
                ..Default::default()
            })?;
            for range in 0..info.numTotalRanges {
                kernels.extend(setup.measured(&setup.host.evaluate(
                    &self.image,
                    range,
                    &setup.metrics,
                )?));
            }
            (kernels.len(), decoded.numOfRangeDropped) == (info.numTotalRanges, 0)
        };
        self.empty_image().map(|()| (kernels, is_whole))
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        // SAFETY: the object is not used again.
        let _ = unsafe {
            self.cupti
                .call(sys::Disable { pRangeProfilerObject: self.object, ..Default::default() })
        };
    }
}
