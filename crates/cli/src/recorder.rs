//! Running a command with its ranges on, for `run` and `compare`.

use crate::mirror::Mirror;
use crate::{child, directory, libraries, passes, say};
use anyhow::Result;
use rangemark_analysis::Definition;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, io};

#[derive(clap::Args)]
pub(crate) struct Recording {
    /// Counters to read for each range, such as cpu:time,cpu:page_faults
    #[arg(long, value_name = "LIST")]
    counters: Vec<String>,
    /// Charge kernels and copies to the ranges that launch them
    #[arg(long)]
    gpu: bool,
    /// Collect counters of kernels only for those whose demangled name matches
    #[arg(long, value_name = "REGEX")]
    kernel: Option<regex_lite::Regex>,
    /// Also record the command's own roctx and NVTX calls
    #[arg(long)]
    pub(crate) foreign: bool,
    /// Time MPI's calls, to tell each range's work from its waiting and find the late rank
    #[arg(long)]
    mpi: bool,
    /// Run the command once for each pass that the counters need
    #[arg(long)]
    replay: bool,
}

/// What has been checked before any directory is made.
pub(crate) struct Plan<'a> {
    recording: &'a Recording,
    pub(crate) passes: Vec<Vec<String>>,
    preloading: Vec<(&'static str, OsString)>,
}

pub(crate) struct Recorder {
    pub(crate) command: Command,
    directory: PathBuf,
    passes: Vec<Vec<String>>,
    mirror: Option<Mirror>,
}

impl Recording {
    pub(crate) fn plan(&self, derived: &[Definition]) -> Result<Plan<'_>> {
        let passes = passes::plan(&self.counters, derived, self.replay)?;
        passes::check_for_kernels(&passes.concat(), self.kernel.is_some())?;
        Ok(Plan {
            recording: self,
            passes,
            preloading: libraries::preloading(self.foreign, self.mpi)?,
        })
    }
}

impl Plan<'_> {
    pub(crate) fn start(self, mut command: Command, directory: &Path) -> Result<Recorder> {
        let Self { recording, passes, preloading } = self;
        let mirror = Mirror::of(directory);
        command.envs(preloading).env("RANGEMARK_OUTPUT", std::path::absolute(directory)?);
        command.envs(
            env::var_os("RANGEMARK_DOMAINS").is_none().then_some(("RANGEMARK_DOMAINS", "all")),
        );
        command.envs(libraries::shared().map(|path| ("RANGEMARK_LIBRARY", path)));
        command.envs(recording.gpu.then_some(("RANGEMARK_GPU", "1")));
        command
            .envs(recording.kernel.as_ref().map(|pattern| ("RANGEMARK_KERNEL", pattern.as_str())));
        command.envs(recording.replay.then_some(("RANGEMARK_PASS", "1")));
        command.envs(mirror.as_ref().map(|mirror| ("RANGEMARK_MIRROR", mirror.path())));
        libraries::arrange_for_gpus(&mut command, recording.gpu, &passes.concat());
        Ok(Recorder { command, directory: directory.into(), passes, mirror })
    }
}

impl Recorder {
    /// Runs each pass and gives the run's id. Stops at the first pass that fails, and calls `rewind` before each pass.
    pub(crate) fn run(
        &mut self,
        rewind: impl FnMut() -> io::Result<()>,
        names_passes: bool,
    ) -> (String, io::Result<ExitStatus>) {
        let run = directory::new_run();
        self.command.env("RANGEMARK_RUN", &run);
        let status = self.run_passes(rewind, names_passes);
        if let Some(Err(error)) = self.mirror.as_mut().map(Mirror::copy) {
            say(format_args!(
                "the latest ranges may be missing from {}: {error}",
                self.directory.display()
            ));
        }
        (run, status)
    }

    fn run_passes(
        &mut self,
        mut rewind: impl FnMut() -> io::Result<()>,
        names_passes: bool,
    ) -> io::Result<ExitStatus> {
        let (Self { command, passes, mirror, .. }, mut status) = (self, ExitStatus::default());
        for (counters, number) in passes.iter().zip(1..) {
            if passes.len() > 1 {
                names_passes.then(|| say(format_args!("pass {number} of {}", passes.len())));
                command.env("RANGEMARK_PASS", number.to_string());
            }
            rewind()?;
            if !counters.is_empty() {
                command.env("RANGEMARK_COUNTERS", counters.join(","));
            }
            // A copy that fails meanwhile is tried again at the end.
            status = child::run(command, &mut || _ = mirror.as_mut().map(Mirror::copy))?;
            if !status.success() {
                if number < passes.len() && names_passes {
                    say("the command failed, so the later passes are left out");
                }
                break;
            }
        }
        Ok(status)
    }
}
