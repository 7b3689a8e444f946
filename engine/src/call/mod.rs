//! A tool call as rules see it: the commands that it runs, and the paths, URLs and rooms that it reaches.

pub(crate) mod deeds;
pub(crate) mod paths;
pub(crate) mod resolved;
mod shell;
mod sql;
mod tool;
pub(crate) mod urls;

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use self::paths::{Folders, Path};
use self::shell::Flow;
pub(crate) use self::tool::read;
use self::urls::Url;
use crate::limits::Refusal;
use crate::matcher::{Budget, Searcher};
use crate::policy::binding::{Binding, Meaning};
use crate::policy::gates;
use crate::policy::item::{Access, Unclear, Via};
use crate::{Deed, Facts, Origin, Policy};

#[derive(Default)]
pub(crate) struct Call {
    /// In the order in which they would start.
    pub commands: Vec<Command>,
    /// In order of command.
    pub paths: Vec<Path>,
    /// In order of command.
    pub urls: Vec<Url>,
    pub rooms: Vec<(Location, Rc<str>)>,
    /// The places outside this machine that the event's text may go to.
    pub destinations: Vec<(Location, Rc<str>)>,
    /// The local scripts that it would run, if they are there.
    pub scripts: BTreeSet<String>,
    /// What the tool's declaration makes of the arguments that were given. Empty for an unknown tool.
    pub meanings: Vec<Meaning>,
    /// What the tool does beyond the commands, paths and URLs above.
    pub deeds: Vec<Deed>,
    pub folders: Folders,
    /// Where its result comes from, if the policy says.
    pub returns: Option<Origin>,
}

/// A stretch of one argument.
#[derive(Clone, Default)]
pub(crate) struct Location {
    pub field: Rc<str>,
    pub span: Range<usize>,
}

/// One simple command. docs/tools.md describes the fields that rules read.
#[derive(Default)]
pub(crate) struct Command {
    pub location: Location,
    pub written: Rc<str>,
    pub program: String,
    /// `program`, and then its aliases.
    pub names: Vec<String>,
    pub line: String,
    /// Where it runs, with any `..` still in it.
    pub folder: String,
    /// As the shell would pass them, from the program's name on, with any wrapped command.
    pub words: Vec<String>,
    pub flags: Vec<String>,
    pub args: Vec<String>,
    pub operands: Vec<String>,
    pub options: Vec<String>,
    pub env: Vec<String>,
    pub variables: Vec<String>,
    pub input: Option<String>,
    pub code: Option<String>,
    pub sql: Vec<String>,
    /// What the line itself has switched to. If they are empty, the machine's settings hold.
    pub branches: Vec<String>,
    pub kube_contexts: Vec<String>,
    /// If it is in a local script: whether that is as it was before this run, so that no rule sees it.
    pub is_settled: Option<bool>,
    /// Its declaration says that it gives data to some service.
    pub does_send: bool,
    pub wrappers: Vec<Rc<str>>,
    /// The outermost wrapper, and how many of its words come before this command.
    pub outer: Option<(usize, usize)>,
    /// The commands whose output reaches this one directly.
    pub sources: Flow,
    /// Those of them whose output it runs.
    pub authors: Flow,
    pub piped_to: Range<usize>,
    pub is_remote: bool,
    pub is_background: bool,
    pub is_wrapping: bool,
    pub is_looped: bool,
    pub is_endless: bool,
    pub is_recursive: bool,
    pub is_captured: bool,
    pub is_alone: bool,
    /// It takes its program from an input that the line does not supply.
    pub is_interactive: bool,
    pub unclear: Option<Unclear>,
    /// Where its output comes from, if its declaration says.
    pub returns: Option<Origin>,
}

impl Command {
    /// Stands for text that could not be read.
    fn unclear(why: Unclear, written: Rc<str>, location: Location) -> Self {
        Self { location, written, names: vec![String::new()], unclear: Some(why), ..Self::default() }
    }

    /// Roughly the bytes that it takes.
    fn weight(&self) -> usize {
        let strings =
            [&self.words, &self.flags, &self.env].into_iter().flatten().chain(&self.input).chain(&self.code);
        size_of::<Self>()
            + self.written.len()
            + size_of::<Range<usize>>() * (self.sources.len() + self.authors.len())
            + strings.map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }
}

/// What goes to a URL.
#[derive(Default)]
pub(crate) struct Request {
    pub headers: Vec<String>,
    pub payload: Vec<String>,
}

impl Call {
    /// What it has that can open a rule's gate.
    pub(crate) fn gate_keys(&self) -> Vec<&str> {
        let programs = self.commands.iter().flat_map(|command| &command.names).map(String::as_str);
        let accesses =
            self.paths.iter().flat_map(|path| path.access).map(|&access| -> &str { access.into() });
        let has = |test: fn(&Command) -> bool, key| self.commands.iter().any(test).then_some(key);
        let is_rare = |Command { env, sql, wrappers, is_recursive, is_endless, unclear, .. }: &Command| {
            !env.is_empty()
                || !sql.is_empty()
                || !wrappers.is_empty()
                || *is_recursive
                || *is_endless
                || unclear.is_some()
        };
        let others = [
            self.urls.first().map(|_| gates::ANY_URL),
            has(|command| !command.authors.is_empty(), gates::ANY_AUTHOR),
            has(is_rare, gates::ANY_RARITY),
        ];
        programs.chain(accesses).chain(others.into_iter().flatten()).collect()
    }

    /// The least trusted source among its commands. One that is given a web address is taken to show what is there.
    fn source_of_commands(&self) -> Option<Origin> {
        let source = |(number, command): (usize, &Command)| {
            let first = self.urls.partition_point(|url| url.command < Some(number));
            let urls = self.urls[first..].iter().take_while(|url| url.command == Some(number));
            let mut far = urls.clone().filter(|url| !url.is_local()).peekable();
            if urls.count() > 0 && far.peek().is_none() {
                return None;
            }
            command.returns.or(far.any(Url::is_web).then_some(Origin::Web))
        };
        self.commands.iter().enumerate().filter_map(source).max()
    }

    /// Its hosts and rooms, the programs that send to no host that is known, and its MCP server. A tool that has none
    /// of those, and is not the host's own, is a destination itself.
    fn find_destinations(
        &self,
        server: Option<&str>,
        tool: &str,
        is_wrapper: bool,
    ) -> Vec<(Location, Rc<str>)> {
        let sends =
            |url: &Url| url.via != Via::Text || url.command.is_some_and(|it| self.commands[it].does_send);
        let urls = self.urls.iter().filter(|url| url.scheme != "file" && sends(url));
        let talkers = BTreeSet::from_iter(urls.clone().filter_map(|url| url.command));
        let hosts = urls.map(|url| (url.location.clone(), url.host.as_deref().unwrap_or_default().into()));
        let senders = self.commands.iter().enumerate().filter(|(number, it)| {
            (it.does_send || it.returns > Some(Origin::Tool))
                && it.is_settled != Some(true)
                && !talkers.contains(number)
        });
        let programs =
            senders.map(|(_, command)| (command.location.clone(), command.program.as_str().into()));
        let mut all = Vec::from_iter(hosts.chain(programs).chain(self.rooms.iter().cloned()));
        let is_outside = all.is_empty() && !is_wrapper && self.returns > Some(Origin::File);
        let itself = server.or(is_outside.then_some(tool));
        all.extend(itself.map(|name| (Location { field: "tool".into(), span: 0..0 }, name.into())));
        all
    }

    /// The files that say which cluster a command, or else the call, would reach. If it is empty, the usual ones do.
    pub(crate) fn kube_config(&self, command: Option<&Command>) -> Vec<String> {
        let Some(Command { options, env, folder, .. }) = command else { return Vec::new() };
        let option = options.iter().find_map(|option| option.strip_prefix("--kubeconfig="));
        let files =
            option.or_else(|| env.iter().find_map(|it| it.strip_prefix("KUBECONFIG="))).unwrap_or_default();
        let files =
            files.split(if paths::is_on_drive(folder) { ';' } else { ':' }).filter(|file| !file.is_empty());
        files.map(|file| paths::tidy(&self.folders.join(folder, file))).collect()
    }

    /// The commands in `flow`, and those whose output reaches them in turn.
    pub(crate) fn upstream(&self, flow: &[Range<usize>], budget: &Budget) -> Result<Vec<usize>, Refusal> {
        let (mut seen, mut pending) = (BTreeSet::new(), flow.to_vec());
        while let Some(range) = pending.pop() {
            budget.spend(range.len() * Budget::PER_ITEM)?;
            for number in range.filter(|&number| seen.insert(number)) {
                pending.extend(
                    self.commands.get(number).into_iter().flat_map(|command| command.sources.clone()),
                );
            }
        }
        Ok(seen.into_iter().collect())
    }

    /// A file is sent if what reads it talks to another host, or feeds something that does.
    fn mark_sent(&mut self, budget: &Budget) -> Result<(), Refusal> {
        let talkers = self
            .urls
            .iter()
            .filter(|url| url.scheme != "file" && url.via != Via::Text)
            .filter_map(|url| url.command);
        let senders = self.upstream(&talkers.map(|number| number..number + 1).collect::<Vec<_>>(), budget)?;
        for path in &mut self.paths {
            let is_sender = path.command.is_some_and(|number| senders.binary_search(&number).is_ok());
            if is_sender && path.access.contains(&Access::Read) {
                path.access = &[Access::Read, Access::Send];
            }
        }
        Ok(())
    }
}

/// Builds a [`Call`].
struct Reader<'p> {
    policy: &'p Policy,
    facts: &'p Facts,
    searcher: &'p Searcher<'p>,
    folders: &'p Folders,
    /// The bytes that expanding commands may still make or read.
    allowance: usize,
    call: Call,
}

/// What a path or URL was found in.
struct Finder {
    location: Location,
    command: Option<usize>,
    via: Via,
    is_remote: bool,
    request: Option<Rc<Request>>,
}

impl Finder {
    fn new(location: Location, command: Option<usize>, via: Via, is_remote: bool) -> Self {
        Self { location, command, via, is_remote, request: None }
    }
}

impl Reader<'_> {
    /// The stretches of `text` that a binding is about.
    fn parts(&self, binding: &Binding, text: &str) -> Result<Vec<Range<usize>>, Refusal> {
        let Some(pattern) = binding.pattern else { return Ok(std::iter::once(0..text.len()).collect()) };
        Ok(self
            .searcher
            .find_all(self.policy.matcher.first_twin(pattern), text)?
            .into_iter()
            .map(|found| found.focus)
            .collect())
    }
}
