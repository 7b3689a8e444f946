//! Hover, definition and completion: what there is to say about one place in a file.

use std::collections::BTreeSet;

use lsp_types::{
    CompletionItem, CompletionItemKind, Hover, HoverContents, Location, MarkupContent, MarkupKind,
    TextDocumentPositionParams, TextEdit,
};
use ravelin_engine::{Symbol, SymbolKind, Symbols};
use ravelin_runtime::Mask;

use super::positions::Positions;
use super::workspace::{self, Extent, Workspace};
use crate::render::escape;

const HOVER_LINES: usize = 40;
const HOVER_BYTES: usize = 8_000;

pub(super) struct Cursor {
    pub extent: Extent,
    symbols: Symbols,
    file: usize,
    offset: usize,
}

impl Cursor {
    /// `None` if the file is not open.
    pub(super) fn new(workspace: &Workspace, place: &TextDocumentPositionParams) -> Option<Self> {
        let name = workspace::name(&place.text_document.uri);
        let offset = Positions::new(&workspace.buffers.get(&name)?.text).offset(place.position);
        let extent = workspace.extent(&name);
        let files = workspace.files(&extent);
        let file = files.own.iter().position(|source| source.name == name)?;
        Some(Self { extent, symbols: Symbols::new(files.own, &files.standard), file, offset })
    }

    fn text(&self) -> &str {
        &self.symbols.sources[self.file].text
    }

    pub(super) fn hover(&self, mask: Mask) -> Option<Hover> {
        let (span, symbols) = self.symbols.at(self.file, self.offset)?;
        let value = match symbols.as_slice() {
            [Symbol { id, doc: Some(doc), declared: None, .. }] => format!("field `{id}`\n\n{doc}"),
            [Symbol { kind: SymbolKind::Rule, .. }, _, ..] => code_block(
                &symbols.iter().map(|rule| format!("rule {}\n", rule.id)).collect::<String>(),
                mask,
            ),
            _ => {
                code_block(&symbols.iter().filter_map(|symbol| self.source(symbol)).collect::<String>(), mask)
            }
        };
        Some(Hover {
            contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value }),
            range: Some(Positions::new(self.text()).range(span.range())),
        })
    }

    fn source(&self, symbol: &Symbol) -> Option<String> {
        let [_, whole] = symbol.declared?;
        let doc: String =
            symbol.doc.iter().flat_map(|doc| doc.lines()).map(|line| format!("## {line}\n")).collect();
        Some(format!("{doc}{}\n", &self.symbols.sources[whole.file].text[whole.range()]))
    }

    pub(super) fn definitions(&self, workspace: &Workspace) -> Option<Vec<Location>> {
        let (_, symbols) = self.symbols.at(self.file, self.offset)?;
        let names: Vec<_> =
            symbols.iter().filter_map(|symbol| symbol.declared).map(|[name, _]| name).collect();
        let in_file = |names: &[ravelin_engine::Span]| {
            let source = &self.symbols.sources[names.first()?.file];
            let (uri, positions) = (workspace.uri(&source.name)?, Positions::new(&source.text));
            let location =
                |name: &ravelin_engine::Span| Location::new(uri.clone(), positions.range(name.range()));
            Some(names.iter().map(location).collect::<Vec<_>>())
        };
        Some(names.chunk_by(|a, b| a.file == b.file).filter_map(in_file).flatten().collect())
    }

    pub(super) fn completions(&self) -> Vec<CompletionItem> {
        let before = self.text()[..self.offset].trim_end_matches(is_in_name);
        let range = Positions::new(self.text()).range(before.len()..self.offset);
        let own_pack = self.symbols.sources[self.file].pack().map(|(pack, _)| format!("{pack}."));
        let kinds = expected(before.rsplit(['\n', '\r']).next().unwrap_or_default());
        let mut seen = BTreeSet::new();
        let item = |symbol: Symbol| {
            let short = own_pack.as_ref().filter(|_| symbol.declared.is_some());
            let label = short.and_then(|pack| symbol.id.strip_prefix(pack)).unwrap_or(&symbol.id).to_owned();
            seen.insert((symbol.kind, label.clone())).then(|| CompletionItem {
                kind: Some(match symbol.kind {
                    SymbolKind::List | SymbolKind::Pattern => CompletionItemKind::CONSTANT,
                    SymbolKind::Rule => CompletionItemKind::FUNCTION,
                    SymbolKind::Profile => CompletionItemKind::MODULE,
                    SymbolKind::Field => CompletionItemKind::FIELD,
                    SymbolKind::Keyword => CompletionItemKind::KEYWORD,
                }),
                detail: Some(symbol.kind.to_string()),
                text_edit: Some(TextEdit::new(range, label.clone()).into()),
                label,
                ..<_>::default()
            })
        };
        self.symbols
            .all()
            .into_iter()
            .filter(|symbol| kinds.contains(&symbol.kind))
            .filter_map(item)
            .collect()
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.')
}

/// What can follow the start of a line. The line alone decides, since a declaration being typed does not parse.
fn expected(line: &str) -> &'static [SymbolKind] {
    use SymbolKind::{Field, Keyword, List, Pattern, Profile, Rule};
    if line.ends_with("{{") {
        return &[List, Pattern];
    }
    let words: Vec<_> = line.split(|c| !is_in_name(c)).filter(|word| !word.is_empty()).collect();
    match (words.as_slice(), line.trim_end().ends_with(',')) {
        _ if ends_in_free_text(line) => &[],
        ([.., "extends"], false) => &[Profile],
        ([.., "use" | "off" | "set" | "except" | "finds" | "without"], false)
        | (["use" | "off", ..], true) => &[Rule],
        _ if !line.trim_end().ends_with(is_in_name) => &[Keyword, Field, List, Pattern],
        ([.., "matches" | "contains" | "under" | "match" | "matching" | "list"], _) => &[List, Pattern],
        ([.., "in"], _) => &[List, Field],
        _ => &[Keyword, Field, List, Pattern],
    }
}

/// Whether `line` ends inside a comment, a string or a regex.
fn ends_in_free_text(line: &str) -> bool {
    let (mut open, mut chars) = (Vec::new(), line.chars());
    while let Some(c) = chars.next() {
        match (open.last(), c) {
            (None, '#') => return true,
            (Some(_), '\\') => drop(chars.next()),
            (Some('"'), '"') | (Some('/'), '/') | (Some('['), ']') => drop(open.pop()),
            (None, '"' | '/') | (Some('/' | '['), '[') => open.push(c),
            _ => {}
        }
    }
    !open.is_empty()
}

/// The fence is longer than any run of backticks in `source`, so none of it is read as Markdown.
fn code_block(source: &str, mask: Mask) -> String {
    let source = escape::lines(&mask.apply(source.trim_end()));
    let end: usize = source.split_inclusive('\n').take(HOVER_LINES).map(str::len).sum();
    let (shown, rest) = source.split_at(source.floor_char_boundary(end.min(HOVER_BYTES)));
    let fence = "`".repeat(shown.split(|c| c != '`').map(str::len).fold(2, usize::max) + 1);
    format!("{fence}rvl\n{shown}{}\n{fence}", if rest.is_empty() { "" } else { "…" })
}
