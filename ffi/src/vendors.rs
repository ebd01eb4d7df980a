//! Hands the vendors' backends to this library's collector. Their entry points are exported with them.

use rangemark_collector::devices::{self, Launch};

// The priority puts it before the constructor that may start the collector.
#[used]
// SAFETY: the section holds functions that take no argument that they rely on.
#[unsafe(link_section = ".init_array.00100")]
static REGISTER: extern "C" fn() = {
    extern "C" fn register() {
        crate::heap::guard_forks();
        rangemark_backends::register(join);
    }
    register
};

/// For a runtime that calls us before any marker: starts the collector. False if the process has
/// another library's, whose paths this one cannot see.
fn join() -> bool {
    let is_ours = rangemark::__ffi::collector()
        .is_some_and(|table| std::ptr::eq(table, &rangemark_collector::TABLE));
    if is_ours {
        Launch::prepare();
    } else {
        devices::complain(
            &"GPU work is not recorded: another collector came first; set RANGEMARK_LIBRARY",
        );
    }
    is_ours
}
