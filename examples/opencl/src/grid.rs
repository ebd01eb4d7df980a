//! Vectors over a square grid on an OpenCL device, and the operations on them. Only `dot` and
//! `download` wait for the device.

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use rangemark::instrument_gpu;

pub type Vector = Buffer<f32>;

pub struct Grid {
    pub device: String,
    pub points: usize,
    side: u32,
    context: Context,
    queue: CommandQueue,
    laplacian: Kernel,
    axpby: Kernel,
    row_dots: Kernel,
    sums: Vector,
}

/// Launches a kernel with these arguments.
macro_rules! run {
    ($grid:ident.$kernel:ident[$items:expr]($($argument:expr),*)) => {
        // SAFETY: the arguments have the kernel's types, and each vector has a value for every point.
        unsafe {
            ExecuteKernel::new(&$grid.$kernel)$(.set_arg($argument))*
                .set_global_work_size($items)
                .enqueue_nd_range(&$grid.queue)
        }
    };
}

fn allocate(context: &Context, length: usize) -> Result<Vector> {
    // SAFETY: there is no host pointer.
    Ok(unsafe { Buffer::create(context, CL_MEM_READ_WRITE, length, std::ptr::null_mut()) }?)
}

impl Grid {
    /// On the first device of the first platform.
    #[instrument_gpu(name = "build kernels")]
    pub fn new(side: u32) -> Result<Self> {
        let first = get_all_devices(CL_DEVICE_TYPE_ALL).ok().and_then(|all| all.first().copied());
        let device =
            Device::new(first.context("there is no OpenCL device; install a driver, or PoCL")?);
        let context = Context::from_device(&device)?;
        let program =
            Program::create_and_build_from_source(&context, include_str!("kernels.cl"), "")
                .map_err(|log| anyhow!(log))?;
        Ok(Self {
            device: device.name()?,
            points: (side * side) as usize,
            side,
            queue: CommandQueue::create_default(&context, 0)?,
            laplacian: Kernel::create(&program, "laplacian")?,
            axpby: Kernel::create(&program, "axpby")?,
            row_dots: Kernel::create(&program, "row_dots")?,
            sums: allocate(&context, side as usize)?,
            context,
        })
    }

    pub fn filled(&self, value: f32) -> Result<Vector> {
        let mut vector = allocate(&self.context, self.points)?;
        // SAFETY: the vector has that many bytes.
        unsafe { self.queue.enqueue_fill_buffer(&mut vector, &[value], 0, 4 * self.points, &[]) }?;
        Ok(vector)
    }

    pub fn download(&self, vector: &Vector, length: usize) -> Result<Vec<f32>> {
        let mut values = vec![0.0; length];
        // SAFETY: the call blocks, so the values outlive it.
        unsafe { self.queue.enqueue_read_buffer(vector, CL_BLOCKING, 0, &mut values, &[]) }?;
        Ok(values)
    }

    #[instrument_gpu(name = "spmv", fields(flops = 5 * self.points, bytes = 8 * self.points))]
    pub fn spmv(&self, x: &Vector, y: &Vector) -> Result<()> {
        run!(self.laplacian[self.points](x, y, &self.side))?;
        Ok(())
    }

    #[instrument_gpu(name = "axpby", fields(flops = 3 * self.points, bytes = 12 * self.points))]
    pub fn axpby(&self, a: f64, x: &Vector, b: f64, y: &Vector) -> Result<()> {
        run!(self.axpby[self.points](&(a as f32), x, &(b as f32), y))?;
        Ok(())
    }

    #[instrument_gpu(name = "dot", fields(flops = 2 * self.points, bytes = 8 * self.points))]
    pub fn dot(&self, x: &Vector, y: &Vector) -> Result<f64> {
        run!(self.row_dots[self.side as usize](x, y, &self.sums, &self.side))?;
        Ok(self.download(&self.sums, self.side as usize)?.into_iter().map(f64::from).sum())
    }
}
