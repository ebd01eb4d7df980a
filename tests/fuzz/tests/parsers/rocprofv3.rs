//! rocprofv3's CSV files. An input is the files of one run, with a form feed between them.

use crate::outputs::read_and_write;
use crate::{fixture, saved};
use fuzz::Target;
use rangemark_analysis::{Export, Options, export};
use std::path::Path;

const BETWEEN: &str = "\x0c";

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "\"\"", "sep=;\n", "Agent 1", "GPU 0", "MARKER_CORE_API", "MARKER_CORE_RANGE_API", "HSA_CORE_API",
    "Process_Id", "Thread_Id", "Counter_Name", "Counter_Value", "Kernel_Name", "Direction", "Operation",
    "Calls", "TCC_HIT[0]", "TCC_HIT[DIMENSION_INSTANCE=1]", "_Z3dotIfEvPT_i", ".kd", "=1+1",
];

fn files_of(directory: &Path) -> Vec<String> {
    let mut paths = Vec::from_iter(directory.read_dir().unwrap().map(|file| file.unwrap().path()));
    paths.sort();
    paths.into_iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn mutations_of_rocprofv3s_csv_files() {
    // Our export has the kinds of file that the fixture lacks.
    let directory = tempfile::tempdir().unwrap();
    let recording = [fixture("released/recordings/v1-amd.rmk")];
    export(&recording, Options::default(), Export::Rocprofv3, directory.path()).unwrap();
    let host = directory.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let (theirs, ours) = (files_of(&fixture("rocprofv3")), files_of(&host));
    let ours = Vec::from_iter(ours.into_iter().filter(|file| !file.contains("\"Percentage\"")));

    let resaved = |file: &String| {
        let rows = file.replace("\",", "\";").replace(",", ";").replace('\n', "\r\n");
        format!("\u{feff}A title\r\n\r\n{rows}")
    };
    let wide =
        |file: &str| format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut valid: Vec<Vec<u8>> = vec![wide(&theirs[2])];
    valid.extend([&theirs, &ours].map(|files| files.join(BETWEEN).into()));
    valid.extend(theirs.iter().flat_map(|file| [file.clone().into(), resaved(file).into()]));

    Target::new(valid).words(WORDS).by_default(400).run(|input| {
        let files = input.split(|byte| BETWEEN.as_bytes() == [*byte]).take(16).enumerate();
        let paths = Vec::from_iter(files.map(|(index, file)| saved(&format!("{index}.csv"), file)));
        read_and_write(input, &paths)
    });
}
