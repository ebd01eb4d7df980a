//! The product as its users meet it: whole processes, the vendors' real tools, and the command.

mod harness;

mod aarch64;
mod attribute;
mod builds;
mod c;
mod capture;
mod catalogue;
mod client;
mod command;
mod containers;
mod counters;
mod derived;
mod diff;
mod fields;
mod filters;
mod foreign;
mod format;
mod futures;
mod gate;
mod gpu;
mod host;
mod layer;
mod layout;
mod limit;
mod live;
mod markers;
mod model;
mod mpi;
mod names;
mod nsys;
mod numbers;
mod passes;
mod plugins;
mod pools;
mod python;
mod questions;
mod ranks;
mod released;
mod reports;
mod roctx;
mod running;
mod sampler;
mod shares;
mod survival;
mod switch;
mod vendors;
mod viewers;
mod why;

/// `tests/shipped` runs some of these modules without one.
const HAS_OWN_COLLECTOR: bool = true;
static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
static OTHER_DOMAIN: rangemark::Domain = rangemark::Domain::new("other", "OTHER_ROCTX");
rangemark::export_c_toggles!(GPU_DOMAIN, mylib);
