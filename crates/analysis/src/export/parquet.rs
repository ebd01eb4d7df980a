//! One Parquet file, with a row for each range, mark and piece of GPU work of the first pass.

use super::{Exported, Timeline};
use crate::event::{Moment, Origin};
use crate::names::{Fields, NameId, Names, NodeId, Tree};
use crate::write::Draft;
use anyhow::{Context, Result};
use foldhash::HashMap;
use indexmap::IndexMap;
use parquet::basic::{Compression, Encoding};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use serde::Serialize;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

const TEXTS: [&str; 7] = ["kind", "host", "domain", "name", "path", "fields", "counters"];
const NUMBERS: [&str; 10] = [
    "rank",
    "pid",
    "thread",
    "start_ns",
    "duration_ns",
    "self_ns",
    "device",
    "queue",
    "bytes",
    "launch_ns",
];
const ROWS_AT_ONCE: usize = 1 << 17;

/// The values that are not null, and for each row whether it has one.
#[derive(Default)]
struct Column<T>(Vec<T>, Vec<i16>);

impl<T> Column<T> {
    fn push(&mut self, value: Option<T>) {
        self.1.push(value.is_some().into());
        self.0.extend(value);
    }

    fn write<D: DataType<T = T>>(
        &mut self,
        group: &mut SerializedRowGroupWriter<'_, BufWriter<File>>,
    ) -> Result<()> {
        let mut column = group.next_column()?.context("the schema lacks a column")?;
        column.typed::<D>().write_batch(&self.0, Some(&self.1), None)?;
        self.0.clear();
        self.1.clear();
        Ok(column.close()?)
    }
}

pub(super) struct Writer {
    draft: Draft,
    file: SerializedFileWriter<BufWriter<File>>,
    texts: [Column<ByteArray>; TEXTS.len()],
    numbers: [Column<i64>; NUMBERS.len()],
    /// Rows share their texts. A path has its domain, its name and its full text.
    paths: HashMap<NodeId, [ByteArray; 3]>,
    kernels: HashMap<NameId, ByteArray>,
    words: HashMap<String, ByteArray>,
}

/// A JSON object of the pairs. Null where there are no pairs.
fn object<'a, V: Serialize>(pairs: impl Iterator<Item = (&'a str, V)>) -> Option<ByteArray> {
    let object = Some(pairs.collect::<IndexMap<_, _>>()).filter(|object| !object.is_empty())?;
    serde_json::to_vec(&object).ok().map(Into::into)
}

impl Writer {
    pub(super) fn new(path: &Path) -> Result<Self> {
        let (draft, file) = Draft::create(path)?;
        let texts = TEXTS.map(|name| format!("OPTIONAL BYTE_ARRAY {name} (UTF8);")).concat();
        let numbers = NUMBERS.map(|name| format!("OPTIONAL INT64 {name};")).concat();
        let schema = parse_message_type(&format!("message rangemark {{ {texts} {numbers} }}"))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_column_dictionary_enabled("start_ns".into(), false)
            .set_column_encoding("start_ns".into(), Encoding::DELTA_BINARY_PACKED);
        let file = SerializedFileWriter::new(file, schema.into(), properties.build().into())?;
        let (texts, numbers, paths, kernels, words) = Default::default();
        Ok(Self { draft, file, texts, numbers, paths, kernels, words })
    }

    fn word(&mut self, word: &str) -> Option<ByteArray> {
        Some(
            self.words
                .get(word)
                .cloned()
                .unwrap_or_else(|| self.words.entry(word.into()).or_insert(word.into()).clone()),
        )
    }

    fn path(&mut self, names: &Names, node: NodeId) -> [Option<ByteArray>; 3] {
        let describe = || {
            let (label, path) = (names.tree.label_of(node), names.tree.path(node));
            let path = path.join(" / ");
            [&*label.domain, &label.name, &path].map(Into::into)
        };
        if node == Tree::ROOT {
            Default::default()
        } else {
            self.paths.entry(node).or_insert_with(describe).clone().map(Some)
        }
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        self.texts.iter_mut().try_for_each(|column| column.write::<ByteArrayType>(&mut group))?;
        self.numbers.iter_mut().try_for_each(|column| column.write::<Int64Type>(&mut group))?;
        Ok(group.close().map(drop)?)
    }
}

impl Timeline for Writer {
    fn take(&mut self, names: &Names, origin: &Origin, event: Exported<'_>) -> Result<()> {
        let all = |fields: &Fields| {
            object(names.all_fields(fields).iter().map(|(key, value)| (&**key, value)))
        };
        let (kind, [domain, name, path], [fields, counters], thread, start, rest) = match event {
            _ if origin.pass > 0 => return Ok(()),
            Exported::Call(node, call) => {
                let (more, times) = (
                    [all(call.fields), object(names.exact_counters(call))],
                    [Some(call.total_ns), Some(call.self_ns), None, None, None, None],
                );
                ("range", self.path(names, node), more, call.start.0, Some(call.start.1), times)
            }
            Exported::Open(Moment { node, thread, ns, fields })
            | Exported::Mark(Moment { node, thread, ns, fields }) => {
                let kind = if matches!(event, Exported::Open(_)) { "open" } else { "mark" };
                (kind, self.path(names, node), [all(fields), None], thread, Some(ns), [None; 6])
            }
            Exported::Work(work) => {
                let [domain, _, path] = self.path(names, work.launch.node.unwrap_or(Tree::ROOT));
                let name = self
                    .kernels
                    .entry(work.name)
                    .or_insert_with(|| names.demangled(work.name).into_bytes().into());
                let [device, queue] = [work.device, work.queue]
                    .map(|number| Some(number).filter(|_| work.is_launched()));
                let launch = work
                    .launch
                    .ns
                    .filter(|_| work.is_launched())
                    .map(|ns| ns.wrapping_add(origin.to_real_time));
                let rest =
                    [work.ns, None, device, queue, work.bytes.filter(|&bytes| bytes > 0), launch];
                (
                    names.kind_of(work),
                    [domain, Some(name.clone()), path],
                    [None, None],
                    work.launch.thread,
                    work.ns.map(|_| work.start_ns),
                    rest,
                )
            }
            Exported::Values { .. }
            | Exported::Sample { .. }
            | Exported::Idle { .. }
            | Exported::End => return Ok(()),
        };
        let texts =
            [self.word(kind), self.word(&origin.host), domain, name, path, fields, counters];
        let first = [
            origin.rank,
            origin.pid.map(Into::into),
            Some(thread.into()),
            start.map(|ns| ns.wrapping_add(origin.to_real_time)),
        ];
        self.texts.iter_mut().zip(texts).for_each(|(column, text)| column.push(text));
        self.numbers
            .iter_mut()
            .zip(first.into_iter().chain(rest))
            .for_each(|(column, number)| column.push(number.map(u64::cast_signed)));
        if self.numbers[0].1.len() < ROWS_AT_ONCE {
            Ok(())
        } else {
            self.write_group().with_context(|| self.draft.cannot_write())
        }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let written = self.write_group();
        let Self { draft, file, .. } = *self;
        let written = written.and_then(|()| Ok(file.into_inner()?.flush()?));
        draft.finish(written.map_err(io::Error::other))
    }
}
