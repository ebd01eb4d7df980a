//! A library's switch, and the C functions that flip it.

use crate::Launch;
use crate::runtime::{self, Switch, Ticket};

/// One library's switch. Declare it as a `static`; its markers are off until it is on.
///
/// A call to [`enable`](Self::enable) or [`disable`](Self::disable) beats the library's variable,
/// which beats `RANGEMARK_DOMAINS`. Variables are read once, at first use.
///
/// ```
/// use rangemark::Domain;
///
/// static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");
///
/// GPU_DOMAIN.disable();
/// assert!(!GPU_DOMAIN.is_enabled());
/// ```
#[repr(C)]
pub struct Domain {
    /// First, so that a marker needs no offset to reach its word.
    pub(crate) switch: Switch,
    pub(crate) name: &'static str,
    pub(crate) variable: &'static str,
}

impl Domain {
    /// The longest name of a variable.
    pub(crate) const MAX_VARIABLE: usize = 255;

    /// A domain called `name` in reports and in NVTX, switched by the environment's `variable`.
    ///
    /// A `variable` that is empty or longer than 255 bytes fails the build of the `static`.
    ///
    /// ```
    /// static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
    /// ```
    pub const fn new(name: &'static str, variable: &'static str) -> Self {
        assert!(
            !variable.is_empty() && variable.len() <= Self::MAX_VARIABLE,
            "a domain's variable needs a name of 1 to 255 bytes"
        );
        Self { switch: Switch::new(name), name, variable }
    }

    /// Switches the markers on. Ranges that began while they were off stay silent.
    ///
    /// ```
    /// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
    /// GPU_DOMAIN.enable();
    /// ```
    pub fn enable(&'static self) {
        self.switch.set(true);
    }

    /// Switches the markers off. Ranges that are open still end.
    ///
    /// ```
    /// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
    /// GPU_DOMAIN.disable();
    /// ```
    pub fn disable(&'static self) {
        self.switch.set(false);
    }

    /// Whether the markers are on. Always false where they are compiled out.
    ///
    /// ```
    /// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
    /// if GPU_DOMAIN.is_enabled() {
    ///     println!("profiling");
    /// }
    /// ```
    #[inline]
    pub fn is_enabled(&'static self) -> bool {
        self.switch.level(self.variable) > 0
    }

    /// As [`launch!`](crate::launch), for code that is given its domain at run time.
    ///
    /// ```
    /// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
    /// GPU_DOMAIN.launch("saxpy").finish(1000, 3500);
    /// ```
    #[inline]
    pub fn launch(&'static self, name: &str) -> Launch {
        Launch(if self.is_enabled() { runtime::launch_in(self.name, name) } else { Ticket::NONE })
    }
}

impl core::fmt::Debug for Domain {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Domain")
            .field("name", &self.name)
            .field("variable", &self.variable)
            .finish_non_exhaustive()
    }
}

/// Exports a domain's switch to C, in the style of rocSPARSE.
///
/// With the prefix `mylib` the symbols are `void mylib_enable_roctx(void)`,
/// `void mylib_disable_roctx(void)` and `int mylib_state_roctx(void)`, which gives 1 or 0.
/// They stay exported where markers are compiled out.
///
/// ```
/// static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// rangemark::export_c_toggles!(GPU_DOMAIN, mylib);
///
/// unsafe extern "C" {
///     safe fn mylib_disable_roctx();
///     safe fn mylib_state_roctx() -> i32;
/// }
/// mylib_disable_roctx();
/// assert_eq!(mylib_state_roctx(), 0);
/// ```
#[macro_export]
macro_rules! export_c_toggles {
    ($domain:path, $prefix:ident $(,)?) => {
        const _: () = {
            // SAFETY (all three): the names carry the caller's own prefix, so they replace nothing.
            #[unsafe(export_name = ::core::concat!(::core::stringify!($prefix), "_enable_roctx"))]
            extern "C" fn __rangemark_enable() {
                $crate::Domain::enable(&$domain)
            }
            #[unsafe(export_name = ::core::concat!(::core::stringify!($prefix), "_disable_roctx"))]
            extern "C" fn __rangemark_disable() {
                $crate::Domain::disable(&$domain)
            }
            #[unsafe(export_name = ::core::concat!(::core::stringify!($prefix), "_state_roctx"))]
            extern "C" fn __rangemark_state() -> ::core::ffi::c_int {
                $crate::Domain::is_enabled(&$domain) as ::core::ffi::c_int
            }
        };
    };
}
