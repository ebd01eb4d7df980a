//! Reading and making tokens, and the error that points at one.

use proc_macro::{Delimiter, Group, Literal, Spacing, Span, TokenStream, TokenTree};

pub(crate) struct Error(Span, String);

impl Error {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        Self(span, message.into())
    }

    pub(crate) fn into_tokens(self) -> TokenStream {
        let message = group(Delimiter::Brace, one(Literal::string(&self.1)));
        with_span([code("::core::compile_error!"), message].into_iter().collect(), self.0)
    }
}

pub(crate) fn with_span(stream: TokenStream, span: Span) -> TokenStream {
    let place = |mut token: TokenTree| {
        if let TokenTree::Group(inner) = &token {
            token = Group::new(inner.delimiter(), with_span(inner.stream(), span)).into();
        }
        token.set_span(span);
        token
    };
    stream.into_iter().map(place).collect()
}

/// Our own tokens, whose variables the function's body cannot see.
pub(crate) fn code(source: &str) -> TokenStream {
    with_span(source.parse().expect("the macro's own source is valid"), Span::mixed_site())
}

pub(crate) fn one(token: impl Into<TokenTree>) -> TokenStream {
    token.into().into()
}

pub(crate) fn group(delimiter: Delimiter, content: TokenStream) -> TokenStream {
    one(Group::new(delimiter, content))
}

/// The tokens, without the invisible groups that `macro_rules!` puts around its fragments.
pub(crate) fn flatten(stream: impl IntoIterator<Item = TokenTree>) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(inner) if inner.delimiter() == Delimiter::None => flatten(inner.stream()),
        other => vec![other],
    };
    stream.into_iter().flat_map(open).collect()
}

pub(crate) fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident.to_string() == word)
}

pub(crate) fn is_punct(token: &TokenTree, c: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == c)
}

pub(crate) fn as_group(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(inner) if inner.delimiter() == delimiter => Some(inner),
        _ => None,
    }
}

/// The index of the first token that `is_it` picks outside `<` and `>`. A `>` that closes a bracket
/// opened before these tokens counts as outside.
pub(crate) fn find_outside_angles(
    tokens: &[TokenTree],
    is_it: impl Fn(&TokenTree) -> bool,
) -> Option<usize> {
    let (mut depth, mut follows_minus) = (0, false);
    tokens.iter().position(|token| {
        let is_arrow = follows_minus && is_punct(token, '>');
        follows_minus = matches!(token, TokenTree::Punct(punct) if *punct == '-' && punct.spacing() == Spacing::Joint);
        let is_found = depth == 0 && !is_arrow && is_it(token);
        depth += i32::from(is_punct(token, '<')) - i32::from(is_punct(token, '>') && !is_arrow);
        is_found
    })
}

/// The parts between the `separator`s that are outside `<` and `>`.
pub(crate) fn split(mut tokens: &[TokenTree], separator: char) -> Vec<&[TokenTree]> {
    let mut parts = Vec::new();
    while !tokens.is_empty() {
        let end =
            find_outside_angles(tokens, |token| is_punct(token, separator)).unwrap_or(tokens.len());
        parts.push(&tokens[..end]);
        tokens = tokens.get(end + 1..).unwrap_or_default();
    }
    parts
}
