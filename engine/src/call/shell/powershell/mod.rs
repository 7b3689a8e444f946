//! Works out what a PowerShell script would run.
//!
//! `statements` and `expressions` parse it into a `tree`. This module walks that tree, and hands each command to the same
//! code as bash's, so that the same declarations and rules apply. `values` works out the words, and `cmdlets` the output of
//! the few commands that paths are built with.
//!
//! A value is a list of words. That stands both for an array and for what a variable may hold after a branch, since a
//! command is judged alike whether it gets all of them or any one. Every block is read where it stands, as if it ran.

mod cmdlets;
mod cursor;
mod expressions;
mod functions;
mod statements;
mod tree;
mod values;

use std::ops::Range;
use std::rc::Rc;

pub(super) use self::functions::Function;
use self::tree::{Expression, Old, Stage, Statement};
use super::script::Anchor;
use super::simple::Launch;
use super::variables::Value;
use super::word::{Stream, Word};
use super::{Frame, Halt, Output, Shell, Step};
use crate::policy::binding::Meaning;
use crate::policy::item::Unclear;

/// The script that is being read.
#[derive(Clone)]
struct Source {
    text: Rc<str>,
    anchor: Anchor,
}

impl Source {
    fn launch(&self, span: &Range<usize>, words: Vec<Word>) -> Launch {
        Launch { words, ..Launch::new(self.anchor.part(span.clone()), &self.text[span.clone()]) }
    }
}

pub(super) fn is_sound(text: &str) -> bool {
    statements::parse(text).is_ok()
}

impl Shell<'_, '_> {
    pub(super) fn powershell(&mut self, text: Rc<str>, anchor: Anchor, frame: &Frame) -> Output {
        match statements::parse(&text) {
            Ok(statements) => {
                let values = self.block(&Source { text, anchor }, &statements, frame)?;
                Ok(Some(Word::join(&values, "\n")))
            }
            Err(Unclear::Limit) => Err(Halt::Limit),
            Err(fault) => self.give_up(fault, &text, &anchor, frame).map(|()| None),
        }
    }

    fn block(&mut self, source: &Source, statements: &[Statement], frame: &Frame) -> Step<Value> {
        let is_alone =
            frame.is_alone && matches!(statements, [Statement::Pipeline { stages, .. }] if stages.len() == 1);
        let (frame, mut output) = (Frame { is_alone, ..frame.deeper()? }, Vec::new());
        for statement in statements {
            output.extend(self.perform(source, statement, &frame)?);
        }
        Ok(output)
    }

    fn perform(&mut self, source: &Source, statement: &Statement, frame: &Frame) -> Step<Value> {
        match statement {
            Statement::Pipeline { stages, is_background } => {
                let frame = Frame { is_background: frame.is_background || *is_background, ..frame.clone() };
                let mut values = Vec::new();
                self.pipeline(stages, &frame, |shell, stage, frame| {
                    values = shell.stage(source, stage, frame)?;
                    Ok(Some(Word::join(&values::items(values.clone()), "\n")))
                })?;
                if let [only @ Stage { is_command: false, .. }] = &stages[..] {
                    self.show(source, only, &values, &frame)?;
                }
                Ok(values)
            }
            Statement::Assignment { name, old, span, value } => {
                let mut value = self.perform(source, value, &Frame { is_captured: true, ..frame.clone() })?;
                let Some(name) = name else { return Ok(Vec::new()) };
                match old {
                    Old::Kept if !self.variables.all(&values::key(name)).is_empty() => return Ok(Vec::new()),
                    Old::AddedTo => value = self.added(self.variable(name), value)?,
                    _ => {}
                }
                self.assign(source.launch(span, Vec::new()), name, value, frame).map(|()| Vec::new())
            }
            Statement::Clauses(parts) | Statement::Parameters(parts) => self.clauses(source, parts, frame),
            Statement::Loop { variable, head, body } => {
                let items =
                    self.values(source, head, &Frame { is_captured: true, ..frame.clone() })?.concat();
                let is_endless =
                    frame.is_endless || variable.is_none() && matches!(&items[..], [it] if it.text == "True");
                if let Some(name) = variable {
                    self.variables.set(&values::key(name), vec![values::items(items)]);
                }
                self.clauses(source, body, &Frame { is_looped: true, is_endless, ..frame.clone() })
            }
            Statement::Definition(definition) => self.define(source, definition, frame).map(|()| Vec::new()),
        }
    }

    /// Gives what the blocks among `parts` may give.
    fn clauses(&mut self, source: &Source, parts: &[Expression], frame: &Frame) -> Step<Value> {
        let mut output = Vec::new();
        for part in parts {
            match part {
                Expression::Block(statements) => output.extend(self.branch(source, statements, frame)?),
                other => drop(self.value(source, other, &Frame { is_captured: true, ..frame.clone() })?),
            }
        }
        Ok(output)
    }

    fn branch(&mut self, source: &Source, statements: &[Statement], frame: &Frame) -> Step<Value> {
        let mark = self.variables.mark();
        self.block(source, statements, frame).inspect(|_| self.variables.doubt(mark))
    }

    fn stage(&mut self, source: &Source, stage: &Stage, frame: &Frame) -> Step<Value> {
        let first = self.next_command();
        // The blocks among its arguments see each piped object as `$_`, and not as their own input.
        let piped = frame
            .input
            .text
            .as_ref()
            .filter(|_| stage.words.iter().any(|it| matches!(it, Expression::Block(_))));
        let outer = piped.map(|piped| self.variables.set("$_", vec![values::lines(piped)]).to_vec());
        let inner = Frame { input: Rc::default(), is_quiet: true, ..frame.clone() };
        let values = self.values(source, &stage.words, &inner)?;
        if let Some(outer) = outer {
            self.variables.set("$_", outer);
        }
        let (mut launch, mut saved_to) = (source.launch(&stage.span, Vec::new()), Vec::new());
        for redirection in &stage.redirections {
            launch.is_redirected |= redirection.is_main;
            for file in self.value(source, &redirection.target, &inner)? {
                launch.files.push((Meaning::Write, file.clone()));
                saved_to.extend(redirection.is_main.then_some((file, redirection.appends)));
            }
        }
        let is_alone = frame.is_alone && self.next_command() == first;
        let (is_redirected, frame) = (launch.is_redirected, Frame { is_alone, ..frame.clone() });
        let output = if stage.is_command {
            self.invoke(launch, &stage.words, values, &frame)?
        } else {
            if !launch.files.is_empty() {
                self.run(launch, &frame)?;
            }
            values.concat()
        };
        for (file, appends) in saved_to {
            self.save(
                &file,
                Stream { text: Some(Word::join(&output, "\n")), sources: self.since(first) },
                appends,
            )?;
        }
        Ok(if is_redirected { Vec::new() } else { output })
    }

    /// Runs the command under each name that it may have.
    fn invoke(
        &mut self,
        launch: Launch,
        written: &[Expression],
        values: Vec<Value>,
        frame: &Frame,
    ) -> Step<Value> {
        let (mut values, mut arguments) = (values.into_iter().zip(written), Vec::<Word>::new());
        let names = values.next().map(|(names, _)| names).unwrap_or_default();
        for (value, written) in values {
            // Each item of `-Path a, b` is a value of that parameter.
            let parameter = arguments.last().filter(|last| is_parameter(&last.text)).cloned();
            let parameter = parameter.filter(|_| !matches!(written, Expression::Splat(_)));
            for (index, item) in values::items(value).into_iter().enumerate() {
                arguments.extend(parameter.clone().filter(|_| index > 0));
                arguments.push(item);
            }
        }
        let mut output = Vec::new();
        for name in names.into_iter().filter(|name| !name.text.is_empty()) {
            self.call(&name.text, &arguments, frame)?;
            let words = std::iter::once(name).chain(arguments.iter().cloned()).collect();
            output.extend(self.launch(Launch { words, ..launch.clone() }, frame)?);
        }
        Ok(output)
    }

    fn launch(&mut self, launch: Launch, frame: &Frame) -> Step<Value> {
        let first = self.next_command();
        self.unknown_variables =
            launch.words.iter().chain(&frame.input.text).flat_map(Word::environment).collect();
        let output = self.run(launch, frame)?;
        let output = Word { sources: self.since(first), ..output.unwrap_or_else(|| self.output_of(first)) };
        self.spend(output.weight())?;
        Ok(if output.is_glob || output.text.is_empty() { values::lines(&output) } else { vec![output] })
    }

    /// A value on a line of its own is printed, as by `echo`. That matters only if it comes from the environment.
    fn show(&mut self, source: &Source, stage: &Stage, values: &[Word], frame: &Frame) -> Step<()> {
        if !frame.is_captured && !frame.is_quiet && values.iter().flat_map(Word::environment).next().is_some()
        {
            self.launch(source.launch(&stage.span, [&[Word::known("echo")], values].concat()), frame)?;
        }
        Ok(())
    }

    fn assign(&mut self, launch: Launch, name: &str, value: Value, frame: &Frame) -> Step<()> {
        let key = values::key(name);
        if key.starts_with('$') {
            self.variables.set(&key, vec![value]);
            return self.spend(0);
        }
        self.exported.insert(key.clone());
        self.launch(Launch { assignments: vec![(key, value)], ..launch }, frame).map(drop)
    }
}

fn is_parameter(word: &str) -> bool {
    word.strip_prefix('-')
        .is_some_and(|name| name.len() > 1 && name.bytes().all(|byte| byte.is_ascii_alphabetic()))
}
