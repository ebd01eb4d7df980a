//! The operating system, used as a guest in someone else's process.
//!
//! Apart from `heap`, `library`, `quantity`, the copies in `env` and `descriptor::Reopened`, nothing here uses the heap,
//! so it may run inside an allocator.

#![allow(missing_docs, reason = "most items are thin wrappers, named after what they wrap")]

pub mod boundary;
pub mod claim;
pub mod descriptor;
pub mod env;
pub mod errno;
pub mod float;
pub mod heap;
pub mod host;
pub mod hub;
pub mod library;
pub mod list;
pub mod lock;
pub mod memory;
pub mod message;
pub mod quantity;
pub mod reentrancy;
pub mod signals;
pub mod stack;
pub mod status;
pub mod text;
pub mod thread_exit;
pub mod time;
