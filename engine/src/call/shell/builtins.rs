//! The commands that are part of the shell, and change its state or spell out their output.

use super::Output;
use super::invocation::Invocation;
use super::lexer::is_name_char;
use super::parameters::POSITIONAL;
use super::quoting::unescape;
use super::word::Word;
use super::{FOLDER, Frame, Shell, Step};

/// Whether the program takes assignments as its arguments.
pub(super) fn declares(program: &str) -> bool {
    matches!(program, "export" | "declare" | "typeset" | "local" | "readonly")
}

impl Shell<'_, '_> {
    pub(super) fn builtin(
        &mut self,
        program: &str,
        words: &[Word],
        call: &Invocation,
        frame: &Frame,
    ) -> Output {
        let operands = call.operands.as_slice();
        match program {
            "echo" => {
                let is_flag = |word: &&Word| matches!(word.text.as_str(), "-n" | "-e" | "-E" | "-ne" | "-en");
                let line = Word::join(words.iter().skip_while(is_flag), " ");
                // Some shells undo escapes even without `-e`.
                return Ok(Some(
                    line.with_text(unescape(&line.text) + if call.has("-n") { "" } else { "\n" }),
                ));
            }
            "printf" => match words {
                [flag, name, rest @ ..] if flag.text == "-v" => {
                    let value = self.format(rest)?;
                    self.variables.set_word(&name.text, value);
                }
                [flag, rest @ ..] if flag.text == "--" => return self.format(rest).map(Some),
                _ => return self.format(words).map(Some),
            },
            "pwd" => return Ok(Some(self.folder())),
            "dirname" if let [path] = operands => return Ok(Some(path.parent())),
            "command" | "type" | "which" if let [name] = operands => return Ok(Some(name.on_path())),
            "cd" | "pushd" | "popd" => {
                let home = (program == "cd").then(|| Word::known("~"));
                self.enter(
                    operands.first().or(home.as_ref()).filter(|it| it.text != "-" && program != "popd"),
                )?;
            }
            "set" if words.iter().any(|word| word.text == "--") || call.flags.is_empty() => {
                self.variables.set(POSITIONAL, vec![operands.to_vec()]);
            }
            "shift" => {
                let count = operands.first().and_then(|count| count.text.parse().ok()).unwrap_or(1);
                let rest =
                    self.variables.get(POSITIONAL).map(|all| all.get(count..).unwrap_or_default().to_vec());
                self.variables.set(POSITIONAL, rest.into_iter().collect());
            }
            "unset" => operands.iter().for_each(|name| self.variables.set_word(&name.text, Word::default())),
            "read" | "mapfile" | "readarray" => {
                for name in operands.iter().filter(|name| name.text.chars().all(is_name_char)) {
                    let lines: Vec<_> = match &frame.input.text {
                        Some(input) if operands.len() == 1 => {
                            input.text.lines().map(|line| input.with_text(line)).collect()
                        }
                        _ => vec![Word { sources: frame.input.sources.clone(), ..Word::unknown(&name.text) }],
                    };
                    self.spend(lines.iter().map(Word::weight).sum())?;
                    self.variables.set(&name.text, lines.into_iter().map(|line| vec![line]).collect());
                }
            }
            "" | "true" | "false" | ":" | "set" | "test" | "[" => {}
            "export" => self.exported.extend(operands.iter().map(|name| name.text.clone())),
            _ if declares(program) => {}
            _ => return Ok(None),
        }
        Ok(Some(Word::default()))
    }

    /// Goes to `target`, or else back.
    pub(super) fn enter(&mut self, target: Option<&Word>) -> Step<()> {
        let back = target.is_none().then(|| self.variables.get("OLDPWD")?.first().cloned()).flatten();
        let previous = self.folder();
        self.change_folder(&target.cloned().or(back).unwrap_or_else(|| Word::unknown("OLDPWD")))?;
        self.variables.set_word("OLDPWD", previous);
        Ok(())
    }

    pub(super) fn change_folder(&mut self, target: &Word) -> Step<()> {
        let text = self.absolute(target);
        self.spend(target.weight())?;
        let folder =
            Word { has_unknown: text.contains("${"), text, is_glob: target.is_glob, sources: Vec::new() };
        self.variables.set_word(FOLDER, folder);
        Ok(())
    }

    /// What `printf` prints, with each value as given. It repeats the format while values are left.
    fn format(&mut self, words: &[Word]) -> Step<Word> {
        let [format, values @ ..] = words else { return Ok(Word::default()) };
        let (template, mut values) = (unescape(&format.text), values.iter());
        let mut printed = Word { text: String::new(), ..format.clone() };
        loop {
            self.spend(template.len())?;
            let (mut rest, left) = (template.as_str(), values.len());
            while let Some((before, after)) = rest.split_once('%') {
                printed.text.push_str(before);
                let conversion = after.trim_start_matches(|c: char| !c.is_ascii_alphabetic() && c != '%');
                match conversion.chars().next() {
                    Some('%') | None => printed.text.push('%'),
                    Some('b') => values
                        .next()
                        .into_iter()
                        .for_each(|value| printed.push(&value.with_text(unescape(&value.text)))),
                    _ => values.next().into_iter().for_each(|value| printed.push(value)),
                }
                rest = conversion.get(1..).unwrap_or_default();
            }
            printed.text.push_str(rest);
            if values.len() == 0 || values.len() == left {
                return Ok(printed);
            }
        }
    }
}
