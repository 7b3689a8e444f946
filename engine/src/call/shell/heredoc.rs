//! Finds the body of a here-document.

use std::ops::Range;

pub(super) struct Heredoc {
    delimiter: String,
    /// A quoted delimiter keeps the body from being expanded.
    pub is_quoted: bool,
    /// Written `<<-`.
    ignores_tabs: bool,
}

impl Heredoc {
    pub(super) fn new(operator: &str, written: &str) -> Self {
        let written = written.replace("\\\n", "");
        let (mut delimiter, mut quote) = (String::new(), None);
        let mut chars = written.chars().peekable();
        while let Some(c) = chars.next() {
            match (c, quote) {
                ('$', None) if matches!(chars.peek(), Some('\'' | '"')) => {}
                ('\'' | '"', None) => quote = Some(c),
                _ if quote == Some(c) => quote = None,
                ('\\', None) => delimiter.extend(chars.next()),
                ('\\', Some('"')) => {
                    delimiter.push(chars.next_if(|&next| "\\\"$`".contains(next)).unwrap_or(c))
                }
                _ => delimiter.push(c),
            }
        }
        if written.contains("$'") {
            delimiter = super::quoting::unescape(&delimiter);
        }
        Self { delimiter, is_quoted: written.contains(['\'', '"', '\\']), ignores_tabs: operator == "<<-" }
    }

    /// The body that starts at `start`, and where the script goes on. Like bash, it runs to the end if nothing closes it.
    pub(super) fn body(&self, text: &str, start: usize, in_substitution: bool) -> (Range<usize>, usize) {
        let line_end = if text[..start].ends_with("\r\n") { "\r\n" } else { "\n" };
        let (mut line_start, mut at, mut line) = (start, start, String::new());
        for piece in text[start..].split_inclusive('\n') {
            let bare =
                if self.ignores_tabs && line.is_empty() { piece.trim_start_matches('\t') } else { piece };
            at += piece.len();
            let backslashes = || bare.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count();
            if let Some(continued) =
                bare.strip_suffix("\\\n").filter(|_| !self.is_quoted && backslashes() % 2 == 1)
            {
                line.push_str(continued);
                continue;
            }
            line.push_str(bare);
            match line.strip_prefix(&self.delimiter) {
                Some(rest) if rest.is_empty() || rest == line_end => return (start..line_start, at),
                Some(rest) if in_substitution && rest.starts_with(')') && rest.len() <= bare.len() => {
                    return (start..line_start, at - rest.len());
                }
                _ => (line_start, line) = (at, String::new()),
            }
        }
        (start..text.len(), text.len())
    }
}

#[cfg(test)]
mod tests {
    use super::Heredoc;

    fn body<'t>(operator: &str, delimiter: &str, text: &'t str) -> &'t str {
        &text[Heredoc::new(operator, delimiter).body(text, 0, false).0]
    }

    #[test]
    fn only_a_whole_line_ends_the_body() {
        assert_eq!(body("<<", "E\"N\"'D'", "a\nEND \n\tEND\nEND\nb"), "a\nEND \n\tEND\n");
        assert_eq!(body("<<-", "END", "a\n\tEND\nb"), "a\n");
        assert_eq!(body("<<", "END", "a\nb"), "a\nb");
    }

    #[test]
    fn a_backslash_joins_lines_unless_the_delimiter_is_quoted() {
        assert_eq!(body("<<", "END", "a\nEN\\\nD\nb\nEND"), "a\n");
        assert_eq!(body("<<", "'END'", "a\nEN\\\nD\nb\nEND"), "a\nEN\\\nD\nb\n");
    }
}
