//! Jacobi sweeps on wgpu, each timed as a kernel of its range.
//!
//! ```sh
//! cargo build --release --manifest-path wgpu/Cargo.toml --example solve-wgpu
//! rangemark run -- wgpu/target/release/examples/solve-wgpu
//! ```

mod heat;

use heat::Rod;
use rangemark::{Domain, instrument_gpu, range};
use rangemark_wgpu::Timer;

static GPU_DOMAIN: Domain = Domain::new("heat", "HEAT_ROCTX");
const SWEEPS: usize = 10;

#[instrument_gpu(name = "smooth", fields(flops = 2 * SWEEPS * rod.points as usize))]
fn smooth(rod: &Rod, timer: &Timer) {
    let mut encoder = rod.encoder();
    for number in 0..SWEEPS {
        rod.sweep(&mut timer.compute_pass(&GPU_DOMAIN, &mut encoder, "sweep"), number);
    }
    rod.queue.submit([encoder.finish()]);
}

fn main() {
    let rod = Rod::new(1 << 18, wgpu::Features::TIMESTAMP_QUERY);
    let timer = Timer::new(&rod.device, &rod.queue);
    let _solve = range!(GPU_DOMAIN, "solve");
    for _ in 0..20 {
        smooth(&rod, &timer);
        let _wait = range!(GPU_DOMAIN, "wait");
        rod.wait();
    }
}
