use super::*;
use core::mem::offset_of;
use support::assert_agrees;

#[test]
fn our_declarations_match_the_kernels_header() {
    let facts = [
        ("PERF_TYPE_HARDWARE", TYPE_HARDWARE.into()),
        ("PERF_TYPE_SOFTWARE", TYPE_SOFTWARE.into()),
        ("PERF_COUNT_SW_DUMMY", SW_DUMMY),
        ("offsetof(struct perf_event_mmap_page, lock)", offset_of!(UserPage, lock) as u64),
        ("offsetof(struct perf_event_mmap_page, index)", offset_of!(UserPage, index) as u64),
        ("offsetof(struct perf_event_mmap_page, offset)", offset_of!(UserPage, offset) as u64),
        (
            "offsetof(struct perf_event_mmap_page, time_running)",
            offset_of!(UserPage, time_running) as u64,
        ),
        (
            "offsetof(struct perf_event_mmap_page, capabilities)",
            offset_of!(UserPage, capabilities) as u64,
        ),
        (
            "offsetof(struct perf_event_mmap_page, pmc_width)",
            offset_of!(UserPage, counter_width) as u64,
        ),
        ("PERF_COUNT_HW_CPU_CYCLES", HW_CPU_CYCLES),
        ("PERF_COUNT_HW_INSTRUCTIONS", HW_INSTRUCTIONS),
        ("PERF_COUNT_HW_CACHE_MISSES", HW_CACHE_MISSES),
        ("PERF_COUNT_HW_BRANCH_MISSES", HW_BRANCH_MISSES),
        ("PERF_FORMAT_TOTAL_TIME_ENABLED", FORMAT_TOTAL_TIME_ENABLED),
        ("PERF_FORMAT_TOTAL_TIME_RUNNING", FORMAT_TOTAL_TIME_RUNNING),
        ("PERF_FORMAT_GROUP", FORMAT_GROUP),
        ("PERF_FLAG_FD_CLOEXEC", FLAG_FD_CLOEXEC),
        ("PERF_EVENT_IOC_ENABLE", IOC_ENABLE as _),
        ("PERF_EVENT_IOC_ID", IOC_ID as _),
        ("PERF_ATTR_SIZE_VER0", size_of::<Attributes>() as u64),
        ("offsetof(struct perf_event_attr, size)", offset_of!(Attributes, size) as u64),
        ("offsetof(struct perf_event_attr, config)", offset_of!(Attributes, config) as u64),
        (
            "offsetof(struct perf_event_attr, read_format)",
            offset_of!(Attributes, read_format) as u64,
        ),
        (
            "offsetof(struct perf_event_attr, wakeup_events)",
            offset_of!(Attributes, flags) as u64 + 8,
        ),
    ];
    assert_agrees("/usr/include".as_ref(), "linux/perf_event.h", &facts);
}
