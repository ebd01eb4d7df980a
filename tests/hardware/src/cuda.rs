//! As much of NVIDIA's driver as the checks need.

use anyhow::{Result, ensure};
use libloading::Library;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

pub type Handle = *mut c_void;

/// Calls a function of a library that gives 0 for success.
macro_rules! call {
    ($library:expr, $function:ident($($argument:expr => $type:ty),*)) => {{
        // SAFETY: the types are those of the vendor's header, and the pointers are live.
        let code = unsafe { $library.get::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($function))?($($argument),*) };
        anyhow::ensure!(code == 0, "{} gave error {code}", stringify!($function));
    }};
}
pub(crate) use call;

pub struct Gpu {
    library: &'static Library,
    context: Handle,
    module: Handle,
    stream: Handle,
}

// SAFETY: the driver's handles may be used on any thread.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn open() -> Result<Self> {
        // SAFETY: the library is NVIDIA's.
        let library = &*Box::leak(Box::new(unsafe { Library::new("libcuda.so.1") }?));
        let mut context = null_mut();
        call!(library, cuInit(0 => u32));
        call!(library, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, 0 => i32));
        Self::with(library, context)
    }

    /// The same device through a context of its own.
    pub fn another(&self) -> Result<Self> {
        let mut context = null_mut();
        call!(self.library, cuCtxCreate_v2(&mut context => *mut Handle, 0 => u32, 0 => i32));
        Self::with(self.library, context)
    }

    fn with(library: &'static Library, context: Handle) -> Result<Self> {
        let mut gpu = Self { library, context, module: null_mut(), stream: null_mut() };
        let ptx = concat!(include_str!("kernels.ptx"), "\0");
        gpu.use_on_this_thread()?;
        call!(library, cuModuleLoadData(&mut gpu.module => *mut Handle, ptx.as_ptr() => *const u8));
        call!(library, cuStreamCreate(&mut gpu.stream => *mut Handle, 0 => u32));
        // The first launch loads the code.
        gpu.spinner(0)?()?;
        gpu.wait().map(|()| gpu)
    }

    pub fn use_on_this_thread(&self) -> Result<()> {
        call!(self.library, cuCtxSetCurrent(self.context => Handle));
        Ok(())
    }

    pub fn wait(&self) -> Result<()> {
        call!(self.library, cuCtxSynchronize());
        Ok(())
    }

    /// What launches a kernel, with nothing else to do each time.
    pub fn launcher(
        &self,
        name: &'static CStr,
        blocks: u32,
        parameters: [u64; 2],
    ) -> Result<impl Fn() -> Result<()>> {
        type Launch = unsafe extern "C" fn(
            Handle,
            u32,
            u32,
            u32,
            u32,
            u32,
            u32,
            u32,
            Handle,
            *const *const u64,
            Handle,
        ) -> u32;
        let (mut function, stream) = (null_mut(), self.stream);
        call!(self.library, cuModuleGetFunction(&mut function => *mut Handle, self.module => Handle, name.as_ptr().cast() => *const u8));
        // SAFETY: the type is the header's.
        let launch = *unsafe { self.library.get::<Launch>("cuLaunchKernel") }?;
        Ok(move || {
            let pointers = parameters.each_ref().map(std::ptr::from_ref);
            // SAFETY: each kernel takes two words.
            let code = unsafe {
                launch(function, blocks, 1, 1, 256, 1, 1, 0, stream, pointers.as_ptr(), null_mut())
            };
            ensure!(code == 0, "cuLaunchKernel gave error {code}");
            Ok(())
        })
    }

    pub fn spinner(&self, ns: u64) -> Result<impl Fn() -> Result<()>> {
        self.launcher(c"spin", 1, [ns, 0])
    }

    pub fn zeros(&self, bytes: usize) -> Result<u64> {
        let mut place = 0;
        call!(self.library, cuMemAlloc_v2(&mut place => *mut u64, bytes => usize));
        call!(self.library, cuMemsetD8_v2(place => u64, 0 => u8, bytes => usize));
        Ok(place)
    }

    pub fn upload(&self, place: u64, bytes: &[u8]) -> Result<()> {
        call!(self.library, cuMemcpyHtoD_v2(place => u64, bytes.as_ptr() => *const u8, bytes.len() => usize));
        Ok(())
    }

    pub fn event(&self) -> Result<Handle> {
        let mut event = null_mut();
        call!(self.library, cuEventCreate(&mut event => *mut Handle, 0 => u32));
        call!(self.library, cuEventRecord(event => Handle, self.stream => Handle));
        Ok(event)
    }

    pub fn ns_between(&self, start: Handle, end: Handle) -> Result<f64> {
        let mut ms = 0.0;
        call!(self.library, cuEventElapsedTime(&mut ms => *mut f32, start => Handle, end => Handle));
        Ok(f64::from(ms) * 1e6)
    }

    /// Captures three launches, and runs them as a graph.
    pub fn run_graph(&self, launch: impl Fn() -> Result<()>) -> Result<()> {
        let (mut graph, mut runnable) = (null_mut(), null_mut());
        call!(self.library, cuStreamBeginCapture_v2(self.stream => Handle, 0 => u32));
        (0..3).try_for_each(|_| launch())?;
        call!(self.library, cuStreamEndCapture(self.stream => Handle, &mut graph => *mut Handle));
        call!(self.library, cuGraphInstantiateWithFlags(&mut runnable => *mut Handle, graph => Handle, 0 => u64));
        call!(self.library, cuGraphLaunch(runnable => Handle, self.stream => Handle));
        Ok(())
    }
}
