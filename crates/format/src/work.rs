//! How a recording describes a runtime's kinds of work.
//!
//! A kind's text is words with a space between them: its [`Class`], its own name, and the names of
//! the details that its records end with.

/// What a kind of work counts as in a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Class {
    /// Code that ran on a device.
    #[default]
    Kernel,
    /// A kernel that a library timed itself. Its runtime's clock may be the process's own.
    OwnKernel,
    /// Bytes that were moved.
    Copy,
    /// Other time that a device spent on memory, such as a fill or a map.
    Memory,
    /// A change of a device's scratch memory. It belongs to no range.
    Scratch,
    /// A call of the runtime, on the host. It belongs to no range.
    Call,
    /// A call in which the host waited for a device. It starts when its launch says.
    Wait,
    /// A call in which the host exchanged data with other ranks, or waited for them. It starts as a `Wait` does.
    Exchange,
}

impl Class {
    const WORDS: [(Self, &str); 8] = [
        (Self::Kernel, "kernel"),
        (Self::OwnKernel, "own_kernel"),
        (Self::Copy, "copy"),
        (Self::Memory, "memory"),
        (Self::Scratch, "scratch"),
        (Self::Call, "call"),
        (Self::Wait, "wait"),
        (Self::Exchange, "exchange"),
    ];

    /// The word that stands for the class.
    pub fn word(self) -> &'static str {
        Self::WORDS[self as usize].1
    }

    /// None for a word that a later release has added.
    pub fn from_word(word: &str) -> Option<Self> {
        Self::WORDS.into_iter().find(|(_, known)| *known == word).map(|(class, _)| class)
    }
}

/// The details of a kernel that exports have a place for. The grid is in threads, and
/// `private_bytes` is for each thread. A runtime gives those that it has.
pub const KERNEL_DETAILS: [&str; 13] = [
    "grid_x",
    "grid_y",
    "grid_z",
    "block_x",
    "block_y",
    "block_z",
    "shared_bytes",
    "private_bytes",
    "dispatch_id",
    "kernel_id",
    "vector_registers",
    "accumulation_registers",
    "scalar_registers",
];
/// The details of a copy: the numbers of two devices, and how many copies a batch has.
pub const COPY_DETAILS: [&str; 3] = ["source", "destination", "count"];
/// The details of a change of scratch memory.
pub const SCRATCH_DETAILS: [&str; 1] = ["flags"];
/// The details of a call or a wait: rocprofiler-sdk's number for the interface that it belongs to.
pub const CALL_DETAILS: [&str; 1] = ["rocprofiler_api"];
