//! Brace expansion, which comes before all other kinds.

use super::quoting;

/// Returns the texts that the first braces in `word` give, or `None` if it has none to expand.
pub(super) fn expand_first(word: &str) -> Option<impl Iterator<Item = String>> {
    // For each open brace, its offset and those of its commas.
    let (mut open, mut at): (Vec<Vec<usize>>, _) = (Vec::new(), 0);
    let (start, choices) = loop {
        match word.as_bytes().get(at)? {
            b'{' => open.push(vec![at]),
            b',' => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            b'}' if let Some(mut marks) = open.pop() => {
                marks.push(at);
                let parts = marks.array_windows().map(|[from, to]| word[from + 1..*to].to_owned());
                match marks.len() {
                    2 if let Some(items) = sequence(&word[marks[0] + 1..at]) => break (marks[0], items),
                    2 => {}
                    _ => break (marks[0], parts.collect()),
                }
            }
            _ => {}
        }
        at = quoting::skip(word, at, false, 0).ok()?.unwrap_or(at + 1);
    };
    Some(choices.into_iter().map(move |choice| [&word[..start], &choice, &word[at + 1..]].concat()))
}

/// Every letter of `a..f`. Of `1..1000` only the ends, as no rule tells the others apart.
fn sequence(inside: &str) -> Option<Vec<String>> {
    const LONGEST: usize = 64;
    let mut parts = Some(inside).filter(|inside| inside.len() <= LONGEST)?.split("..");
    let (first, last) = (parts.next()?, parts.next()?);
    match (first.as_bytes(), last.as_bytes()) {
        (&[first], &[last]) if first.is_ascii_alphabetic() && last.is_ascii_alphabetic() => {
            let letters = (first.min(last)..=first.max(last)).filter(u8::is_ascii_alphabetic);
            Some(letters.map(|letter| char::from(letter).into()).collect())
        }
        _ => first.parse::<i128>().and(last.parse::<i128>()).ok().map(|_| vec![first.into(), last.into()]),
    }
}

#[cfg(test)]
mod tests {
    fn expanded(word: &str) -> Option<String> {
        Some(Vec::from_iter(super::expand_first(word)?).join(" "))
    }

    #[test]
    fn the_innermost_braces_expand_first() {
        assert_eq!(expanded("a{b,{c,d}}").unwrap(), "a{b,c} a{b,d}");
        assert_eq!(expanded("{x}{a..c}").unwrap(), "{x}a {x}b {x}c");
        assert_eq!(expanded("f{1..1000}").unwrap(), "f1 f1000");
    }

    #[test]
    fn quoted_braces_and_those_of_a_variable_do_not() {
        for word in ["'{a,b}'", r"\{a,b}", "${a,b}", "{a}", "{a,b", "{1..x}"] {
            assert_eq!(expanded(word), None, "{word}");
        }
    }
}
