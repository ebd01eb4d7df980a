//! Recordings built from `docs/format.md`, without the recorder.

/// Numbers as words of the longest form, which a reader must accept too.
pub fn words(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| (number << 3 | 7).to_le_bytes()).collect()
}

pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&words(&[bytes.len() as u64]), bytes].concat()
}

pub fn block(kind: u32, content: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes(), &(content.len() as u32).to_le_bytes(), content].concat()
}

pub fn chunk(thread: u32, sequence: u32, base: u64, records: &[Vec<u8>]) -> Vec<u8> {
    chunk_of_kind(6, thread, sequence, base, records)
}

pub fn chunk_of_kind(
    kind: u32,
    thread: u32,
    sequence: u32,
    base: u64,
    records: &[Vec<u8>],
) -> Vec<u8> {
    let records = records.concat();
    let head = [thread, 77, sequence, records.len() as u32].map(u32::to_le_bytes).concat();
    block(kind, &[head, base.to_le_bytes().into(), records].concat())
}

pub const SOLVE: u64 = 2;
pub const SPMV: u64 = 3;

pub fn begin(advance: u64, site: u64) -> Vec<u8> {
    words(&[advance << 2 | 1, site])
}

pub fn end(advance: u64) -> Vec<u8> {
    words(&[advance << 2])
}

pub fn extended(advance: u64, kind: u64, payload: &[u8]) -> Vec<u8> {
    [words(&[advance << 2 | 3, kind]), sized(payload)].concat()
}

pub fn counter(name: &str, kind: u64) -> Vec<u8> {
    block(4, &[sized(b""), sized(name.as_bytes()), words(&[kind, 0])].concat())
}

/// A whole file, whose clock has two ticks to the nanosecond. `process` is the content of that block.
pub fn file(version: u32, pid: u32, process: &[Vec<u8>], blocks: &[Vec<u8>]) -> Vec<u8> {
    let clock = |ticks: u64| block(3, &[ticks, ticks / 2, 0, 0].map(u64::to_le_bytes).concat());
    let name =
        |kind, parent, text: &[u8]| block(5, &[words(&[kind, parent, 0]), sized(text)].concat());
    let preamble = [
        block(2, &process.concat()),
        clock(0),
        clock(1000),
        name(0, 0, b"mylib"),
        name(1, 1, b"solve"),
        name(1, 1, b"spmv"),
    ];
    let body = [preamble.concat(), blocks.concat()].concat();
    let mut bytes = [
        &b"\x89RMK\r\n\x1a\n"[..],
        &[version, 128, pid, 1].map(u32::to_le_bytes).concat(),
        &(128 + body.len() as u64).to_le_bytes(),
    ]
    .concat();
    bytes.resize(128, 0);
    [bytes, body].concat()
}
