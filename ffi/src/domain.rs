//! Domains made at run time.

use rangemark::__ffi::MadeDomain;
use rangemark_abi::site::Site;
use rangemark_sys::boundary::{bytes, guarded};
use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::*};

/// One library's switch. It lives as long as the process.
pub struct Domain {
    made: MadeDomain,
    next: AtomicPtr<Domain>,
}

/// A list that only grows, so it needs no lock that a fork could leave held.
static FIRST: AtomicPtr<Domain> = AtomicPtr::new(ptr::null_mut());

fn follow(link: &AtomicPtr<Domain>) -> Option<&'static Domain> {
    // SAFETY: domains are never freed.
    unsafe { link.load(Acquire).as_ref() }
}

impl Domain {
    /// Threads that race may each make one; they share a switch, as all domains of one name do.
    fn get(name: &[u8], variable: &[u8]) -> Option<&'static Self> {
        let [name, variable] = [name, variable].map(String::from_utf8_lossy);
        if let Some(known) = std::iter::successors(follow(&FIRST), |domain| follow(&domain.next))
            .find(|domain| domain.made.name() == name)
        {
            return Some(known);
        }
        let made = MadeDomain::new(&name, &variable)?;
        let domain = &*Box::leak(Box::new(Self { made, next: AtomicPtr::default() }));
        let link = |first| {
            domain.next.store(first, Relaxed);
            Some(ptr::from_ref(domain).cast_mut())
        };
        FIRST.fetch_update(Release, Acquire, link).ok().map(|_| domain)
    }

    /// The site to deliver a marker with, if the domain is on.
    pub(crate) fn site(&'static self) -> Option<&'static Site<'static>> {
        (self.made.level() > 0).then_some(&self.made.site)
    }
}

/// The domain called `name`, which the environment's `variable` switches. Domains of one name share
/// one switch across the process. Gives null if either is null, or if `variable` is not 1 to 255
/// bytes long; a null domain is always off.
///
/// # Safety
/// Both are null or C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_domain_get(
    name: *const c_char,
    variable: *const c_char,
) -> Option<&'static Domain> {
    if name.is_null() || variable.is_null() {
        return None;
    }
    // SAFETY: the caller's promise.
    guarded(|| unsafe { Domain::get(bytes(name), bytes(variable)) })
}

/// Switches the domain on if `on` is not 0, and else off. This beats every variable.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_domain_set(domain: Option<&'static Domain>, on: c_int) {
    guarded(|| {
        domain.map(
            |domain| {
                if on == 0 { domain.made.switch.disable() } else { domain.made.switch.enable() }
            },
        )
    });
}

/// The highest marker level that is on: 0 while the domain is off.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_domain_level(domain: Option<&'static Domain>) -> c_int {
    guarded(|| domain.map_or(0, |domain| domain.made.level().into()))
}
