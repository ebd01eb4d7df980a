use super::*;
use support::assert_agrees;
use support::fetched;

#[test]
fn the_headers_of_cuda_12_and_13_declare_what_we_do() {
    let constants = [
        ("CUPTI_ERROR_INVALID_PARAMETER", ERROR_INVALID_PARAMETER.into()),
        ("CUPTI_ERROR_UNKNOWN", ERROR_UNKNOWN.into()),
        ("CUPTI_ERROR_MAX_LIMIT_REACHED", ERROR_MAX_LIMIT_REACHED.into()),
        ("CUPTI_ERROR_INSUFFICIENT_PRIVILEGES", ERROR_INSUFFICIENT_PRIVILEGES.into()),
        ("CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED", ERROR_MULTIPLE_SUBSCRIBERS.into()),
        (
            "CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES",
            ERROR_VIRTUALIZED_PRIVILEGES.into(),
        ),
        ("CUPTI_AutoRange", AUTO_RANGE.into()),
        ("CUPTI_KernelReplay", KERNEL_REPLAY.into()),
        ("CUPTI_METRIC_TYPE_RATIO", 1),
        ("CUPTI_METRIC_TYPE__COUNT", METRIC_TYPES.len() as u64),
        ("CUPTI_PROFILER_TYPE_RANGE_PROFILER", 0),
        ("NVPW_MetricEvalRequest_STRUCT_SIZE", REQUEST_SIZES[0] as u64),
        ("sizeof(NVPW_MetricEvalRequest)", REQUEST_SIZES[1] as u64),
    ];
    let headers = "cupti.h cupti_target.h cupti_profiler_target.h cupti_profiler_host.h \
                   cupti_range_profiler.h nvperf_host.h nvperf_target.h nvperf_cuda_host.h";
    for release in ["12", "13"] {
        let Some(include) = fetched(&format!("cupti/{release}/include")) else { return };
        assert_agrees(&include, headers, &[CALL_FACTS, &constants].concat());
        let kernel =
            if release == "12" { "CUpti_ActivityKernel9" } else { "CUpti_ActivityKernel10" };
        let facts = crate::cupti::tracing_sys::FACTS.iter();
        let facts: Vec<_> =
            facts.map(|(text, value)| (text.replace("KERNEL_RECORD", kernel), *value)).collect();
        assert_agrees(
            &include,
            headers,
            &Vec::from_iter(facts.iter().map(|(text, value)| (&**text, *value))),
        );
    }
}
