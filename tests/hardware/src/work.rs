//! What runs on the GPU, each in a process of its own. It gives what it measured without rangemark.

use crate::cuda::{Gpu, Handle, call};
use anyhow::{Result, anyhow, bail};
use libloading::Library;
use rangemark::{Context, Domain, range};
use serde_json::{Value, json};
use std::sync::Mutex;
use std::time::Instant;

static CHECKS: Domain = Domain::new("checks", "CHECKS_ROCTX");

pub const GIB: usize = 1 << 30;
pub const UPLOAD: usize = 1 << 20;
pub const LAUNCHES: u32 = 100_000;

fn times(gpu: &Gpu) -> Result<Value> {
    let (spin, place) = (gpu.spinner(10_000_000)?, gpu.zeros(UPLOAD)?);
    let start = gpu.event()?;
    let launch = range!(CHECKS, "launch");
    (0..20).try_for_each(|_| spin())?;
    drop(launch);
    let (end, wait) = (gpu.event()?, range!(CHECKS, "wait"));
    gpu.wait()?;
    drop(wait);

    let _others = range!(CHECKS, "others");
    gpu.upload(place, &vec![0; UPLOAD])?;
    gpu.run_graph(gpu.spinner(1000)?)?;
    let context = Context::current();
    let worker = || {
        let _inside = context.enter();
        gpu.use_on_this_thread()?;
        gpu.spinner(1000)?()
    };
    std::thread::scope(|scope| scope.spawn(worker).join())
        .map_err(|_| anyhow!("a thread panicked"))??;
    gpu.wait()?;
    Ok(json!({"events_ns": gpu.ns_between(start, end)?}))
}

/// What reads 1 GiB.
fn reader(gpu: &Gpu) -> Result<impl Fn() -> Result<()>> {
    let read = gpu.launcher(c"read_all", 1024, [GIB as u64, gpu.zeros(GIB)?])?;
    gpu.wait().map(|()| read)
}

/// Each has a range `read`, in which it reads 1 GiB as often as it says.
fn read(gpu: &Gpu, way: &str) -> Result<Value> {
    let read = reader(gpu)?;
    let second = (way == "contexts").then(|| gpu.another()).transpose()?;
    let second_read = second.as_ref().map(reader).transpose()?;
    let _read = range!(CHECKS, "read");
    let times = match (way, second.as_ref().zip(second_read)) {
        ("graph", _) => gpu.run_graph(read).map(|()| 3)?,
        ("matching", _) => {
            (0..2).try_for_each(|_| gpu.spinner(10_000_000)?().and_then(|()| read()))?;
            2
        }
        (_, Some((second, second_read))) => {
            for _ in 0..2 {
                second
                    .use_on_this_thread()
                    .and_then(|()| second_read())
                    .and_then(|()| second.wait())?;
                gpu.use_on_this_thread().and_then(|()| read()).and_then(|()| gpu.wait())?;
            }
            4
        }
        _ => read().map(|()| 1)?,
    };
    gpu.wait().map(|()| json!({"bytes": times * GIB}))
}

/// Leaves by `_exit` a second after its work has finished.
fn abandon(gpu: &Gpu) -> Result<Value> {
    let launch = range!(CHECKS, "launch");
    gpu.spinner(10_000_000)?()?;
    drop(launch);
    gpu.wait()?;
    println!("null");
    std::thread::sleep(std::time::Duration::from_secs(1));
    // SAFETY: the process ends.
    unsafe { libc::_exit(0) }
}

fn energy(gpu: &Gpu) -> Result<Value> {
    let nvml = nvml_wrapper::Nvml::init()?;
    let device = nvml.device_by_uuid(std::env::var("CUDA_VISIBLE_DEVICES")?)?;
    // The energy moves in steps, so the range has samples before and after it.
    let rest = || std::thread::sleep(std::time::Duration::from_millis(300));
    drop(range!(CHECKS, "start"));
    rest();
    let (burn, before) = (range!(CHECKS, "burn"), device.total_energy_consumption()?);
    gpu.launcher(c"spin", 128, [4_000_000_000, 0])?()?;
    gpu.wait()?;
    let after = device.total_energy_consumption()?;
    drop(burn);
    rest();
    Ok(json!({"mj": after - before}))
}

fn launches(gpu: &Gpu) -> Result<Value> {
    let (spin, _all) = (gpu.spinner(0)?, range!(CHECKS, "launches"));
    let start = Instant::now();
    (0..LAUNCHES).try_for_each(|_| spin())?;
    gpu.wait()?;
    rangemark::flush();
    Ok(json!({"seconds": start.elapsed().as_secs_f64()}))
}

/// Saves the buffer that CUPTI fills during `times`, for tests to replay.
fn capture(gpu: &Gpu, file: &str) -> Result<Value> {
    const BYTES: usize = 1 << 20;
    static FILLED: Mutex<Vec<u8>> = Mutex::new(Vec::new());
    extern "C" fn requested(buffer: &mut *mut u64, size: &mut usize, most: &mut usize) {
        (*buffer, *size, *most) = (vec![0; BYTES / 8].leak().as_mut_ptr(), BYTES, 0);
    }
    unsafe extern "C" fn completed(_: Handle, _: u32, buffer: *const u8, _: usize, valid: usize) {
        // SAFETY: CUPTI has written `valid` bytes of our buffer.
        FILLED.lock().unwrap().extend(unsafe { std::slice::from_raw_parts(buffer, valid) });
    }
    // SAFETY: the library is NVIDIA's.
    let cupti =
        &*Box::leak(Box::new(unsafe { Library::new(std::env::var("RANGEMARK_CUPTI_LIBRARY")?) }?));
    call!(cupti, cuptiActivityRegisterCallbacks(requested as _ => *const (), completed as _ => *const ()));
    // Copies, memsets and kernels.
    for kind in [1, 2, 10] {
        call!(cupti, cuptiActivityEnable(kind => u32));
    }
    let measured = times(gpu)?;
    call!(cupti, cuptiActivityFlushAll(1 => u32));
    std::fs::write(file, &*FILLED.lock().unwrap())?;
    Ok(measured)
}

pub fn run(arguments: &[&str]) -> Result<Value> {
    let gpu = Gpu::open()?;
    match arguments {
        ["times"] => times(&gpu),
        ["read", way] => read(&gpu, way),
        ["abandon"] => abandon(&gpu),
        ["energy"] => energy(&gpu),
        ["launches"] => launches(&gpu),
        ["capture", file] => capture(&gpu, file),
        _ => bail!("there is no such work"),
    }
}
