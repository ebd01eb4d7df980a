//! `tests/c/server.c` in Rust.

use rangemark::{Domain, range};
use std::process::ExitCode;
use std::sync::mpsc::{TryRecvError, channel};

static GPU_DOMAIN: Domain = Domain::new("mylib", "MYLIB_ROCTX");
static OTHER_DOMAIN: Domain = Domain::new("other", "OTHER_ROCTX");

fn serve(name: &str) {
    let _request = range!(GPU_DOMAIN, "{name}"; bytes = 8);
    drop(range!(GPU_DOMAIN, level = 2, "fine"));
    let _pushed = range!(OTHER_DOMAIN, "pushed");
    std::thread::sleep(std::time::Duration::from_millis(1));
}

fn main() -> ExitCode {
    let (sender, lines) = channel();
    std::thread::spawn(move || {
        std::io::stdin().lines().try_for_each(|line| sender.send(line.ok()?).ok())
    });
    let (mut name, mut _recording) = (String::from("first"), None);
    let _serving = range!(GPU_DOMAIN, "serving");
    loop {
        let batch = range!(GPU_DOMAIN, "batch");
        name = loop {
            match lines.try_recv() {
                Ok(line) => break line,
                Err(TryRecvError::Empty) => serve(&name),
                Err(TryRecvError::Disconnected) => return 7.into(),
            }
        };
        drop(batch);
        if name.starts_with(['+', '-']) {
            let errno = match name.strip_prefix('+').map(rangemark::record).transpose() {
                Ok(recording) => {
                    _recording = recording;
                    0
                }
                Err(error) if error.kind() == std::io::ErrorKind::ResourceBusy => 16,
                Err(error) => error.raw_os_error().unwrap_or(-1),
            };
            print!("{errno} ");
        }
        serve(&name);
        println!("{name} {}", u8::from(GPU_DOMAIN.is_enabled()));
    }
}
