use super::*;
use crate::unit::{c_header::assert_agrees, fetched::fetched};
use core::mem::offset_of;

#[test]
fn our_declarations_match_nvidias_header() {
    let Some(include) = fetched("nvtx-headers/include") else { return };
    let facts = [
        ("NVTX_VERSION", VERSION.into()),
        ("NVTX_ETID_CALLBACKS", EXPORT_CALLBACKS as usize),
        ("NVTX_ETID_VERSIONINFO", EXPORT_VERSION_INFO as usize),
        ("NVTX_CB_MODULE_CORE2", MODULE_CORE2),
        ("NVTX_CBID_CORE_SIZE", MODULE_SIZES[0]),
        ("NVTX_CBID_CUDA_SIZE", MODULE_SIZES[1]),
        ("NVTX_CBID_OPENCL_SIZE", MODULE_SIZES[2]),
        ("NVTX_CBID_CUDART_SIZE", MODULE_SIZES[3]),
        ("NVTX_CBID_CORE2_SIZE", MODULE_SIZES[4]),
        ("NVTX_CBID_SYNC_SIZE", MODULE_SIZES[5]),
        ("NVTX_CBID_CORE2_DomainMarkEx", DOMAIN_MARK),
        ("NVTX_CBID_CORE2_DomainRangeStartEx", DOMAIN_RANGE_START),
        ("NVTX_CBID_CORE2_DomainRangeEnd", DOMAIN_RANGE_END),
        ("NVTX_CBID_CORE2_DomainRangePushEx", DOMAIN_RANGE_PUSH),
        ("NVTX_CBID_CORE2_DomainRangePop", DOMAIN_RANGE_POP),
        ("NVTX_CBID_CORE2_DomainRegisterStringA", DOMAIN_REGISTER_STRING),
        ("NVTX_CBID_CORE2_DomainCreateA", DOMAIN_CREATE),
        ("NVTX_COLOR_ARGB", COLOR_ARGB as usize),
        ("NVTX_MESSAGE_TYPE_ASCII", MESSAGE_ASCII as usize),
        ("NVTX_MESSAGE_TYPE_REGISTERED", MESSAGE_REGISTERED as usize),
        ("NVTX_PAYLOAD_TYPE_UNSIGNED_INT64", PAYLOAD_UNSIGNED as usize),
        ("NVTX_PAYLOAD_TYPE_INT64", PAYLOAD_SIGNED as usize),
        ("NVTX_PAYLOAD_TYPE_DOUBLE", PAYLOAD_DOUBLE as usize),
        ("sizeof(nvtxEventAttributes_t)", size_of::<EventAttributes>()),
        ("offsetof(nvtxEventAttributes_t, size)", offset_of!(EventAttributes, size)),
        ("offsetof(nvtxEventAttributes_t, category)", offset_of!(EventAttributes, category)),
        ("offsetof(nvtxEventAttributes_t, colorType)", offset_of!(EventAttributes, color_type)),
        ("offsetof(nvtxEventAttributes_t, color)", offset_of!(EventAttributes, color)),
        ("offsetof(nvtxEventAttributes_t, payloadType)", offset_of!(EventAttributes, payload_type)),
        ("offsetof(nvtxEventAttributes_t, payload)", offset_of!(EventAttributes, payload)),
        ("offsetof(nvtxEventAttributes_t, messageType)", offset_of!(EventAttributes, message_type)),
        ("offsetof(nvtxEventAttributes_t, message)", offset_of!(EventAttributes, message)),
        ("sizeof(NvtxExportTableCallbacks)", size_of::<Callbacks>()),
        (
            "offsetof(NvtxExportTableCallbacks, GetModuleFunctionTable)",
            offset_of!(Callbacks, module_table),
        ),
        ("sizeof(NvtxExportTableVersionInfo)", size_of::<VersionInfo>()),
        ("offsetof(NvtxExportTableVersionInfo, version)", offset_of!(VersionInfo, version)),
        (
            "offsetof(NvtxExportTableVersionInfo, SetInjectionNvtxVersion)",
            offset_of!(VersionInfo, set_injection_version),
        ),
    ];
    assert_agrees(&include, "nvtx3/nvToolsExt.h", &facts.map(|(name, value)| (name, value as u64)));
}
