//! Reads a PowerShell function where it is defined, and again for each call that gives it something known.

use std::rc::Rc;

use super::tree::{Definition, Expression, Statement};
use super::{Source, is_parameter, values};
use crate::call::shell::word::Word;
use crate::call::shell::{Frame, Shell, Step};

/// Calls inside calls multiply, so deeper ones are judged only with their parameters unknown.
const DEEPEST_CALL: usize = 3;
/// Stands among the open functions while one is being defined.
const DEFINING: &str = "";

pub(in crate::call::shell) struct Function {
    source: Source,
    definition: Rc<Definition>,
}

impl Shell<'_, '_> {
    pub(super) fn define(&mut self, source: &Source, definition: &Rc<Definition>, frame: &Frame) -> Step<()> {
        let function = Rc::new(Function { source: source.clone(), definition: definition.clone() });
        self.powershell_functions.insert(definition.name.clone(), function.clone());
        self.read_body(&function, DEFINING, &[], frame)
    }

    pub(super) fn call(&mut self, name: &str, arguments: &[Word], frame: &Frame) -> Step<()> {
        let Some(function) = self.powershell_functions.get(&name.to_lowercase()).cloned() else {
            return Ok(());
        };
        let is_path = |word: &Word| word.text.contains(['/', '\\', '~', '*']) || word.text.starts_with('.');
        let is_open = frame.functions.iter().any(|open| [DEFINING, name].contains(&&**open));
        if is_open || frame.functions.len() > DEEPEST_CALL || !arguments.iter().any(is_path) {
            return Ok(());
        }
        self.read_body(&function, name, arguments, frame)
    }

    fn read_body(&mut self, function: &Function, name: &str, arguments: &[Word], frame: &Frame) -> Step<()> {
        let (mark, mut frame) =
            (self.variables.mark(), Frame { is_tentative: true, is_quiet: true, ..frame.clone() });
        frame.functions.push(name.into());
        let mut unbound = parameters(&function.definition.parts);
        self.spend(unbound.len() * (1 + arguments.len()))?;
        for name in &unbound {
            self.variables.set(name, Vec::new());
        }
        let (mut rest, mut positional) = (arguments.iter(), Vec::new());
        while let Some(word) = rest.next() {
            let wanted = values::key(word.text.trim_start_matches('-'));
            match unbound
                .iter()
                .position(|name| name.starts_with(&wanted))
                .filter(|_| is_parameter(&word.text))
            {
                Some(at)
                    if let [value, ..] = rest.as_slice()
                        && !is_parameter(&value.text) =>
                {
                    self.variables.set_word(&unbound.remove(at), value.clone());
                    rest.next();
                }
                _ => positional.extend((!is_parameter(&word.text)).then(|| word.clone())),
            }
        }
        unbound.iter().zip(&positional).for_each(|(name, word)| self.variables.set_word(name, word.clone()));
        self.variables.set("$args", vec![positional]);
        self.clauses(&function.source, &function.definition.parts, &frame)?;
        self.variables.undo(mark);
        Ok(())
    }
}

/// Those in its brackets, or in the `param` of its body.
fn parameters(parts: &[Expression]) -> Vec<String> {
    let of_part = |part: &Expression| match part {
        Expression::Variable(name) => vec![values::key(name)],
        Expression::Group(all) if let [Statement::Assignment { name: Some(name), .. }] = &all[..] => {
            vec![values::key(name)]
        }
        Expression::Block(all) => {
            let declared = all
                .iter()
                .find_map(|it| if let Statement::Parameters(parts) = it { Some(parts) } else { None });
            declared.map(|parts| parameters(parts)).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    parts.iter().flat_map(of_part).collect()
}
