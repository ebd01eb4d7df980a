//! CUPTI's range profiler, started and stopped around one launch at a time.
//!
//! That makes kernels run one by one, and ties each one's metrics to its launch with no guessing.

use super::driver::chip_of;
use super::host::Host;
use super::library::{Cupti, Names};
use super::{NAME, metrics, sys};
use anyhow::{Result, ensure};
use rangemark_collector::devices::{self, Journal};
use std::ffi::c_void;

/// The profiler of one context.
pub(super) struct Session {
    cupti: &'static Cupti,
    host: Host<'static>,
    object: *mut c_void,
    pub(super) device: usize,
    metrics: Names,
    /// For each metric, the number of its name in the recording if it is to be there.
    numbers: Vec<Option<u64>>,
    configuration: Vec<u8>,
    image: Vec<u8>,
}

// SAFETY: CUPTI's objects belong to no thread, and a session is used under a lock.
unsafe impl Send for Session {}

pub(super) struct Measured {
    pub(super) ns: u64,
    pub(super) values: Vec<[u64; 2]>,
}

// SAFETY (every call below): the object is live until the drop, and the names and images that CUPTI
// is given live as long as the session.
impl Session {
    /// None if no metric that was asked for exists.
    pub(super) fn open(
        cupti: &'static Cupti,
        context: *mut c_void,
        device: usize,
        journal: &Journal,
    ) -> Result<Option<Self>> {
        let host = Host::new(cupti, &chip_of(cupti, device)?)?;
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
        let metrics = Names::new(&inputs)?;
        // SAFETY: see above.
        let enabled = unsafe { cupti.call(sys::Enable { ctx: context, ..Default::default() }) }?;
        let mut session = Self {
            cupti,
            host,
            object: enabled.pRangeProfilerObject,
            device,
            metrics,
            numbers: inputs.iter().map(|input| numbers.get(input).copied()).collect(),
            configuration,
            image: Vec::new(),
        };
        let asked = sys::GetCounterDataSize {
            pRangeProfilerObject: session.object,
            pMetricNames: session.metrics.pointers.as_ptr(),
            numMetrics: inputs.len(),
            maxNumOfRanges: 1,
            maxNumRangeTreeNodes: 1,
            ..Default::default()
        };
        // SAFETY: see above.
        session.image = vec![0; unsafe { cupti.call(asked) }?.counterDataSize];
        Ok(Some(session))
    }

    pub(super) fn start(&mut self) -> Result<()> {
        let (object, size, image) = (self.object, self.image.len(), self.image.as_mut_ptr());
        // SAFETY: see above.
        unsafe {
            self.cupti.call(sys::InitializeImage {
                pRangeProfilerObject: object,
                counterDataSize: size,
                pCounterData: image,
                ..Default::default()
            })?;
            self.cupti.call(sys::SetConfig {
                pRangeProfilerObject: object,
                configSize: self.configuration.len(),
                pConfig: self.configuration.as_ptr(),
                counterDataImageSize: size,
                pCounterDataImage: image,
                range: sys::AUTO_RANGE,
                replayMode: sys::KERNEL_REPLAY,
                maxRangesPerPass: 1,
                numNestingLevels: 1,
                minNestingLevel: 1,
                targetNestingLevel: 1,
                ..Default::default()
            })?;
            self.cupti
                .call(sys::Start { pRangeProfilerObject: object, ..Default::default() })
                .map(drop)
        }
    }

    /// None unless exactly one kernel was measured.
    pub(super) fn stop(&mut self) -> Result<Option<Measured>> {
        let (cupti, object) = (self.cupti, self.object);
        // SAFETY: see above. The image is CUPTI's own work, and whole.
        let values = unsafe {
            cupti.call(sys::Stop { pRangeProfilerObject: object, ..Default::default() })?;
            let decoded = cupti
                .call(sys::DecodeData { pRangeProfilerObject: object, ..Default::default() })?;
            let info = cupti.call(sys::GetCounterDataInfo {
                pCounterDataImage: self.image.as_ptr(),
                counterDataImageSize: self.image.len(),
                ..Default::default()
            })?;
            if (info.numTotalRanges, decoded.numOfRangeDropped) != (1, 0) {
                return Ok(None);
            }
            self.host.evaluate(&self.image, 0, &self.metrics)?
        };
        let recorded = self.numbers.iter().zip(&values).filter(|(_, value)| value.is_finite());
        let recorded = recorded.filter_map(|(number, value)| Some([(*number)?, value.to_bits()]));
        Ok(values[0]
            .is_finite()
            .then(|| Measured { ns: values[0] as u64, values: recorded.collect() }))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: the object is not used again.
        let _ = unsafe {
            self.cupti
                .call(sys::Disable { pRangeProfilerObject: self.object, ..Default::default() })
        };
    }
}
