//! GPU work and its counters, on PoCL, and through doubles of the vendors' libraries.

mod amd;
mod bundle;
mod doctor;
mod launch;
mod mutations;
mod nvidia;
mod nvml;
mod opencl;
pub mod work;

use crate::harness::{Outcome, Subject, fetched, plugin, program, repository};
use std::ffi::CStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// Names the double that a subject is to drive.
pub const DRIVER: &str = "SUITE_DRIVER";

/// A machine that does not exist, as the variables that make it appear.
#[derive(Clone)]
pub struct Machine(pub Vec<(&'static str, PathBuf)>);

/// A folder of links, which tests in other processes may be making too.
fn folder(name: &str, links: &[(&str, &Path)]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    for (link, target) in links {
        std::fs::create_dir_all(folder.join(link).parent().unwrap()).unwrap();
        let _ = symlink(target, folder.join(link));
    }
    folder
}

impl Machine {
    pub fn nvidia(release: u32) -> Option<Self> {
        let (cupti, nvml) = (format!(".cache/cupti/{release}"), ".cache/nvidia-driver/include");
        fetched(&format!("cupti/{release}")).and(fetched("nvidia-driver/include"))?;
        let libraries = repository().join(&cupti).join("lib");
        let real = format!(
            "-Wl,--no-as-needed,-rpath,{0} -L{cupti}/lib -l:libcupti.so.{release}",
            libraries.display()
        );
        let cuda = plugin(
            "tests/doubles/cuda.c",
            &format!("-isystem {cupti}/include -Itests/doubles/include {real}"),
        );
        let nvml = plugin("tests/doubles/nvml.c", &format!("-isystem {nvml}"));
        let path = folder(
            &format!("nvidia{release}"),
            &[("libcuda.so.1", &cuda), ("libnvidia-ml.so.1", &nvml)],
        );
        Some(Self(vec![
            ("LD_LIBRARY_PATH", path),
            ("RANGEMARK_CUPTI_LIBRARY", cuda.clone()),
            (DRIVER, cuda),
        ]))
    }

    pub fn amd(release: u32) -> Self {
        let sdk = plugin("tests/doubles/rocprofiler.c", &format!("-DROCM={release}"));
        let name = format!("lib/librocprofiler-sdk.so.{}", release - 6);
        let definitions = repository().join("tests/fixtures/simulated_defs.yaml");
        let links = [(&*name, &*sdk), ("share/rocprofiler-sdk/counter_defs.yaml", &definitions)];
        Self(vec![("ROCM_PATH", folder(&format!("rocm{release}"), &links)), (DRIVER, sdk)])
    }

    /// Each vendor, in each release that we support.
    pub fn all() -> Vec<Self> {
        [12, 13].into_iter().filter_map(Self::nvidia).chain([6, 7].map(Self::amd)).collect()
    }

    pub fn with(&self, subject: &Subject) -> Subject {
        self.0.iter().fold(subject.clone(), |subject, (name, value)| subject.env(name, value))
    }

    /// The subject under `rangemark run` with these options.
    pub fn run(&self, subject: &Subject, options: &str) -> Subject {
        let words = [program("rangemark").to_str().unwrap(), "run", "-o", "out"].into_iter();
        self.with(subject)
            .under(&Vec::from_iter(words.chain(options.split_whitespace()).chain(["--"])))
    }
}

/// What was said besides the report.
pub fn messages(outcome: &Outcome) -> Vec<&str> {
    let lines = outcome.stderr.lines().filter_map(|line| line.strip_prefix("rangemark: "));
    lines.filter(|line| !line.starts_with("recorded in") && !line.starts_with("pass ")).collect()
}

/// In a subject: the double, started as a runtime starts.
pub struct Device(&'static libloading::Library);

impl Device {
    pub fn start() -> Self {
        // SAFETY: the library is a double.
        let library = unsafe { libloading::Library::new(std::env::var_os(DRIVER).unwrap()) };
        let device = Self(Box::leak(Box::new(library.unwrap())));
        device.call("sim_start");
        device
    }

    fn get<T: Copy>(&self, name: &str) -> T {
        // SAFETY: each caller names the symbol's type.
        *unsafe { self.0.get::<T>(name) }.unwrap()
    }

    pub fn call(&self, name: &str) {
        self.get::<extern "C" fn()>(name)();
    }

    pub fn kernel(&self, name: &'static CStr, ns: u64) {
        self.get::<extern "C" fn(*const i8, u64)>("sim_kernel")(name.as_ptr().cast(), ns);
    }

    pub fn copy(&self, bytes: u64) {
        self.get::<extern "C" fn(u64)>("sim_copy")(bytes);
    }
}
