//! Follows a bash script's structure to each of its simple commands.

use std::ops::Range;
use std::rc::Rc;

use super::expansion::Quoting;
use super::lexer::{self, Token};
use super::parameters::POSITIONAL;
use super::parser::{self, Node};
use super::script::{Anchor, Script};
use super::word::{self, Stream, Word};
use super::{Frame, Function, Halt, Output, Shell};
use crate::policy::item::Unclear;

impl Shell<'_, '_> {
    pub(super) fn bash(&mut self, text: Rc<str>, anchor: Anchor, frame: &Frame) -> Output {
        let (tokens, cut_short) = lexer::tokens(&text);
        let ((tree, fault), script) = (parser::parse(&tokens), Rc::new(Script { text, anchor, tokens }));
        let output = self.statement(&script, &tree, &frame.deeper()?)?;
        match cut_short.or(fault) {
            Some(Unclear::Limit) => Err(Halt::Limit),
            Some(fault) => self.give_up(fault, &script.text, &script.anchor, frame).map(|()| None),
            None => Ok(output),
        }
    }

    fn statement(&mut self, script: &Rc<Script>, node: &Node, frame: &Frame) -> Output {
        let among_others = || Frame { is_alone: false, ..frame.clone() };
        let mark = self.variables.mark();
        match node {
            Node::Simple(tokens) => self.simple(script, &script.tokens[tokens.clone()], frame),
            Node::Words(tokens) => {
                for (text, anchor) in script.tokens[tokens.clone()].iter().map(|token| script.written(token))
                {
                    self.word(text, Quoting::Whole, &anchor, frame)?;
                }
                Ok(Some(Word::default()))
            }
            Node::Sequence(parts) => {
                let frame = Frame { is_alone: frame.is_alone && parts.len() == 1, ..frame.clone() };
                let mut output = None;
                for (index, part) in parts.iter().enumerate() {
                    word::append(&mut output, self.statement(script, part, &frame)?, index == 0);
                }
                Ok(output)
            }
            Node::List(parts) => self.list(script, parts, &among_others()),
            Node::Pipeline(stages) => self
                .pipeline(stages, &among_others(), |shell, stage, frame| shell.apart(script, stage, frame)),
            Node::Background(inner) => {
                self.apart(script, inner, &Frame { is_background: true, ..among_others() })
            }
            Node::Subshell(inner) => self.apart(script, inner, frame),
            Node::Branch(inner) => {
                self.statement(script, inner, frame).inspect(|_| self.variables.doubt(mark))
            }
            Node::Loop { keyword, head, body } => {
                let head =
                    Vec::from_iter(script.tokens[head.clone()].iter().filter(|it| it.syntax.is_none()));
                let is_endless = frame.is_endless || is_endless(keyword, script, &head);
                let frame = Frame { is_looped: true, is_endless, ..frame.clone() };
                if let ("for", [name, items @ ..]) = (*keyword, head.as_slice()) {
                    self.each_choice(&frame, |shell| shell.set_loop_variable(script, name, items, &frame))?;
                }
                self.statement(script, body, &frame)
            }
            Node::Function { name, body } => {
                let function = Function { script: script.clone(), body: body.clone(), is_read: false };
                let name = script.tokens.get(*name).map_or("", |name| script.written(name).0);
                self.functions.entry(name.to_owned()).or_default().push(function);
                Ok(Some(Word::default()))
            }
            Node::Compound(inner, redirections) => self.compound(script, inner, redirections.clone(), frame),
        }
    }

    fn compound(
        &mut self,
        script: &Rc<Script>,
        inner: &Node,
        redirections: Range<usize>,
        frame: &Frame,
    ) -> Output {
        let (mut frame, first) = (Frame { is_alone: false, ..frame.deeper()? }, self.next_command());
        // A function's body is read at each call, even if it holds no command.
        self.spend(size_of::<Frame>())?;
        let redirections = &script.tokens[redirections];
        let text = self.simple(script, redirections, &frame)?;
        let mut operators = redirections.iter().filter_map(|token| token.redirection.as_ref());
        if operators.any(|redirection| redirection.operator.starts_with('<') && !redirection.is_aside) {
            frame.input = Rc::new(Stream { text, sources: self.since(first) });
        }
        self.statement(script, inner, &frame)
    }

    /// Reads a statement that runs in a shell of its own.
    fn apart(&mut self, script: &Rc<Script>, node: &Node, frame: &Frame) -> Output {
        let mark = self.variables.mark();
        self.statement(script, node, frame).inspect(|_| drop(self.variables.undo(mark)))
    }

    /// Within `a && b && c`, each part can count on those before it. What follows can count only on the first.
    fn list(&mut self, script: &Rc<Script>, parts: &[(bool, Node)], frame: &Frame) -> Output {
        let (mut output, mut mark) = (None, None);
        for (index, (is_and, part)) in parts.iter().enumerate() {
            if index > 0 && !(*is_and && mark.is_some()) {
                mark.inspect(|&mark| self.variables.doubt(mark));
                mark = Some(self.variables.mark());
            }
            word::append(&mut output, self.statement(script, part, frame)?, index == 0);
        }
        mark.inspect(|&mark| self.variables.doubt(mark));
        Ok(output)
    }

    /// The body is read once. Each command in it is then read for each value that it depends on.
    fn set_loop_variable(
        &mut self,
        script: &Script,
        name: &Token,
        items: &[&Token],
        frame: &Frame,
    ) -> Output {
        let ((name, anchor), mut words) = (script.written(name), Vec::new());
        self.word(name, Quoting::Heredoc, &anchor, frame)?;
        for (text, anchor) in items.iter().map(|item| script.written(item)) {
            words.extend(self.words(text, &anchor, frame)?);
        }
        if items.is_empty() {
            words = self.variables.get(POSITIONAL).cloned().unwrap_or_default();
        }
        self.variables.set(name, words.into_iter().map(|word| vec![word]).collect());
        Ok(None)
    }

    /// Reads each function of this name, as it is not known which definitions ran.
    pub(super) fn call_function(&mut self, name: &str, parameters: Option<&[Word]>, frame: &Frame) -> Output {
        let mut frame = Frame { is_alone: false, ..frame.deeper()? };
        frame.functions.push(name.into());
        let functions = self.functions.get_mut(name).into_iter().flatten();
        let bodies: Vec<_> = functions
            .filter_map(|function| {
                let is_due = !std::mem::replace(&mut function.is_read, true) || parameters.is_some();
                is_due.then(|| (function.script.clone(), function.body.clone()))
            })
            .collect();
        let outer =
            self.variables.set(POSITIONAL, parameters.map(<[_]>::to_vec).into_iter().collect()).to_vec();
        let (mut output, mark) = (None, self.variables.mark());
        for (script, body) in bodies {
            output = self.statement(&script, &body, &frame)?;
        }
        // Any of its variables may have been `local`.
        self.variables.doubt(mark);
        self.variables.set(POSITIONAL, outer);
        Ok(output)
    }
}

/// Whether a loop's condition is one of the constant ones, or is left out.
fn is_endless(keyword: &str, script: &Script, head: &[&Token]) -> bool {
    let words: Vec<_> = head.iter().flat_map(|token| script.written(token).0.split_whitespace()).collect();
    match (keyword, words.as_slice()) {
        ("for", [first, ..]) => first.starts_with("((") && words.concat().contains(";;"),
        ("while", ["[" | "[[" | "((", only, _] | ["test", only]) => {
            !only.contains(['$', '`']) && (words[0] != "((" || only.parse::<u64>().is_ok())
        }
        ("while", [only]) => matches!(only.rsplit('/').next(), Some("true" | ":" | "((1))")),
        ("until", [only]) => only.rsplit('/').next() == Some("false"),
        _ => false,
    }
}
