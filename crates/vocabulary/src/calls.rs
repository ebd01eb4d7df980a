//! Which calls of CUDA, HIP and OpenCL wait for a device, and which compile its code.

/// Whether the host waits for a device in a function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiting {
    /// It returns at once.
    Never,
    /// It returns once the device is done.
    Always,
    /// An asynchronous copy blocks where the host's memory is pageable. Only its duration tells.
    IfLong,
}

impl Waiting {
    /// Several times what a call takes that only queues a copy.
    const LONG_NS: u64 = 50_000;

    /// Whether a call of this duration waited.
    pub fn did(self, ns: u64) -> bool {
        self == Self::Always || (self == Self::IfLong && ns >= Self::LONG_NS)
    }
}

/// None if the function is of another interface, such as HSA, whose waits lie within those of HIP.
///
/// A copy that is not asynchronous counts as a whole, and freeing memory waits for all work. OpenCL's
/// transfers block only if they are asked to, and we record the calls of only the blocking transfers.
pub fn waits(name: &str) -> Option<Waiting> {
    let api = ["cuda", "cu", "hip", "cl", "ur", "ze", "synchronize"]
        .into_iter()
        .find(|api| name.starts_with(api))?;
    // Suffixes such as `_v2` and `_ptsz` tell apart versions of one function.
    let rest =
        name[api.len()..].split('_').next().filter(|rest| rest.starts_with(char::is_uppercase))?;
    let is_copy = rest.starts_with("Memcpy");
    Some(match rest {
        _ if is_copy
            && rest.ends_with("Async")
            && !rest.contains("DtoD")
            && !rest.contains("Peer") =>
        {
            Waiting::IfLong
        }
        _ if (is_copy && !rest.ends_with("Async")) || rest.ends_with("Synchronize") => {
            Waiting::Always
        }
        _ if api == "synchronize" || (api == "cl" && rest.starts_with("Enqueue")) => {
            Waiting::Always
        }
        "Finish" | "WaitForEvents" | "QueueFinish" | "EventWait" => Waiting::Always,
        "Free" | "FreeHost" | "FreeArray" | "HostFree" | "MemFree" | "MemFreeHost" => {
            Waiting::Always
        }
        _ => Waiting::Never,
    })
}

/// Whether the function of this name compiles, links or loads a device's code.
pub fn compiles(name: &str) -> bool {
    const STARTS: [&str; 9] = [
        "clBuildProgram",
        "clCompileProgram",
        "clLinkProgram",
        "cuModuleLoad",
        "cuLibraryLoad",
        "cuLinkAdd",
        "cuLinkComplete",
        "hipModuleLoad",
        "hiprtcCompile",
    ];
    STARTS.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::{Waiting, waits};

    #[test]
    fn synchronizing_freeing_and_blocking_copies_wait_and_launches_do_not() {
        let always = "cudaDeviceSynchronize_v3020 cuStreamSynchronize_ptsz cuMemcpyDtoH_v2 cudaFree \
                      cudaMemcpy_v3020 hipMemcpyWithStream hipFree cuMemFree_v2 clFinish urQueueFinish";
        let never = "cudaLaunchKernel cuMemcpyDtoDAsync_v2 hipStreamWaitEvent cudaFreeAsync urEnqueueKernelLaunch";
        let if_long = "cudaMemcpyAsync cuMemcpyDtoHAsync_v2";
        for (names, expected) in
            [(always, Waiting::Always), (never, Waiting::Never), (if_long, Waiting::IfLong)]
        {
            names
                .split_whitespace()
                .for_each(|name| assert_eq!(waits(name), Some(expected), "{name}"));
        }
        assert_eq!(["hsa_signal_wait_scacquire", "cublasSgemm"].map(waits), [None; 2]);
    }
}
