//! Follows a script's structure to each of its simple commands.

use std::rc::Rc;

use tree_sitter::Node;

use super::expansion::Quoting;
use super::parameters::POSITIONAL;
use super::script::{Anchor, Script};
use super::word::{self, Stream, Word};
use super::{Frame, Function, Halt, Shell, Step};
use crate::policy::item::Unclear;

/// What a statement prints, if the script spells it out.
pub(super) type Output = Step<Option<Word>>;

impl Shell<'_, '_> {
    pub(super) fn script(&mut self, text: Rc<str>, anchor: Anchor, frame: &Frame) -> Output {
        self.spend(size_of::<Script>() + text.len())?;
        let script = Rc::new(Script::parse(text, anchor));
        let output = match &script.tree {
            Some(tree) => self.statement(&script, tree.root_node(), frame)?,
            None => None,
        };
        match script.fault {
            Some(Unclear::Limit) => Err(Halt::Limit),
            Some(fault) => self.give_up(fault, &script.text, &script.anchor, frame).map(|()| None),
            None => Ok(output),
        }
    }

    fn statement(&mut self, script: &Rc<Script>, node: Node, frame: &Frame) -> Output {
        let kind = node.kind();
        if kind == "command" {
            // tree-sitter accepts `a (b)`, which bash does not.
            if let Some(last) =
                node.child(node.child_count().saturating_sub(1) as _).filter(|last| last.kind() == "subshell")
            {
                self.give_up(Unclear::Syntax, &script.text, &script.anchor, frame)?;
                return self.statement(script, last, &frame.deeper()?);
            }
            return self.simple(script, script.tokens(node.byte_range()), frame);
        }
        let mut frame = frame.deeper()?;
        frame.is_alone &= kind == "program" && node.named_child_count() == 1;
        let is_compound = kind == "subshell" || kind.ends_with("_statement");
        let redirections = script.tokens(node.end_byte()..node.end_byte() + 1);
        if is_compound && !redirections.is_empty() {
            let first = self.next_command();
            let text = self.simple(script, redirections, &frame)?;
            let mut operators = redirections.iter().filter_map(|token| token.redirection.as_ref());
            if operators.any(|redirection| redirection.operator.starts_with('<') && !redirection.is_aside) {
                frame.input = Rc::new(Stream { text, sources: self.since(first) });
            }
        }
        let mark = self.variables.mark();
        frame.is_looped |= matches!(kind, "for_statement" | "while_statement");
        frame.is_endless |= matches!(kind, "for_statement" | "while_statement") && is_endless(script, node);
        let output = match kind {
            "list" => self.list(script, node, &frame)?,
            "pipeline" => self.pipeline(script, node, &frame)?,
            "for_statement" => self.for_loop(script, node, &frame)?,
            "function_definition" => self.define(script, node),
            // The word and the patterns of a `case`.
            _ if node.child_count() == 0 && kind != "program" => {
                for token in script.tokens(node.byte_range()) {
                    let (text, anchor) =
                        (&script.text[token.span.clone()], script.anchor.part(token.span.clone()));
                    self.word(text, Quoting::Whole, &anchor, &frame)?;
                }
                Some(Word::default())
            }
            _ => self.sequence(script, node, &frame)?,
        };
        match kind {
            "subshell" => drop(self.variables.undo(mark)),
            "elif_clause" | "else_clause" | "case_item" | "do_group" => self.variables.doubt(mark),
            _ => {}
        }
        Ok(output)
    }

    fn sequence(&mut self, script: &Rc<Script>, node: Node, frame: &Frame) -> Output {
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        let (mut output, mut is_first, mut branch) = (None, true, None);
        for (index, &child) in children.iter().enumerate() {
            match child.kind() {
                "then" => branch = Some(self.variables.mark()),
                "elif_clause" | "else_clause" | "fi" if let Some(mark) = branch.take() => {
                    self.variables.doubt(mark)
                }
                _ => {}
            }
            if !child.is_named() {
                continue;
            }
            let more = if children.get(index + 1).is_some_and(|next| next.kind() == "&") {
                self.apart(script, child, &Frame { is_background: true, is_alone: false, ..frame.clone() })?
            } else {
                self.statement(script, child, frame)?
            };
            word::append(&mut output, more, std::mem::take(&mut is_first));
        }
        Ok(output)
    }

    /// Reads a statement that runs in a shell of its own.
    fn apart(&mut self, script: &Rc<Script>, node: Node, frame: &Frame) -> Output {
        let mark = self.variables.mark();
        self.statement(script, node, frame).inspect(|_| drop(self.variables.undo(mark)))
    }

    /// Within `a && b && c`, each part can count on those before it. What follows can count only on the first.
    fn list(&mut self, script: &Rc<Script>, node: Node, frame: &Frame) -> Output {
        let (mut output, mut mark) = (None, None);
        for part in flatten(node) {
            match (part.kind(), mark) {
                ("&&", Some(_)) => {}
                ("&&" | "||", _) => {
                    mark.inspect(|&mark| self.variables.doubt(mark));
                    mark = Some(self.variables.mark());
                }
                _ => word::append(&mut output, self.statement(script, part, frame)?, mark.is_none()),
            }
        }
        mark.inspect(|&mark| self.variables.doubt(mark));
        Ok(output)
    }

    fn pipeline(&mut self, script: &Rc<Script>, node: Node, frame: &Frame) -> Output {
        let (mut frame, mut stages) = (frame.clone(), Vec::new());
        for stage in flatten(node).into_iter().filter(Node::is_named) {
            let first = self.next_command();
            let text = self.apart(script, stage, &frame)?;
            frame.input = Rc::new(Stream { text, sources: self.since(first) });
            stages.push(first..self.next_command());
        }
        let end = self.next_command();
        for stage in stages.into_iter().filter(|stage| stage.end < end) {
            for command in &mut self.reader.call.commands[stage.clone()] {
                command.piped_to =
                    if command.piped_to.is_empty() { stage.end } else { command.piped_to.start }..end;
            }
        }
        Ok(frame.input.text.clone())
    }

    /// The body is read once. Each command in it is then read for each value that it depends on.
    fn for_loop(&mut self, script: &Rc<Script>, node: Node, frame: &Frame) -> Output {
        let Some(body) = node.child_by_field_name("body") else { return self.sequence(script, node, frame) };
        let [name, items @ ..] = script.tokens(node.start_byte()..body.start_byte()) else { return Ok(None) };
        let written = &script.text[name.span.clone()];
        self.each_choice(|shell| {
            shell.word(written, Quoting::Heredoc, &script.anchor.part(name.span.clone()), frame)?;
            let mut words = Vec::new();
            for item in items {
                let anchor = script.anchor.part(item.span.clone());
                words.extend(shell.words(&script.text[item.span.clone()], &anchor, frame)?);
            }
            if items.is_empty() {
                words = shell.variables.get(POSITIONAL).cloned().unwrap_or_default();
            }
            shell.variables.set(written, words.into_iter().map(|word| vec![word]).collect());
            Ok(None)
        })?;
        self.statement(script, body, frame)
    }

    fn define(&mut self, script: &Rc<Script>, node: Node) -> Option<Word> {
        let (name, body) = (script.tokens(node.byte_range()).first()?, node.child_by_field_name("body")?);
        let function = Function { script: script.clone(), body: body.byte_range(), is_read: false };
        let name = script.text[name.span.clone()].to_owned();
        self.functions.entry(name).or_default().push(function);
        Some(Word::default())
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
            self.spend(size_of::<Function>() + body.len())?;
            let root = script.tree.as_ref().map(|tree| tree.root_node());
            if let Some(node) =
                root.and_then(|root| root.named_descendant_for_byte_range(body.start, body.end))
            {
                output = self.statement(&script, node, &frame)?;
            }
        }
        // Any of its variables may have been `local`.
        self.variables.doubt(mark);
        self.variables.set(POSITIONAL, outer);
        Ok(output)
    }
}

/// The parts and operators of a list or pipeline, which tree-sitter nests one level for each part.
fn flatten(node: Node) -> Vec<Node> {
    let (mut parts, mut pending, mut cursor) = (Vec::new(), vec![node], node.walk());
    while let Some(next) = pending.pop() {
        if next.kind_id() == node.kind_id() {
            pending.extend(next.children(&mut cursor));
        } else {
            parts.push(next);
        }
    }
    parts.reverse();
    parts
}

/// Whether a loop's condition is one of the constant ones, or is left out.
fn is_endless(script: &Script, node: Node) -> bool {
    let Some(body) = node.child_by_field_name("body") else { return false };
    let tokens = script.tokens(node.start_byte()..body.start_byte());
    let words: Vec<_> =
        tokens.iter().flat_map(|token| script.text[token.span.clone()].split_whitespace()).collect();
    let keyword = node.child(0).map_or("", |keyword| keyword.kind());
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
