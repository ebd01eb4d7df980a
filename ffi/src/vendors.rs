//! Hands the vendors' backends to this library's collector. Their entry points are exported with them.

use rangemark_collector::devices::{self, Launch};

#[used]
// SAFETY: the section holds functions that take no argument that they rely on.
#[unsafe(link_section = ".init_array")]
static REGISTER: extern "C" fn() = {
    extern "C" fn register() {
        rangemark_backends::register(join);
    }
    register
};

/// For a runtime that calls us before any marker: starts the collector. False if the process has
/// another library's, whose paths this one cannot see.
fn join() -> bool {
    let is_ours = std::ptr::eq(rangemark::__ffi::table(), &rangemark_collector::TABLE);
    if is_ours {
        Launch::prepare();
    } else {
        devices::complain(
            &"GPU work is not recorded: another collector came first; set RANGEMARK_LIBRARY",
        );
    }
    is_ours
}
