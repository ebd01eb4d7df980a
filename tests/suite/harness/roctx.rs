//! Watching AMD's real libroctx64 from inside a subject, through its tracer callback.

use libloading::Library;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

/// Names the library to watch.
pub const WATCHED: &str = "SUITE_WATCHED";

static LIBRARY: OnceLock<Library> = OnceLock::new();

thread_local! {
    static IS_PROBING: Cell<bool> = const { Cell::new(false) };
}

#[repr(C)]
struct Call {
    message: *const c_char,
    id: u64,
}

/// Prints lines such as `roctx: push solve`.
extern "C" fn on_call(_domain: u32, operation: u32, call: &Call) -> c_int {
    // SAFETY: roctx passes the message of a mark, a push or a start.
    let message = || unsafe { CStr::from_ptr(call.message) }.to_bytes().escape_ascii();
    match operation {
        _ if IS_PROBING.get() => {}
        0 => println!("roctx: mark {}", message()),
        1 => println!("roctx: push {}", message()),
        2 => println!("roctx: pop"),
        3 => println!("roctx: start {}", message()),
        // The id is the union's first member.
        _ => println!("roctx: stop {}", call.id.max(call.message.addr() as u64)),
    }
    0
}

pub(super) fn watch_if_asked() {
    let Some(path) = std::env::var_os(WATCHED) else { return };
    // SAFETY: the library is AMD's, and the type is the function's signature.
    unsafe {
        let library = LIBRARY.get_or_init(|| Library::new(path).unwrap());
        type Register = extern "C" fn(extern "C" fn(u32, u32, &Call) -> c_int);
        library.get::<Register>("roctxRegisterTracerCallback").unwrap()(on_call);
    }
}

/// How many ranges roctx itself has open on this thread, if it is being watched.
pub fn depth() -> Option<c_int> {
    let library = LIBRARY.get()?;
    IS_PROBING.set(true);
    // SAFETY: the types are the functions' signatures.
    let depth = unsafe {
        let depth = library
            .get::<extern "C" fn(*const c_char) -> c_int>("roctxRangePushA")
            .unwrap()(c"probe".as_ptr());
        library.get::<extern "C" fn() -> c_int>("roctxRangePop").unwrap()();
        depth
    };
    IS_PROBING.set(false);
    Some(depth)
}
