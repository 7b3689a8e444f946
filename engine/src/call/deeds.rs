//! Works out what a tool does, from its declarations or from the words of its name and its arguments.

use serde_json::{Map, Value};

use super::Reader;
use crate::Deed;
use crate::limits::Refusal;
use crate::policy::binding::Binding;

/// A name as lower-case words with a space between them, whatever its style: `sendHTMLMail` is `send html mail`.
pub(crate) fn words(name: &str) -> String {
    let characters = Vec::from_iter(name.chars());
    let mut words = String::new();
    for (at, &this) in characters.iter().enumerate() {
        let (last, next) = (characters[at.saturating_sub(1)], characters.get(at + 1).unwrap_or(&this));
        let starts_word = this.is_uppercase() && (!last.is_uppercase() || next.is_lowercase());
        words.extend(starts_word.then_some(' '));
        words.push(if this.is_alphanumeric() { this } else { ' ' });
    }
    Vec::from_iter(words.to_lowercase().split_whitespace()).join(" ")
}

impl Reader<'_> {
    /// The first verb of a name decides, so `get_post` only reads. A line with no `matching` counts when none is found.
    pub(super) fn deeds(
        &self,
        lines: &[&Binding],
        tool: &str,
        args: &Map<String, Value>,
    ) -> Result<Vec<Deed>, Refusal> {
        if lines.is_empty() {
            return Ok(Vec::new());
        }
        let (name, mut found) = (words(tool), Vec::new());
        for line in lines.iter().filter(|line| super::tool::applies(line, args)) {
            let start =
                self.parts(line, &name)?.first().map(|part| line.pattern.map_or(usize::MAX, |_| part.start));
            found.extend(start.into_iter().flat_map(|start| line.deeds().map(move |deed| (start, deed))));
        }
        let first = found.iter().map(|&(start, _)| start).min();
        Ok(found.into_iter().filter(|&(start, _)| Some(start) == first).map(|(_, deed)| deed).collect())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_naming_style_gives_the_same_words() {
        for name in ["send_html_mail", "sendHTMLMail", "SendHtmlMail", "SEND-HTML.MAIL", "send-html mail"] {
            assert_eq!(super::words(name), "send html mail");
        }
    }
}
