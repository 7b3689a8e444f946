//! Works out what a line or a batch file of `cmd` would run.
//!
//! It has no grammar to speak of: variables are replaced, operators cut the line into commands, and each of those is
//! split at white space. Every branch is read as if it ran.

use std::ops::Range;
use std::rc::Rc;

use super::script::Anchor;
use super::simple::Launch;
use super::word::{Stream, Word};
use super::{Frame, Halt, Output, Shell, Step};
use crate::limits;
use crate::policy::binding::Meaning;

#[derive(Default)]
struct Simple {
    span: Range<usize>,
    words: Vec<String>,
    files: Vec<(Meaning, String)>,
    is_redirected: bool,
    /// Whether the next command reads its output.
    is_piped: bool,
}

impl Shell<'_, '_> {
    pub(super) fn cmd(&mut self, text: Rc<str>, anchor: Anchor, frame: &Frame) -> Output {
        let (commands, frame) = (split(&text).ok_or(Halt::Limit)?, frame.deeper()?);
        let frame = Frame { is_alone: frame.is_alone && commands.len() == 1, ..frame };
        for stages in commands.split_inclusive(|command| !command.is_piped) {
            self.pipeline(stages, &frame, |shell, simple, frame| {
                let launch = Launch::new(anchor.part(simple.span.clone()), &text[simple.span.clone()]);
                shell.each_choice(frame, |shell| shell.cmd_simple(simple, launch.clone(), frame))
            })?;
        }
        Ok(None)
    }

    fn cmd_simple(&mut self, simple: &Simple, mut launch: Launch, frame: &Frame) -> Output {
        let words = simple.words.iter().map(|word| self.replace_variables(word)).collect::<Step<Vec<_>>>()?;
        let mut words = words.as_slice();
        let is =
            |word: &Word, keywords: &[&str]| keywords.iter().any(|it| word.text.eq_ignore_ascii_case(it));
        loop {
            words = match words {
                [first, ..] if is(first, &["rem", "goto"]) || first.text.starts_with(':') => return Ok(None),
                [first, rest @ ..] if is(first, &["call", "else", "do", "not", "/i"]) => rest,
                [first, rest @ ..] if is(first, &["if"]) => after_condition(rest, is),
                [first, rest @ ..] if is(first, &["for"]) => self.cmd_loop(rest, &launch, frame)?,
                _ => break,
            };
        }
        for (meaning, file) in simple.files.iter().filter(|(_, file)| !file.eq_ignore_ascii_case("nul")) {
            launch.files.push((*meaning, self.replace_variables(file)?));
        }
        launch.is_redirected = simple.is_redirected;
        match words {
            [] if launch.files.is_empty() => return Ok(None),
            [first, rest @ ..]
                if is(first, &["set"])
                    && let line = Word::join(rest.iter().skip_while(|it| it.text.starts_with('/')), " ")
                    && let Some((name, value)) = line.text.split_once('=') =>
            {
                self.exported.insert(name.to_uppercase());
                launch.assignments.push((name.to_uppercase(), vec![line.with_text(value)]));
            }
            [first, ..] if is(first, &["echo"]) => launch.words = words.to_vec(),
            _ => launch.words = words.iter().flat_map(switches).collect(),
        }
        self.unknown_variables = words.iter().flat_map(Word::environment).collect();
        let (first, files) = (self.next_command(), launch.files.clone());
        let text = self.run(launch, frame)?;
        for (_, file) in files.iter().filter(|(meaning, _)| *meaning == Meaning::Write) {
            self.save(file, Stream { text: text.clone(), sources: self.since(first) }, true)?;
        }
        Ok(text)
    }

    /// Sets the variable of `for /f %i in (SET) do COMMAND`, and gives the words from `do` on.
    fn cmd_loop<'w>(&mut self, words: &'w [Word], launch: &Launch, frame: &Frame) -> Step<&'w [Word]> {
        let find = |keyword| words.iter().position(|word| word.text.eq_ignore_ascii_case(keyword));
        let (start, end) = (find("in").unwrap_or(words.len()), find("do").unwrap_or(words.len()));
        let (Some(name), Some(items)) = (words[..start].last(), words.get(start + 1..end)) else {
            return Ok(&[]);
        };
        let (line, mut values) = (Word::join(items, " "), items.to_vec());
        if let Some(command) = line.text.strip_prefix(['\'', '`']) {
            let (first, frame) = (self.next_command(), Frame { is_captured: true, ..frame.clone() });
            self.script(command.trim_end_matches(['\'', '`']).into(), launch.anchor.derived(), &frame)?;
            values = vec![Word { sources: self.since(first), ..self.output_of(first) }];
        }
        let name = name.text.trim_matches(['%', '$', '{', '}']);
        self.variables.set(&format!("%{name}"), values.into_iter().map(|value| vec![value]).collect());
        Ok(&words[end..])
    }

    /// Replaces `%NAME%`, a loop's `%i` or `%%i`, and a batch file's own folder.
    fn replace_variables(&mut self, mut text: &str) -> Step<Word> {
        let mut word = Word { is_glob: text.contains(['*', '?']), ..Word::default() };
        while let Some((before, after)) = text.split_once('%') {
            word.text.push_str(before);
            let length =
                after.find(|c: char| !c.is_alphanumeric() && !"_()".contains(c)).unwrap_or(after.len());
            let letter = after.trim_start_matches(['%', '~']);
            let letter = letter.split_at(letter.ceil_char_boundary(1));
            let (name, rest) = match after.split_at(length) {
                _ if let Some(rest) = after.strip_prefix("~dp0") => (String::new(), rest),
                (name, rest) if !name.is_empty() && rest.starts_with('%') => {
                    (name.to_uppercase(), &rest[1..])
                }
                _ if !self.variables.all(&format!("%{}", letter.0)).is_empty() => {
                    (format!("%{}", letter.0), letter.1)
                }
                _ => {
                    word.text.push('%');
                    text = after;
                    continue;
                }
            };
            let value = match name.as_str() {
                "" => Some(Word::join([&self.folder(), &Word::default()], "/")),
                "CD" => Some(self.folder()),
                name => self.variables.get(name).map(|value| Word::join(value, " ")),
            };
            word.push(&value.unwrap_or_else(|| Word::unknown(&name)));
            self.spend(word.weight())?;
            text = rest;
        }
        word.text.push_str(text);
        Ok(word)
    }
}

/// The words after `[/i] [not] exist PATH`, `A==B` or `A EQU B`.
fn after_condition(words: &[Word], is: impl Fn(&Word, &[&str]) -> bool) -> &[Word] {
    let words = &words[words.iter().take_while(|word| is(word, &["/i", "not"])).count()..];
    match words {
        [first, _, rest @ ..] if is(first, &["exist", "defined", "errorlevel"]) => rest,
        [first, rest @ ..] if first.text.contains("==") => rest,
        _ => words.get(3..).unwrap_or_default(),
    }
}

/// `/s/q` is two switches, and `rd/s` a command with one.
fn switches(word: &Word) -> Vec<Word> {
    let mut parts = word.text.split('/');
    let first = parts.next().unwrap_or_default();
    if !first.bytes().all(|byte| byte.is_ascii_alphabetic()) || parts.clone().any(|part| part.len() != 1) {
        return vec![word.clone()];
    }
    let switches = parts.map(|part| format!("/{part}"));
    (!first.is_empty())
        .then(|| first.to_owned())
        .into_iter()
        .chain(switches)
        .map(|it| word.with_text(it))
        .collect()
}

/// `None` if there are too many words.
fn split(text: &str) -> Option<Vec<Simple>> {
    let (mut commands, mut simple) = (Vec::new(), Simple::default());
    let (mut word, mut redirection) = (None::<String>, None);
    let (mut is_quoted, mut in_set, mut open, mut count) = (false, false, 0usize, 0);
    let mut characters = text.char_indices().chain([(text.len(), '\n')]).peekable();
    while let Some((at, c)) = characters.next() {
        let is_after = |keyword| simple.words.last().is_some_and(|last| last.eq_ignore_ascii_case(keyword));
        let is_bracket = match c {
            '(' => word.is_none(),
            ')' => open > 0,
            _ => false,
        };
        let is_plain = is_quoted && c != '\n' || !(c.is_whitespace() || is_bracket || ";,&|<>".contains(c));
        match c {
            '"' => {
                word.get_or_insert_default();
                is_quoted = !is_quoted;
            }
            '@' | '\u{feff}' if word.is_none() && simple.words.is_empty() => {}
            '^' if !is_quoted => {
                characters.next_if(|&(_, c)| c == '\r');
                let escaped = characters.next_if(|&(at, _)| at < text.len()).map(|(_, c)| c);
                escaped.filter(|&c| c != '\n').into_iter().for_each(|c| word.get_or_insert_default().push(c));
            }
            _ if is_plain => word.get_or_insert_default().push(c),
            _ => {
                in_set |= c == '(' && is_after("in");
                let stream = word.take_if(|word| c == '>' && matches!(word.as_str(), "1" | "2"));
                count += usize::from(word.is_some());
                match (word.take(), redirection) {
                    (Some(file), Some(meaning)) => {
                        simple.files.push((meaning, file));
                        redirection = None;
                    }
                    (word, _) => simple.words.extend(word),
                }
                open = if c == '(' { open + 1 } else { open - usize::from(c == ')') };
                match c {
                    '>' if characters.next_if(|&(_, c)| c == '&').is_some() => {
                        characters.next_if(|(_, c)| c.is_ascii_digit());
                    }
                    '>' | '<' => {
                        characters.next_if(|&(_, c)| c == '>');
                        simple.is_redirected |= c == '>' && stream.is_none_or(|it| it == "1");
                        redirection = Some(if c == '>' { Meaning::Write } else { Meaning::Read });
                    }
                    '(' | ')' if in_set => in_set = c == '(',
                    '\n' | '&' | '|' | '(' | ')' => {
                        let is_doubled =
                            "&|".contains(c) && characters.next_if(|&(_, next)| next == c).is_some();
                        let next = Simple { span: at + 1 + usize::from(is_doubled)..0, ..Simple::default() };
                        let mut done = std::mem::replace(&mut simple, next);
                        (done.span.end, done.is_piped, is_quoted) = (at, c == '|' && !is_doubled, false);
                        commands.extend((!done.words.is_empty() || !done.files.is_empty()).then_some(done));
                    }
                    _ => {}
                }
            }
        }
        if count > limits::SHELL_TOKENS {
            return None;
        }
    }
    Some(commands)
}
