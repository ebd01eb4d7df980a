//! The functions that compile and link, which are timed as calls of the runtime.

use super::kinds;
use super::layer::start_tracing;
use super::sys::{Dispatch, Handle, entry, next};
use rangemark_collector::devices::{Launch, Wait};
use std::ffi::c_void;

type Pointer = *mut c_void;

macro_rules! timed {
    ($($function:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {
        pub(super) fn intercept(table: &mut Dispatch) {$(
            table[entry::$function] = {
                unsafe extern "C" fn wrapper($($name: $type),*) -> $result {
                    let call = start_tracing().then(|| Wait::begin(Launch::here()));
                    // SAFETY: the arguments are the program's own.
                    let result = unsafe { next!($function($($name),*) -> $result) };
                    call.inspect(|call| call.end(&kinds::CALL, stringify!($function).as_bytes()));
                    result
                }
                wrapper as *const () as usize
            };
        )*}
    };
}

timed! {
    clBuildProgram(program: Handle, count: u32, devices: Pointer, options: Pointer, notify: Pointer, data: Pointer) -> i32;
    clCompileProgram(program: Handle, count: u32, devices: Pointer, options: Pointer, headers: u32,
        programs: Pointer, names: Pointer, notify: Pointer, data: Pointer) -> i32;
    clLinkProgram(context: Handle, count: u32, devices: Pointer, options: Pointer, inputs: u32,
        programs: Pointer, notify: Pointer, data: Pointer, error: Pointer) -> Handle;
}
