//! The attribute on an `impl` or an inline `mod`, which puts it on each public function there.

use crate::arguments::Arguments;
use crate::function::Function;
use crate::tokens::{as_group, find_outside_angles, flatten, is_punct, is_word};
use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

const QUALIFIERS: [&str; 7] = ["pub", "default", "const", "async", "unsafe", "safe", "extern"];

/// An item, or for one that holds no function, some of its tokens.
struct Item<'a> {
    /// Each attribute is `#` and a group.
    attributes: &'a [TokenTree],
    rest: &'a [TokenTree],
    /// The keyword's index in `rest`: after the visibility and the qualifiers.
    keyword: usize,
}

fn is_block(token: &TokenTree) -> bool {
    as_group(token, Delimiter::Brace).is_some()
}

impl<'a> Item<'a> {
    fn take(tokens: &mut &'a [TokenTree]) -> Option<Self> {
        tokens.first()?;
        let is_attribute = |two: &&[TokenTree]| is_punct(&two[0], '#') && !is_punct(&two[1], '!');
        let (attributes, rest) =
            tokens.split_at(2 * tokens.chunks_exact(2).take_while(is_attribute).count());
        let is_qualifier = |token: &&TokenTree| {
            matches!(token, TokenTree::Literal(_))
                || as_group(token, Delimiter::Parenthesis).is_some()
                || QUALIFIERS.iter().any(|word| is_word(token, word))
        };
        let item = Self { attributes, rest, keyword: rest.iter().take_while(is_qualifier).count() };
        let is_end = |token: &TokenTree| is_block(token) || is_punct(token, ';');
        let last = match rest {
            [first, ..] if is_punct(first, '#') => Some(2),
            // Elsewhere a `<` may be an operator.
            _ if item.is("fn") || item.is("impl") => find_outside_angles(rest, is_end),
            _ => rest.iter().position(is_end),
        };
        let rest;
        (rest, *tokens) =
            item.rest.split_at(last.map_or(usize::MAX, |last| last + 1).min(item.rest.len()));
        Some(Self { rest, ..item })
    }

    fn is(&self, keyword: &str) -> bool {
        self.rest.get(self.keyword).is_some_and(|token| is_word(token, keyword))
    }

    fn is_public(&self) -> bool {
        matches!(self.rest, [first, next, ..] if is_word(first, "pub") && as_group(next, Delimiter::Parenthesis).is_none())
    }

    fn body(&self) -> Option<&Group> {
        as_group(self.rest.last().filter(|_| self.is("impl") || self.is("mod"))?, Delimiter::Brace)
    }

    /// An `impl`'s type without its path and arguments, and whether it is of a trait.
    fn implemented(&self) -> Option<(String, bool)> {
        let mut header =
            self.rest.get(self.keyword + 1..self.rest.len() - 1).filter(|_| self.is("impl"))?;
        if is_punct(header.first()?, '<') {
            header =
                &header[find_outside_angles(&header[1..], |token| is_punct(token, '>'))? + 2..];
        }
        let until = |tokens, word| find_outside_angles(tokens, |token| is_word(token, word));
        header = &header[..until(header, "where").unwrap_or(header.len())];
        let of_trait = until(header, "for");
        let written = &header[of_trait.map_or(0, |place| place + 1)..];
        let name = match written
            .iter()
            .take_while(|token| !is_punct(token, '<') && !is_punct(token, '+'))
            .last()
        {
            Some(last) => last.to_string(),
            None => TokenStream::from_iter(written.to_vec()).to_string(),
        };
        Some((name.trim_start_matches("r#").into(), of_trait.is_some()))
    }
}

/// The attribute's tokens, if it has this word before its arguments.
fn named(attribute: &[TokenTree], word: &str) -> Option<Vec<TokenTree>> {
    let content = flatten(as_group(&attribute[1], Delimiter::Bracket)?.stream());
    content
        .iter()
        .take_while(|token| !is_punct(token, '='))
        .any(|token| is_word(token, word))
        .then_some(content)
}

fn arguments_of(content: &[TokenTree]) -> TokenStream {
    content
        .last()
        .and_then(|list| as_group(list, Delimiter::Parenthesis))
        .map(Group::stream)
        .unwrap_or_default()
}

/// None unless the item is an `impl` or a `mod`.
pub(crate) fn expand(arguments: &Arguments, item: TokenStream) -> Option<TokenStream> {
    let tokens = flatten(item);
    let item = Item::take(&mut &tokens[..])?;
    Some(item.attributes.iter().cloned().chain(with_marked_body(arguments, &item, true)?).collect())
}

/// A trait's methods have no `pub`, and count only where the attribute stands on their `impl`.
fn with_marked_body(
    arguments: &Arguments,
    outer: &Item<'_>,
    has_attribute: bool,
) -> Option<TokenStream> {
    let (body, owner) = (outer.body()?, outer.implemented());
    let arguments = &if outer.is("mod") { arguments.within_module() } else { arguments.clone() };
    let (tokens, mut marked) = (flatten(body.stream()), TokenStream::new());
    let mut rest = &tokens[..];
    while let Some(item) = Item::take(&mut rest) {
        let mut is_left = false;
        for attribute in item.attributes.chunks(2) {
            let own = named(attribute, "instrument_gpu");
            let is_naked = named(attribute, "unsafe")
                .is_some_and(|all| arguments_of(&all).to_string() == "naked");
            is_left |= own.is_some() || is_naked;
            // A `skip` attribute is removed, so that a module need not import the attribute.
            if !own.is_some_and(|own| Arguments::is_skip(&arguments_of(&own))) {
                marked.extend(attribute.iter().cloned());
            }
        }
        let as_it_is = TokenStream::from_iter(item.rest.to_vec());
        let is_public = item.is_public()
            || owner.as_ref().is_some_and(|(_, is_of_trait)| *is_of_trait && has_attribute);
        let changed = match item.rest.get(item.keyword + 1) {
            _ if is_left => None,
            Some(name) if item.is("fn") && is_public => {
                Function::parse(as_it_is.clone()).ok().map(|function| {
                    let name = owner.as_ref().map(|(owner, _)| {
                        format!("{owner}::{}", name.to_string().trim_start_matches("r#"))
                    });
                    crate::mark(arguments.named(name.as_deref()), function)
                })
            }
            _ => with_marked_body(arguments, &item, false),
        };
        marked.extend(changed.unwrap_or(as_it_is));
    }
    let mut marked = Group::new(Delimiter::Brace, marked);
    marked.set_span(body.span());
    Some(outer.rest[..outer.rest.len() - 1].iter().cloned().chain([marked.into()]).collect())
}
