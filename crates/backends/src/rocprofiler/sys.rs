//! The part of rocprofiler-sdk's ABI that we use. Its ids are structs of one `u64`.
//!
//! ROCm 7 put a third word into the correlation id of calls, and dropped a kind of record that came
//! before scratch memory. Each of its modules has what differs.

use std::ffi::{c_char, c_int, c_void};

pub(super) type Status = u32;

abi! {
    const HSA_NOT_LOADED: Status = 22 as ROCPROFILER_STATUS_ERROR_HSA_NOT_LOADED;
    const CONTEXT_ERROR: Status = 9 as ROCPROFILER_STATUS_ERROR_CONTEXT_ERROR;
    const FINALIZED: Status = 21 as ROCPROFILER_STATUS_ERROR_FINALIZED;
    const OUT_OF_RESOURCES: Status = 29 as ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES;
    const EXCEEDS_HW_LIMIT: Status = 38 as ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT;
    const HSA_CORE_API: u32 = 1 as ROCPROFILER_BUFFER_TRACING_HSA_CORE_API;
    const HSA_AMD_EXT_API: u32 = 2 as ROCPROFILER_BUFFER_TRACING_HSA_AMD_EXT_API;
    const HIP_RUNTIME_API: u32 = 5 as ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API;
    const MEMORY_COPY: u32 = 10 as ROCPROFILER_BUFFER_TRACING_MEMORY_COPY;
    const KERNEL_DISPATCH: u32 = 11 as ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH;
    const REQUEST_HSA_CORE: u32 = 1 as ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_HSA_CORE_API;
    const REQUEST_HSA_AMD_EXT: u32 = 2 as ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_HSA_AMD_EXT_API;
    const REQUEST_HIP: u32 = 5 as ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_HIP_RUNTIME_API;
    const REQUEST_COPY: u32 = 10 as ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_MEMORY_COPY;
    const REQUEST_DISPATCH: u32 = 11 as ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH;
    const CODE_OBJECT: u32 = 10 as ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT;
    const KERNEL_SYMBOL: u32 = 2 as ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER;
    const PHASE_LOAD: u32 = 1 as ROCPROFILER_CALLBACK_PHASE_LOAD;
    const CATEGORY_TRACING: u32 = 1 as ROCPROFILER_BUFFER_CATEGORY_TRACING;
    const LOSSLESS: u32 = 2 as ROCPROFILER_BUFFER_POLICY_LOSSLESS;
    const AGENT_VERSION: u32 = 1 as ROCPROFILER_AGENT_INFO_VERSION_0;
    const AGENT_GPU: u32 = 2 as ROCPROFILER_AGENT_TYPE_GPU;
    const COUNTER_INFO_VERSION: u32 = 1 as ROCPROFILER_COUNTER_INFO_VERSION_0;
    const HOST_TO_HOST: u32 = 1 as ROCPROFILER_MEMORY_COPY_HOST_TO_HOST;
    const HOST_TO_DEVICE: u32 = 2 as ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE;
    const DEVICE_TO_HOST: u32 = 3 as ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST;

    struct ConfigureResult as rocprofiler_tool_configure_result_t whole {
        size: usize,
        initialize: extern "C" fn(*const c_void, *mut c_void) -> c_int,
        finalize: extern "C" fn(*mut c_void),
        tool_data: usize,
    }
    struct Header as rocprofiler_record_header_t whole {
        category: u32,
        kind: u32,
        payload: *const c_void,
    }
    struct DispatchInfo as rocprofiler_kernel_dispatch_info_t whole {
        size: u64,
        agent_id: u64,
        queue_id: u64,
        kernel_id: u64,
        dispatch_id: u64,
        private_segment_size: u32,
        group_segment_size: u32,
        workgroup_size: [u32; 3],
        grid_size: [u32; 3],
        reserved_padding: [u8; 56],
    }
    struct Dispatch as rocprofiler_buffer_tracing_kernel_dispatch_record_t {
        size: u64,
        kind: u32,
        operation: u32,
        correlation_id: [u64; 2],
        thread_id: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        dispatch_info: DispatchInfo,
    }
    struct Copied as rocprofiler_buffer_tracing_memory_copy_record_t {
        size: u64,
        kind: u32,
        operation: u32,
        correlation_id: [u64; 2],
        thread_id: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        dst_agent_id: u64,
        src_agent_id: u64,
        bytes: u64,
    }
    struct Symbol as rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t {
        size: u64,
        kernel_id: u64,
        code_object_id: u64,
        kernel_name: *const c_char,
        kernel_object: u64,
        kernarg_segment_size: u32,
        kernarg_segment_alignment: u32,
        group_segment_size: u32,
        private_segment_size: u32,
        sgpr_count: u32,
        arch_vgpr_count: u32,
        accum_vgpr_count: u32,
    }
    struct Counting as rocprofiler_dispatch_counting_service_data_t whole {
        size: u64,
        correlation_id: [u64; 2],
        start_timestamp: u64,
        end_timestamp: u64,
        dispatch_info: DispatchInfo,
    }
    #[derive(Default)]
    struct CounterRecord as rocprofiler_record_counter_t whole {
        id: u64,
        counter_value: f64,
        dispatch_id: u64,
        user_data: u64,
        agent_id: u64,
    }
    #[derive(Default)]
    struct CounterInfo as rocprofiler_counter_info_v0_t {
        id: u64,
        name: *const c_char,
        description: *const c_char,
        block: *const c_char,
        expression: *const c_char,
    }
    struct Dimension as rocprofiler_record_dimension_info_t whole {
        name: *const c_char,
        instance_size: usize,
        id: u64,
    }
    struct Agent as rocprofiler_agent_v0_t {
        size: u64,
        id: u64,
        r#type: u32,
        cpu_cores_count: u32,
        simd_count: u32,
        mem_banks_count: u32,
        caches_count: u32,
        io_links_count: u32,
        cpu_core_id_base: u32,
        simd_id_base: u32,
        max_waves_per_simd: u32,
        lds_size_in_kb: u32,
        gds_size_in_kb: u32,
        num_gws: u32,
        wave_front_size: u32,
        num_xcc: u32,
        cu_count: u32,
        array_count: u32,
        num_shader_banks: u32,
        simd_arrays_per_engine: u32,
        cu_per_simd_array: u32,
        simd_per_cu: u32,
        max_slots_scratch_cu: u32,
        gfx_target_version: u32,
        vendor_id: u16,
        device_id: u16,
        location_id: u32,
        domain: u32,
        drm_render_minor: u32,
        num_sdma_engines: u32,
        num_sdma_xgmi_engines: u32,
        num_sdma_queues_per_engine: u32,
        num_cp_queues: u32,
        max_engine_clk_ccompute: u32,
        max_engine_clk_fcompute: u32,
        sdma_fw_version: u32,
        fw_version: u32,
        capability: u32,
        cu_per_engine: u32,
        max_waves_per_cu: u32,
        family_id: u32,
        workgroup_max_size: u32,
        grid_max_size: u32,
        local_mem_size: u64,
        hive_id: u64,
        gpu_id: u64,
        workgroup_max_dim: [u32; 3],
        grid_max_dim: [u32; 3],
        mem_banks: *const c_void,
        caches: *const c_void,
        io_links: *const c_void,
        name: *const c_char,
        vendor_name: *const c_char,
        product_name: *const c_char,
        model_name: *const c_char,
        node_id: u32,
        logical_node_id: u32,
        logical_node_type_id: u32,
        runtime_visibility: u32,
    }
}

macro_rules! release {
    ($module:ident, $words:literal, $scratch:literal) => {
        pub(super) mod $module {
            use std::ffi::c_void;

            abi! {
                const SCRATCH_MEMORY: u32 = $scratch as ROCPROFILER_BUFFER_TRACING_SCRATCH_MEMORY;

                struct Call as rocprofiler_buffer_tracing_hip_api_record_t {
                    size: u64,
                    kind: u32,
                    operation: u32,
                    correlation_id: [u64; $words],
                    start_timestamp: u64,
                    end_timestamp: u64,
                    thread_id: u64,
                }
                struct Scratch as rocprofiler_buffer_tracing_scratch_memory_record_t {
                    size: u64,
                    kind: u32,
                    operation: u32,
                    correlation_id: [u64; $words],
                    agent_id: u64,
                    queue_id: u64,
                    thread_id: u64,
                    start_timestamp: u64,
                    end_timestamp: u64,
                    flags: u32,
                }
                struct Callback as rocprofiler_callback_tracing_record_t whole {
                    context_id: u64,
                    thread_id: u64,
                    correlation_id: [u64; $words],
                    kind: u32,
                    operation: u32,
                    phase: u32,
                    payload: *const c_void,
                }
            }
        }
    };
}

release!(rocm6, 2, 13);
release!(rocm7, 3, 12);

type OnBuffer = unsafe extern "C" fn(u64, u64, *const *const Header, usize, *mut c_void, u64);
type OnRequest = unsafe extern "C" fn(u64, u64, u32, u32, u64, *mut u64, *mut c_void) -> c_int;
type OnDispatch = unsafe extern "C" fn(Counting, *mut u64, *mut u64, *mut c_void);
type OnCounters = unsafe extern "C" fn(Counting, *const CounterRecord, usize, u64, *mut c_void);
pub(super) type SetConfig = unsafe extern "C" fn(u64, u64) -> Status;
type OnDeviceStart = unsafe extern "C" fn(u64, u64, SetConfig, *mut c_void);
/// Takes what was asked about, an array, and our pointer.
pub(super) type OnList<A, T> = unsafe extern "C" fn(A, *const T, usize, *mut c_void) -> Status;
/// `rocprofiler_create_counter_config`, which is `rocprofiler_create_profile_config` in 6.4.
pub(super) type CreateConfig = unsafe extern "C" fn(u64, *const u64, usize, *mut u64) -> Status;

functions!(Api {
    rocprofiler_get_status_string(Status) -> *const c_char;
    rocprofiler_get_timestamp(*mut u64) -> Status;
    rocprofiler_query_available_agents(u32, OnList<u32, *const Agent>, usize, *mut c_void) -> Status;
    rocprofiler_create_context(*mut u64) -> Status;
    rocprofiler_start_context(u64) -> Status;
    rocprofiler_create_buffer(u64, usize, usize, u32, OnBuffer, *mut c_void, *mut u64) -> Status;
    rocprofiler_flush_buffer(u64) -> Status;
    rocprofiler_configure_buffer_tracing_service(u64, u32, *const u32, usize, u64) -> Status;
    rocprofiler_configure_callback_tracing_service(u64, u32, *const u32, usize, *const c_void, *mut c_void) -> Status;
    rocprofiler_configure_external_correlation_id_request_service(u64, *const u32, usize, OnRequest, *mut c_void) -> Status;
    rocprofiler_query_buffer_tracing_kind_operation_name(u32, u32, *mut *const c_char, *mut u64) -> Status;
    rocprofiler_iterate_agent_supported_counters(u64, OnList<u64, u64>, *mut c_void) -> Status;
    rocprofiler_query_counter_info(u64, u32, *mut CounterInfo) -> Status;
    rocprofiler_iterate_counter_dimensions(u64, OnList<u64, Dimension>, *mut c_void) -> Status;
    rocprofiler_query_record_counter_id(u64, *mut u64) -> Status;
    rocprofiler_query_record_dimension_position(u64, u64, *mut usize) -> Status;
    rocprofiler_configure_callback_dispatch_counting_service(u64, OnDispatch, *mut c_void, OnCounters, *mut c_void) -> Status;
    rocprofiler_configure_device_counting_service(u64, u64, u64, OnDeviceStart, *mut c_void) -> Status;
    rocprofiler_sample_device_counting_service(u64, u64, u32, *mut CounterRecord, *mut usize) -> Status;
});

#[cfg(test)]
#[path = "../../../../tests/unit/rocprofiler_abi.rs"]
mod tests;
