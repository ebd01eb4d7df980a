//! A recording's names, by id, as the analyses know them.

use super::decoder::Decoder;
use super::kinds::WorkKind;
use crate::event::Class;
use crate::feed::Feed;
use crate::names::{LabelId, NameId, NodeId, Source, Tree};
use rangemark_format::{MAX_DEPTH, name};

/// What the report does with a field.
pub(super) struct Key {
    pub(super) name: Box<str>,
    pub(super) is_flops: bool,
    pub(super) is_bytes: bool,
    pub(super) splits: bool,
}

impl Key {
    pub(super) fn new(name: &str, feed: &mut Feed) -> Self {
        if !feed.names.field_keys.contains(name) {
            feed.names.field_keys.insert(name.into());
        }
        let splits = feed.names.by.as_deref() == Some(name);
        Self { name: name.into(), is_flops: name == "flops", is_bytes: name == "bytes", splits }
    }
}

enum Name {
    Domain(Box<str>),
    Site(LabelId),
    Key(Key),
    Path { node: NodeId, depth: u32 },
    Text(NameId),
    Runtime(NameId),
    WorkKind(Box<WorkKind>),
    Unknown,
}

pub(super) struct Names(Vec<Name>);

impl Default for Names {
    fn default() -> Self {
        Self(vec![Name::Path { node: Tree::ROOT, depth: 0 }])
    }
}

impl Names {
    /// Takes in a name block, which has the next id. None if it refers to what is not defined.
    pub(super) fn define(&mut self, mut block: Decoder<'_>, feed: &mut Feed) -> Option<()> {
        let (kind, parent, site, text) =
            (block.varint()?, self.0.get(block.index()?), block.index()?, block.text()?);
        let name = match (kind, parent) {
            (name::DOMAIN, _) => Name::Domain(text.into()),
            (name::SITE, Some(Name::Domain(domain))) => {
                Name::Site(feed.names.tree.label(domain, &text))
            }
            (name::KEY, _) => Name::Key(Key::new(&text, feed)),
            (name::PATH, Some(&Name::Path { node, depth })) if (depth as usize) < MAX_DEPTH => {
                Name::Path { node: feed.names.tree.child(node, self.site(site)?), depth: depth + 1 }
            }
            (name::SOURCE, Some(&Name::Site(label))) => {
                let source = text.split_once(' ').and_then(|(line, file)| {
                    Some(Source { file: file.into(), line: line.parse().ok()?, others: Vec::new() })
                });
                feed.names.tree.add_source(label, source);
                Name::Unknown
            }
            (name::TEXT, _) => Name::Text(feed.names.name(&text)),
            (name::RUNTIME, _) => Name::Runtime(feed.names.name(&text)),
            (name::WORK_KIND, Some(&Name::Runtime(runtime))) => {
                Name::WorkKind(WorkKind::parse(runtime, &text, feed).into())
            }
            (name::SITE | name::PATH | name::WORK_KIND, _) => return None,
            _ => Name::Unknown,
        };
        self.0.push(name);
        Some(())
    }

    #[inline]
    pub(super) fn site(&self, id: usize) -> Option<LabelId> {
        if let Name::Site(label) = self.0.get(id)? { Some(*label) } else { None }
    }

    pub(super) fn key(&self, id: usize) -> Option<&Key> {
        if let Name::Key(key) = self.0.get(id)? { Some(key) } else { None }
    }

    pub(super) fn text(&self, id: usize) -> Option<NameId> {
        if let Name::Text(name) = self.0.get(id)? { Some(*name) } else { None }
    }

    pub(super) fn runtime(&self, id: usize) -> Option<NameId> {
        if let Name::Runtime(name) = self.0.get(id)? { Some(*name) } else { None }
    }

    pub(super) fn work_kind(&self, id: usize) -> Option<WorkKind> {
        if let Name::WorkKind(kind) = self.0.get(id)? { Some(**kind) } else { None }
    }

    /// Whether any kind of work has this class.
    pub(super) fn has_class(&self, class: Class) -> bool {
        self.0.iter().any(|name| matches!(name, Name::WorkKind(kind) if kind.class == Some(class)))
    }

    pub(super) fn path(&self, id: usize) -> Option<NodeId> {
        if let Name::Path { node, .. } = self.0.get(id)? { Some(*node) } else { None }
    }
}
