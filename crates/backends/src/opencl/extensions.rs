//! Extensions' functions, which a program takes by name and then calls past every layer.
//!
//! For functions that enqueue work the program gets a wrapper: Intel's unified shared memory, which SYCL copies with,
//! and command buffers.

use super::NAME;
use super::commands::{self, Command, enqueue};
use super::layer::start_tracing;
use super::sys::{Dispatch, Handle, entry, next};
use crate::search::bytes;
use rangemark_collector::devices;
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::*};

type Pointer = *mut c_void;

/// Each driver has its own function of a name, and so gets its own wrapper.
const DRIVERS: usize = 4;

/// Each function with its parameters before the wait list, its queue or null, whether it blocks, and what it is.
macro_rules! wrappers {
    ($($function:ident($($name:ident: $type:ty),*) on $queue:expr $(, if $blocks:ident)? => $command:expr;)*) => {
        fn wrapper_of(name: &str, function: usize) -> Option<usize> {
            $(if name == stringify!($function) {
                static REAL: [AtomicUsize; DRIVERS] = [const { AtomicUsize::new(0) }; DRIVERS];
                unsafe extern "C" fn wrapper<const DRIVER: usize>($($name: $type,)* count: u32, list: *const Handle, event: *mut Handle) -> i32 {
                    // SAFETY: the type is the header's, and the arguments are the program's own.
                    unsafe {
                        let real: unsafe extern "C" fn($($type,)* u32, *const Handle, *mut Handle) -> i32 =
                            std::mem::transmute(REAL[DRIVER].load(Acquire));
                        let call = |event| real($($name,)* count, list, event);
                        enqueue((stringify!($function), $queue, false $(|| $blocks != 0)?), event, call, || $command)
                    }
                }
                let takes = |real: &AtomicUsize| real.compare_exchange(0, function, AcqRel, Acquire).err().is_none_or(|its| its == function);
                return Some([wrapper::<0>, wrapper::<1>, wrapper::<2>, wrapper::<3>][REAL.iter().position(takes)?] as usize);
            })*
            None
        }
    };
}

wrappers! {
    clEnqueueMemcpyINTEL(queue: Handle, blocks: u32, to: Pointer, from: Pointer, size: usize)
        on queue, if blocks => commands::usm_copy(size);
    clEnqueueMemFillINTEL(queue: Handle, to: Pointer, pattern: Pointer, pattern_size: usize, size: usize)
        on queue => commands::fill(size);
    clEnqueueMemsetINTEL(queue: Handle, to: Pointer, byte: i32, size: usize) on queue => commands::fill(size);
    clEnqueueMigrateMemINTEL(queue: Handle, memory: Pointer, size: usize, flags: u64)
        on queue => commands::migration(size);
    clEnqueueCommandBufferKHR(queue_count: u32, queues: Pointer, buffer: Handle)
        on std::ptr::null_mut() => Command::Other(&super::kinds::KERNEL, "(command buffer)", 0);
}

/// # Safety
/// `name` is null or a C string.
unsafe fn wrapped(name: *const c_char, function: Pointer) -> Pointer {
    const WORK: [&str; 5] = ["Mem", "CommandBuffer", "Kernel", "Copy", "Fill"];
    // SAFETY: the caller's promise.
    let name = String::from_utf8_lossy(unsafe { bytes(name) });
    let launches = name.starts_with("clEnqueue") && WORK.iter().any(|word| name.contains(word));
    if !launches || name.contains("Advise") || function.is_null() || !start_tracing() {
        return function;
    }
    wrapper_of(&name, function as usize).map_or_else(
        || {
            let reason = format!("the program took OpenCL's {name}, whose commands no layer sees");
            devices::leaves_out(&format!("{NAME} extensions"), &reason);
            function
        },
        |wrapper| wrapper as Pointer,
    )
}

unsafe extern "C" fn of_any_platform(name: *const c_char) -> Pointer {
    // SAFETY: the program's own argument.
    unsafe { wrapped(name, next!(clGetExtensionFunctionAddress(name) -> Pointer)) }
}

unsafe extern "C" fn of_platform(platform: Handle, name: *const c_char) -> Pointer {
    // SAFETY: the program's own arguments.
    unsafe {
        wrapped(name, next!(clGetExtensionFunctionAddressForPlatform(platform, name) -> Pointer))
    }
}

pub(super) fn intercept(table: &mut Dispatch) {
    table[entry::clGetExtensionFunctionAddress] = of_any_platform as *const () as usize;
    table[entry::clGetExtensionFunctionAddressForPlatform] = of_platform as *const () as usize;
}
