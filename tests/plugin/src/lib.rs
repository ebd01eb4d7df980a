//! The library `rusty`, or with the feature `second` the library `crabby`. Without `std` it is `slim`.

use rangemark::{Context, Domain};
use std::ffi::c_void;

macro_rules! library {
    ($name:ident, $variable:literal) => {
        static GPU_DOMAIN: Domain = Domain::new(stringify!($name), $variable);
        rangemark::export_c_toggles!(GPU_DOMAIN, $name);

        // SAFETY (both): the names have the library's own prefix.
        #[unsafe(export_name = concat!(stringify!($name), "_run"))]
        #[rangemark::instrument_gpu(name = stringify!($name), fields(bytes = 1))]
        extern "C" fn run(inner: extern "C" fn(*mut c_void), argument: *mut c_void) {
            inner(argument);
        }

        /// Calls `inner` on another thread, in this one's context, with no range of its own.
        #[unsafe(export_name = concat!(stringify!($name), "_queue"))]
        extern "C" fn queue(inner: extern "C" fn(usize), argument: usize) {
            let context = Context::current();
            let work = move || {
                let _inside = context.enter();
                inner(argument);
            };
            std::thread::spawn(work).join().unwrap();
        }
    };
}

#[cfg(not(feature = "std"))]
library!(slim, "SLIM_ROCTX");
#[cfg(all(feature = "std", not(feature = "second")))]
library!(rusty, "RUSTY_ROCTX");
#[cfg(feature = "second")]
library!(crabby, "CRABBY_ROCTX");
