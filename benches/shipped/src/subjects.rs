//! What `c/driver.c` calls in each library. `c/subjects.c` has the same.

/// A leaf of a few instructions, with a marker that may use its size `$n`.
macro_rules! subject {
    ($name:ident, $n:ident = $size:expr, { $($marker:tt)* }) => {
        // SAFETY: only the driver loads the library, and no other has these names.
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(x: u64) -> u64 {
            let $n: u64 = $size(x);
            $($marker)*
            x.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(17) ^ x
        }
    };
}

/// The example solver's.
pub fn solver_size(_: u64) -> u64 {
    90_000
}

/// From 1 to 1,024, and another at each call.
pub fn random_size(x: u64) -> u64 {
    1 + (x >> 54)
}
