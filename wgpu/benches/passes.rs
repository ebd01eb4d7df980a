//! 10,000 passes that `Timer` times, beside the program timing them with its own queries. It runs under `rangemark run`.

#[path = "../../examples/wgpu/heat.rs"]
mod heat;

use heat::Rod;
use rangemark::Domain;
use rangemark_wgpu::Timer;
use std::time::Instant;

static GPU_DOMAIN: Domain = Domain::new("heat", "HEAT_ROCTX");
static OFF: Domain = Domain::new("off", "OFF_ROCTX");
const SUBMITS: usize = 100;
const PASSES: u32 = 100;

fn with_timer(rod: &Rod, domain: &'static Domain) {
    let timer = Timer::new(&rod.device, &rod.queue);
    for _ in 0..SUBMITS {
        let mut encoder = rod.encoder();
        for number in 0..PASSES as usize {
            rod.sweep(&mut timer.compute_pass(domain, &mut encoder, "sweep"), number);
        }
        rod.queue.submit([encoder.finish()]);
        rod.wait();
    }
}

/// With one set of queries, which is read after each submit, or with none.
fn by_hand(rod: &Rod, is_timed: bool) {
    use wgpu::BufferUsages as Usage;
    let (label, ty, count) = (Some("sweep"), wgpu::QueryType::Timestamp, 2 * PASSES);
    let query_set = &rod.device.create_query_set(&wgpu::QuerySetDescriptor { label, ty, count });
    let (size, mapped_at_creation) = (8 * u64::from(count), false);
    let [resolved, readable] =
        [Usage::QUERY_RESOLVE | Usage::COPY_SRC, Usage::COPY_DST | Usage::MAP_READ].map(|usage| {
            rod.device.create_buffer(&wgpu::BufferDescriptor {
                label,
                size,
                usage,
                mapped_at_creation,
            })
        });
    for _ in 0..SUBMITS {
        let mut encoder = rod.encoder();
        for number in 0..PASSES {
            let timestamp_writes = is_timed.then_some(wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(2 * number),
                end_of_pass_write_index: Some(2 * number + 1),
            });
            let pass = wgpu::ComputePassDescriptor { label, timestamp_writes };
            rod.sweep(&mut encoder.begin_compute_pass(&pass), number as usize);
        }
        if is_timed {
            encoder.resolve_query_set(query_set, 0..count, &resolved, 0);
            encoder.copy_buffer_to_buffer(&resolved, 0, &readable, 0, size);
            encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., Result::unwrap);
        }
        rod.queue.submit([encoder.finish()]);
        rod.wait();
        if is_timed {
            std::hint::black_box(readable.get_mapped_range(..).unwrap().to_vec());
            readable.unmap();
        }
    }
}

fn main() {
    assert!(GPU_DOMAIN.launch("probe").is_recorded(), "run this under `rangemark run`");
    OFF.disable();
    let rod = Rod::new(64, wgpu::Features::TIMESTAMP_QUERY);
    let cases: [&dyn Fn(); 4] = [
        &|| with_timer(&rod, &GPU_DOMAIN),
        &|| by_hand(&rod, true),
        &|| with_timer(&rod, &OFF),
        &|| by_hand(&rod, false),
    ];
    let seconds = |case: &dyn Fn()| {
        let start = Instant::now();
        case();
        start.elapsed().as_secs_f64()
    };
    let rounds = [(); 9].map(|()| cases.map(seconds));
    for (case, name) in [(0, "Timed, to the program's own queries"), (2, "Off, to no queries")] {
        let mut pairs = rounds.map(|round| (round[case] / round[case + 1], round[case]));
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (ratio, seconds) = pairs[pairs.len() / 2];
        println!("{name}: {ratio:.2}×, {:.0} ms for 10,000 passes", seconds * 1e3);
    }
}
