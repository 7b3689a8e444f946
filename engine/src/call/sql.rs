//! Says what each statement in a text of SQL does, in a few plain words.
//!
//! Servers disagree on quotes and comments, so the text is cut into tokens as each of three families would, and every
//! reading counts. A statement may stand inside another, as in `IF ... DROP` or `WITH x AS (DELETE ...)`, so the parser
//! is tried at each verb. One in a form that the parser does not know is told by its first words.

use std::collections::BTreeSet;

use sqlparser::ast::{AlterTableOperation, BinaryOperator, Expr, FromTable, Statement};
use sqlparser::dialect::{Dialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::limits::{self, Refusal};
use crate::matcher::Budget;

/// The parser sees no more of a statement, which bounds the depth of its tree.
const MOST_TOKENS: usize = 400;
const MOST_NESTING: usize = 12;
/// What parsing one token costs, in the budget's bytes.
const WORK_PER_TOKEN: usize = 32;
const VERBS: [Keyword; 5] =
    [Keyword::DROP, Keyword::TRUNCATE, Keyword::DELETE, Keyword::UPDATE, Keyword::ALTER];

/// If the text `is_tentative`, it may be no SQL, and only what parses in full counts.
pub(super) fn statements(
    text: &str,
    is_tentative: bool,
    budget: &Budget,
) -> Result<BTreeSet<String>, Refusal> {
    let mut reader = Reader { is_tentative, budget, found: BTreeSet::new() };
    // What the shell could not expand is some name.
    reader.text(&text.replace("${", "_").replace('}', "_"), 0).map(|()| reader.found)
}

struct Reader<'b> {
    is_tentative: bool,
    budget: &'b Budget,
    found: BTreeSet<String>,
}

impl Reader<'_> {
    fn text(&mut self, text: &str, depth: usize) -> Result<(), Refusal> {
        let dialects: [&dyn Dialect; 3] = [&PostgreSqlDialect {}, &MySqlDialect {}, &MsSqlDialect {}];
        let mut inner = BTreeSet::new();
        for dialect in dialects {
            self.budget.spend(text.len())?;
            let mut tokens = Vec::new();
            let is_whole = Tokenizer::new(dialect, text).tokenize_with_location_into_buf(&mut tokens).is_ok();
            tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
            // A server runs the statements before a fault.
            let statements = tokens.split_inclusive(|token| token.token == Token::SemiColon);
            for tokens in
                statements.filter(|it| is_whole || it.last().is_some_and(|it| it.token == Token::SemiColon))
            {
                self.statement(
                    dialect,
                    tokens.split(|it| it.token == Token::SemiColon).next().unwrap_or_default(),
                )?;
                inner.extend(executed(tokens));
            }
        }
        inner
            .iter()
            .filter(|_| depth < limits::DECODING_DEPTH)
            .try_for_each(|text| self.text(text, depth + 1))
    }

    fn statement(&mut self, dialect: &dyn Dialect, tokens: &[TokenWithSpan]) -> Result<(), Refusal> {
        let mut at = 0;
        while let Some(rest @ [first, ..]) = tokens.get(at..) {
            let starts_line = at == 0 || tokens[at - 1].span.end.line < first.span.start.line;
            let (verb, is_first) = (keyword(first), at == 0);
            at += 1;
            if !is_first && !VERBS.contains(&verb) {
                continue;
            }
            let seen = &rest[..rest.len().min(MOST_TOKENS)];
            self.budget.spend(seen.len() * WORK_PER_TOKEN)?;
            let mut parser = Parser::new(dialect)
                .with_recursion_limit(MOST_NESTING)
                .with_tokens_with_locations(seen.to_vec());
            let parsed = parser
                .parse_statement()
                .ok()
                .filter(|_| rest.len() <= MOST_TOKENS || parser.index() < seen.len());
            match parsed {
                _ if self.is_tentative && is_first && (parsed.is_none() || parser.index() < rest.len()) => {
                    return Ok(());
                }
                Some(statement) => {
                    self.found.extend(summary(&statement).unwrap_or_else(|| vec![first_words(rest)]));
                    // The verbs in a definition, a grant or a plan are not run.
                    let is_plan =
                        matches!(statement, Statement::Explain { analyze: false, options: None, .. });
                    if is_plan
                        || matches!(verb, Keyword::CREATE | Keyword::ALTER | Keyword::GRANT | Keyword::REVOKE)
                    {
                        at += parser.index().saturating_sub(1);
                    }
                }
                None if is_first || starts_line && matches!(verb, Keyword::DROP | Keyword::TRUNCATE) => {
                    self.budget.spend(rest.len())?;
                    self.found.extend((verb != Keyword::NoKeyword).then(|| unparsed(rest)));
                }
                None => {}
            }
        }
        Ok(())
    }
}

fn keyword(token: &TokenWithSpan) -> Keyword {
    if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword }
}

/// The strings that a statement runs as SQL in turn.
fn executed(tokens: &[TokenWithSpan]) -> impl Iterator<Item = String> {
    let runs = |token: &&TokenWithSpan| {
        matches!(keyword(token), Keyword::DO | Keyword::EXEC | Keyword::EXECUTE | Keyword::PREPARE)
    };
    let is_upsert = tokens.first().is_some_and(|first| keyword(first) == Keyword::INSERT);
    tokens.iter().skip_while(move |token| is_upsert || !runs(token)).filter_map(|token| match &token.token {
        Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) => Some(text.clone()),
        Token::DollarQuotedString(string) => Some(string.value.clone()),
        _ => None,
    })
}

fn summary(statement: &Statement) -> Option<Vec<String>> {
    let rows = |selection: &Option<Expr>| if selection.as_ref().is_some_and(narrows) { " where" } else { "" };
    let lines: Vec<String> = match statement {
        Statement::Drop { object_type, names, .. } => {
            names.iter().map(|it| format!("drop {object_type} {it}")).collect()
        }
        Statement::Truncate(it) => {
            it.table_names.iter().map(|it| format!("truncate table {}", it.name)).collect()
        }
        Statement::Update(it) => vec![format!("update {}{}", name(&it.table), rows(&it.selection))],
        Statement::Delete(it) => {
            let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = &it.from;
            let is_joined = it.limit.is_some() || tables.iter().any(|table| !table.joins.is_empty());
            let rows = if is_joined { " where" } else { rows(&it.selection) };
            tables.iter().map(|table| format!("delete from {}{rows}", name(table))).collect()
        }
        Statement::AlterTable(it) => {
            let change = |operation: &AlterTableOperation| match operation {
                AlterTableOperation::DropColumn { .. } => " drop column",
                AlterTableOperation::DropPartitions { .. } => " drop partition",
                _ => "",
            };
            it.operations
                .iter()
                .map(|operation| format!("alter table {}{}", it.name, change(operation)))
                .collect()
        }
        Statement::Query(_) => vec!["select".to_owned()],
        _ => return None,
    };
    Some(lines.iter().map(|line| line.replace(['"', '`', '[', ']'], "").to_lowercase()).collect())
}

/// A table's name, without its alias.
fn name(table: &impl ToString) -> String {
    table.to_string().split(' ').next().unwrap_or_default().to_owned()
}

/// Whether a condition may leave some row out.
fn narrows(condition: &Expr) -> bool {
    let is_constant = |side: &Expr| matches!(side, Expr::Value(_));
    match condition {
        Expr::Nested(inner) => narrows(inner),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => narrows(left) || narrows(right),
        Expr::BinaryOp { left, op: BinaryOperator::Or, right } => narrows(left) && narrows(right),
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => left.to_string() != right.to_string(),
        Expr::BinaryOp { left, right, .. } => !(is_constant(left) && is_constant(right)),
        Expr::Like { negated: false, pattern, .. } | Expr::ILike { negated: false, pattern, .. } => {
            pattern.to_string() != "'%'"
        }
        // SQL Server's dialect takes `true` for a name.
        Expr::Identifier(name) => !name.value.eq_ignore_ascii_case("true"),
        Expr::Value(value) => ["false", "0"].contains(&value.to_string().as_str()),
        _ => true,
    }
}

/// Up to three, as in `insert into orders`.
fn first_words(tokens: &[TokenWithSpan]) -> String {
    let words =
        tokens.iter().map_while(|token| if let Token::Word(word) = &token.token { Some(word) } else { None });
    Vec::from_iter(words.take(3).map(|word| word.value.to_lowercase())).join(" ")
}

/// What [`summary`] would say, as far as the keywords show it.
fn unparsed(tokens: &[TokenWithSpan]) -> String {
    let keywords = Vec::from_iter(tokens.iter().map(keyword));
    let drops = |what| {
        keywords
            .windows(2)
            .any(|pair| matches!(pair[0], Keyword::DROP | Keyword::TRUNCATE) && pair[1] == what)
    };
    let (words, rows) = (first_words(tokens), if keywords.contains(&Keyword::WHERE) { " where" } else { "" });
    match keywords[0] {
        Keyword::DELETE | Keyword::UPDATE => format!("{}{rows}", words.trim_end_matches(" set")),
        Keyword::ALTER if drops(Keyword::COLUMN) => words + " drop column",
        Keyword::ALTER if drops(Keyword::PARTITION) => words + " drop partition",
        _ => words,
    }
}

#[cfg(test)]
mod tests {
    use crate::matcher::Budget;

    fn read(text: &str, is_tentative: bool) -> String {
        Vec::from_iter(super::statements(text, is_tentative, &Budget::for_input(0)).unwrap()).join("; ")
    }

    #[test]
    fn a_statement_is_found_wherever_it_would_run() {
        for text in [
            "DROP/**/TABLE IF EXISTS \"a\" CASCADE",
            "IF OBJECT_ID('a') IS NOT NULL DROP TABLE [a]",
            "DO $$ BEGIN EXECUTE 'drop table a'; END $$",
            "SELECT 'x\\'; DROP TABLE a; --'",
            "SELECT 1; /*!50000 DROP TABLE a */",
            "drop table a; select 'unclosed",
        ] {
            assert!(read(text, false).contains("drop table a"), "{text}: {}", read(text, false));
        }
    }

    #[test]
    fn a_mention_is_no_statement() {
        for text in [
            "SELECT 'DROP TABLE a', TRUNCATE(b, 2) FROM c FOR UPDATE -- delete from a",
            "CREATE TABLE a (b int REFERENCES c ON DELETE CASCADE ON UPDATE SET NULL)",
            "INSERT INTO a VALUES (1) ON CONFLICT (b) DO UPDATE SET c = 'drop table a'",
            "EXPLAIN DELETE FROM a",
            "GRANT DELETE, UPDATE, TRUNCATE ON a TO b",
        ] {
            let found = read(text, false);
            assert!(!found.split("; ").any(|it| it.starts_with(['d', 'u', 't'])), "{text}: {found}");
        }
        assert_eq!(read("drop table syntax in postgres", true), "");
    }

    #[test]
    fn only_a_condition_that_can_fail_narrows() {
        for (condition, expected) in [
            ("b = 1", " where"),
            ("(1=1)", ""),
            ("b = 1 OR true", ""),
            ("b LIKE '%'", ""),
            ("1=1 AND b", " where"),
        ] {
            assert_eq!(
                read(&format!("DELETE FROM a WHERE {condition}"), false),
                format!("delete from a{expected}")
            );
        }
    }
}
