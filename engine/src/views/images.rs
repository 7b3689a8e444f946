//! The addresses of Markdown's reference images.
//!
//! `[name]: address` defines a link or an image, and only `![alt][name]` elsewhere tells which. A regex cannot
//! compare the two names. Where renderers could differ, a name is taken for an image's.

use std::collections::HashSet;
use std::ops::Range;

use memchr::memmem;

use super::view::View;
use crate::bits;

/// A view `![]: address` for each definition that an image uses.
pub(super) fn definitions(view: &View) -> Vec<View> {
    let text: &str = &view.text;
    if ["![", "]:"].iter().any(|sign| memmem::find(text.as_bytes(), sign.as_bytes()).is_none()) {
        return Vec::new();
    }
    let (used, defined) = names(text);
    let is_used = |name: Option<&str>| !used.is_empty() && name.is_none_or(|name| used.contains(&key(name)));
    let ends = Vec::from_iter(defined.into_iter().filter(|&(name, _)| is_used(name)).map(|(_, end)| end));
    let of_images = possible_definitions(text).filter(|it| ends.binary_search(&it.name_end).is_ok());
    of_images.take(ends.len()).map(|definition| definition.image(view)).collect()
}

pub(crate) struct Definition {
    /// Where its name's `]:` is.
    pub name_end: usize,
    pub address: Range<usize>,
    /// Whether more text could add to the address.
    pub is_open: bool,
}

impl Definition {
    /// How it reads if an image uses it.
    pub(crate) fn image(&self, view: &View) -> View {
        view.unpacked(self.address.clone(), &format!("![]: {}", &view.text[self.address.clone()]))
    }
}

/// Whatever could be a definition, whichever names the images use.
pub(crate) fn possible_definitions(text: &str) -> impl Iterator<Item = Definition> {
    let mut done = 0;
    memmem::find_iter(text.as_bytes(), b"]:").filter_map(move |name_end| {
        let backslashes = text[..name_end].bytes().rev().take_while(|&byte| byte == b'\\').count();
        let rest = text[name_end + "]:".len()..].trim_start_matches(|c: char| c.is_whitespace() || c == '>');
        // No host's address starts with a bracket, but the next definition does.
        if name_end < done || backslashes % 2 == 1 || rest.starts_with('[') {
            return None;
        }
        let (start, (address, room)) = (text.len() - rest.len(), address(rest));
        // Each stretch is read at most twice. A stream can resume at any word, so one word does not hide the next.
        if rest.starts_with('<') || !text[name_end..start].contains(|c: char| c.is_ascii_whitespace()) {
            done = start + address.len();
        }
        Some(Definition { name_end, address: start..start + address.len(), is_open: room == rest.len() })
    })
}

/// A name that is defined, and where it ends. One that spans lines is `None` and stands for any name, since a stream may
/// have forgotten its start.
type Defined<'t> = (Option<&'t str>, usize);

/// The keys of the names that images use, and the names that are defined.
fn names(text: &str) -> (HashSet<String>, Vec<Defined<'_>>) {
    let (mut used, mut defined) = (HashSet::new(), Vec::new());
    // How deep the brackets are, and the depth at which each unfinished image began.
    let (mut depth, mut images) = (0_usize, Vec::new());
    // Code, HTML or a link in an image's text can hide a bracket. Any later one may then end the image.
    let mut is_unsure = false;
    let mut line_has_bracket = false;
    let is_markup =
        |byte: u8| (byte.wrapping_sub(b'[') < 3) | (byte == b'`') | (byte == b'<') | (byte == b'\n');
    let mut marks = bits::positions(text, is_markup).peekable();
    while let Some(at) = marks.next() {
        let byte = text.as_bytes()[at];
        match byte {
            b'\\' if !text[at + 1..].starts_with('\n') => drop(marks.next_if_eq(&(at + 1))),
            b'`' | b'<' => is_unsure |= !images.is_empty(),
            b'\n' if text[at + 1..].trim_start_matches([' ', '\t', '\r']).starts_with('\n') => {
                (depth, is_unsure) = (0, false);
                images.clear();
            }
            b'[' => {
                let is_image = text[..at].ends_with('!');
                images.extend(is_image.then_some(depth));
                (depth, line_has_bracket) = (depth + 1, true);
                let Some(name) = name_at(&text[at..]) else { continue };
                let rest = &text[at + name.len() + 2..];
                if is_image && !has_target(rest) {
                    used.insert(key(name));
                } else if rest.starts_with(':') {
                    defined.push((Some(name), at + 1 + name.len()));
                }
            }
            b']' => {
                depth = depth.saturating_sub(1);
                let rest = &text[at + 1..];
                if !std::mem::replace(&mut line_has_bracket, true) && rest.starts_with(':') {
                    defined.push((None, at));
                }
                if images.pop_if(|image| *image == depth).is_some() || is_unsure {
                    let name = name_at(rest.strip_prefix(' ').unwrap_or(rest));
                    used.extend(name.filter(|name| !name.is_empty()).map(key));
                }
                is_unsure |= !images.is_empty() && rest.starts_with('(');
            }
            _ => {}
        }
        line_has_bracket &= byte != b'\n';
    }
    (used, defined)
}

/// What is inside the brackets that `text` starts with, unless that has brackets of its own.
fn name_at(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('[')?;
    let mut is_escaped = false;
    let end = inside.bytes().position(|byte| {
        let is_bracket = !is_escaped && matches!(byte, b'[' | b']');
        is_escaped = !is_escaped && byte == b'\\';
        is_bracket
    })?;
    inside[end..].starts_with(']').then(|| &inside[..end])
}

/// Whether `rest`, which follows an image's text, surely gives the image a name or an address.
fn has_target(rest: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_graphic() && !"()<\\".contains(c);
    let is_inline = |address: &str| address.trim_start_matches(is_plain).starts_with(')');
    // CommonMark allows a name 999 characters.
    let is_name = |name: &str| name.len() < 1000 && !name.trim().is_empty() && !name.contains(['\n', '\r']);
    rest.strip_prefix('(').is_some_and(is_inline) || name_at(rest).is_some_and(is_name)
}

/// Names are equal whatever their case and spacing.
fn key(name: &str) -> String {
    let mut key = name.to_lowercase().to_uppercase();
    key.retain(|c| !c.is_whitespace() && c != '>');
    key
}

/// The address that `text` starts with, and how far it could have gone. One in angle brackets may hold spaces.
fn address(text: &str) -> (&str, usize) {
    let is_bracketed = text.starts_with('<');
    let is_end = |c: char| matches!(c, '\n' | '\r') || !is_bracketed && c.is_ascii_whitespace();
    let line = &text[..text.find(is_end).unwrap_or(text.len())];
    (line.rfind('>').filter(|_| is_bracketed).map_or(line, |end| &line[..=end]), line.len())
}
