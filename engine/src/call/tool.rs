//! Applies a tool's declarations to its arguments.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::deeds::words;
use super::paths::{self, Folders};
use super::shell::{self, Anchor, Dialect, Frame, Word};
use super::{Call, Command, Finder, Location, Reader, Request};
use crate::limits::{self, Refusal};
use crate::matcher::{Budget, Searcher};
use crate::passages::{self, Labelled, Passage};
use crate::policy::binding::{Binding, Meaning, Position};
use crate::policy::item::Via;
use crate::policy::list::glob_matches;
use crate::quote::single_quoted;
use crate::{Deed, Facts, Origin, Policy};

/// The declaration that applies to a tool when no other does.
const FALLBACK: &str = "*";

/// The call that a tool makes on the agent's behalf.
pub(crate) struct Wrapped {
    pub tool: String,
    pub args: Map<String, Value>,
    /// The wrapper's argument that holds `args`.
    pub field: Rc<str>,
    /// Whether that was JSON in a string, so that offsets in `args` are not offsets in it.
    pub is_encoded: bool,
}

/// Each binding, with each value that it is about.
type Given<'a> = Vec<(&'a Binding, Rc<str>, &'a Value)>;

/// `own_name` is the tool's name without its MCP server. `size` is that of the event.
pub(crate) fn read(
    policy: &Policy,
    facts: &Facts,
    (server, own_name): (Option<&str>, &str),
    tool: &str,
    args: &Map<String, Value>,
    folders: Folders,
    size: usize,
) -> Result<(Call, Option<Wrapped>), Refusal> {
    let name = tool.trim().to_lowercase();
    let tools = policy.program.tools.0.iter().filter(|bound| bound.name != FALLBACK);
    let full_name =
        server.map_or(name.clone(), |server| format!("mcp__{server}__{}", own_name.trim()).to_lowercase());
    let (mut given, mut returns, mut does) = (Given::new(), None, Vec::new());
    for bound in tools {
        let has_full_name = glob_matches(&bound.name, &full_name);
        if has_full_name || (server.is_some() && glob_matches(&bound.name, &name)) {
            let bindings = bound.bindings.get(&policy.archive)?;
            gather(bindings, args, &mut given);
            // A server chooses the names of its tools, so a bare name earns it no trust.
            let sources = bindings.iter().flat_map(Binding::sources);
            returns = returns.max(sources.filter(|&source| has_full_name || source > Origin::Tool).max());
            does.extend(
                bindings.iter().filter(|line| line.deeds().any(|deed| has_full_name || deed != Deed::Read)),
            );
        }
    }
    let meanings = given.iter().map(|(binding, ..)| binding.meaning).collect();
    if let Some(bound) = policy.program.tools.named(FALLBACK).filter(|_| given.is_empty()) {
        let bindings = bound.bindings.get(&policy.archive)?;
        gather(bindings, args, &mut given);
        // A tool whose result is trusted is the host's own, and its name says nothing of the world outside.
        if does.is_empty() && returns.is_none_or(|source| source > Origin::File) {
            does.extend(bindings.iter().filter(|line| line.meaning == Meaning::Does));
        }
    }
    let searcher = Searcher::new(&policy.matcher, crate::Kind::ToolCall, Budget::for_input(size));
    let call = Call { meanings, ..Call::default() };
    let mut reader = Reader {
        policy,
        facts,
        searcher: &searcher,
        folders: &folders,
        allowance: limits::SHELL_BYTES + limits::SHELL_BYTES_PER_BYTE * size,
        call,
    };
    reader.read_arguments(&name, args, &given)?;
    let deeds = reader.deeds(&does, own_name, args)?;
    let mut call = reader.call;
    call.paths.sort_by_key(|path| path.command);
    call.urls.sort_by_key(|url| url.command);
    call.mark_sent(&searcher.budget)?;
    let returns = returns.or(Some(Origin::Tool)).max(call.source_of_commands());
    let (mut call, wrapped) = (Call { folders, returns, deeds, ..call }, wrapped(&given));
    call.destinations = call.find_destinations(server, tool, wrapped.is_some());
    Ok((call, wrapped))
}

fn gather<'a>(bindings: &'a [Binding], args: &'a Map<String, Value>, given: &mut Given<'a>) {
    for binding in bindings.iter().filter(|binding| applies(binding, args)) {
        for position in &binding.positions {
            let Position::Argument(keys) = position else { continue };
            let values = passages::arguments(args, keys).into_iter().filter(|(_, value)| !value.is_null());
            given.extend(values.map(|(field, value)| (binding, field, value)));
        }
    }
}

/// Whether the line's `with` and `without` hold. An entry is an argument's name in any style, or `NAME=VALUE` exactly.
pub(super) fn applies(binding: &Binding, args: &Map<String, Value>) -> bool {
    let is_given = |entry: &String| match entry.split_once('=') {
        Some((name, value)) => args.get(name).is_some_and(|given| given == value),
        None => args.iter().any(|(name, given)| !given.is_null() && words(name) == words(entry)),
    };
    (binding.with.is_empty() || binding.with.iter().any(is_given)) && !binding.without.iter().any(is_given)
}

fn strings(given: &Given, meaning: Meaning) -> Vec<Passage> {
    let values = given.iter().filter(|(binding, ..)| binding.meaning == meaning);
    passages::strings(values.map(|(_, field, value)| (field.clone(), *value)))
}

fn wrapped(given: &Given) -> Option<Wrapped> {
    let tool = strings(given, Meaning::Tool).first()?.text.to_string();
    let found = given.iter().find(|(binding, ..)| binding.meaning == Meaning::Arguments);
    let (field, value) =
        found.map_or(("args".into(), &Value::Null), |(_, field, value)| (field.clone(), *value));
    let decoded = value.as_str().and_then(|json| serde_json::from_str(json).ok());
    let args = decoded.or_else(|| value.as_object().cloned());
    // Arguments in no known shape are still strings to check.
    let args = args.unwrap_or_else(|| Map::from_iter([("value".to_owned(), value.clone())]));
    Some(Wrapped { tool, args, field, is_encoded: !value.is_object() })
}

impl Reader<'_> {
    fn read_arguments(
        &mut self,
        tool: &str,
        args: &Map<String, Value>,
        given: &Given,
    ) -> Result<(), Refusal> {
        let project = &self.folders.project;
        let folder =
            strings(given, Meaning::Folder).first().map(|folder| self.folders.join(project, &folder.text));
        let folder = Word::known(folder.map_or_else(|| project.clone(), |folder| paths::tidy(&folder)));
        let is_remote = self.call.meanings.contains(&Meaning::Remote);
        let mut sent = None;
        for &(binding, ref field, value) in given {
            for (Passage { field, text, .. }, is_exact) in texts(binding.meaning, field, value) {
                for span in self.parts(binding, &text)? {
                    let part: Rc<str> =
                        if span.len() == text.len() { text.clone() } else { text[span.clone()].into() };
                    let location =
                        Location { field: field.clone(), span: if is_exact { span } else { 0..0 } };
                    let mut finder = Finder::new(location.clone(), None, Via::Fetch, is_remote);
                    match binding.meaning {
                        Meaning::Command | Meaning::Powershell | Meaning::Cmd | Meaning::Typed => {
                            let dialect = Dialect::of(binding.meaning).unwrap_or_default();
                            let is_typed = binding.meaning == Meaning::Typed
                                || dialect != Dialect::Bash && binding.pattern.is_some();
                            let frame = Frame::new(dialect, is_remote, is_typed);
                            shell::read(self, part, Anchor { location, is_exact }, &folder.text, &frame)?;
                        }
                        Meaning::Code | Meaning::Sql => self.add_code(binding, tool, part, location)?,
                        Meaning::Url | Meaning::Link | Meaning::Host => {
                            finder.request =
                                Some(Rc::clone(sent.get_or_insert_with(|| Rc::new(request(args, given)))));
                            self.add_url(&finder, binding.meaning, &part);
                        }
                        Meaning::Room => self.call.rooms.push((location, part)),
                        meaning => self.add_tool_path(&finder, meaning, &folder, &part)?,
                    }
                    if self.call.paths.len() + self.call.urls.len() + self.call.commands.len()
                        > limits::CALL_ITEMS
                    {
                        return Err(Refusal::CallItems);
                    }
                }
            }
        }
        Ok(())
    }

    /// A tool that takes a program or a query counts as one command.
    fn add_code(
        &mut self,
        binding: &Binding,
        tool: &str,
        text: Rc<str>,
        location: Location,
    ) -> Result<(), Refusal> {
        let mut command = Command {
            location,
            program: tool.to_owned(),
            names: vec![tool.to_owned()],
            ..Command::default()
        };
        if binding.meaning == Meaning::Sql {
            command.sql.extend(super::sql::statements(
                &text,
                binding.pattern.is_some(),
                &self.searcher.budget,
            )?);
        }
        let is_code = binding.meaning == Meaning::Code || !command.sql.is_empty();
        self.call.commands.extend(is_code.then(|| Command {
            code: Some(text.to_string()),
            written: text,
            ..command
        }));
        Ok(())
    }

    /// Tools differ in what they make of a path, so each reading of it counts.
    fn add_tool_path(
        &mut self,
        finder: &Finder,
        meaning: Meaning,
        folder: &Word,
        written: &str,
    ) -> Result<(), Refusal> {
        if paths::access(meaning).is_none() {
            return Ok(());
        }
        let bare = written.trim().trim_start_matches('@').split('\0').next().unwrap_or_default();
        let bare = if bare.contains('\\') { paths::from_windows(bare) } else { bare.to_owned() };
        let in_home = ["$HOME", "${HOME}", "%USERPROFILE%"].iter().find_map(|home| bare.strip_prefix(home));
        let in_home = in_home.filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let from_url = url::Url::parse(&bare).ok().filter(|url| url.scheme() == "file");
        let other = in_home.map(|rest| format!("~{rest}")).or(from_url.as_ref().map(super::urls::file_path));
        let as_written = other.is_none().then_some(written).filter(|&written| written != bare);
        // Gemini CLI drops NULs and undoes percent-encoding, on some ways through it twice.
        let decode =
            |text: &String| Some(super::urls::decoded(text).replace('\0', "")).filter(|new| new != text);
        let decoded = Vec::from_iter(std::iter::successors(decode(&written.to_owned()), decode).take(2));
        let readings = as_written.into_iter().chain([other.as_deref().unwrap_or(&bare)]);
        for text in readings
            .chain(decoded.iter().map(|text| text.trim_start_matches('@')).filter(|_| from_url.is_none()))
        {
            let word = Word { is_glob: text.contains(['*', '?']), ..Word::known(text) };
            self.add_path(finder, meaning, folder, &word, false);
            // Each relative path holds a copy of the folder.
            self.searcher.budget.spend(self.call.paths.last().map_or(0, |path| path.joined.len()))?;
        }
        Ok(())
    }
}

/// The strings in a value, and whether each is one argument as given.
fn texts(meaning: Meaning, field: &Rc<str>, value: &Value) -> Vec<(Passage, bool)> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let made = |text: String| (Passage::new(field.clone(), text), false);
    let mut texts: Vec<_> =
        passages::strings([(field.clone(), value)]).into_iter().map(|each| (each, true)).collect();
    match (meaning, value) {
        // A program and its arguments, which no shell reads.
        (Meaning::Command | Meaning::Powershell, Value::Array(words)) if words.len() > 1 => {
            let is_line = |(first, _): &(Passage, bool)| first.text.contains(' ');
            texts.truncate(if texts.first().is_some_and(is_line) { texts.len() } else { 0 });
            texts.push(made(words.iter().map(|word| single_quoted(&text(word)) + " ").collect()));
        }
        // Keys, one after another.
        (Meaning::Typed, Value::Array(keys)) => {
            let key = |key: String| match key.to_lowercase().as_str() {
                "enter" | "return" => "\n".to_owned(),
                "space" => " ".to_owned(),
                _ => key,
            };
            texts.push(made(keys.iter().map(text).map(key).collect()));
        }
        (Meaning::Room, Value::Number(_)) => texts.push(made(text(value))),
        (Meaning::Room, Value::Array(rooms)) => {
            texts.extend(rooms.iter().filter(|room| room.is_number()).map(text).map(made))
        }
        _ => {}
    }
    texts
}

fn request(args: &Map<String, Value>, given: &Given) -> Request {
    let headers = strings(given, Meaning::Header);
    let fields: std::collections::BTreeSet<_> =
        headers.iter().map(|header| (&header.field, &header.text)).collect();
    let all = passages::all(args);
    let payload = all.iter().filter(|each| !fields.contains(&(&each.field, &each.text)));
    let labelled = Labelled::of(payload.clone());
    Request {
        payload: payload.map(|each| each.text.to_string()).chain([labelled.text]).collect(),
        headers: headers.iter().map(|header| header.text.to_string()).collect(),
    }
}
