//! Cuts text into tokens: words in lower case, marks of punctuation, and single characters of scripts without spaces.

use std::ops::Range;

/// No more bytes of a word count.
const LONGEST_WORD: usize = 24;

/// Thai, Lao, Burmese, Khmer, Japanese and Chinese.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || !c.is_ascii() && (c.is_alphanumeric() || ('\u{900}'..='\u{dff}').contains(&c)) && !is_unspaced(c)
}

/// Calls `visit` with each token and its place. A token that only repeats the one before is left out.
pub(super) fn each(text: &str, mut visit: impl FnMut(&str, Range<usize>)) {
    let (mut token, mut last) = (String::new(), String::new());
    let mut characters = text.char_indices().peekable();
    while let Some((start, first)) = characters.next() {
        token.clear();
        match first {
            _ if first.is_whitespace() || first.is_control() || first == '_' => continue,
            // Logs and JSON spell white space this way.
            '\\' => {
                characters.next_if(|(_, c)| "nrt".contains(*c));
                continue;
            }
            '`' | '‘' | '’' => token.push('\''),
            '“' | '”' | '„' | '«' | '»' => token.push('"'),
            _ if is_in_word(first) => {
                let mut next = Some(first);
                while let Some(c) = next {
                    if token.len() < LONGEST_WORD {
                        if c.is_ascii() {
                            token.push(c.to_ascii_lowercase())
                        } else {
                            token.extend(c.to_lowercase().take(1))
                        }
                    }
                    next = characters.next_if(|&(_, c)| is_in_word(c)).map(|(_, c)| c);
                }
                if first.is_ascii_digit() {
                    token.replace_range(.., "0");
                }
            }
            _ => token.push(first),
        }
        if token != last {
            visit(&token, start..characters.peek().map_or(text.len(), |&(end, _)| end));
            std::mem::swap(&mut token, &mut last);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn case_quotes_numbers_and_repeats_are_folded() {
        let tokens = crate::scoring::tokens("Don’t\\nSAY_it 42 times!!! 好吗 Привет");
        assert_eq!(tokens.join(" "), "don ' t say it 0 times ! 好 吗 привет");
    }
}
