//! What a marker does on its thread, from the C table's entry points to the outputs.

mod aggregate;
mod coroutines;
mod edges;
mod entry_points;
mod exchanges;
mod fast_path;
mod header;
mod lifecycle;
mod mail;
mod pool;
mod ranges;
mod sites;
mod slots;
mod spans;
mod stack;
mod started;
mod thread;
mod windows;

pub use entry_points::TABLE;
