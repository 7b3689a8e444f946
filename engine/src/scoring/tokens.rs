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

fn word_length(text: &str) -> usize {
    let ascii = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    text[ascii..].find(|c| !is_in_word(c)).map_or(text.len(), |more| ascii + more)
}

/// Calls `visit` with each token and its place. A token that only repeats the one before is left out.
pub(super) fn each(text: &str, mut visit: impl FnMut(&str, Range<usize>)) {
    let (mut token, mut last) = (String::new(), String::new());
    let mut rest = text.trim_ascii_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let length = if is_in_word(first) { word_length(rest) } else { first.len_utf8() };
        let word;
        (word, rest) = rest.split_at(length);
        token.clear();
        match first {
            _ if first.is_whitespace() || first.is_control() || first == '_' => continue,
            // Logs and JSON spell white space this way.
            '\\' => {
                rest = rest.strip_prefix(['n', 'r', 't']).unwrap_or(rest);
                continue;
            }
            '`' | '‘' | '’' => token.push('\''),
            '“' | '”' | '„' | '«' | '»' => token.push('"'),
            '0'..='9' => token.push('0'),
            _ if word.is_ascii() => {
                token.push_str(&word[..length.min(LONGEST_WORD)]);
                token.make_ascii_lowercase();
            }
            _ if is_in_word(first) => {
                for c in word.chars().filter_map(|c| c.to_lowercase().next()) {
                    token.extend((token.len() < LONGEST_WORD).then_some(c));
                }
            }
            _ => token.push(first),
        }
        if token != last {
            visit(&token, start..start + length);
            std::mem::swap(&mut token, &mut last);
        }
        rest = rest.trim_ascii_start();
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
