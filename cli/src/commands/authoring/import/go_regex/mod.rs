//! Go's regexes, rewritten in Ravelin's dialect.

mod parser;

use anyhow::Result;

/// Any one of several sequences.
type Choice = Vec<Vec<Node>>;

/// The flags `s`, `m` and `U` are worked into the nodes, since a spliced pattern would not inherit them.
enum Node {
    Literal(char),
    Class(String),
    Assertion(&'static str),
    /// `(?i)` or `(?-i)`.
    Case(&'static str),
    Group {
        flags: &'static str,
        number: Option<usize>,
        body: Choice,
    },
    Repeat {
        node: Box<Node>,
        suffix: String,
        is_optional: bool,
        is_plural: bool,
    },
}

pub(super) struct GoRegex {
    body: Choice,
    pub groups: usize,
    /// Whether it holds `^`, `$`, `\b` or the like, and so depends on where its text was cut.
    pub looks_around: bool,
}

/// Groups of which a match fills at most one.
#[derive(Default)]
struct Leaders {
    numbers: Vec<usize>,
    always_filled: bool,
}

impl GoRegex {
    pub(super) fn parse(source: &str) -> Result<Self> {
        parser::parse(source)
    }

    /// The regex with no capturing group, to go between slashes.
    pub(super) fn plain(&self) -> String {
        self.write(&mut |_, body| format!("(?:{body})"))
    }

    /// `group` writes each capturing group, given its number and its body.
    pub(super) fn write(&self, group: &mut dyn FnMut(usize, &str) -> String) -> String {
        write(&self.body, group)
    }

    /// The groups that can be the first to hold text, or `None` if marking them all would not single it out.
    pub(super) fn first_filled_groups(&self) -> Option<Vec<usize>> {
        leaders(&self.body).map(|leaders| leaders.numbers)
    }

    /// Whether every match is known to hold one of `words`, which are in lower case.
    pub(super) fn implies(&self, words: &[String]) -> bool {
        implies(&self.body, words)
    }
}

fn write(choice: &Choice, group: &mut dyn FnMut(usize, &str) -> String) -> String {
    let sequence = |nodes: &Vec<Node>| nodes.iter().map(|node| node.write(group)).collect::<String>();
    choice.iter().map(sequence).collect::<Vec<_>>().join("|")
}

/// `c` standing for itself, where the characters of `special` have a meaning.
fn literal(c: char, special: &str) -> String {
    match c {
        _ if special.contains(c) => format!("\\{c}"),
        '\t' | '\n' | '\r' => c.escape_default().to_string(),
        ' '..='~' => c.to_string(),
        _ => format!("\\x{{{:x}}}", u32::from(c)),
    }
}

fn leaders(choice: &Choice) -> Option<Leaders> {
    let mut all = Leaders { numbers: Vec::new(), always_filled: true };
    for sequence in choice {
        let mut first = Leaders::default();
        for node in sequence {
            let next = node.leaders()?;
            if !next.numbers.is_empty() {
                first = first.numbers.is_empty().then_some(next)?;
            }
            if first.always_filled {
                break;
            }
        }
        all.numbers.extend(first.numbers);
        all.always_filled &= first.always_filled;
    }
    Some(all)
}

fn implies(choice: &Choice, words: &[String]) -> bool {
    choice.iter().all(|sequence| {
        let letter =
            |node: &Node| if let Node::Literal(c) = node { Some(c.to_ascii_lowercase()) } else { None };
        let mut runs = sequence.split(|node| letter(node).is_none());
        runs.any(|run| {
            let run: String = run.iter().filter_map(letter).collect();
            words.iter().any(|word| run.contains(word))
        }) || sequence.iter().any(|node| matches!(node, Node::Group { body, .. } if implies(body, words)))
    })
}

fn matches_empty(choice: &Choice) -> bool {
    choice.iter().any(|sequence| sequence.iter().all(Node::matches_empty))
}

impl Node {
    fn write(&self, group: &mut dyn FnMut(usize, &str) -> String) -> String {
        match self {
            Self::Literal(c) => literal(*c, r"\.+*?()|[]{}^$/"),
            Self::Class(text) => text.clone(),
            Self::Assertion(text) | Self::Case(text) => (*text).to_owned(),
            Self::Group { flags, number: None, body } => format!("(?{flags}:{})", write(body, group)),
            Self::Group { number: Some(number), body, .. } => {
                let body = write(body, group);
                group(*number, &body)
            }
            Self::Repeat { node, suffix, .. } => node.write(group) + suffix,
        }
    }

    fn leaders(&self) -> Option<Leaders> {
        match self {
            Self::Group { number: Some(number), body, .. } => {
                (!matches_empty(body)).then(|| Leaders { numbers: vec![*number], always_filled: true })
            }
            Self::Group { body, .. } => leaders(body),
            Self::Repeat { node, is_optional, is_plural, .. } => {
                let inner = node.leaders().filter(|inner| !is_plural || inner.numbers.len() < 2)?;
                Some(Leaders { always_filled: inner.always_filled && !is_optional, ..inner })
            }
            _ => Some(Leaders::default()),
        }
    }

    fn matches_empty(&self) -> bool {
        match self {
            Self::Literal(_) | Self::Class(_) => false,
            Self::Assertion(_) | Self::Case(_) => true,
            Self::Group { body, .. } => matches_empty(body),
            Self::Repeat { node, is_optional, .. } => *is_optional || node.matches_empty(),
        }
    }
}
