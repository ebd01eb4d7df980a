//! CubeCL's own spans as ranges, and its `profile` times as GPU time.
//!
//! ```sh
//! rangemark run -- cargo run --manifest-path examples/cubecl/Cargo.toml
//! ```

use cubecl::future::block_on;
use cubecl::prelude::*;
use cubecl::wgpu::WgpuRuntime;
use rangemark::{Domain, GpuLayer};
use std::time::Instant;
use tracing::info_span;
use tracing_subscriber::prelude::*;

static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");
const POINTS: usize = 1 << 18;

#[cube(launch)]
fn relax(values: &mut Array<f32>) {
    values[ABSOLUTE_POS] = 0.5 * values[ABSOLUTE_POS] + 1.0;
}

fn main() {
    let layer = GpuLayer::for_domain(&GPU_DOMAIN).with_name_field("kernel.name");
    tracing_subscriber::registry().with(layer).init();

    let epoch = Instant::now();
    let client = WgpuRuntime::client(&Default::default());
    let values = client.create_from_slice(f32::as_bytes(&vec![0.0; POINTS]));
    let sweep = || {
        // SAFETY: the handle has that many floats.
        let values = unsafe { ArrayArg::from_raw_parts::<f32>(&values, POINTS, 1) };
        let cubes = CubeCount::Static(POINTS as u32 / 64, 1, 1);
        relax::launch(&client, cubes, CubeDim::new_1d(64), values).expect("cannot launch");
    };

    let mut pending = Vec::new();
    for _ in 0..10 {
        let _smooth = info_span!("smooth", flops = 2 * POINTS).entered();
        let launch = GPU_DOMAIN.launch("relax");
        if launch.is_recorded() {
            pending.push((launch, client.profile(sweep, "relax").expect("cannot profile").1));
        } else {
            sweep();
        }
    }

    let mut total_ns = 0;
    for (launch, time) in pending {
        let ticks = block_on(time.resolve());
        let [start, end] = [ticks.start_duration_since(epoch), ticks.end_duration_since(epoch)];
        launch.finish(start.as_nanos() as u64, end.as_nanos() as u64);
        total_ns += ticks.duration().as_nanos();
    }
    println!(
        "{total_ns} ns by CubeCL; first value {}",
        f32::from_bytes(&client.read_one(values))[0]
    );
}
