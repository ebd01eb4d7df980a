//! The part of CUPTI's callback and activity ABI that we use, and of the driver's.
//!
//! Each release has its own struct for a kind of record, and all of them start alike.

use std::ffi::{c_char, c_int, c_void};

abi! {
    const DOMAIN_DRIVER: u32 = 1 as CUPTI_CB_DOMAIN_DRIVER_API;
    const DOMAIN_RESOURCE: u32 = 3 as CUPTI_CB_DOMAIN_RESOURCE;
    const DOMAIN_STATE: u32 = 6 as CUPTI_CB_DOMAIN_STATE;
    const CONTEXT_DESTROY_STARTING: u32 = 2 as CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING;
    const FATAL_ERROR: u32 = 1 as CUPTI_CBID_STATE_FATAL_ERROR;
    const API_ENTER: u32 = 0 as CUPTI_API_ENTER;
    const KIND_MEMCPY: u32 = 1 as CUPTI_ACTIVITY_KIND_MEMCPY;
    const KIND_MEMSET: u32 = 2 as CUPTI_ACTIVITY_KIND_MEMSET;
    const KIND_KERNEL: u32 = 10 as CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    const KIND_PEER_COPY: u32 = 22 as CUPTI_ACTIVITY_KIND_MEMCPY2;
    const FLUSH_FORCED: u32 = 1 as CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    const HOST_TO_DEVICE: u8 = 1 as CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    const DEVICE_TO_HOST: u8 = 2 as CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    const HOST_TO_ARRAY: u8 = 3 as CUPTI_ACTIVITY_MEMCPY_KIND_HTOA;
    const ARRAY_TO_HOST: u8 = 4 as CUPTI_ACTIVITY_MEMCPY_KIND_ATOH;
    const HOST_TO_HOST: u8 = 9 as CUPTI_ACTIVITY_MEMCPY_KIND_HTOH;
    const MULTIPROCESSOR_COUNT: c_int = 16 as CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
    const CLOCK_KHZ: c_int = 13 as CU_DEVICE_ATTRIBUTE_CLOCK_RATE;
    const MEMORY_CLOCK_KHZ: c_int = 36 as CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE;
    const MEMORY_BUS_BITS: c_int = 37 as CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH;
    const COMPUTE_MAJOR: c_int = 75 as CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    const COMPUTE_MINOR: c_int = 76 as CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;

    struct CallbackData as CUpti_CallbackData whole {
        callbackSite: u32,
        functionName: *const c_char,
        functionParams: *const c_void,
        functionReturnValue: *const u32,
        symbolName: *const c_char,
        context: *mut c_void,
        contextUid: u32,
        correlationData: *mut u64,
        correlationId: u32,
    }
    struct ResourceData as CUpti_ResourceData {
        context: *mut c_void,
    }
    struct Kernel as KERNEL_RECORD {
        kind: u32,
        cacheConfig: u8,
        sharedMemoryConfig: u8,
        registersPerThread: u16,
        partitionedGlobalCacheRequested: u32,
        partitionedGlobalCacheExecuted: u32,
        start: u64,
        end: u64,
        completed: u64,
        deviceId: u32,
        contextId: u32,
        streamId: u32,
        gridX: u32,
        gridY: u32,
        gridZ: u32,
        blockX: u32,
        blockY: u32,
        blockZ: u32,
        staticSharedMemory: u32,
        dynamicSharedMemory: u32,
        localMemoryPerThread: u32,
        localMemoryTotal: u32,
        correlationId: u32,
        gridId: u64,
        name: *const c_char,
    }
    struct Memcpy as CUpti_ActivityMemcpy6 {
        kind: u32,
        copyKind: u8,
        bytes: u64,
        start: u64,
        end: u64,
        deviceId: u32,
        contextId: u32,
        streamId: u32,
        correlationId: u32,
    }
    struct CountedMemcpy as CUpti_ActivityMemcpy6 whole {
        kind: u32,
        bytes: u64,
        start: u64,
        end: u64,
        deviceId: u32,
        contextId: u32,
        streamId: u32,
        correlationId: u32,
        runtimeCorrelationId: u32,
        reserved0: u64,
        graphNodeId: u64,
        graphId: u32,
        channelID: u32,
        channelType: u32,
        copyCount: u64,
    }
    struct PeerCopy as CUpti_ActivityMemcpyPtoP4 {
        kind: u32,
        bytes: u64,
        start: u64,
        end: u64,
        deviceId: u32,
        contextId: u32,
        streamId: u32,
        srcDeviceId: u32,
        srcContextId: u32,
        dstDeviceId: u32,
        dstContextId: u32,
        correlationId: u32,
    }
    struct Memset as CUpti_ActivityMemset4 {
        kind: u32,
        bytes: u64,
        start: u64,
        end: u64,
        deviceId: u32,
        contextId: u32,
        streamId: u32,
        correlationId: u32,
    }
}

pub(super) type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
pub(super) type BufferRequested = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
pub(super) type BufferCompleted = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

functions!(Tracing {
    cuptiSubscribe(*mut *mut c_void, Callback, *mut c_void) -> u32;
    cuptiUnsubscribe(*mut c_void) -> u32;
    cuptiEnableCallback(u32, *mut c_void, u32, u32) -> u32;
    cuptiGetCallbackName(u32, u32, *mut *const c_char) -> u32;
    cuptiGetVersion(*mut u32) -> u32;
    cuptiGetTimestamp(*mut u64) -> u32;
    cuptiActivityRegisterCallbacks(BufferRequested, BufferCompleted) -> u32;
    cuptiActivityEnable(u32) -> u32;
    cuptiActivityDisable(u32) -> u32;
    cuptiActivityGetNextRecord(*mut u8, usize, *mut *const u32) -> u32;
    cuptiActivityGetNumDroppedRecords(*mut c_void, u32, *mut usize) -> u32;
    cuptiActivityFlushAll(u32) -> u32;
});

functions!(Cuda {
    cuInit(u32) -> u32;
    cuGetErrorString(u32, *mut *const c_char) -> u32;
    cuDriverGetVersion(*mut u32) -> u32;
    cuDeviceGetCount(*mut c_int) -> u32;
    cuDeviceGetName(*mut c_char, c_int, c_int) -> u32;
    cuDeviceGetAttribute(*mut c_int, c_int, c_int) -> u32;
    cuDeviceGetUuid_v2(*mut [u8; 16], c_int) -> u32;
    cuDevicePrimaryCtxRetain(*mut *mut c_void, c_int) -> u32;
    cuCtxGetDevice(*mut c_int) -> u32;
});
