//! Turns a word as written into the words that a program would get, and reads the commands inside it.

use super::lexer::is_name_char;
use super::script::Anchor;
use super::word::{Stream, Word};
use super::{Frame, Halt, Shell, Step, braces, quoting};
use crate::policy::item::Unclear;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    Bare,
    /// Bare, but never split: the value in an assignment.
    Whole,
    Double,
    Heredoc,
}

impl Quoting {
    fn is_quoted(self) -> bool {
        matches!(self, Self::Double | Self::Heredoc)
    }
}

#[derive(Default)]
pub(super) struct Fields {
    done: Vec<Word>,
    open: Option<Word>,
}

impl Fields {
    fn open(&mut self) -> &mut Word {
        self.open.get_or_insert_default()
    }

    pub(super) fn close(&mut self) {
        self.done.extend(self.open.take());
    }

    fn finish(mut self) -> Vec<Word> {
        self.close();
        self.done
    }
}

impl Shell<'_, '_> {
    pub(super) fn words(&mut self, written: &str, anchor: &Anchor, frame: &Frame) -> Step<Vec<Word>> {
        let (mut fields, mut pending) = (Fields::default(), vec![written.to_owned()]);
        while let Some(text) = pending.pop() {
            if let Some(choices) = text.contains('{').then(|| braces::expand_first(&text)).flatten() {
                let first = pending.len();
                for choice in choices {
                    self.spend(size_of::<Word>() + choice.len())?;
                    pending.push(choice);
                }
                pending[first..].reverse();
                continue;
            }
            let anchor = if text.len() == written.len() { anchor.clone() } else { anchor.derived() };
            self.scan(&text, Quoting::Bare, &anchor, frame, &mut fields)?;
            fields.close();
        }
        Ok(fields.finish())
    }

    pub(super) fn word(
        &mut self,
        written: &str,
        quoting: Quoting,
        anchor: &Anchor,
        frame: &Frame,
    ) -> Step<Word> {
        let mut fields = Fields::default();
        self.scan(written, quoting, anchor, frame, &mut fields)?;
        Ok(Word::join(&fields.finish(), " "))
    }

    pub(super) fn scan(
        &mut self,
        text: &str,
        quoting: Quoting,
        anchor: &Anchor,
        frame: &Frame,
        fields: &mut Fields,
    ) -> Step<()> {
        self.spend(text.len())?;
        let mut at = 0;
        while let Some(c) = text[at..].chars().next() {
            let end = match quoting::skip(text, at, quoting.is_quoted(), frame.depth) {
                Ok(Some(end)) => {
                    self.construct(&text[at..end], quoting, &anchor.part(at..end), frame, fields)?;
                    end
                }
                Ok(None) if c == '$' => at + self.dollar(&text[at..], quoting, anchor, frame, fields)?,
                Ok(None) => {
                    let word = fields.open();
                    word.is_glob |= !quoting.is_quoted() && matches!(c, '*' | '?' | '[' | '(');
                    word.text.extend(Some(c).filter(|&c| c != '\0'));
                    at + c.len_utf8()
                }
                Err(Unclear::Limit) => return Err(Halt::Limit),
                Err(fault) => {
                    fields.open().text.push_str(&text[at..]);
                    return self.give_up(fault, text, anchor, frame);
                }
            };
            at = end;
        }
        Ok(())
    }

    /// Reads one whole escape, string, expansion or substitution.
    fn construct(
        &mut self,
        text: &str,
        quoting: Quoting,
        anchor: &Anchor,
        frame: &Frame,
        fields: &mut Fields,
    ) -> Step<()> {
        let inside = |start: usize| (&text[start..text.len() - 1], anchor.part(start..text.len() - 1));
        let value = match text.as_bytes() {
            b"\\\n" => return Ok(()),
            [b'\\', escaped @ ..] => {
                let is_special = matches!(escaped, b"$" | b"`" | b"\\")
                    || (escaped == b"\"" && quoting == Quoting::Double);
                let is_kept = escaped.is_empty() || (quoting.is_quoted() && !is_special);
                fields.open().text.push_str(&text[usize::from(!is_kept)..]);
                return Ok(());
            }
            [b'\'', ..] => {
                fields.open().text.push_str(inside(1).0);
                return Ok(());
            }
            [b'$', b'\'', ..] => {
                fields.open().text.extend(quoting::unescape(inside(2).0).split('\0').next());
                return Ok(());
            }
            [b'"', ..] => {
                let (text, anchor) = inside(1);
                // An empty list gives no word, even in quotes.
                if !text.ends_with('@') && !text.ends_with("@]}") {
                    fields.open();
                }
                return self.scan(text, Quoting::Double, &anchor, frame, fields);
            }
            [b'$', b'{', ..] => return self.parameter(inside(2).0, quoting, &inside(2).1, frame, fields),
            b"$$" => Word::known("1"),
            [b'$', b'[', ..] => self.arithmetic(inside(2).0, &inside(2).1, frame)?,
            [b'$', b'(', b'(', ..] if quoting::arithmetic(text, 1).is_some() => {
                self.arithmetic(inside(2).0, &inside(2).1, frame)?
            }
            [b'$', ..] => self.substitution(inside(2).0, inside(2).1, frame)?,
            [b'`', ..] => {
                let (text, anchor) = inside(1);
                let script = without_backtick_escapes(text, quoting);
                let anchor = if script == text { anchor } else { anchor.derived() };
                self.substitution(&script, anchor, frame)?
            }
            [b'<', ..] => {
                let output = self.captured(inside(2).0, inside(2).1, frame)?;
                self.descriptor(output)
            }
            _ => {
                self.readers.push((inside(2).0.to_owned(), inside(2).1));
                self.descriptor(Stream::default())
            }
        };
        self.add_value(&value, quoting, fields)
    }

    /// Reads `$NAME`, or a `$` that stands for itself, and returns its length.
    fn dollar(
        &mut self,
        text: &str,
        quoting: Quoting,
        anchor: &Anchor,
        frame: &Frame,
        fields: &mut Fields,
    ) -> Step<usize> {
        let length = match &text.as_bytes()[1..] {
            [b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'!' | b'-', ..] => 1,
            [b'"', ..] if !quoting.is_quoted() => return Ok(1),
            // Bash joins the lines first, and may then find a substitution here.
            [b'\\', b'\n', ..] => return self.give_up(Unclear::Syntax, text, anchor, frame).map(|()| 1),
            _ => text[1..].find(|c| !is_name_char(c)).unwrap_or(text.len() - 1),
        };
        match length {
            0 => fields.open().text.push('$'),
            _ => self.parameter(&text[1..=length], quoting, anchor, frame, fields)?,
        }
        Ok(1 + length)
    }

    /// Its value is some number, which no rule needs to know.
    fn arithmetic(&mut self, text: &str, anchor: &Anchor, frame: &Frame) -> Step<Word> {
        self.word(text, Quoting::Heredoc, anchor, &frame.deeper()?).map(|_| Word::unknown("number"))
    }

    fn substitution(&mut self, text: &str, anchor: Anchor, frame: &Frame) -> Step<Word> {
        let Stream { text, sources } = self.captured(text, anchor, frame)?;
        let word = text.map(|word| word.with_text(word.text.trim_end_matches('\n')));
        let word = word.unwrap_or_else(|| self.output_of(sources.first().map_or(0, |all| all.start)));
        Ok(Word { sources, ..word })
    }

    fn captured(&mut self, text: &str, anchor: Anchor, frame: &Frame) -> Step<Stream> {
        let (first, mark) = (self.next_command(), self.variables.mark());
        let text =
            self.script(text.into(), anchor, &Frame { is_captured: true, is_alone: false, ..frame.clone() })?;
        self.variables.undo(mark);
        Ok(Stream { text, sources: self.since(first) })
    }

    /// The file that a process substitution becomes.
    fn descriptor(&mut self, content: Stream) -> Word {
        let name = format!("/dev/fd/{}", 63 + self.files.len());
        let word = Word { sources: content.sources.clone(), ..Word::known(&name) };
        self.files.insert(name, content);
        word
    }

    pub(super) fn add_value(&mut self, value: &Word, quoting: Quoting, fields: &mut Fields) -> Step<()> {
        self.spend(value.weight())?;
        if quoting != Quoting::Bare {
            fields.open().push(value);
            return Ok(());
        }
        let mut separators: Vec<char> =
            self.variables.get("IFS").into_iter().flatten().flat_map(|word| word.text.chars()).collect();
        separators.sort_unstable();
        let is_separator = |c: char| c.is_ascii_whitespace() || separators.binary_search(&c).is_ok();
        for (index, piece) in value.text.split(is_separator).enumerate() {
            if index > 0 {
                fields.close();
            }
            if !piece.is_empty() {
                let piece = Word { is_glob: piece.contains(['*', '?', '[']), ..value.with_text(piece) };
                self.spend(piece.weight())?;
                fields.open().push(&piece);
            }
        }
        Ok(())
    }
}

fn without_backtick_escapes(text: &str, quoting: Quoting) -> String {
    let is_escaped = |&c: &char| matches!(c, '`' | '$' | '\\') || (c == '"' && quoting == Quoting::Double);
    let mut chars = text.chars().peekable();
    std::iter::from_fn(|| {
        chars.next().map(|c| chars.next_if(|next| c == '\\' && is_escaped(next)).unwrap_or(c))
    })
    .collect()
}
