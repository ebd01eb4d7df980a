//! The `rocprofiler` and `rocprofiler_device` backends, as the registry sees them.

use super::sdk::Sdk;
use super::{Definitions, PER_DEVICE, PER_DISPATCH, definitions, sampling, tool};
use crate::catalogue::Catalogue;
use crate::{Place, per_kernel};
use anyhow::{Context, Result};
use rangemark_collector::counters::{Backend, Counter, Device, Kind};
use rangemark_collector::devices::{Refusal, Runtime};
use std::sync::LazyLock;

pub(crate) struct Dispatches(pub(crate) Place);
pub(crate) struct Devices(pub(crate) Place);

/// The first GPU's counter definitions. None in a host, where the SDK checks names and passes as HSA starts.
fn definitions(place: Place) -> Option<&'static Result<Definitions>> {
    static FIRST: LazyLock<Result<Definitions>> = LazyLock::new(|| {
        let sdk = Sdk::load()?;
        let agent = sdk
            .agents()
            .into_iter()
            .find(|agent| agent.is_usable)
            .context("there is no AMD GPU")?;
        let beside = definitions::under(&sdk.path.with_file_name(".."));
        Definitions::load(beside.as_deref(), &agent.architecture)
    });
    (place == Place::Command).then(|| &*FIRST)
}

/// Before a command is run with these counters: an error for one that the first GPU does not have,
/// or a warning if their passes cannot be planned.
pub(crate) fn check(names: &[String]) -> Result<Option<String>> {
    let own = |name: &String| {
        let (backend, name) = name.split_once(':')?;
        [PER_DISPATCH, PER_DEVICE]
            .iter()
            .any(|ours| ours.eq_ignore_ascii_case(backend))
            .then(|| name.to_owned())
    };
    let names: Vec<_> = names.iter().filter_map(own).collect();
    match (!names.is_empty()).then(|| definitions(Place::Command)).flatten() {
        Some(Ok(definitions)) => {
            names.iter().try_for_each(|name| definitions.check(name)).map(|()| None)
        }
        // With no GPU, the command's own processes say so.
        Some(Err(error)) if super::vendor::devices().is_ok() => Ok(Some(format!(
            "passes cannot be planned, so AMD's counters are all asked for in one: {error:#}"
        ))),
        _ => Ok(None),
    }
}

fn look_up(place: Place, name: &str, kind: Kind) -> Result<Counter, String> {
    match definitions(place) {
        None => Ok(per_kernel::named(name, kind)),
        Some(Err(error)) => {
            Err(format!("{error:#}; to look at an architecture's counters, add --device"))
        }
        Some(Ok(definitions)) => {
            let entry = definitions.show(name).map_err(|error| format!("{error:#}"))?;
            Ok(Counter {
                description: entry.description.into(),
                ..per_kernel::named(&entry.name, kind)
            })
        }
    }
}

fn plan(place: Place, counters: &[Counter]) -> Vec<u32> {
    let definitions = definitions(place).and_then(|found| found.as_ref().ok());
    per_kernel::pack(counters, |names| definitions.is_none_or(|definitions| definitions.fit(names)))
}

macro_rules! catalogue {
    ($name:expr, $kind:expr) => {
        fn name(&self) -> &str {
            $name
        }

        fn counters(&self) -> Vec<Counter> {
            Vec::new()
        }

        fn look_up(&self, name: &str) -> Option<Result<Counter, String>> {
            Some(look_up(self.0, name, $kind))
        }

        fn plan(&self, counters: &[Counter]) -> Result<Vec<u32>, String> {
            Ok(plan(self.0, counters))
        }
    };
}

impl Backend for Dispatches {
    catalogue!(PER_DISPATCH, Kind::Launch);
}

pub(crate) struct Rocm;

impl Runtime for Rocm {
    fn name(&self) -> &str {
        PER_DISPATCH
    }

    fn start(&self) -> Result<(), Refusal> {
        tool::start()
    }

    fn flush(&self) {
        tool::flush();
    }
}

impl Backend for Devices {
    catalogue!(PER_DEVICE, Kind::Cumulative);

    fn is_ready(&self) -> bool {
        tool::is_set_up() || !tool::is_expected()
    }

    fn open_devices(&self, counters: &[Counter]) -> Result<Vec<Device>, String> {
        sampling::open(counters)
    }
}
