//! The backends of this process, and finding a counter among them by name.

use super::plugin::Plugin;
use super::{Backend, Counter, cpu, system};
use once_cell::race::{OnceBox, OnceRef};
use rangemark_sys::text::Shown;
use rangemark_sys::{env, heap};
use rangemark_vocabulary::{is_same_name, suggestion};

static VENDORS: OnceRef<'static, &[&dyn Backend]> = OnceRef::new();

/// Adds the vendors' backends, which only `librangemark.so` and the command link.
pub fn register(vendors: &'static &[&dyn Backend]) {
    let _ = VENDORS.set(vendors);
}

fn vendors() -> &'static [&'static dyn Backend] {
    VENDORS.get().copied().unwrap_or_default()
}

/// The built-in backends, the vendors', and the plug-ins in `RANGEMARK_BACKENDS`.
pub struct Registry {
    /// The built-in backends, then the vendors', then the plug-ins.
    pub backends: Vec<&'static dyn Backend>,
    /// One message for each plug-in that cannot be used.
    pub problems: Vec<String>,
}

impl Registry {
    /// The registry that this process's collector uses.
    pub(crate) fn shared() -> &'static Self {
        static SHARED: OnceBox<Registry> = OnceBox::new();
        SHARED.get_or_init(|| Box::new(Self::load()))
    }

    /// Loads the plug-ins, which are never unloaded.
    pub fn load() -> Self {
        let mut backends: Vec<&dyn Backend> = vec![&cpu::Cpu, &system::System];
        backends.extend(vendors());
        let mut problems = Vec::new();
        let list = env::path(c"RANGEMARK_BACKENDS").unwrap_or_default();
        let mut paths = Vec::new();
        for path in list.split(|byte| b":,".contains(byte)).map(<[u8]>::trim_ascii) {
            if path.is_empty() || paths.contains(&path) {
                continue;
            }
            paths.push(path);
            let plugin = Plugin::load(path).and_then(|plugin| {
                if backends.iter().any(|other| is_same_name(other.name(), plugin.name())) {
                    return Err(format!("there is another backend named {}", plugin.name()));
                }
                Ok(plugin)
            });
            match plugin {
                Ok(plugin) => backends.push(heap::leak(plugin)),
                Err(why) => problems
                    .push(format!("cannot use {} in RANGEMARK_BACKENDS: {why}", Shown(path))),
            }
        }
        Self { backends, problems }
    }

    pub(super) fn is_of_vendor(&self, name: &str) -> bool {
        self.backend_of(name).is_some_and(|(backend, _)| {
            vendors().iter().any(|vendor| vendor.name() == backend.name())
        })
    }

    /// The backend that a name such as `cpu:time` starts with, and the rest of the name.
    pub fn backend_of<'a>(&self, name: &'a str) -> Option<(&'static dyn Backend, &'a str)> {
        let (prefix, rest) = name.split_once(':')?;
        let backend = self.backends.iter().find(|backend| is_same_name(backend.name(), prefix))?;
        Some((*backend, rest))
    }

    /// A counter by its full name. The error suggests another.
    pub fn find(&self, name: &str) -> Result<(&'static dyn Backend, Counter), String> {
        if let Some((backend, rest)) = self.backend_of(name)
            && let Some(found) = backend.look_up(rest)
        {
            return found.map(|counter| (backend, counter));
        }
        let is_vendors = |prefix| name.to_ascii_lowercase().starts_with(prefix);
        if vendors().is_empty() && ["cupti:", "nvml:", "rocprofiler"].into_iter().any(is_vendors) {
            return Err("not collected: it takes librangemark.so; see RANGEMARK_LIBRARY".into());
        }
        let found = self.backend_of(name).and_then(|(backend, rest)| {
            let mut counters = backend.counters().into_iter();
            Some((backend, counters.find(|counter| is_same_name(&counter.name, rest))?))
        });
        found.ok_or_else(|| {
            let names = self.backends.iter().flat_map(|backend| {
                let counters = backend.counters().into_iter();
                counters.map(|counter| format!("{}:{}", backend.name(), counter.name))
            });
            match suggestion(name, names) {
                Some(other) => format!("unknown counter; did you mean {other}?"),
                None => "unknown counter; `rangemark counters list` has the known ones".into(),
            }
        })
    }
}
