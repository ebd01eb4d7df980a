//! The page by which a window's guests learn of its end.
//!
//! A guest is a child that was forked during the window, or a worker that was invited. It has no thread
//! of ours, so each of its markers looks here.

use core::ffi::c_int;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64, Ordering::*};
use rangemark_abi::window::Invitation;
use rangemark_sys::errno::Errno;
use rangemark_sys::text::StackText;
use rangemark_sys::{descriptor, host, memory, time};

#[repr(C)]
struct Shared {
    /// The window's run, or 0 once it has ended.
    run: AtomicU32,
    /// The second of the Unix epoch after which its host counts as gone, or 0 for never.
    until: AtomicU64,
}

/// Each window's page stands here in turn, since any thread may be about to read the last window's page.
static PAGE: AtomicPtr<Shared> = AtomicPtr::new(ptr::null_mut());
/// The page's descriptor, or 0. It is sealed, so that nobody can truncate the page away.
static DESCRIPTOR: AtomicI32 = AtomicI32::new(0);
/// The run of the window that this process records, or 0.
static RUN: AtomicU32 = AtomicU32::new(0);
static IS_GUEST: AtomicBool = AtomicBool::new(false);

fn shared() -> Option<&'static Shared> {
    // SAFETY: the page is never unmapped, and any bytes are a valid value.
    unsafe { PAGE.load(Acquire).as_ref() }
}

#[inline]
pub(crate) fn run() -> u32 {
    RUN.load(SeqCst)
}

#[inline]
pub(crate) fn is_guest() -> bool {
    IS_GUEST.load(Relaxed)
}

/// Whether this process is a guest whose window has ended.
#[inline]
pub(crate) fn has_expired() -> bool {
    let is_open = |shared: &Shared| {
        let until = shared.until.load(Relaxed);
        shared.run.load(Relaxed) == run() && (until == 0 || !time::is_past(until))
    };
    is_guest() && !shared().is_some_and(is_open)
}

/// Whether the descriptor is the page of this run, and not a file that the host has put in its place.
fn is_page_of(run: u32, file: c_int) -> bool {
    let mut its_run = 0u32;
    // SAFETY: the read stays within the number.
    unsafe {
        libc::fcntl(file, libc::F_GET_SEALS) & (libc::F_SEAL_SHRINK | c_int::MIN)
            == libc::F_SEAL_SHRINK
            && libc::pread(file, (&raw mut its_run).cast(), 4, 8 + 8) == 4
            && its_run == run
    }
}

/// Makes the page of a new window, or with an invitation maps its host's.
pub(crate) fn prepare(run: u32, host: Option<&Invitation>) -> Result<(), Errno> {
    let file = match host {
        Some([pid, file, _]) => {
            let mut path = StackText::<64>::format(format_args!("/proc/{pid}/fd/{file}"));
            descriptor::open(path.as_c_str(), libc::O_RDONLY | libc::O_NONBLOCK | libc::O_NOCTTY)?
        }
        // SAFETY: the name is a C string, and the content is a live local.
        None => unsafe {
            let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
            let made = libc::syscall(libc::SYS_memfd_create, c"rangemark".as_ptr(), flags);
            let file = descriptor::above_stdio(Errno::check(made)? as c_int)?;
            // The run stands twice: a `Shared`, and after it a copy that names the page for good.
            let content = [run, 0, 0, 0, run];
            if descriptor::fits_size_limit(size_of_val(&content) as u64) {
                libc::pwrite(file, content.as_ptr().cast(), size_of_val(&content), 0);
            }
            libc::fcntl(file, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK);
            file
        },
    };
    let map = || {
        is_page_of(run, file).then_some(()).ok_or(Errno(libc::ESTALE))?;
        let page = NonNull::new(PAGE.load(Relaxed).cast()).map_or_else(|| memory::zeroed(1), Ok)?;
        PAGE.store(page.as_ptr().cast(), Release);
        // SAFETY: the page came from `zeroed`, and any bytes are a valid value.
        unsafe { memory::share_at(page, file, host.is_none()) }
    };
    // SAFETY: the descriptor was opened just now.
    map().inspect_err(|_| unsafe { descriptor::close(file) })?;
    DESCRIPTOR.store(file, Relaxed);
    RUN.store(run, SeqCst);
    IS_GUEST.store(host.is_some(), SeqCst);
    Ok(())
}

/// Has the guests end the window by themselves after this second, as they must if its host is killed.
pub(crate) fn renew(until: u64) {
    shared().filter(|_| !is_guest()).inspect(|shared| shared.until.store(until, Relaxed));
}

/// Whether this process is the host of a window that ends with it.
pub(crate) fn is_renewed() -> bool {
    run() != 0 && !is_guest() && shared().is_some_and(|shared| shared.until.load(Relaxed) != 0)
}

pub(crate) fn invitation() -> Option<Invitation> {
    (run() != 0).then(|| [host::pid(), DESCRIPTOR.load(Relaxed) as u32, run()])
}

/// Ends the window for the guests, if this process is its host.
pub(crate) fn dismiss_guests() {
    shared().filter(|_| !is_guest()).inspect(|shared| shared.run.store(0, SeqCst));
}

/// Lets go of the window.
pub(crate) fn end() {
    let (run, file) = (RUN.swap(0, SeqCst), DESCRIPTOR.swap(0, Relaxed));
    if let Some(page) = NonNull::new(PAGE.load(Relaxed)) {
        // SAFETY: all-zero is the page of a window that has ended.
        unsafe { memory::make_private(page.cast(), 1) };
    }
    IS_GUEST.store(false, SeqCst);
    if is_page_of(run, file) {
        // SAFETY: the descriptor is still ours.
        unsafe { descriptor::close(file) };
    }
}

/// In a forked child.
pub(crate) fn become_guest() {
    IS_GUEST.store(run() != 0, SeqCst);
}
