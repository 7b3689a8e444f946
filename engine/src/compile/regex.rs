//! One regex literal to its syntax tree: ASCII classes by default, and a hole for each `{{name}}`.

use regex_syntax::ast::{self, Ast, ClassSet, ClassSetItem, GroupKind};
use regex_syntax::hir::{self, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};
use unicode_normalization::UnicodeNormalization;

use crate::syntax::ast::Regex;
use crate::{Code, Diagnostic, Span, limits};

/// Capture groups from this number up are holes for splices. Those below are marks, and `secret` or `part`.
const FIRST_HOLE: u32 = 1 << 30;
const FIRST_MARK: u32 = 1 << 24;

/// The number of the group around each choice, its place, and the list's entry if it is one.
pub(super) type Marks = Vec<(u32, Span, Option<String>)>;

fn mark(marks: &mut Marks, span: Span, entry: Option<String>) -> u32 {
    marks.push_mut((FIRST_MARK + marks.len() as u32, span, entry)).0
}

/// `hir` in a numbered group, while patterns are built for coverage.
pub(super) fn marked(hir: Hir, span: Span, entry: Option<&String>, marks: &mut Option<Marks>) -> Hir {
    let Some(marks) = marks else { return hir };
    Hir::capture(hir::Capture { index: mark(marks, span, entry.cloned()), name: None, sub: Box::new(hir) })
}

pub(super) struct Template {
    pub hir: Hir,
    /// How deeply its groups nest.
    pub depth: usize,
}

pub(super) fn translate(
    regex: &Regex,
    ignore_case: bool,
    marks: &mut Option<Marks>,
) -> Result<Template, Diagnostic> {
    let has = |flag| regex.flags.contains(flag);
    let invalid = |span: &ast::Span, problem: String| {
        let help = match () {
            _ if problem.contains("look-around") => {
                "test the surroundings with `any match P (before matches ...)`"
            }
            _ if problem.contains("backreference") => "write out the alternatives instead",
            _ => "the syntax is that of Rust's regex crate; `\\` makes a symbol literal",
        };
        Diagnostic::new(
            Code::InvalidRegex,
            regex.body.span.part(span.start.offset..span.end.offset),
            problem,
            help,
        )
    };
    // `(?:name)` is as long as `{{name}}`, so errors keep their place.
    let mut body = regex.body.value.clone();
    let holes: Vec<_> =
        regex.splices.iter().map(|splice| splice.span.start - regex.body.span.start).collect();
    for (splice, &at) in regex.splices.iter().zip(&holes) {
        body.replace_range(at..at + splice.span.range().len(), &format!("(?:{splice})"));
    }
    let too_deep = || {
        Diagnostic::new(
            Code::OverLimit,
            regex.body.span,
            "this regex is nested deeper than 64 levels",
            "flatten its groups",
        )
    };
    let mut tree =
        (ast::parse::ParserBuilder::new().ignore_whitespace(has('x')).nest_limit(5 * limits::NESTING as u32))
            .build()
            .parse(&body)
            .map_err(|error| match error.kind() {
                ast::ErrorKind::NestLimitExceeded(_) => too_deep(),
                kind => invalid(error.span(), kind.to_string()),
            })?;
    let depth = Adjuster { holes, ascii: !has('u'), body: regex.body.span, marks }.adjust(&mut tree);
    if depth > limits::NESTING {
        return Err(too_deep());
    }
    let hir = hir::translate::TranslatorBuilder::new()
        .case_insensitive(ignore_case || has('i'))
        .dot_matches_new_line(has('s'))
        .multi_line(has('m'))
        .crlf(true)
        .build()
        .translate(&body, &tree)
        .map_err(|error| invalid(error.span(), error.kind().to_string()))?;
    Ok(Template { hir, depth })
}

/// Whether it holds what looks like plain text and is never in normalised text: a no-break space, or a split letter.
pub(super) fn has_unnormalised_text(regex: &Regex) -> bool {
    let body = regex.body.value.as_str();
    (!regex.flags.contains('x') && body.contains('\u{a0}')) || !unicode_normalization::is_nfc(body)
}

struct Adjuster<'m> {
    /// The offset of each splice.
    holes: Vec<usize>,
    ascii: bool,
    body: Span,
    marks: &'m mut Option<Marks>,
}

impl Adjuster<'_> {
    /// Returns how deeply the groups in `tree` nest.
    fn adjust(&mut self, tree: &mut Ast) -> usize {
        let span = *tree.span();
        let flags = |items| GroupKind::NonCapturing(ast::Flags { span, items });
        match tree {
            Ast::Group(group) => {
                if let Ok(hole) = self.holes.binary_search(&span.start.offset) {
                    // The letter comes out as a class exactly when case is ignored at this point.
                    group.kind = GroupKind::CaptureIndex(FIRST_HOLE + hole as u32);
                    *group.ast =
                        Ast::literal(ast::Literal { span, kind: ast::LiteralKind::Verbatim, c: 'a' });
                } else if group.is_capturing()
                    && !matches!(&group.kind, GroupKind::CaptureName { name, .. } if matches!(&*name.name, "secret" | "part"))
                {
                    group.kind = flags(Vec::new());
                }
                return 1 + self.adjust(&mut group.ast);
            }
            Ast::Repetition(repetition) => {
                return usize::from(matches!(*repetition.ast, Ast::Repetition(_)))
                    + self.adjust(&mut repetition.ast);
            }
            Ast::Concat(concat) => return self.adjust_all(&mut concat.asts),
            Ast::Alternation(alternation) => {
                let depth = self.adjust_all(&mut alternation.asts);
                alternation.asts.iter_mut().for_each(|choice| self.mark(choice));
                return depth;
            }
            Ast::ClassBracketed(class) if self.ascii => make_set_ascii(&mut class.kind),
            Ast::ClassPerl(class)
                if self.ascii
                    && let Some(item) = ascii_class(class) =>
            {
                *tree = Ast::class_bracketed(ast::ClassBracketed {
                    span,
                    negated: false,
                    kind: ClassSet::Item(item),
                });
            }
            Ast::Assertion(_) if self.ascii => {
                let kinds = [ast::FlagsItemKind::Negation, ast::FlagsItemKind::Flag(ast::Flag::Unicode)];
                let kind = flags(kinds.map(|kind| ast::FlagsItem { span, kind }).into());
                *tree = Ast::group(ast::Group { span, kind, ast: Box::new(tree.clone()) });
            }
            _ => {}
        }
        0
    }

    fn mark(&mut self, choice: &mut Ast) {
        let span = *choice.span();
        let Some(marks) = self.marks.as_mut().filter(|_| !span.is_empty()) else { return };
        let number = mark(marks, self.body.part(span.start.offset..span.end.offset), None);
        *choice = Ast::group(ast::Group {
            span,
            kind: GroupKind::CaptureIndex(number),
            ast: Box::new(choice.clone()),
        });
    }

    fn adjust_all(&mut self, trees: &mut [Ast]) -> usize {
        trees.iter_mut().map(|tree| self.adjust(tree)).max().unwrap_or(0)
    }
}

fn ascii_class(class: &ast::ClassPerl) -> Option<ClassSetItem> {
    let kind = match class.kind {
        ast::ClassPerlKind::Digit => ast::ClassAsciiKind::Digit,
        ast::ClassPerlKind::Word => ast::ClassAsciiKind::Word,
        ast::ClassPerlKind::Space => return None,
    };
    Some(ClassSetItem::Ascii(ast::ClassAscii { span: class.span, kind, negated: class.negated }))
}

fn make_set_ascii(set: &mut ClassSet) {
    match set {
        ClassSet::Item(item) => make_item_ascii(item),
        ClassSet::BinaryOp(operation) => {
            [&mut *operation.lhs, &mut *operation.rhs].into_iter().for_each(make_set_ascii)
        }
    }
}

fn make_item_ascii(item: &mut ClassSetItem) {
    match item {
        ClassSetItem::Perl(class) if let Some(ascii) = ascii_class(class) => *item = ascii,
        ClassSetItem::Bracketed(class) => make_set_ascii(&mut class.kind),
        ClassSetItem::Union(union) => union.items.iter_mut().for_each(make_item_ascii),
        _ => {}
    }
}

/// The number of each splice in `hir`, and whether case is ignored there.
pub(super) fn holes(hir: &Hir) -> Vec<(usize, bool)> {
    match hir.kind() {
        HirKind::Capture(capture) if capture.index >= FIRST_HOLE => {
            vec![((capture.index - FIRST_HOLE) as usize, matches!(capture.sub.kind(), HirKind::Class(_)))]
        }
        other => other.subs().iter().flat_map(holes).collect(),
    }
}

/// Rebuilds `hir` with the next of `splices` in each of its [`holes`].
pub(super) fn fill(hir: &Hir, splices: &mut impl Iterator<Item = Hir>) -> Hir {
    match hir.kind() {
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(|part| fill(part, splices)).collect()),
        HirKind::Alternation(parts) => {
            Hir::alternation(parts.iter().map(|part| fill(part, splices)).collect())
        }
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(fill(&repetition.sub, splices))),
        HirKind::Capture(capture) if capture.index >= FIRST_HOLE => splices.next().unwrap_or_else(Hir::fail),
        HirKind::Capture(capture) => {
            let index = if capture.index >= FIRST_MARK { capture.index } else { 1 };
            Hir::capture(hir::Capture { index, name: None, sub: Box::new(fill(&capture.sub, splices)) })
        }
        _ => hir.clone(),
    }
}

/// Any of `items`, the longest first.
pub(super) fn literals<'i>(
    items: impl Iterator<Item = (&'i String, Span)>,
    ignore_case: bool,
    marks: &mut Option<Marks>,
) -> Hir {
    let letter = |c| {
        let mut class = ClassUnicode::new([ClassUnicodeRange::new(c, c)]);
        class.case_fold_simple();
        Hir::class(Class::Unicode(class))
    };
    let spelling = |item: &String| {
        if ignore_case {
            Hir::concat(item.chars().map(letter).collect())
        } else {
            Hir::literal(item.as_bytes())
        }
    };
    // Most searches see normalised text, in which an item of another form could never be found.
    let literal = |item: &String| match String::from_iter(item.nfkc()) {
        normalised if normalised == *item => spelling(item),
        normalised => Hir::alternation(vec![spelling(item), spelling(&normalised)]),
    };
    let mut items: Vec<_> = items.collect();
    items.sort_by_key(|&(item, _)| (std::cmp::Reverse(item.len()), item));
    Hir::alternation(
        items.into_iter().map(|(item, span)| marked(literal(item), span, Some(item), marks)).collect(),
    )
}

/// Roughly the bytes that `hir` takes in memory.
pub(super) fn weight(hir: &Hir) -> usize {
    let own = match hir.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => size_of_val(class.ranges()),
        _ => 0,
    };
    size_of::<Hir>() + own + hir.kind().subs().iter().map(weight).sum::<usize>()
}

pub(super) fn matches_empty(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => true,
        HirKind::Literal(_) | HirKind::Class(_) => false,
        HirKind::Repetition(repetition) if repetition.min == 0 => true,
        HirKind::Alternation(parts) => parts.iter().any(matches_empty),
        other => other.subs().iter().all(matches_empty),
    }
}

/// Whether an ASCII `\b` or `\w` touches a letter that it does not count as one.
pub(super) fn needs_unicode(hir: &Hir) -> bool {
    let clashes = |[left, right]: &[Hir; 2]| {
        (is_ascii_word(left) && edge_is_foreign(right, true))
            || (edge_is_foreign(left, false) && is_ascii_word(right))
    };
    matches!(hir.kind(), HirKind::Concat(parts) if parts.array_windows().any(clashes))
        || hir.kind().subs().iter().any(needs_unicode)
}

fn is_ascii_word(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Look(look) => *look == hir::Look::WordAscii,
        HirKind::Repetition(repetition) => {
            matches!(repetition.sub.kind(), HirKind::Class(Class::Unicode(class))
            if class.iter().map(|range| (range.start(), range.end())).filter(|range| !matches!(range.0, 'ſ' | '\u{212a}'))
                .eq([('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')]))
        }
        _ => false,
    }
}

/// Whether the first or last character of `hir` can only be a letter of an alphabet beyond ASCII.
fn edge_is_foreign(hir: &Hir, first: bool) -> bool {
    let is_foreign = |c: char| !c.is_ascii() && (c.is_lowercase() || c.is_uppercase());
    match hir.kind() {
        HirKind::Literal(literal) => {
            let text = String::from_utf8_lossy(&literal.0);
            if first { text.starts_with(is_foreign) } else { text.ends_with(is_foreign) }
        }
        HirKind::Class(Class::Unicode(class)) => class.iter().all(|range| is_foreign(range.start())),
        HirKind::Concat(parts) => (if first { parts.first() } else { parts.last() })
            .is_some_and(|part| edge_is_foreign(part, first)),
        other => other.subs().iter().any(|part| edge_is_foreign(part, first)),
    }
}
