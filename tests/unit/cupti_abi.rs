use super::*;
use crate::c_header::assert_agrees;
use crate::fetched::fetched;

#[test]
fn the_headers_of_cuda_12_and_13_declare_what_we_do() {
    let constants = [
        ("CUPTI_ERROR_UNKNOWN", ERROR_UNKNOWN.into()),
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
    }
}
