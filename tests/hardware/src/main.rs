//! `gpu-checks OUTPUT_DIRECTORY`: checks the `rangemark` beside it on the first NVIDIA GPU.
//!
//! It changes no clock or setting. The directory gets each check's recording, and `cupti.buffer`
//! with `cupti.json`, which the tests replay from a folder in `tests/fixtures/hardware`.

mod cuda;
mod work;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

struct Bench {
    output: PathBuf,
    this: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

fn number(value: &Value) -> Result<f64> {
    value.as_f64().with_context(|| format!("{value} is not a number"))
}

fn row<'a>(report: &'a Value, name: &str) -> Result<&'a Value> {
    let mut rows = report["ranges"].as_array().into_iter().flatten();
    rows.find(|row| row["path"] == serde_json::json!([name]))
        .with_context(|| format!("there is no range {name}"))
}

fn within(percent: f64, ours: f64, theirs: f64, unit: &str) -> Result<String> {
    let figures = format!("{ours:.0} against {theirs:.0} {unit}: {:.3}×", ours / theirs);
    ensure!((ours / theirs - 1.0).abs() * 100.0 <= percent, "{figures}");
    Ok(figures)
}

impl Bench {
    fn new(output: &str) -> Result<Self> {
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
    fn json(&self, words: &[OsString]) -> Result<Value> {
        let mut command = Command::new("timeout");
        command.args(["-k", "5", "45"]).args(words).envs(self.variables.clone());
        let output = command.stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "{words:?} ended with {}", output.status);
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    fn work(&self, name: &str) -> Vec<OsString> {
        vec![self.this.clone().into(), "--work".into(), name.into()]
    }

    /// What a command prints under `rangemark run`, and its report.
    fn recorded(&self, name: &str, option: &str, command: &[OsString]) -> Result<(Value, Value)> {
        let rangemark = OsString::from(self.this.with_file_name("rangemark"));
        let directory = OsString::from(self.output.join(name));
        let run = [rangemark.clone(), "run".into(), option.into(), "-o".into(), directory.clone()];
        let printed = self.json(&[&run, command].concat())?;
        Ok((printed, self.json(&[rangemark, "report".into(), "--format=json".into(), directory])?))
    }

    fn times(&self) -> Result<String> {
        let (printed, report) = self.recorded("times", "--gpu", &self.work("times"))?;
        let (launch, wait, others) =
            (row(&report, "launch")?, row(&report, "wait")?, &row(&report, "others")?["gpu"]);
        ensure!(wait["gpu_ns"] == 0 && launch["gpu"]["complete"] == true, "{wait} {launch}");
        ensure!(
            others["launches"] == 4 && others["bytes_copied"] == work::UPLOAD,
            "a graph, a thread and a copy gave {others}"
        );
        within(5.0, number(&launch["gpu_ns"])?, number(&printed["events_ns"])?, "ns")
    }

    fn read(&self) -> Result<String> {
        const METRIC: &str = "cupti:dram__bytes_read.sum";
        let (_, report) =
            self.recorded("read", &format!("--counters={METRIC}"), &self.work("read"))?;
        let counter = &row(&report, "read")?["counters"][METRIC];
        match counter["reason"].as_str() {
            None => within(10.0, number(&counter["total"])?, work::GIB as f64, "bytes"),
            Some(reason) if reason.contains("CUPTI_ERROR_") => {
                Ok(format!("unavailable ({reason})"))
            }
            Some(reason) => bail!("{reason}"),
        }
    }

    fn energy(&self) -> Result<String> {
        let (printed, report) = self.recorded(
            "energy",
            "--counters=nvml:energy,nvml:power,nvml:sm_utilization",
            &self.work("energy"),
        )?;
        within(
            10.0,
            number(&row(&report, "burn")?["counters"]["nvml:energy"]["total"])?,
            number(&printed["mj"])?,
            "mJ",
        )
    }

    fn launches(&self) -> Result<String> {
        let bare = number(&self.json(&self.work("launches"))?["seconds"])?;
        let (printed, report) = self.recorded("launches", "--gpu", &self.work("launches"))?;
        std::fs::remove_dir_all(self.output.join("launches"))?;
        let (ours, seen) =
            (number(&printed["seconds"])?, &row(&report, "launches")?["gpu"]["launches"]);
        ensure!(*seen == work::LAUNCHES, "the report has {seen} launches");
        Ok(format!("{ours:.3} s against {bare:.3} bare: {:.2}×", ours / bare))
    }

    fn torch(&self) -> Result<String> {
        let script = |mode: &str| {
            ["python3".into(), "-c".into(), include_str!("torch_launches.py").into(), mode.into()]
        };
        let Some(bare) = self.json(&script("bare")).ok().and_then(|printed| printed.as_f64())
        else {
            return Ok("left out, as there is no PyTorch with CUDA".into());
        };
        let theirs = number(&self.json(&script("profiled"))?)?;
        // PyTorch has loaded a CUPTI of its own, which is the one to use.
        let variables =
            self.variables.iter().filter(|(name, _)| !name.contains("CUPTI")).cloned().collect();
        let bench = Self { variables, output: self.output.clone(), this: self.this.clone() };
        let (printed, report) = bench.recorded("torch", "--gpu", &script("bare"))?;
        std::fs::remove_dir_all(self.output.join("torch"))?;
        let (ours, seen) = (number(&printed)?, number(&report["outside"]["gpu"]["launches"])?);
        let figures = format!(
            "{:.2}× the bare {bare:.3} s, and torch.profiler {:.2}×",
            ours / bare,
            theirs / bare
        );
        ensure!(ours < theirs && seen >= work::LAUNCHES.into(), "{figures}; {seen} launches");
        Ok(figures)
    }

    fn capture(&self) -> Result<String> {
        let buffer = self.output.join("cupti.buffer");
        let printed = self.json(&[self.work("capture"), vec![buffer.clone().into()]].concat())?;
        let release = (nvml_wrapper::Nvml::init()?.sys_cuda_driver_version()? / 1000).clamp(12, 13);
        let facts = serde_json::json!({"release": release, "events_ns": printed["events_ns"]});
        std::fs::write(self.output.join("cupti.json"), format!("{facts}\n"))?;
        Ok(format!("{} bytes", buffer.metadata()?.len()))
    }
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let bench = match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["--work", rest @ ..] => {
            return work::run(rest)
                .map(|printed| println!("{printed}"))
                .map(|()| ExitCode::SUCCESS);
        }
        [output] if !output.starts_with('-') => Bench::new(output).context("cannot start")?,
        _ => bail!("usage: gpu-checks OUTPUT_DIRECTORY"),
    };
    type Check = fn(&Bench) -> Result<String>;
    let checks: [(&str, Check); 6] = [
        ("the launching range has the time of CUDA's events within 5%", Bench::times),
        ("reading 1 GiB shows as 1 GiB within 10%", Bench::read),
        ("energy agrees with NVML's total within 10%", Bench::energy),
        ("100,000 launches", Bench::launches),
        ("100,000 launches from PyTorch cost less than under torch.profiler", Bench::torch),
        ("a raw buffer is saved", Bench::capture),
    ];
    let results = checks.map(|(name, check)| (name, check(&bench)));
    for (name, result) in &results {
        match result {
            Ok(figures) => println!("ok: {name}: {figures}"),
            Err(error) => println!("FAILED: {name}: {error:#}"),
        }
    }
    Ok(u8::from(results.iter().any(|(_, result)| result.is_err())).into())
}
