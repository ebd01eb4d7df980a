use rangemark::instrument_gpu;
use std::pin::Pin;

#[instrument_gpu]
const fn constant() {}

#[instrument_gpu]
fn opaque() -> impl Send + std::future::Future<Output = ()> {
    async {}
}

#[instrument_gpu]
fn boxed<'a>() -> Pin<Box<dyn Future<Output = Vec<u8>> + Send + 'a>> {
    Box::pin(async { Vec::new() })
}

#[instrument_gpu]
struct NoFunction {}

trait NoBody {
    #[instrument_gpu]
    fn required(&self);
}

fn main() {
    constant();
}
