//! Running a test's closure as a process of its own, and reading what it left.

pub mod bytes;
mod programs;
mod report;
pub mod roctx;
mod shell;
mod subject;
mod work;
mod workshop;

pub use programs::{
    can_unshare, cargo, clean, double, golden, installed, plugin, program, released_library, text,
};
pub use report::{Report, Row, holds, written};
pub use shell::Shell;
pub use subject::{Outcome, Subject, subject};
pub use support::{fetched, repository, skip};
pub use work::{block_on, poll_once, sleep_ms, steps, touch_pages, yield_once};
pub use workshop::{STRICT, Workshop};
