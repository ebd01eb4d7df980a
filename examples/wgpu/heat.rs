//! A rod whose ends are held at 0 and 1, and one Jacobi sweep of its temperatures on a wgpu device.

const SHADER: &str = "
@group(0) @binding(0) var<storage, read> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;

@compute @workgroup_size(64)
fn sweep(@builtin(global_invocation_id) id: vec3u) {
    let last = arrayLength(&before) - 1;
    let left = select(before[max(id.x, 1u) - 1], 0.0, id.x == 0);
    let right = select(before[min(id.x + 1, last)], 1.0, id.x == last);
    after[id.x] = 0.5 * (left + right);
}";

pub struct Rod {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub points: u32,
    pipeline: wgpu::ComputePipeline,
    /// From the first buffer to the second, and back.
    directions: [wgpu::BindGroup; 2],
}

impl Rod {
    /// `points` is a multiple of 64. The device gets those of the `features` that the adapter has.
    pub fn new(points: u32, features: wgpu::Features) -> Self {
        let adapter = wgpu::Instance::default().request_adapter(&Default::default());
        let adapter = pollster::block_on(adapter).expect("there is no Vulkan adapter");
        let required_features = adapter.features() & features;
        let wanted = wgpu::DeviceDescriptor { required_features, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&wanted)).unwrap();
        let source = wgpu::ShaderSource::Wgsl(SHADER.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let buffers = [(); 2].map(|()| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: 4 * u64::from(points),
                usage: wgpu::BufferUsages::STORAGE,
                mapped_at_creation: false,
            })
        });
        let directions = [0, 1].map(|first| {
            let entries = [0, 1].map(|binding| wgpu::BindGroupEntry {
                binding,
                resource: buffers[(first ^ binding) as usize].as_entire_binding(),
            });
            let (label, layout) = (None, &pipeline.get_bind_group_layout(0));
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label,
                layout,
                entries: &entries,
            })
        });
        Self { device, queue, points, pipeline, directions }
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    pub fn sweep(&self, pass: &mut wgpu::ComputePass<'_>, number: usize) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.directions[number % 2], &[]);
        pass.dispatch_workgroups(self.points / 64, 1, 1);
    }

    pub fn wait(&self) {
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    }
}
