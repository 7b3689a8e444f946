//! Turns a pattern into [`code`], when its policy is compiled.

use std::mem;

use foldhash::HashMap;
use regex_automata::util::look::Look;

use super::code::{self, Context, ENDLESS, Symbols, WORD_SYMBOLS};
use super::prefixes;
use super::stored::Stored;

type Ranges = [(u32, u32)];

/// Classes are known by their number, and targets by their place among the instructions.
#[derive(Clone, Copy)]
enum Instruction {
    Class(usize),
    Look(u32),
    /// This many ways follow.
    Choice(usize),
    Way(usize),
    Jump(usize),
    Join,
    Secret {
        closes: bool,
    },
    Run {
        class: usize,
        min: u32,
        max: u32,
        greedy: bool,
    },
    Match,
}

/// The symbols that can be read first from an instruction, in each [`Context`].
type Firsts = [Symbols; Context::ALL.len()];

pub(super) fn assemble(pattern: Stored) -> Vec<u8> {
    let pattern = prefixes::share(pattern);
    let mut assembler = Assembler { falls_through: true, ..Assembler::default() };
    assembler.add(&pattern);
    assembler.push(Instruction::Match);
    assembler.encode().into_iter().flat_map(u32::to_le_bytes).collect()
}

#[derive(Default)]
struct Assembler {
    instructions: Vec<Instruction>,
    classes: Vec<Box<Ranges>>,
    class_numbers: HashMap<Box<Ranges>, usize>,
    /// The ways and jumps that lead to whatever comes next.
    pending: Vec<usize>,
    /// Whether the last instruction does too.
    falls_through: bool,
}

impl Assembler {
    fn add(&mut self, part: &Stored) {
        match part {
            Stored::Literal(bytes) => {
                String::from_utf8_lossy(bytes).chars().for_each(|c| self.read(&[(c.into(), c.into())]))
            }
            Stored::Class(ranges) => self.read(ranges),
            Stored::Look(bits) => self.push(Instruction::Look(*bits)),
            Stored::Secret(body) => {
                self.push(Instruction::Secret { closes: false });
                self.add(body);
                self.push(Instruction::Secret { closes: true });
            }
            Stored::Sequence(parts) => parts.iter().for_each(|part| self.add(part)),
            Stored::Choice(parts) if let [only] = &parts[..] => self.add(only),
            Stored::Choice(parts) => {
                let (first_way, mut ends) = (self.choice(parts.len()), Vec::new());
                for (way, part) in (first_way..).zip(parts) {
                    self.pending.push(way);
                    self.add(part);
                    ends.append(&mut self.leave());
                }
                self.pending = ends;
            }
            &Stored::Repeat { min, max, greedy, ref body } => match &**body {
                Stored::Class(ranges) if greedy || max.is_some() => self.run(ranges, min, max, greedy),
                _ => self.repeat(body, min, max, greedy),
            },
        }
    }

    fn read(&mut self, ranges: &Ranges) {
        let class = self.class(ranges);
        self.push(Instruction::Class(class));
    }

    fn run(&mut self, ranges: &Ranges, min: u32, max: Option<u32>, greedy: bool) {
        let class = self.class(ranges);
        self.push(Instruction::Run { class, min, max: max.unwrap_or(ENDLESS), greedy });
        // Runs that start apart can end together. An endless one keeps track of that by itself.
        if max.is_some_and(|max| max > min) {
            self.push(Instruction::Join);
        }
    }

    /// Laid out as the regex crate does, so that both prefer the same match.
    fn repeat(&mut self, body: &Stored, min: u32, max: Option<u32>, greedy: bool) {
        // Gives the way into the body, and the way past it.
        let fork = |assembler: &mut Self| {
            let first = assembler.choice(2);
            if greedy { (first, first + 1) } else { (first + 1, first) }
        };
        // A loop around this one can come back to it without reading, and must then find its one fork tried.
        if min == 0 && max.is_none() && !body.can_be_empty() {
            self.push(Instruction::Join);
            let (start, (into, past)) = (self.instructions.len() - 1, fork(self));
            self.pending.push(into);
            self.add(body);
            let ends = self.leave();
            self.lead(ends, start);
            return self.pending.push(past);
        }
        let (required, optional) =
            max.map_or((min.saturating_sub(1), u32::from(min == 0)), |max| (min, max - min));
        (0..required).for_each(|_| self.add(body));
        let mut ends = Vec::new();
        for _ in 0..optional {
            let (into, past) = fork(self);
            self.pending.push(into);
            ends.push(past);
            if max.is_some() {
                self.add(body);
            }
        }
        if max.is_none() {
            self.push(Instruction::Join);
            let start = self.instructions.len() - 1;
            self.add(body);
            let (again, past) = fork(self);
            self.instructions[again] = Instruction::Way(start);
            ends.push(past);
        }
        self.pending.append(&mut ends);
    }

    /// Returns the place of its first way.
    fn choice(&mut self, ways: usize) -> usize {
        self.push(Instruction::Choice(ways));
        self.instructions.extend((0..ways).map(|_| Instruction::Way(0)));
        self.falls_through = false;
        self.instructions.len() - ways
    }

    /// Ends one way of a choice, and gives all that must lead to the choice's end.
    fn leave(&mut self) -> Vec<usize> {
        if mem::take(&mut self.falls_through) {
            self.pending.push(self.instructions.len());
            self.instructions.push(Instruction::Jump(0));
        }
        mem::take(&mut self.pending)
    }

    /// Points these ways and jumps at the instruction `to`.
    fn lead(&mut self, ways: Vec<usize>, to: usize) {
        for from in ways {
            if let Instruction::Way(target) | Instruction::Jump(target) = &mut self.instructions[from] {
                *target = to;
            }
        }
    }

    fn push(&mut self, instruction: Instruction) {
        let here = self.instructions.len();
        let ways_in = self.pending.len() + usize::from(self.falls_through);
        let pending = mem::take(&mut self.pending);
        self.lead(pending, here);
        if ways_in > 1 && !matches!(instruction, Instruction::Join) {
            self.instructions.push(Instruction::Join);
        }
        self.instructions.push(instruction);
        self.falls_through = true;
    }

    fn class(&mut self, ranges: &Ranges) -> usize {
        if let Some(&known) = self.class_numbers.get(ranges) {
            return known;
        }
        self.class_numbers.insert(ranges.into(), self.classes.len());
        self.classes.push(ranges.into());
        self.classes.len() - 1
    }

    /// Only a loop leads backwards, so a few passes from the end settle them all.
    fn firsts(&self) -> Vec<Firsts> {
        let symbols = Vec::from_iter(self.classes.iter().map(|ranges| code::symbols_of(ranges)));
        let either = |a: Firsts, b: Firsts| std::array::from_fn(|context| a[context] | b[context]);
        let (mut firsts, mut is_settled) = (vec![Firsts::default(); self.instructions.len() + 1], false);
        while !mem::replace(&mut is_settled, true) {
            for (at, instruction) in self.instructions.iter().enumerate().rev() {
                let next = firsts[at + 1];
                let first = match *instruction {
                    Instruction::Run { class, min: 0, .. } => either([symbols[class]; _], next),
                    Instruction::Class(class) | Instruction::Run { class, .. } => [symbols[class]; _],
                    Instruction::Look(bits) => Context::ALL.map(|it| next[it as usize] & passing(bits, it)),
                    Instruction::Choice(ways) => {
                        firsts[at + 1..][..ways].iter().copied().fold([0; _], either)
                    }
                    Instruction::Way(target) | Instruction::Jump(target) => firsts[target],
                    Instruction::Join | Instruction::Secret { .. } => next,
                    Instruction::Match => [Symbols::MAX; _],
                };
                is_settled &= mem::replace(&mut firsts[at], first) == first;
            }
        }
        firsts
    }

    fn encode(&self) -> Vec<u32> {
        let size = |instruction: &Instruction| match instruction {
            Instruction::Way(_) => code::WAY,
            Instruction::Run { .. } => code::RUN,
            _ => 1,
        };
        let classes = Vec::from_iter(self.classes.iter().map(|ranges| encode_class(ranges)));
        let sizes = self.instructions.iter().map(size).chain(classes.iter().map(Vec::len));
        let addresses =
            Vec::from_iter(sizes.scan(code::HEADER, |end, size| Some(mem::replace(end, *end + size) as u32)));
        let class_address = |class: usize| addresses[self.instructions.len() + class];

        let firsts = self.firsts();
        let halves = |symbols: Symbols| [symbols as u32, (symbols >> 32) as u32];
        let first_at = |at: usize| halves(firsts[at].into_iter().fold(0, |all, symbols| all | symbols));
        let mut words = Vec::from_iter(firsts[0].into_iter().flat_map(halves));
        for (at, instruction) in self.instructions.iter().enumerate() {
            match *instruction {
                Instruction::Class(class) => words.push(code::word(code::CLASS, class_address(class))),
                Instruction::Look(bits) => words.push(code::word(code::LOOK, bits)),
                Instruction::Choice(ways) => words.push(code::word(code::CHOICE, ways as u32)),
                Instruction::Way(target) => {
                    words.extend(first_at(target).into_iter().chain([addresses[target]]))
                }
                Instruction::Jump(target) => words.push(code::word(code::JUMP, addresses[target])),
                Instruction::Join => words.push(code::JOIN),
                Instruction::Secret { closes } => words.push(code::word(code::SECRET, closes.into())),
                Instruction::Run { class, min, max, greedy } => {
                    let opcode = if greedy { code::GREEDY } else { code::LAZY };
                    words.extend([code::word(opcode, class_address(class)), min, max]);
                    words.extend(first_at(at + 1));
                }
                Instruction::Match => words.push(code::MATCH),
            }
        }
        words.extend(classes.concat());
        words
    }
}

/// The symbols before which an assertion can hold.
fn passing(look: u32, context: Context) -> Symbols {
    match (Look::from_repr(look), context) {
        (_, Context::Nothing) | (Some(Look::StartLF | Look::StartCRLF), Context::LineBreak) => Symbols::MAX,
        (Some(Look::Start | Look::StartLF | Look::StartCRLF), _) => 0,
        (Some(Look::WordAscii | Look::WordUnicode), Context::Word) => !WORD_SYMBOLS,
        (Some(Look::WordAscii), _) => WORD_SYMBOLS,
        (Some(Look::WordStartHalfAscii | Look::WordStartHalfUnicode), Context::Word) => 0,
        _ => Symbols::MAX,
    }
}

fn encode_class(ranges: &Ranges) -> Vec<u32> {
    let mut words = vec![0; code::ASCII_BITS];
    for c in ranges.iter().flat_map(|&(first, last)| first..=last.min(0x7f)) {
        words[c as usize / 32] |= 1 << (c % 32);
    }
    let wide = &ranges[ranges.partition_point(|&(_, last)| last < 0x80)..];
    words.push(wide.len() as u32);
    words.extend(wide.iter().flat_map(|&(first, last)| [first, last]));
    words
}
