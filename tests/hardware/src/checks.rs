//! The checks. Each gives its figures, or says why it was left out.

use crate::bench::Bench;
use crate::work;
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::ffi::OsString;

type Check = fn(&Bench) -> Result<String>;

pub const ALL: [(&str, Check); 13] = [
    ("the launching range has the time of CUDA's events within 5%", Bench::times),
    ("reading 1 GiB shows as 1 GiB within 10%", |bench| bench.read("once", "")),
    ("so do a graph's kernels", |bench| bench.read("graph", "")),
    ("so do two contexts that take turns", |bench| bench.read("contexts", "")),
    ("so does --kernel, and the other kernels are timed", |bench| {
        bench.read("matching", " --kernel=^read")
    }),
    ("work that finished a second before _exit is reported", Bench::abandon),
    ("energy agrees with NVML's total within 10%", Bench::energy),
    ("100,000 launches", Bench::launches),
    ("100,000 launches from PyTorch cost less than under torch.profiler", Bench::torch),
    ("torch.profiler starts after us, and no work is taken for none", Bench::torch_profiler),
    ("OpenCL's kernels are timed", Bench::opencl),
    ("wgpu's passes are timed", Bench::wgpu),
    ("a raw buffer is saved", Bench::capture),
];

const NO_TORCH: &str = "left out, as there is no PyTorch with CUDA";

fn script(mode: &str) -> [OsString; 4] {
    ["python3".into(), "-c".into(), include_str!("torch_launches.py").into(), mode.into()]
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

    fn read(&self, way: &str, more: &str) -> Result<String> {
        const METRIC: &str = "cupti:dram__bytes_read.sum";
        let options = format!("--counters={METRIC}{more}");
        let (printed, report) =
            self.recorded(&format!("read-{way}"), &options, &self.work(&format!("read {way}")))?;
        let read = row(&report, "read")?;
        ensure!(read["gpu"]["complete"] == true, "{}", read["gpu"]);
        ensure!(more.is_empty() || number(&read["gpu_ns"])? > 20e6, "{}", read["gpu"]);
        let counter = &read["counters"][METRIC];
        match counter["reason"].as_str() {
            None => within(10.0, number(&counter["total"])?, number(&printed["bytes"])?, "bytes"),
            Some(reason) if reason.starts_with("denied: ") => Ok(format!("left out ({reason})")),
            Some(reason) => bail!("{reason}"),
        }
    }

    fn abandon(&self) -> Result<String> {
        let (_, report) = self.recorded("abandon", "--gpu", &self.work("abandon"))?;
        within(5.0, number(&row(&report, "launch")?["gpu_ns"])?, 10e6, "ns")
    }

    fn torch_profiler(&self) -> Result<String> {
        let (printed, report) =
            self.without_cupti().recorded("taken", "--gpu", &script("events"))?;
        std::fs::remove_dir_all(self.output.join("taken"))?;
        if printed.is_null() {
            return Ok(NO_TORCH.into());
        }
        let gpu = &report["outside"]["gpu"];
        let is_whole =
            gpu["complete"] == true && number(&gpu["launches"])? >= work::LAUNCHES.into();
        ensure!(is_whole || gpu["complete"] == false, "{gpu}");
        // One of the two has to have the launches.
        ensure!(is_whole || number(&printed)? > 0.0, "neither has them: {gpu}");
        let ours = gpu["reason"].as_str().unwrap_or("every launch was reported");
        Ok(format!("{ours}; PyTorch's trace has {printed} GPU events"))
    }

    fn wgpu(&self) -> Result<String> {
        let solver = self.this.with_file_name("solve-wgpu");
        if !std::process::Command::new(&solver).output()?.status.success() {
            return Ok("left out, as there is no Vulkan adapter".into());
        }
        let (_, report) = self.recorded("wgpu", "--", &[solver.into()])?;
        let solve = row(&report, "solve")?;
        ensure!(solve["gpu"]["complete"] == true && solve["gpu"]["launches"] == 200, "{solve}");
        Ok(format!("200 passes in {} ns", solve["gpu_ns"]))
    }

    fn opencl(&self) -> Result<String> {
        let doctor =
            [self.this.with_file_name("rangemark").into(), "doctor".into(), "--format=json".into()];
        let doctor = self.json(&doctor)?;
        let mut parts = doctor["checks"].as_array().into_iter().flatten();
        let is_opencl =
            |part: &Value| part["name"].as_str().is_some_and(|name| name.starts_with("OpenCL"));
        if let Some(missing) = parts.find(|part| is_opencl(part) && part["found"] == false) {
            return Ok(format!("left out, as {}", missing["detail"].as_str().unwrap_or_default()));
        }
        let (_, report) =
            self.recorded("opencl", "--gpu", &[self.this.with_file_name("solve-opencl").into()])?;
        let solve = row(&report, "solve")?;
        ensure!(solve["gpu"]["complete"] == true && number(&solve["gpu_ns"])? > 0.0, "{solve}");
        Ok(format!("{} launches in {} ns", solve["gpu"]["launches"], solve["gpu_ns"]))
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
        let Some(bare) = self.json(&script("bare"))?.as_f64() else { return Ok(NO_TORCH.into()) };
        let theirs = number(&self.json(&script("profiled"))?)?;
        let (printed, report) = self.without_cupti().recorded("torch", "--gpu", &script("bare"))?;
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
