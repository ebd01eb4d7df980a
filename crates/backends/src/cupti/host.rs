//! CUPTI's host API for one chip: its metrics, their passes, and their values in an image.

use super::driver::chip_of;
use super::library::{Cupti, Names, code_of, texts};
use super::sys;
use crate::catalogue;
use crate::search::text;
use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use std::ffi::{CString, c_void};
use std::ptr;

pub(super) struct Properties {
    pub(super) description: String,
    pub(super) hardware_unit: String,
    pub(super) unit: String,
}

pub(super) struct Host<'a> {
    cupti: &'a Cupti,
    chip: CString,
    /// The device's counters, or nothing.
    availability: Vec<u8>,
    object: *mut c_void,
    /// The base metrics, each with its index into [`sys::METRIC_TYPES`].
    pub(super) bases: IndexMap<String, usize>,
}

// SAFETY (every call below): the object is live until the drop, names and buffers outlive the call,
// and what CUPTI gives back is null, or C strings that it owns.
impl<'a> Host<'a> {
    /// With the device's own list of counters, by which CUPTI knows a chip that is newer than itself.
    /// A null context is the calling thread's.
    pub(super) fn of_device(cupti: &'a Cupti, device: usize, context: *mut c_void) -> Result<Self> {
        let chip = chip_of(cupti, device)?;
        let ask = |image: Option<&mut Vec<u8>>| {
            let asked = sys::GetAvailability {
                ctx: context,
                counterAvailabilityImageSize: image.as_ref().map_or(0, |image| image.len()),
                pCounterAvailabilityImage: image
                    .map_or(ptr::null_mut(), |image| image.as_mut_ptr()),
                ..Default::default()
            };
            // SAFETY: see above.
            unsafe { cupti.call(asked) }.map(|given| given.counterAvailabilityImageSize)
        };
        let mut image = vec![0; ask(None).unwrap_or(0)];
        // CUPTI may refuse the list of counters, as while another profiler has the device.
        match !image.is_empty() && ask(Some(&mut image)).is_ok() {
            true => Self::open(cupti, &chip, image),
            false => Self::new(cupti, &chip),
        }
    }

    pub(super) fn new(cupti: &'a Cupti, chip: &str) -> Result<Self> {
        // SAFETY: see above.
        let chips = unsafe {
            let given = cupti.call(sys::GetSupportedChips::default()).map_err(|error| {
                if code_of(&error) != Some(sys::ERROR_UNKNOWN) {
                    return error;
                }
                error.context(
                    "from 13.2 on CUPTI needs NVIDIA's driver; without one, use CUPTI 13.0 or 12.9",
                )
            })?;
            texts(given.ppChipNames, given.numChips)
        };
        ensure!(
            chips.iter().any(|known| known == chip),
            "this CUPTI does not know the chip {chip}, only: {}",
            chips.join(", ")
        );
        Self::open(cupti, chip, Vec::new())
    }

    fn open(cupti: &'a Cupti, chip: &str, availability: Vec<u8>) -> Result<Self> {
        let chip = CString::new(chip)?;
        let image = availability.first().map_or(ptr::null(), |_| availability.as_ptr());
        // SAFETY: see above.
        let given = unsafe {
            cupti.call(sys::Initialize {
                pChipName: chip.as_ptr(),
                pCounterAvailabilityImage: image,
                ..Default::default()
            })
        }?;
        let mut host =
            Self { cupti, chip, availability, object: given.pHostObject, bases: IndexMap::new() };
        host.bases = host.read_bases()?;
        Ok(host)
    }

    fn read_bases(&self) -> Result<IndexMap<String, usize>> {
        let mut all = IndexMap::new();
        for kind in 0..sys::METRIC_TYPES.len() as u32 {
            let asked = sys::GetBaseMetrics {
                pHostObject: self.object,
                metricType: kind,
                ..Default::default()
            };
            // SAFETY: see above.
            let names = unsafe {
                self.cupti.call(asked).map(|given| texts(given.ppMetricNames, given.numMetrics))
            }?;
            all.extend(names.into_iter().map(|name| (name, kind as usize)));
        }
        Ok(all)
    }

    /// Endings such as `.sum`.
    pub(super) fn submetrics(&self, base: &str) -> Result<Vec<String>> {
        let name = CString::new(format!("{base}{}", self.usual_ending(base)))?;
        let asked = sys::GetSubMetrics {
            pHostObject: self.object,
            metricType: self.bases[base] as u32,
            pMetricName: name.as_ptr(),
            ..Default::default()
        };
        // SAFETY: see above.
        unsafe {
            self.cupti.call(asked).map(|given| texts(given.ppSubMetrics, given.numOfSubmetrics))
        }
    }

    pub(super) fn properties(&self, metric: &str) -> Result<Properties> {
        let name = CString::new(metric)?;
        let asked = sys::GetMetricProperties {
            pHostObject: self.object,
            pMetricName: name.as_ptr(),
            ..Default::default()
        };
        // SAFETY: see above.
        unsafe {
            let given = self.cupti.call(asked)?;
            let [description, hardware_unit, unit] =
                [given.pDescription, given.pHwUnit, given.pDimUnit].map(|part| text(part));
            Ok(Properties { description, hardware_unit, unit })
        }
    }

    /// A name's base metric and its ending, as CUPTI spells them. The error suggests another.
    pub(super) fn split(&self, written: &str) -> Result<(String, String)> {
        let (name, bases) =
            (written.strip_prefix("cupti:").unwrap_or(written), || self.bases.keys());
        // A base metric may have dots of its own, but none after its double underscore.
        let unit_end = name.find("__").unwrap_or(0);
        let (base, ending) =
            name.split_at(name[unit_end..].find('.').map_or(name.len(), |dot| unit_end + dot));
        let Some(base) = bases().find(|known| known.eq_ignore_ascii_case(base)) else {
            return Err(catalogue::unknown(
                "counter",
                name,
                bases().map(|known| format!("{known}{ending}")),
            ));
        };
        let (endings, ending) = (self.submetrics(base)?, ending.to_lowercase());
        if !ending.is_empty() && !endings.contains(&ending) {
            return Err(catalogue::unknown(
                "counter",
                name,
                endings.iter().map(|known| format!("{base}{known}")),
            ));
        }
        Ok((base.clone(), ending))
    }

    /// The name of a metric that can be collected.
    pub(super) fn metric(&self, written: &str) -> Result<String> {
        match self.split(written)? {
            (base, ending) if ending.is_empty() => {
                bail!("{base} needs an ending, as in {base}{}", self.usual_ending(&base))
            }
            (base, ending) => Ok(base + &ending),
        }
    }

    /// CUDA 12 answers no question about a metric that has no ending.
    pub(super) fn usual_ending(&self, base: &str) -> &'static str {
        [".sum", ".pct", ".avg.pct_of_peak_sustained_elapsed"][self.bases[base]]
    }

    /// The configuration that collects `metrics`, and how many passes it has.
    pub(super) fn configure(&self, metrics: &[String]) -> Result<(Vec<u8>, usize)> {
        // Metrics cannot be taken out of an object again.
        let (own, names) = (
            Self::open(self.cupti, self.chip.to_str()?, self.availability.clone())?,
            Names::new(metrics)?,
        );
        let (cupti, object) = (self.cupti, own.object);
        // SAFETY: see above.
        unsafe {
            cupti.call(sys::ConfigAddMetrics {
                pHostObject: object,
                ppMetricNames: names.pointers.as_ptr(),
                numMetrics: metrics.len(),
                ..Default::default()
            })?;
            let size = cupti
                .call(sys::GetConfigImageSize { pHostObject: object, ..Default::default() })?
                .configImageSize;
            let mut image = vec![0; size];
            cupti.call(sys::GetConfigImage {
                pHostObject: object,
                configImageSize: size,
                pConfigImage: image.as_mut_ptr(),
                ..Default::default()
            })?;
            let passes = cupti.call(sys::GetNumOfPasses {
                configImageSize: size,
                pConfigImage: image.as_mut_ptr(),
                ..Default::default()
            })?;
            Ok((image, passes.numOfPasses))
        }
    }

    /// The metrics of one range. A metric that was not collected is NaN.
    ///
    /// # Safety
    /// The image is whole, or the process may crash.
    pub(super) unsafe fn evaluate(
        &self,
        image: &[u8],
        range: usize,
        metrics: &Names,
    ) -> Result<Vec<f64>> {
        let mut values = vec![f64::NAN; metrics.pointers.len()];
        let asked = sys::EvaluateToGpuValues {
            pHostObject: self.object,
            pCounterDataImage: image.as_ptr(),
            counterDataImageSize: image.len(),
            rangeIndex: range,
            ppMetricNames: metrics.pointers.as_ptr(),
            numMetrics: values.len(),
            pMetricValues: values.as_mut_ptr(),
            ..Default::default()
        };
        // SAFETY: see above, and the caller's promise.
        unsafe { self.cupti.call(asked) }.map(|_| values)
    }

    /// The raw counters behind a metric. NVIDIA names them by number.
    pub(super) fn inputs(&self, metric: &str) -> Result<Vec<String>> {
        let (cupti, chip, name) = (self.cupti, self.chip.as_ptr(), CString::new(metric)?);
        let (mut request, [size, stride]) = ([0u64; 2], sys::REQUEST_SIZES);
        let image = self.availability.first().map_or(ptr::null(), |_| self.availability.as_ptr());
        let request = ptr::from_mut(&mut request).cast();
        // SAFETY: see above. The evaluator lives in the scratch buffer.
        unsafe {
            cupti.call(sys::InitializePerf::default())?;
            let bytes = cupti
                .call(sys::EvaluatorScratchSize {
                    pChipName: chip,
                    pCounterAvailabilityImage: image,
                    ..Default::default()
                })?
                .scratchBufferSize;
            let mut scratch = vec![0; bytes];
            let evaluator = cupti
                .call(sys::InitializeEvaluator {
                    pScratchBuffer: scratch.as_mut_ptr(),
                    scratchBufferSize: bytes,
                    pChipName: chip,
                    pCounterAvailabilityImage: image,
                    ..Default::default()
                })?
                .pMetricsEvaluator;
            cupti.call(sys::MakeRequest {
                pMetricsEvaluator: evaluator,
                pMetricName: name.as_ptr(),
                pMetricEvalRequest: request,
                metricEvalRequestStructSize: size,
                ..Default::default()
            })?;
            let ask = |first, count| {
                cupti.call(sys::GetRawDependencies {
                    pMetricsEvaluator: evaluator,
                    pMetricEvalRequests: request,
                    numMetricEvalRequests: 1,
                    metricEvalRequestStructSize: size,
                    metricEvalRequestStrideSize: stride,
                    ppRawDependencies: first,
                    numRawDependencies: count,
                    ..Default::default()
                })
            };
            let mut names = vec![ptr::null(); ask(ptr::null(), 0)?.numRawDependencies];
            ask(names.as_mut_ptr(), names.len())?;
            Ok(texts(names.as_ptr(), names.len()))
        }
    }
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        // SAFETY: the object is not used again.
        let _ = unsafe {
            self.cupti.call(sys::Deinitialize { pHostObject: self.object, ..Default::default() })
        };
    }
}
