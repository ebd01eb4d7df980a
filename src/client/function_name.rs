//! A function's default name, from the `type_name` of a type declared inside its marker.

use rangemark_sys::text::StackText;

/// Turns `<mylib::Csr<_> as mylib::Op>::apply::SITE::Here` into `mylib::Csr::apply`.
pub(super) fn from_type_name(type_name: &str) -> StackText<1024> {
    let mut rest = without_last_segment(without_last_segment(type_name));
    let mut name = StackText::new();
    while !rest.is_empty() {
        let segment;
        (segment, rest) = split_outside_brackets(rest, "::").unwrap_or((rest, ""));
        if let Some(qualified) = segment.strip_prefix('<').and_then(|inner| inner.strip_suffix('>'))
        {
            name.clear();
            name.push(without_placeholders(self_type(qualified)).as_bytes());
        } else if !segment.starts_with('{') {
            if !name.as_bytes().is_empty() {
                name.push(b"::");
            }
            name.push(without_placeholders(segment).as_bytes());
        }
    }
    name
}

fn without_last_segment(path: &str) -> &str {
    let at = path.as_bytes().windows(2).rposition(|pair| pair == b"::");
    at.and_then(|at| path.get(..at)).unwrap_or(path)
}

/// The `Type` of `Type as Trait`, `impl Trait for Type` or `impl Type`.
fn self_type(qualified: &str) -> &str {
    match qualified.strip_prefix("impl ") {
        Some(rest) => split_outside_brackets(rest, " for ").map_or(rest, |(_, name)| name),
        None => split_outside_brackets(qualified, " as ").map_or(qualified, |(name, _)| name),
    }
}

/// Drops generic arguments that say nothing, as in `Csr<'_, _>`. Those of `Csr<f32>` stay.
fn without_placeholders(name: &str) -> &str {
    let bare = name.strip_suffix('>').map(|open| open.trim_end_matches(['_', '\'', ',', ' ']));
    bare.and_then(|bare| bare.strip_suffix('<')).unwrap_or(name)
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        let (before, rest) = text.split_at(at);
        match c {
            '<' | '(' | '[' => depth += 1,
            '>' if before.ends_with('-') => {}
            '>' | ')' | ']' => depth -= 1,
            _ if depth == 0 && rest.starts_with(separator) => {
                return Some((before, &rest[separator.len()..]));
            }
            _ => {}
        }
    }
    None
}
