//! Running work under the `rangemark` that stands beside this program.

use anyhow::{Result, ensure};
use serde_json::Value;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

#[derive(Clone)]
pub struct Bench {
    pub output: PathBuf,
    pub this: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Bench {
    pub fn new(output: &str) -> Result<Self> {
        let (this, mut variables) = (std::env::current_exe()?, Vec::new());
        let nvml = nvml_wrapper::Nvml::init()?;
        variables.push(("CUDA_VISIBLE_DEVICES", nvml.device_by_index(0)?.uuid()?.into()));
        if std::env::var_os("RANGEMARK_CUPTI_LIBRARY").is_none() {
            let release = (nvml.sys_cuda_driver_version()? / 1000).clamp(12, 13);
            let path = this.with_file_name(format!("cupti/{release}/libcupti.so.{release}"));
            variables.push(("RANGEMARK_CUPTI_LIBRARY", path.into()));
        }
        ensure!(
            std::fs::read_dir(output).map_or(true, |mut old| old.next().is_none()),
            "{output} is not empty"
        );
        std::fs::create_dir_all(output)?;
        Ok(Self { output: output.into(), this, variables })
    }

    /// The JSON that a command prints.
    pub fn json(&self, words: &[OsString]) -> Result<Value> {
        Ok(serde_json::from_slice(&self.output_of(words)?)?)
    }

    fn output_of(&self, words: &[OsString]) -> Result<Vec<u8>> {
        let mut command = Command::new("timeout");
        command.args(["-k", "5", "45"]).args(words).envs(self.variables.clone());
        let output = command.stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "the command ended with {}", output.status);
        Ok(output.stdout)
    }

    pub fn work(&self, name: &str) -> Vec<OsString> {
        let words = ["--work"].into_iter().chain(name.split(' ')).map(OsString::from);
        [self.this.clone().into()].into_iter().chain(words).collect()
    }

    /// What a command prints under `rangemark run`, and its report.
    pub fn recorded(
        &self,
        name: &str,
        options: &str,
        command: &[OsString],
    ) -> Result<(Value, Value)> {
        let rangemark = OsString::from(self.this.with_file_name("rangemark"));
        let directory = OsString::from(self.output.join(name));
        let run = [rangemark.clone(), "run".into(), "-o".into(), directory.clone()];
        let options = Vec::from_iter(options.split(' ').map(OsString::from));
        let printed = self.output_of(&[&run, &*options, command].concat())?;
        let printed = serde_json::from_slice(&printed).unwrap_or_default();
        Ok((printed, self.json(&[rangemark, "report".into(), "--format=json".into(), directory])?))
    }

    /// For a program that has loaded a CUPTI of its own, which is then the one to use.
    pub fn without_cupti(&self) -> Self {
        let mut bench = self.clone();
        bench.variables.retain(|(name, _)| !name.contains("CUPTI"));
        bench
    }
}
