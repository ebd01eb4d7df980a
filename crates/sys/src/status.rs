//! The line in `/proc/PID/stat`.

/// The field with this number in proc(5), from the third on.
pub fn field(status: &[u8], number: usize) -> Option<&str> {
    // The second field is the program's name, in parentheses, and may hold any byte.
    let after_name = status.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_ascii_whitespace().nth(number - 3)
}

pub const STATE: usize = 3;
pub const THREADS: usize = 20;
pub const START_TIME: usize = 22;
pub const MEMORY_SIZE: usize = 23;
pub const CODE_START: usize = 26;
pub const ENVIRONMENT_START: usize = 50;
pub const ENVIRONMENT_END: usize = 51;
