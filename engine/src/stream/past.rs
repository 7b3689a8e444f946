//! What a stream must remember of the text that it has forgotten, since that can decide a match far ahead.

use crate::limits;

const PARAGRAPH_END: &str = "\n\n";

/// Once it is larger than an event it takes no more, and a stream that needs it is blocked.
#[derive(Default)]
pub(super) struct Past {
    /// It stands directly before the text that the stream still holds.
    pub text: String,
    /// Whether the last paragraph has an image, whose name may be still to come.
    is_in_image: bool,
}

impl Past {
    /// Takes the text from one break to another, and keeps it if it has a witness or an image. It keeps all of it, since
    /// a match that was cut short would run on into other text, and could hide a match there.
    pub(super) fn add(&mut self, lines: &str, has_witness: bool, last_image: Option<usize>) {
        let last_image = last_image.or(self.is_in_image.then_some(0));
        self.is_in_image =
            last_image.and_then(|at| lines.get(at..)).is_some_and(|it| !it.contains(PARAGRAPH_END));
        if self.text.len() > limits::EVENT_BYTES {
            return;
        }
        if has_witness || last_image.is_some() {
            self.text.push_str(lines);
        } else if !self.text.is_empty() && !self.text.ends_with(PARAGRAPH_END) {
            self.text.push_str(PARAGRAPH_END);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Past;

    fn kept(texts: &[&str]) -> String {
        let mut past = Past::default();
        texts.iter().for_each(|text| past.add(text, text.contains("witness"), text.rfind("![")));
        past.text
    }

    #[test]
    fn only_text_with_an_image_or_a_witness_is_kept() {
        let texts = ["one", "\nsee ![a]\n\ntwo", "\nthree", "\nfour", "\na witness", "\nfive"];
        assert_eq!(kept(&texts), "\nsee ![a]\n\ntwo\n\n\na witness\n\n");
    }

    #[test]
    fn a_paragraph_with_an_image_is_kept_until_it_ends() {
        assert_eq!(kept(&["![the", "\nplan", "\n][a]\n\nnext", "\nlast"]), "![the\nplan\n][a]\n\nnext\n\n");
    }
}
