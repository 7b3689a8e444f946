//! The cmdlets that are part of the language as `cd` is of bash: they move about, build paths or pass objects on.

use crate::call::shell::effects::Effects;
use crate::call::shell::word::Word;
use crate::call::shell::{Frame, Output, Shell};
use crate::policy::binding::Meaning;

impl Shell<'_, '_> {
    /// Their declarations say which of their words are paths, with `list`.
    pub(in crate::call::shell) fn cmdlet(
        &mut self,
        program: &str,
        effects: &Effects,
        flags: &[String],
        frame: &Frame,
    ) -> Output {
        let paths = Vec::from_iter(effects.of(Meaning::List).cloned());
        let piped = frame.input.text.as_ref();
        Ok(match (program, paths.first().or(piped)) {
            ("set-location" | "push-location" | "pop-location", target) => {
                self.enter(target.filter(|it| it.text != "-"))?;
                Some(Word::default())
            }
            ("get-location", _) => Some(self.folder()),
            ("join-path", _) => Some(Word::join(&paths, "/")),
            ("split-path", Some(path)) if flags.iter().all(|flag| flag == "-Path" || flag == "-Parent") => {
                Some(path.parent())
            }
            ("resolve-path" | "convert-path" | "get-item", Some(_)) if !paths.is_empty() => {
                Some(Word { is_glob: true, ..Word::join(&paths, "\n") })
            }
            ("get-command", Some(name)) => Some(name.on_path()),
            // What is left of a whole folder is no longer known to be all of it.
            ("where-object" | "select-object", Some(found)) if found.is_glob => {
                let narrowed = |line: &str| {
                    line.strip_suffix("/*").map_or(line.to_owned(), |it| format!("{it}/${{found}}"))
                };
                Some(Word {
                    has_unknown: true,
                    ..found.with_text(Vec::from_iter(found.text.lines().map(narrowed)).join("\n"))
                })
            }
            _ => None,
        })
    }
}
