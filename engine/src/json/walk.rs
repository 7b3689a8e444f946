//! Finds the strings of a JSON value, in one pass and without recursion.

use std::collections::BTreeSet;
use std::ops::Range;

use super::literal;
use crate::{passages, views};

/// No key or token of a known format is a word this short.
const LONGEST_NAME: usize = 19;
/// The keys under which MCP and the model APIs put the bytes of an image, a sound or a document.
const BINARY_KEYS: [&str; 3] = ["base64", "blob", "data"];
/// Shorter base64 could be a key or a token.
const SHORTEST_BINARY: usize = 256;

#[derive(Clone, Default)]
pub(super) struct Strings {
    pub text: String,
    pub names: String,
    /// In the order of the text.
    pub all: Vec<Literal>,
    pub depth: usize,
    /// The way to each array and object.
    containers: Vec<Step>,
}

/// One string that is part of the text.
#[derive(Clone)]
pub(super) struct Literal {
    /// In the JSON, without the quotes.
    pub raw: Range<usize>,
    /// In the text.
    pub span: Range<usize>,
    /// The nearest key above it, in the JSON.
    pub key: Option<Range<usize>>,
    pub is_key: bool,
    step: Option<Step>,
}

/// A place in a container.
#[derive(Clone)]
struct Step {
    /// The container's own place, unless it is the whole value.
    parent: Option<usize>,
    /// `None` in an object.
    index: Option<usize>,
    /// In an array, the key that the array stands under.
    key: Option<Range<usize>>,
}

impl Strings {
    pub(super) fn of(json: &str) -> Self {
        let (mut strings, mut names) = (Self::default(), BTreeSet::new());
        let (mut open, mut at, mut is_key) = (Vec::<Step>::new(), 0, false);
        while let Some(&byte) = json.as_bytes().get(at) {
            match (byte, open.last_mut()) {
                (b'{' | b'[', outer) => {
                    let key = outer.as_ref().and_then(|outer| outer.key.clone());
                    let parent = outer.is_some().then_some(strings.containers.len());
                    strings.containers.extend(outer.cloned());
                    open.push(Step { parent, index: (byte == b'[').then_some(0), key });
                    (strings.depth, is_key) = (strings.depth.max(open.len()), byte == b'{');
                    if strings.depth > crate::limits::NESTING {
                        break;
                    }
                }
                (b'}' | b']', _) => drop(open.pop()),
                (b',', Some(step)) => {
                    step.index = step.index.map(|index| index + 1);
                    is_key = step.index.is_none();
                }
                (b':', _) => is_key = false,
                (b'"', mut step) => {
                    let raw = literal::inside(json, at);
                    if let Some(step) = step.as_mut().filter(|_| is_key) {
                        step.key = Some(raw.clone());
                    }
                    let key = step.as_ref().and_then(|step| step.key.clone());
                    let (written, name) = (&json[raw.clone()], key.clone().map_or("", |key| &json[key]));
                    at = raw.end;
                    if (is_key || name == "type") && is_name(written) {
                        names.insert(written);
                    } else if !(written.is_empty() || BINARY_KEYS.contains(&name) && is_binary(written)) {
                        strings.text.extend((!strings.all.is_empty()).then_some('\n'));
                        let start = strings.text.len();
                        literal::decode(written, &mut strings.text);
                        let span = start..strings.text.len();
                        strings.all.push(Literal { raw, span, key, is_key, step: step.cloned() });
                    }
                }
                _ => {}
            }
            at += 1;
        }
        Self { names: Vec::from_iter(names).join("\n"), ..strings }
    }

    /// The strings that have some of `span` in them.
    pub(super) fn touched(&self, span: &Range<usize>) -> impl Iterator<Item = &Literal> {
        let first = self.all.partition_point(|string| string.span.end <= span.start);
        self.all[first..].iter().take_while(|string| string.span.start < span.end)
    }

    /// What a finding calls the string, such as `result.content.0.text`.
    pub(super) fn field(&self, json: &str, string: &Literal) -> String {
        let steps = std::iter::successors(string.step.as_ref(), |step| self.containers.get(step.parent?));
        let name = |step: &Step| match (step.index, &step.key) {
            (None, Some(key)) => json[key.clone()].to_owned(),
            (index, _) => index.unwrap_or_default().to_string(),
        };
        let names = Vec::from_iter(steps.map(name));
        names
            .iter()
            .rev()
            .fold(passages::RESULT.to_owned(), |field, name| passages::child(&field, name).to_string())
    }
}

impl Literal {
    /// The part of a span of the text that is in this string, counted from the string's start.
    pub(super) fn part(&self, span: &Range<usize>) -> Range<usize> {
        let Range { start, end } = self.span;
        span.start.max(start) - start..span.end.min(end) - start
    }
}

/// Such words give a result its shape. In the text, they would come between the halves of a split phrase.
fn is_name(written: &str) -> bool {
    written.len() <= LONGEST_NAME
        && written.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
}

fn is_binary(written: &str) -> bool {
    let is_base64 = || written.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    // The start of a text may end inside a character, so each of three lengths is tried.
    let is_text =
        |start: &str| (0..3).any(|groups| views::decode_base64(&start[..start.len() - 4 * groups]).is_some());
    written.len() >= SHORTEST_BINARY && is_base64() && !is_text(&written[..SHORTEST_BINARY])
}
