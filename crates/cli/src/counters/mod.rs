//! `rangemark counters`.

pub(crate) mod print;

use crate::isolate::isolated;
use crate::{say, to_stdout};
use anyhow::Result;
use rangemark_backends::catalogue::{self, Catalogue};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use std::path::PathBuf;

/// Find counters and plan their passes, with no GPU
#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// What to write
    #[arg(long, global = true, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
}

#[derive(clap::Args)]
struct Source {
    /// An NVIDIA chip (GH100, H100), an AMD architecture (gfx90a, MI210) or a Radeon (gpa:0x744C)
    /// [default: the backends of this machine]
    #[arg(long)]
    device: Option<String>,
    /// ROCm's counter_defs.yaml [default: the one under ROCM_PATH or /opt/rocm]
    #[arg(long, value_name = "FILE")]
    defs: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List counters, or those whose name, group or description has every word
    List {
        #[arg(value_name = "WORD")]
        words: Vec<String>,
        #[command(flatten)]
        source: Source,
    },
    /// Show all that is known of counters
    Show {
        #[arg(required = true, value_name = "NAME", value_delimiter = ',')]
        names: Vec<String>,
        #[command(flatten)]
        source: Source,
    },
    /// Say how many passes counters need, and what each collects
    Plan {
        /// [default: all]
        #[arg(value_name = "NAME", value_delimiter = ',')]
        names: Vec<String>,
        #[command(flatten)]
        source: Source,
    },
    /// Compute one of AMD's derived counters from the values of its inputs
    Compute {
        name: String,
        /// NAME=VALUE for an architecture; the values in the order of `show` for a Radeon
        #[arg(value_name = "INPUT")]
        inputs: Vec<String>,
        #[command(flatten)]
        source: Source,
    },
    /// Print the ranges of an NVIDIA counter data image
    Decode {
        file: PathBuf,
        #[arg(value_name = "METRIC", value_delimiter = ',')]
        metrics: Vec<String>,
        /// What joins the names of nested ranges
        #[arg(long, default_value = "/")]
        delimiter: String,
    },
}

impl Source {
    fn ask<T: Serialize + DeserializeOwned>(
        &self,
        question: impl FnOnce(&dyn Catalogue) -> Result<T>,
    ) -> Result<T> {
        let crash = "the library that has the catalogue crashed; with no NVIDIA driver, CUPTI must \
                     be 13.1 or older";
        let crash =
            if self.device.is_some() { crash } else { "a plug-in in RANGEMARK_BACKENDS crashed" };
        isolated(crash, || {
            question(&*catalogue::open(self.device.as_deref(), self.defs.as_deref(), &|text| {
                say(text)
            })?)
        })
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let (json, table) = match &arguments.action {
        Action::List { words, source } => {
            let entries = source.ask(|catalogue| catalogue.search(words))?;
            (json!({ "counters": entries }), print::list(&entries))
        }
        Action::Show { names, source } => {
            let show = |catalogue: &dyn Catalogue| {
                crate::items(names).iter().map(|name| catalogue.show(name)).collect()
            };
            let entries: Vec<_> = source.ask(show)?;
            (json!({ "counters": entries }), print::show(&entries))
        }
        Action::Plan { names, source } => {
            let plan = source.ask(|catalogue| catalogue.plan(&crate::items(names)))?;
            (json!(plan), print::plan(&plan))
        }
        Action::Compute { name, inputs, source } => {
            match source.ask(|catalogue| catalogue.compute(name, inputs))? {
                Ok(value) => (json!({ "name": name, "value": value }), value.to_string()),
                Err(reason) => (
                    json!({ "name": name, "value": null, "reason": reason }),
                    format!("unavailable ({reason})"),
                ),
            }
        }
        Action::Decode { file, metrics, delimiter } => {
            let crash = format!(
                "cannot read {}: it is cut short or damaged, and NVIDIA's library crashed on it",
                file.display()
            );
            let metrics = crate::items(metrics);
            // SAFETY: `isolated` runs the decoding in a process of its own.
            let image = isolated(&crash, || unsafe {
                rangemark_backends::decode(file, &metrics, delimiter)
            })?;
            (json!(image), print::image(&image))
        }
    };
    to_stdout(|output| match arguments.format {
        Format::Table => writeln!(output, "{table}"),
        Format::Json => writeln!(output, "{json:#}"),
    })
}
