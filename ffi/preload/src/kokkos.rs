//! Kokkos's tool interface: its regions, sections, parallel loops, fences and deep copies, as ranges.
//!
//! The signatures are those of `Kokkos_Profiling_C_Interface.h`.

use crate::domain::{self, Domain};
use rangemark_abi::field::Field;
use rangemark_sys::boundary::{bytes, guarded};
use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

/// `Kokkos_Profiling_SpaceHandle`: the name of a memory space.
#[repr(C)]
pub struct Space([u8; 64]);

impl Space {
    fn name(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// Kokkos before 3.7 finds its tool by another variable, of which later releases warn.
#[used]
// SAFETY: the section holds functions that take no argument that they rely on.
#[unsafe(link_section = ".init_array")]
static TELL_AN_OLD_KOKKOS: extern "C" fn() = {
    extern "C" fn tell() {
        // SAFETY: the names are C strings, and a preloaded library starts before any thread.
        unsafe {
            let has = |name: &std::ffi::CStr| {
                let is_defined = !libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()).is_null();
                libc::dlerror();
                is_defined
            };
            let tool = libc::getenv(c"KOKKOS_TOOLS_LIBS".as_ptr());
            // `Kokkos::initialize` takes `InitializationSettings` since 3.7.
            if !tool.is_null()
                && has(c"_ZN6Kokkos10initializeERiPPc")
                && !has(c"_ZN6Kokkos10initializeERKNS_22InitializationSettingsE")
            {
                libc::setenv(c"KOKKOS_PROFILE_LIBRARY".as_ptr(), tool, 0);
            }
        }
    }
    tell
};

/// By default a tool makes Kokkos wait for the device around each loop, which would change the program.
// SAFETY (every `no_mangle` here): these are the names that Kokkos looks for in its tool.
#[unsafe(no_mangle)]
pub extern "C" fn kokkosp_request_tool_settings(
    count: u32,
    requires_global_fencing: Option<&mut bool>,
) {
    requires_global_fencing.filter(|_| count > 0).into_iter().for_each(|setting| *setting = false);
}

macro_rules! spans {
    ($($begin:ident $end:ident $kind:literal;)*) => {$(
        /// Begins a range, and gives Kokkos its token to keep.
        ///
        /// # Safety
        /// `name` is null or a C string, and `id` may be written.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $begin(name: *const c_char, _device: u32, id: *mut u64) {
            // SAFETY: the caller's promise.
            unsafe { id.write(guarded(|| Domain::kokkos().begin(bytes(name), &[Field::new("kind", $kind)]))) }
        }

        /// Ends the range that has this token.
        #[unsafe(no_mangle)]
        pub extern "C" fn $end(id: u64) {
            domain::end(id);
        }
    )*};
}

spans! {
    kokkosp_begin_parallel_for kokkosp_end_parallel_for "parallel_for";
    kokkosp_begin_parallel_reduce kokkosp_end_parallel_reduce "parallel_reduce";
    kokkosp_begin_parallel_scan kokkosp_end_parallel_scan "parallel_scan";
    kokkosp_begin_fence kokkosp_end_fence "fence";
}

/// Begins a region.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: the caller's promise.
    guarded(|| Domain::kokkos().push(unsafe { bytes(name) }, &[]));
}

/// Ends the innermost region.
#[unsafe(no_mangle)]
pub extern "C" fn kokkosp_pop_profile_region() {
    guarded(|| Domain::kokkos().pop());
}

/// Begins a range that is named by the two memory spaces. The views' labels are fields.
///
/// # Safety
/// Both labels are null or C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kokkosp_begin_deep_copy(
    to_space: Space,
    to: *const c_char,
    _to_data: *const c_void,
    from_space: Space,
    from: *const c_char,
    _from_data: *const c_void,
    size: u64,
) {
    // SAFETY: the caller's promise.
    let [to, from] =
        [to, from].map(|label| rangemark_abi::field::Text::new(unsafe { bytes(label) }));
    guarded(|| {
        let name = [b"deep_copy ", from_space.name(), b" to ", to_space.name()].concat();
        Domain::kokkos().push(
            &name,
            &[Field::new("bytes", &size), Field::new("from", &from), Field::new("to", &to)],
        );
    });
}

/// Ends the deep copy's range.
#[unsafe(no_mangle)]
pub extern "C" fn kokkosp_end_deep_copy() {
    kokkosp_pop_profile_region();
}

/// Marks an instant.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kokkosp_profile_event(name: *const c_char) {
    // SAFETY: the caller's promise.
    guarded(|| Domain::kokkos().mark(unsafe { bytes(name) }, &[]));
}

/// Each section's name, and its handle while it runs. Its id is its place plus 1, and a free place has none.
static SECTIONS: Mutex<Vec<Option<Section>>> = Mutex::new(Vec::new());

type Section = (Arc<[u8]>, u64);

/// The lock is never held around a call of the collector.
fn with_section<R>(id: u32, change: impl FnOnce(&mut Option<Section>) -> Option<R>) -> Option<R> {
    change(SECTIONS.lock().ok()?.get_mut(id.checked_sub(1)? as usize)?)
}

/// Names a section, which may be started and stopped many times.
///
/// # Safety
/// `name` is null or a C string, and `id` may be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kokkosp_create_profile_section(name: *const c_char, id: *mut u32) {
    // SAFETY: the caller's promise.
    let name = unsafe { bytes(name) };
    let add = || {
        let mut all = SECTIONS.lock().ok()?;
        let place =
            all.iter().rposition(Option::is_none).unwrap_or_else(|| (all.len(), all.push(None)).0);
        all[place] = Some((name.into(), 0));
        u32::try_from(place + 1).ok()
    };
    // SAFETY: the caller's promise.
    unsafe { id.write(guarded(add).unwrap_or(0)) }
}

/// Starts a section, unless it is running.
#[unsafe(no_mangle)]
pub extern "C" fn kokkosp_start_profile_section(id: u32) {
    guarded(|| {
        let (name, _) =
            with_section(id, |section| section.clone().filter(|(_, handle)| *handle == 0))?;
        let handle = Domain::kokkos().start(&name, &[]);
        with_section(id, |section| section.replace((name, handle))).map(drop)
    });
}

/// Stops a section.
#[unsafe(no_mangle)]
pub extern "C" fn kokkosp_stop_profile_section(id: u32) {
    guarded(|| {
        with_section(id, |section| Some(std::mem::take(&mut section.as_mut()?.1))).map(domain::stop)
    });
}

/// Stops a section, and frees its id.
#[unsafe(no_mangle)]
pub extern "C" fn kokkosp_destroy_profile_section(id: u32) {
    kokkosp_stop_profile_section(id);
    guarded(|| with_section(id, Option::take).map(drop));
}
