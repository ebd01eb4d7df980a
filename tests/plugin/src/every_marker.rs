//! Every kind of marker, in orders that a vendor's stack cannot take as they come.

use rangemark::{Context, Domain, instrument_gpu, launch, mark, range, start};
use std::task::{Poll, Waker};

static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");
static OTHER: Domain = Domain::new("other", "OTHER_ROCTX");

#[instrument_gpu]
async fn wait() {
    let mut polls = 0..1;
    std::future::poll_fn(|_| polls.next().map_or(Poll::Ready(()), |_| Poll::Pending)).await;
    let _inside = range!(GPU_DOMAIN, "inside");
}

fn nest(depth: usize) {
    let _level = range!(OTHER, level = 2, "level");
    (depth > 0).then(|| nest(depth - 1));
}

fn main() {
    let _solve = range!(GPU_DOMAIN, "solve"; rows = 64);
    let upload = start!(GPU_DOMAIN, "upload {}", 7; bytes = 4096);
    for _ in 0..3 {
        let _plain = range!(GPU_DOMAIN, "plain");
    }
    let (first, second, third) =
        (range!(GPU_DOMAIN, "first"), range!(OTHER, "nul\0"), range!(GPU_DOMAIN, "{{third}}"));
    drop((first, second));
    mark!(OTHER, "between");
    drop(third);
    let context = Context::current();
    std::thread::spawn(move || drop((upload, context.enter(), range!(OTHER, "worker"))))
        .join()
        .unwrap();
    let mut future = std::pin::pin!(wait());
    while future.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop())).is_pending() {}
    launch!(GPU_DOMAIN, "saxpy").finish(0, 9);
    let open = range!(GPU_DOMAIN, "switched off within");
    GPU_DOMAIN.disable();
    drop((range!(GPU_DOMAIN, "unseen"), open));
    nest(5000);
}
