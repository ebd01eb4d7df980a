//! What can be told from a return type as it is written.

use crate::tokens::{as_group, code, find_outside_angles, flatten, is_punct, is_word, split};
use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// The last name of a path, and what follows its `<`.
fn last_name(path: &[TokenTree]) -> Option<(String, &[TokenTree])> {
    let end =
        path.iter().position(|token| is_punct(token, '<') || matches!(token, TokenTree::Group(_)));
    let (names, rest) = path.split_at(end.unwrap_or(path.len()));
    let arguments = rest.get(1..).unwrap_or_default();
    let closing = find_outside_angles(arguments, |token| is_punct(token, '>')).unwrap_or(0);
    Some((names.last()?.to_string(), &arguments[..closing]))
}

/// Whether the type is `impl Future` or a boxed future.
pub(crate) fn is_future(written: &[TokenTree]) -> bool {
    match written {
        [only] if as_group(only, Delimiter::Parenthesis).is_some() => {
            let inner = flatten(
                as_group(only, Delimiter::Parenthesis).map(Group::stream).unwrap_or_default(),
            );
            split(&inner, ',').len() == 1 && is_future(&inner)
        }
        [first, bounds @ ..] if is_word(first, "impl") || is_word(first, "dyn") => {
            let mut names = split(bounds, '+').into_iter().filter_map(last_name);
            names.any(|(name, _)| {
                ["Future", "IntoFuture", "TryFuture", "FusedFuture"].contains(&name.as_str())
            })
        }
        [first, ..] if is_punct(first, '&') => false,
        _ => last_name(written).is_some_and(|(name, arguments)| match name.as_str() {
            "Pin" | "Box" => is_future(arguments),
            other => ["BoxFuture", "LocalBoxFuture"].contains(&other),
        }),
    }
}

/// The type as an expression may name it, with `_` for each `impl Trait`. None for `!`.
pub(crate) fn inference_hint(written: &[TokenTree]) -> Option<TokenStream> {
    match written {
        [] => Some(code("()")),
        [never] if is_punct(never, '!') => None,
        _ => Some(without_impl(written)),
    }
}

fn without_impl(mut written: &[TokenTree]) -> TokenStream {
    let mut result = TokenStream::new();
    while let Some((first, rest)) = written.split_first() {
        written = rest;
        match first {
            _ if is_word(first, "impl") => {
                let end = find_outside_angles(rest, |token| {
                    [',', '>', ';'].iter().any(|&c| is_punct(token, c))
                });
                written = &rest[end.unwrap_or(rest.len())..];
                result.extend(code("_"));
            }
            TokenTree::Group(inner) => {
                let content = without_impl(&inner.stream().into_iter().collect::<Vec<_>>());
                result.extend([TokenTree::from(Group::new(inner.delimiter(), content))]);
            }
            other => result.extend([other.clone()]),
        }
    }
    result
}
