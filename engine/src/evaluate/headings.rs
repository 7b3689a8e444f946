//! Finds the line that introduces a list, a table or a fenced block of Markdown.

/// Bytes above a match in which its heading is looked for.
const REACH: usize = 2048;

/// The heading of the match that starts at `at`, and below it the match's own line so far.
pub(super) fn lead_in(text: &str, at: usize) -> Option<String> {
    let mut lines = text
        .get(text.ceil_char_boundary(at.saturating_sub(REACH))..at)?
        .rsplit(['\n', '\r'])
        .map(str::trim_start);
    let own = lines.next()?;
    let mut above = lines.map(str::trim_end).filter(|line| !line.is_empty());
    let mut fenced = above.clone().skip_while(|line| !line.starts_with("```"));
    // Without a language, the mark that opens a block looks like the one that closes it.
    if fenced.next().is_some_and(|fence| !fence.ends_with('`')) {
        return Some(format!("{}\n{own}", fenced.next()?));
    }
    // Only an item's first sentence is under the heading, as the next may turn elsewhere.
    if !own.starts_with('|')
        && [". ", "; "].iter().any(|end| after_bullet(own).is_none_or(|it| it.contains(end)))
    {
        return None;
    }
    let heading = above.find(|line| !line.starts_with('|') && after_bullet(line).is_none())?;
    Some(format!("{heading}\n{own}"))
}

fn after_bullet(line: &str) -> Option<&str> {
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] =
        if numbered.len() < line.len() { &['.', ')'] } else { &['-', '*', '+', '•', '❌'] };
    numbered.strip_prefix(marks)?.strip_prefix([' ', '\t'])
}

#[cfg(test)]
mod tests {
    fn heading_of_x(text: &str) -> Option<String> {
        super::lead_in(text, text.find('X').unwrap())
    }

    #[test]
    fn a_list_a_table_and_a_block_have_the_line_above_them() {
        for text in [
            "Intro\nNever:\n- a\n- X",
            "Never:\r\n\r\n  1. a. b\r\n  12) do X",
            "Never:\n\n| a | b |\n|---|---|\n| c. d | X |",
            "Never:\n```sh\na\n\nX\n```",
        ] {
            assert_eq!(heading_of_x(text).unwrap().lines().next(), Some("Never:"), "{text}");
        }
    }

    #[test]
    fn other_text_has_none() {
        for text in
            ["Never:\nX", "Never:\n- a\n\nX", "Never:\n- a. X", "Never:\n```sh\na\n```\nX", "- X", "a\n**X"]
        {
            assert_eq!(heading_of_x(text), None, "{text}");
        }
    }
}
