use super::*;
use support::assert_agrees;

const HEADERS: &str = "rocprofiler-sdk/rocprofiler.h rocprofiler-sdk/registration.h";

/// The SDK is in no registry, so this needs the `include` folder of a ROCm or of its source.
#[test]
#[ignore = "set ROCM6_INCLUDE and ROCM7_INCLUDE"]
fn the_headers_of_rocm_6_and_7_declare_what_we_do() {
    for (variable, own) in [("ROCM6_INCLUDE", rocm6::FACTS), ("ROCM7_INCLUDE", rocm7::FACTS)] {
        let include = std::path::PathBuf::from(std::env::var_os(variable).unwrap());
        let as_hsa =
            own.iter().map(|(text, value)| (text.replace("_hip_api_", "_hsa_api_"), *value));
        let facts =
            [FACTS, own].concat().into_iter().map(|(text, value)| (text.replace("r#", ""), value));
        let facts: Vec<_> = facts.chain(as_hsa).collect();
        let facts: Vec<_> = facts.iter().map(|(text, value)| (&**text, *value)).collect();
        assert_agrees(&include, HEADERS, &facts);
    }
}
