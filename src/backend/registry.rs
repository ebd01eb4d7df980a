//! The backends of this process, and finding a counter among them by name.

use super::plugin::Plugin;
use super::{Backend, Counter, cpu, system};
use crate::os::text::Shown;
use crate::os::{env, heap};
use once_cell::race::OnceRef;
use std::format;
use std::string::String;
use std::vec::Vec;

static VENDORS: OnceRef<'static, &[&dyn Backend]> = OnceRef::new();

/// Adds the vendors' backends, which only `librangemark.so` and the command link.
pub fn register(vendors: &'static &[&dyn Backend]) {
    let _ = VENDORS.set(vendors);
}

pub(crate) fn vendors() -> &'static [&'static dyn Backend] {
    VENDORS.get().copied().unwrap_or_default()
}

/// Whether two names of counters differ at most in case, or in hyphens for underscores.
pub fn is_same_name(a: &str, b: &str) -> bool {
    let plain = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    a.bytes().map(plain).eq(b.bytes().map(plain))
}

/// The name that `written` is most likely a slip for, whether or not it has the backend's name.
pub fn suggestion<S: AsRef<str>>(written: &str, names: impl Iterator<Item = S>) -> Option<S> {
    const LONGEST: usize = 256;
    let short = |name: &str| name.rsplit(':').next().unwrap_or(name).to_ascii_lowercase();
    let wanted = Some(short(written)).filter(|wanted| wanted.len() <= LONGEST)?;
    let rated = names.filter_map(|name| {
        let other = short(name.as_ref());
        let distance = strsim::osa_distance(&wanted, &other);
        let is_near =
            distance <= wanted.len().div_ceil(4) || (wanted.len() >= 4 && other.contains(&wanted));
        let is_elsewhere = written.split(':').next() != name.as_ref().split(':').next();
        is_near.then_some(((distance, is_elsewhere), name))
    });
    rated.min_by_key(|(rating, _)| *rating).map(|(_, name)| name)
}

/// The built-in backends, the vendors', and the plug-ins in `RANGEMARK_BACKENDS`.
pub struct Registry {
    /// In that order.
    pub backends: Vec<&'static dyn Backend>,
    /// One message for each plug-in that cannot be used.
    pub problems: Vec<String>,
}

impl Registry {
    /// Loads the plug-ins, for good.
    pub fn load() -> Self {
        let mut backends: Vec<&dyn Backend> = std::vec![&cpu::Cpu, &system::System];
        backends.extend(vendors());
        let mut problems = Vec::new();
        let list = env::path(c"RANGEMARK_BACKENDS").unwrap_or_default().to_bytes().to_vec();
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
                Ok(plugin) => backends.push(heap::for_good(plugin)),
                Err(why) => problems
                    .push(format!("cannot use {} in RANGEMARK_BACKENDS: {why}", Shown(path))),
            }
        }
        Self { backends, problems }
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
