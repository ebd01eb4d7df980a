//! An expression's words, and putting definitions in place of names.

use anyhow::{Result, ensure};

/// The longest expression, with its definitions put in. AMD's longest is under 2,000 bytes.
pub(crate) const MAX_LENGTH: usize = 16 << 10;
/// The deepest nesting of brackets, and of definitions.
pub(crate) const MAX_DEPTH: usize = 64;

pub(crate) fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

pub(crate) fn is_number(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_digit() || c == '.')
}

/// Takes a name, a number or one other character off `text`. The token is empty at the end.
pub(crate) fn next<'a>(text: &mut &'a str) -> &'a str {
    *text = text.trim_start();
    while let Some(comment) = text.strip_prefix("//") {
        *text = comment.split_once('\n').map_or("", |(_, rest)| rest).trim_start();
    }
    let (is_name, is_number) = (is_name(text), is_number(text));
    let ends = |&(index, c): &(usize, char)| {
        let is_in_word = c.is_alphanumeric() || c == '_' || c == '.';
        let is_sign = matches!(c, '+' | '-') && text[..index].ends_with(['e', 'E']);
        !((is_name && (is_in_word || c == ':')) || (is_number && (is_in_word || is_sign)))
    };
    let end = text.char_indices().skip(1).find(ends).map_or(text.len(), |(index, _)| index);
    let token;
    (token, *text) = text.split_at(end);
    token
}

/// `text`, with what `definition` gives in place of each name, until only inputs are left.
pub fn expand(text: &str, definition: &dyn Fn(&str) -> Option<String>) -> Result<String> {
    fn append(
        expanded: &mut String,
        mut text: &str,
        definition: &dyn Fn(&str) -> Option<String>,
        depth: usize,
    ) -> Result<()> {
        let mut was_word = false;
        while let Some(token) = Some(next(&mut text)).filter(|token| !token.is_empty()) {
            ensure!(expanded.len() <= MAX_LENGTH, "it is longer than {MAX_LENGTH} bytes");
            let is_word = is_name(token) || is_number(token);
            if (is_word && was_word) || (token == "/" && expanded.ends_with('/')) {
                expanded.push(' ');
            }
            was_word = is_word;
            match Some(token).filter(|token| is_name(token)).and_then(definition) {
                Some(inner) => {
                    ensure!(depth < MAX_DEPTH, "{token} is defined by itself");
                    expanded.push('(');
                    append(expanded, &inner, definition, depth + 1)?;
                    expanded.push(')');
                }
                None => expanded.push_str(token),
            }
        }
        Ok(())
    }
    let mut expanded = String::new();
    append(&mut expanded, text, definition, 0).map(|()| expanded)
}
