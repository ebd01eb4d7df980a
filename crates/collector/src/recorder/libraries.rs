//! Which GPU libraries the process has loaded. Where a library's work is not traced, a range's time on
//! the host says nothing of how fast its work ran, and the report has to know.
//!
//! This module reads the kernel's list of mappings, which takes neither the loader's lock nor the heap.

use rangemark_sys::descriptor;

/// How each library's file is named, what the report calls it, and whether `--gpu` traces its work.
const LIBRARIES: [(&[u8], &str, bool); 5] = [
    (b"/libcuda.so", "CUDA", true),
    (b"/libamdhip64", "HIP", true),
    (b"/libOpenCL", "OpenCL", true),
    (b"/libvulkan", "Vulkan", false),
    (b"/libze_loader", "Level Zero", false),
];
/// More than the longest file name above, so that a name which is split between two reads is found.
const OVERLAP: usize = 16;

/// The names of the loaded libraries whose work is not traced.
#[inline(never)]
pub(super) fn untraced(wants_gpu: bool) -> impl Iterator<Item = &'static str> {
    let (mut is_loaded, mut text) = ([false; LIBRARIES.len()], [0u8; 512]);
    if let Ok(maps) = descriptor::open(c"/proc/self/maps", libc::O_RDONLY) {
        loop {
            let room = &mut text[OVERLAP..];
            // SAFETY: the read stays within the buffer. As a system call it is no cancellation point.
            let count =
                unsafe { libc::syscall(libc::SYS_read, maps, room.as_mut_ptr(), room.len()) };
            let Ok(count @ 1..) = usize::try_from(count) else { break };
            let read = &text[..OVERLAP + count];
            for start in (0..read.len()).filter(|&start| read[start] == b'/') {
                for (is_loaded, (file, ..)) in is_loaded.iter_mut().zip(LIBRARIES) {
                    *is_loaded |= read[start..].starts_with(file);
                }
            }
            text.copy_within(count..count + OVERLAP, 0);
        }
        // SAFETY: the descriptor was opened just now.
        unsafe { descriptor::close(maps) };
    }
    let loaded = LIBRARIES.iter().zip(is_loaded).filter(|(_, is_loaded)| *is_loaded);
    loaded
        .filter(move |((.., is_traceable), _)| !(wants_gpu && *is_traceable))
        .map(|(its, _)| its.1)
}
