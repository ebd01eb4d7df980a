use super::*;
use support::{assert_agrees, rocprofiler_layouts};

const HEADERS: &str = "rocprofiler-sdk/rocprofiler.h rocprofiler-sdk/registration.h";

#[test]
fn what_we_declare_is_in_the_table_of_the_sdks_layouts() {
    for (release, own) in [(6, rocm6::FACTS), (7, rocm7::FACTS)] {
        let table = rocprofiler_layouts(release);
        let as_hsa =
            own.iter().map(|(text, value)| (text.replace("_hip_api_", "_hsa_api_"), *value));
        let facts =
            [FACTS, own].concat().into_iter().map(|(text, value)| (text.replace("r#", ""), value));
        for (text, value) in facts.chain(as_hsa) {
            assert_eq!(
                table.get(text.trim_end_matches(" /* whole */")),
                Some(&value),
                "{release}: {text}"
            );
        }
    }
}

/// The SDK is in no registry, so this needs the `include` folder of a ROCm or of its source.
#[test]
#[ignore = "set ROCM6_INCLUDE and ROCM7_INCLUDE"]
fn the_table_is_what_the_headers_of_rocm_6_and_7_declare() {
    for release in [6, 7] {
        let include = std::env::var_os(format!("ROCM{release}_INCLUDE")).unwrap();
        let table = rocprofiler_layouts(release);
        assert_agrees(
            include.as_ref(),
            HEADERS,
            &Vec::from_iter(table.iter().map(|(text, value)| (&**text, *value))),
        );
    }
}
