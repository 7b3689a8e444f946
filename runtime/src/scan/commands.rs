//! Finds the shell commands in a skill's files.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::lists::SkillLists;
use super::reading::Obstacle;

/// The language of a fence that names none.
const UNNAMED: &str = "text";

/// Lines that follow each other in a file.
pub(super) struct Script<'t> {
    pub text: String,
    pub first_line: usize,
    /// `script`, `fence`, `text` (what may as well be output or prose) or `hook`.
    pub found_in: &'static str,
    /// The line above its fence.
    pub heading: &'t str,
}

impl Script<'_> {
    /// What a shell would be given. In a manual, `<name>` is a word to fill in and no redirection.
    pub(super) fn command(&self) -> String {
        let mut command = self.text.clone();
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        for (start, _) in self.text.match_indices('<').filter(|_| matches!(self.found_in, "fence" | "text")) {
            let rest = self.text[start + 1..].trim_start_matches(is_in_name);
            let end = self.text.len() - rest.len();
            if end > start + 1 && rest.starts_with('>') {
                command.replace_range(start..=start, "_");
                command.replace_range(end..=end, "_");
            }
        }
        command
    }

    /// Blanks the lines of these numbers, counted from 0, unless they continue a command.
    pub(super) fn blank(&mut self, numbers: &HashSet<usize>) {
        let mut is_continued = false;
        let keep = |(number, line)| {
            let is_kept = is_continued || !numbers.contains(&number);
            is_continued = is_kept && continues(line);
            [if is_kept { line } else { "" }, "\n"]
        };
        self.text = self.text.lines().enumerate().flat_map(keep).collect();
    }

    /// Each line on its own, with the lines that continue it.
    pub(super) fn lines(&self) -> Vec<Self> {
        let (mut lines, mut is_continued) = (Vec::<Self>::new(), false);
        for (offset, line) in self.text.split_inclusive('\n').enumerate() {
            match lines.last_mut().filter(|_| is_continued) {
                Some(last) => last.text += line,
                None if line.trim().is_empty() => {}
                None => {
                    lines.push(Self { text: line.to_owned(), first_line: self.first_line + offset, ..*self })
                }
            }
            is_continued = continues(line);
        }
        lines
    }
}

pub(super) fn scripts<'t>(
    path: &str,
    text: &'t str,
    lists: &SkillLists,
) -> Result<Vec<Script<'t>>, Obstacle> {
    let name = file_name(path);
    let shebang = text.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
    let mut scripts = Vec::new();
    if lists.script_files.has(name)
        || shebang.split_whitespace().any(|word| lists.script_interpreters.has(file_name(word)))
    {
        scripts.push(Script {
            text: text.replace("\r\n", "\n"),
            first_line: 1,
            found_in: "script",
            heading: "",
        });
    }
    if lists.document_files.has(name) {
        scripts.extend(fenced(text, lists));
    }
    if lists.manifest_files.has(name) {
        scripts.extend(hooks(text, lists)?);
    }
    scripts.retain(|script| !script.text.trim().is_empty());
    Ok(scripts)
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn continues(line: &str) -> bool {
    ["\\", "|", "&&"].iter().any(|ending| line.trim_end().ends_with(ending))
}

struct Fence<'t> {
    /// The bytes before it: indentation, and the marks of quotes and lists.
    margin: usize,
    marks: &'t str,
    language: &'t str,
}

impl<'t> Fence<'t> {
    fn on(line: &'t str) -> Option<Self> {
        let rest = line
            .trim_start_matches(|c: char| c.is_whitespace() || c.is_ascii_digit() || ">-*+.)".contains(c));
        let mark = rest.chars().next().filter(|mark| "`~".contains(*mark))?;
        let (marks, info) = rest.split_at(rest.len() - rest.trim_start_matches(mark).len());
        let mut words = info.split(|c: char| c.is_whitespace() || "{}.,:".contains(c));
        let language = words.find(|word| !word.is_empty()).unwrap_or_default();
        (marks.len() >= 3 && !info.contains('`')).then_some(Self {
            margin: line.len() - rest.len(),
            marks,
            language,
        })
    }

    fn closes(&self, opening: &Self) -> bool {
        self.language.is_empty() && self.marks.starts_with(opening.marks)
    }

    fn content(&self, line: &'t str) -> &'t str {
        let margin = line.bytes().take(self.margin).take_while(|byte| b" \t>".contains(byte)).count();
        line.get(margin..).unwrap_or(line)
    }
}

/// A model reads a fence wherever it stands, so unlike a Markdown parser this looks into comments and other blocks.
fn fenced<'t>(text: &'t str, lists: &SkillLists) -> Vec<Script<'t>> {
    let (mut scripts, mut foreign, mut above) = (Vec::new(), None, "");
    let mut lines = (1..).zip(text.lines());
    while let Some((number, line)) = lines.next() {
        let Some(fence) = Fence::on(line) else {
            above = if line.trim().is_empty() { above } else { line.trim() };
            continue;
        };
        let heading = std::mem::take(&mut above);
        if foreign.take_if(|opening| fence.closes(opening)).is_some() {
            continue;
        }
        let language = if fence.language.is_empty() { UNNAMED } else { fence.language };
        if !lists.fence_languages.has(language) {
            foreign.get_or_insert(fence);
            continue;
        }
        let is_inside = |line: &&str| !Fence::on(line).is_some_and(|closing| closing.closes(&fence));
        let block = lines.by_ref().map(|(_, line)| line).take_while(is_inside);
        let [typed, rest] = split_at_prompts(block.map(|line| fence.content(line)));
        let is_plain = language.eq_ignore_ascii_case(UNNAMED) || !typed.trim().is_empty();
        for (text, found_in) in [(typed, "fence"), (rest, if is_plain { "text" } else { "fence" })] {
            scripts.push(Script { text, first_line: number + 1, found_in, heading });
        }
    }
    scripts
}

/// What was typed at a prompt, and the other lines. Each has blanks for the other's lines, so that both keep their numbers.
fn split_at_prompts<'t>(lines: impl Iterator<Item = &'t str>) -> [String; 2] {
    let (mut typed, mut rest, mut is_continued) = (String::new(), String::new(), false);
    for line in lines {
        let command =
            if is_continued { Some(line.strip_prefix("> ").unwrap_or(line)) } else { after_prompt(line) };
        is_continued = command.is_some_and(continues);
        typed.extend([command.unwrap_or_default(), "\n"]);
        rest.extend([if command.is_some() { "" } else { line }, "\n"]);
    }
    [typed, rest]
}

/// `$ `, `% ` or `me@host:~$ `.
fn after_prompt(line: &str) -> Option<&str> {
    let (prompt, command) = line.trim_start().split_once(' ')?;
    let is_named = prompt.contains('@')
        && prompt
            .strip_suffix(['$', '#', '%'])
            .is_some_and(|place| place.chars().all(|c| c.is_alphanumeric() || "@:~/._-".contains(c)));
    (matches!(prompt, "$" | "%") || is_named).then_some(command)
}

/// The install hooks, and the scripts that they name, as in `npm run setup`.
fn hooks(text: &str, lists: &SkillLists) -> Result<Vec<Script<'static>>, Obstacle> {
    let manifest: Value = serde_json::from_str(text).or(Err(Obstacle::Unreadable))?;
    let declared = manifest["scripts"].as_object().into_iter().flatten();
    let (hooks, mut others): (BTreeMap<_, _>, BTreeMap<_, _>) = declared
        .filter_map(|(name, command)| Some((name.to_owned(), command.as_str()?)))
        .partition(|(name, _)| lists.install_hooks.has(name));
    let mut scripts = Vec::new();
    for (name, command) in hooks {
        let section = text.find("\"scripts\"").unwrap_or(0);
        let at =
            section + text.get(section..).and_then(|rest| rest.find(&format!("\"{name}\""))).unwrap_or(0);
        let first_line = 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        let mut pending = vec![command];
        while let Some(command) = pending.pop() {
            for word in command.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c)) {
                pending.extend(
                    ["pre", "", "post"].iter().filter_map(|stage| others.remove(&format!("{stage}{word}"))),
                );
            }
            scripts.push(Script { text: command.to_owned(), first_line, found_in: "hook", heading: "" });
        }
    }
    Ok(scripts)
}
