//! The part of CUPTI's profiling ABI that we use, with the headers' own names for members.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;

pub(super) const ERROR_INVALID_PARAMETER: u32 = 1;
pub(super) const ERROR_MAX_LIMIT_REACHED: u32 = 12;
pub(super) const ERROR_INSUFFICIENT_PRIVILEGES: u32 = 35;
pub(super) const ERROR_MULTIPLE_SUBSCRIBERS: u32 = 39;
pub(super) const ERROR_VIRTUALIZED_PRIVILEGES: u32 = 40;
pub(super) const AUTO_RANGE: u32 = 1;
pub(super) const KERNEL_REPLAY: u32 = 2;
pub(super) const ERROR_UNKNOWN: u32 = 999;
/// By `CUpti_MetricType`.
pub(super) const METRIC_TYPES: [&str; 3] = ["counter", "ratio", "throughput"];
/// The end of the last member of `NVPW_MetricEvalRequest`, and its whole size.
pub(super) const REQUEST_SIZES: [usize; 2] = [12, 16];

pub(super) type GetResultString = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;

/// The parameters of one function.
pub(super) trait Call {
    const FUNCTION: &CStr;
    /// The end of the last member, which is not always the struct's size.
    const SIZE: usize;
}

/// Declares each struct, and for the tests what the C compiler has to confirm of it.
macro_rules! calls {
    ($($name:ident = $function:ident($c:ident) { $($member:ident: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Default)]
            pub(super) struct $name {
                pub(super) structSize: usize,
                pub(super) pPriv: *mut c_void,
                $(pub(super) $member: $type,)*
            }

            impl Call for $name {
                const FUNCTION: &CStr =
                    match CStr::from_bytes_with_nul(concat!(stringify!($function), "\0").as_bytes()) {
                        Ok(name) => name,
                        Err(_) => unreachable!(),
                    };
                const SIZE: usize = {
                    let ends = [16 $(, offset_of!($name, $member) + size_of::<$type>())*];
                    ends[ends.len() - 1]
                };
            }
        )*

        #[cfg(test)]
        pub(super) const CALL_FACTS: &[(&str, u64)] = &[$(
            (concat!(stringify!($c), "_STRUCT_SIZE"), $name::SIZE as u64),
            (concat!("sizeof(", stringify!($function), "((", stringify!($c), " *)0))"), 4),
            $(
                (concat!("offsetof(", stringify!($c), ", ", stringify!($member), ")"), offset_of!($name, $member) as u64),
                (concat!("sizeof(((", stringify!($c), " *)0)->", stringify!($member), ")"), size_of::<$type>() as u64),
            )*
        )*];
    };
}

calls! {
    Initialize = cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params) {
        profilerType: u32,
        pChipName: *const c_char,
        pCounterAvailabilityImage: *const u8,
        pHostObject: *mut c_void,
    }
    GetAvailability = cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params) {
        ctx: *mut c_void,
        counterAvailabilityImageSize: usize,
        pCounterAvailabilityImage: *mut u8,
    }
    Deinitialize = cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params) {
        pHostObject: *mut c_void,
    }
    GetSupportedChips = cuptiProfilerHostGetSupportedChips(CUpti_Profiler_Host_GetSupportedChips_Params) {
        numChips: usize,
        ppChipNames: *const *const c_char,
    }
    GetBaseMetrics = cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params) {
        pHostObject: *mut c_void,
        metricType: u32,
        ppMetricNames: *const *const c_char,
        numMetrics: usize,
    }
    GetSubMetrics = cuptiProfilerHostGetSubMetrics(CUpti_Profiler_Host_GetSubMetrics_Params) {
        pHostObject: *mut c_void,
        metricType: u32,
        pMetricName: *const c_char,
        numOfSubmetrics: usize,
        ppSubMetrics: *const *const c_char,
    }
    GetMetricProperties = cuptiProfilerHostGetMetricProperties(CUpti_Profiler_Host_GetMetricProperties_Params) {
        pHostObject: *mut c_void,
        pMetricName: *const c_char,
        pDescription: *const c_char,
        pHwUnit: *const c_char,
        pDimUnit: *const c_char,
        metricType: u32,
    }
    EvaluateToGpuValues = cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params) {
        pHostObject: *mut c_void,
        pCounterDataImage: *const u8,
        counterDataImageSize: usize,
        rangeIndex: usize,
        ppMetricNames: *const *const c_char,
        numMetrics: usize,
        pMetricValues: *mut f64,
    }
    ConfigAddMetrics = cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params) {
        pHostObject: *mut c_void,
        ppMetricNames: *const *const c_char,
        numMetrics: usize,
    }
    GetConfigImageSize = cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params) {
        pHostObject: *mut c_void,
        configImageSize: usize,
    }
    GetConfigImage = cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params) {
        pHostObject: *mut c_void,
        configImageSize: usize,
        pConfigImage: *mut u8,
    }
    GetNumOfPasses = cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params) {
        configImageSize: usize,
        pConfigImage: *mut u8,
        numOfPasses: usize,
    }
    InitializeProfiler = cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params) {}
    GetDeviceChip = cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params) {
        deviceIndex: usize,
        pChipName: *const c_char,
    }
    Enable = cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params) {
        ctx: *mut c_void,
        pRangeProfilerObject: *mut c_void,
    }
    Disable = cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params) {
        pRangeProfilerObject: *mut c_void,
    }
    GetCounterDataSize = cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params) {
        pRangeProfilerObject: *mut c_void,
        pMetricNames: *const *const c_char,
        numMetrics: usize,
        maxNumOfRanges: usize,
        maxNumRangeTreeNodes: u32,
        counterDataSize: usize,
    }
    InitializeImage = cuptiRangeProfilerCounterDataImageInitialize(CUpti_RangeProfiler_CounterDataImage_Initialize_Params) {
        pRangeProfilerObject: *mut c_void,
        counterDataSize: usize,
        pCounterData: *mut u8,
    }
    SetConfig = cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params) {
        pRangeProfilerObject: *mut c_void,
        configSize: usize,
        pConfig: *const u8,
        counterDataImageSize: usize,
        pCounterDataImage: *mut u8,
        range: u32,
        replayMode: u32,
        maxRangesPerPass: usize,
        numNestingLevels: u16,
        minNestingLevel: u16,
        passIndex: usize,
        targetNestingLevel: u16,
    }
    Start = cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params) {
        pRangeProfilerObject: *mut c_void,
    }
    Stop = cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params) {
        pRangeProfilerObject: *mut c_void,
        passIndex: usize,
        targetNestingLevel: usize,
        isAllPassSubmitted: u8,
    }
    DecodeData = cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params) {
        pRangeProfilerObject: *mut c_void,
        numOfRangeDropped: usize,
    }
    GetCounterDataInfo = cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params) {
        pCounterDataImage: *const u8,
        counterDataImageSize: usize,
        numTotalRanges: usize,
    }
    InitializePerf = NVPW_InitializeHost(NVPW_InitializeHost_Params) {}
    GetChipName = NVPW_CounterData_GetChipName(NVPW_CounterData_GetChipName_Params) {
        pCounterDataImage: *const u8,
        counterDataImageSize: usize,
        pChipName: *const c_char,
    }
    GetNumRanges = NVPW_CounterData_GetNumRanges(NVPW_CounterData_GetNumRanges_Params) {
        pCounterDataImage: *const u8,
        numRanges: usize,
    }
    GetRangeDescriptions = NVPW_CounterData_GetRangeDescriptions(NVPW_CounterData_GetRangeDescriptions_Params) {
        pCounterDataImage: *const u8,
        rangeIndex: usize,
        numDescriptions: usize,
        ppDescriptions: *const *const c_char,
    }
    EvaluatorScratchSize = NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize(NVPW_CUDA_MetricsEvaluator_CalculateScratchBufferSize_Params) {
        pChipName: *const c_char,
        pCounterAvailabilityImage: *const u8,
        scratchBufferSize: usize,
    }
    InitializeEvaluator = NVPW_CUDA_MetricsEvaluator_Initialize(NVPW_CUDA_MetricsEvaluator_Initialize_Params) {
        pScratchBuffer: *mut u8,
        scratchBufferSize: usize,
        pChipName: *const c_char,
        pCounterAvailabilityImage: *const u8,
        pCounterDataImage: *const u8,
        counterDataImageSize: usize,
        pMetricsEvaluator: *mut c_void,
    }
    MakeRequest = NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest(NVPW_MetricsEvaluator_ConvertMetricNameToMetricEvalRequest_Params) {
        pMetricsEvaluator: *mut c_void,
        pMetricName: *const c_char,
        pMetricEvalRequest: *mut c_void,
        metricEvalRequestStructSize: usize,
    }
    GetRawDependencies = NVPW_MetricsEvaluator_GetMetricRawDependencies(NVPW_MetricsEvaluator_GetMetricRawDependencies_Params) {
        pMetricsEvaluator: *mut c_void,
        pMetricEvalRequests: *mut c_void,
        numMetricEvalRequests: usize,
        metricEvalRequestStructSize: usize,
        metricEvalRequestStrideSize: usize,
        ppRawDependencies: *const *const c_char,
        numRawDependencies: usize,
        ppOptionalRawDependencies: *const *const c_char,
        numOptionalRawDependencies: usize,
    }
}

#[cfg(test)]
#[path = "../../../../tests/unit/cupti_abi.rs"]
mod tests;
