//! The `cupti` backend, as the registry sees it.

use super::driver::Driver;
use super::host::Host;
use super::library::Cupti;
use super::{NAME, metrics, tracer};
use crate::{Place, per_kernel};
use anyhow::Result;
use rangemark_collector::counters::{Backend, Counter, Kind};
use rangemark_collector::devices::{Refusal, Runtime};
use std::cell::LazyCell;

pub(crate) struct Metrics(pub(crate) Place);

fn first_device() -> Result<Host<'static>> {
    let driver = Driver::load()?;
    driver.start()?;
    let cupti = &*Box::leak(Box::new(Cupti::load_for(driver.version())?));
    // A context takes time and memory, so only a chip that CUPTI does not know gets one.
    Host::new(cupti, &driver.first_chip()?)
        .or_else(|error| Host::of_device(cupti, 0, driver.first_context().map_err(|_| error)?))
}

impl Metrics {
    /// None in a host, where names and passes are checked at the first launch.
    fn ask<R>(&self, question: impl FnOnce(&Host<'_>) -> Result<R>) -> Option<Result<R, String>> {
        thread_local!(static HOST: LazyCell<Result<Host<'static>>> = LazyCell::new(first_device));
        (self.0 == Place::Command).then(|| {
            HOST.with(|host| match &**host {
                Ok(host) => question(host).map_err(|error| format!("{error:#}")),
                Err(error) => Err(format!("{error:#}; to look at a chip's metrics, add --device")),
            })
        })
    }

    fn passes(&self, names: &[&str]) -> usize {
        let passes = self.ask(|host| Ok(host.configure(&metrics::inputs(host, names))?.1));
        passes.and_then(Result::ok).unwrap_or(1)
    }
}

impl Backend for Metrics {
    fn name(&self) -> &str {
        NAME
    }

    fn counters(&self) -> Vec<Counter> {
        Vec::new()
    }

    fn look_up(&self, name: &str) -> Option<Result<Counter, String>> {
        let counter = per_kernel::named(&name.to_lowercase(), Kind::Launch);
        let properties = self.ask(|host| host.properties(&host.metric(name)?)).transpose();
        Some(properties.map(|known| match known {
            Some(known) => Counter {
                description: known.description.into(),
                unit: known.unit.into(),
                ..counter
            },
            None => counter,
        }))
    }

    fn kernel_runs(&self, counters: &[Counter]) -> usize {
        self.passes(&Vec::from_iter(counters.iter().map(|counter| &*counter.name)))
    }

    fn plan(&self, counters: &[Counter]) -> Result<Vec<u32>, String> {
        // A metric that alone needs several passes is joined by those that add none.
        let fits = |names: &[&str]| match names {
            [others @ .., last] => {
                self.passes(names) <= self.passes(others).max(self.passes(&[last]))
            }
            [] => true,
        };
        Ok(per_kernel::pack(counters, fits))
    }
}

pub(crate) struct Cuda;

impl Runtime for Cuda {
    fn name(&self) -> &str {
        NAME
    }

    fn start(&self) -> Result<(), Refusal> {
        tracer::start()
    }

    fn flush(&self) {
        tracer::flush();
    }
}
