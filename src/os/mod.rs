//! The operating system, used as a guest in someone else's process.
//!
//! Apart from `heap`, `library`, `quantity` and `descriptor::Reopened`, nothing here uses the heap,
//! so it may run inside an allocator.

pub(crate) mod boundary;
pub(crate) mod claim;
pub(crate) mod descriptor;
pub(crate) mod env;
pub(crate) mod errno;
pub(crate) mod heap;
pub(crate) mod library;
pub(crate) mod list;
pub(crate) mod lock;
pub(crate) mod memory;
pub(crate) mod message;
pub(crate) mod quantity;
pub(crate) mod signals;
pub(crate) mod text;
pub(crate) mod time;
