//! What a stream must remember of the text that it has forgotten, since that can decide a match far ahead.

use crate::limits;
use crate::views::{self, View};

const PARAGRAPH_END: &str = "\n\n";
const IMAGE: &str = "![";

/// Once it is larger than an event it takes no more, and a stream that needs it is blocked.
#[derive(Default)]
pub(super) struct Past {
    /// Whole lines and paragraphs, which have nothing to do with each other.
    parts: String,
    /// The start of a paragraph that has an image, and goes on in the text that the stream still holds.
    open: String,
}

impl Past {
    pub(super) fn add_lines(&mut self, lines: &str) {
        if self.parts.len() <= limits::EVENT_BYTES {
            self.parts.extend([lines, PARAGRAPH_END]);
        }
    }

    /// Keeps the paragraphs that have an image, whose address may be defined later. Each text follows on from the last.
    pub(super) fn add_images(&mut self, text: &str) {
        for paragraph in text.split_inclusive(PARAGRAPH_END) {
            let is_open = !paragraph.ends_with(PARAGRAPH_END);
            // Lines with escapes are decoded together, so an escaped image can use a definition later in its paragraph.
            let is_kept =
                !self.open.is_empty() || paragraph.contains(IMAGE) || is_open && hides_image(paragraph);
            if is_kept && self.open.len() <= limits::EVENT_BYTES {
                self.open.push_str(paragraph);
            }
            if is_kept && !is_open {
                let whole = std::mem::take(&mut self.open);
                self.add_lines(whole.trim_end_matches('\n'));
            }
        }
    }

    /// All of it, to stand directly before the text that the stream still holds.
    pub(super) fn text(&self) -> String {
        [self.parts.as_str(), &self.open].concat()
    }
}

fn hides_image(text: &str) -> bool {
    let mut has_image = false;
    let outcome = views::unfold(View::new(text.into()), &mut |view| {
        has_image |= view.text.contains(IMAGE);
        Ok(())
    });
    has_image || outcome.is_err()
}

#[cfg(test)]
mod tests {
    use super::Past;

    fn kept(texts: &[&str]) -> String {
        let mut past = Past::default();
        texts.iter().for_each(|text| past.add_images(text));
        past.text()
    }

    #[test]
    fn only_paragraphs_with_an_image_are_kept() {
        assert_eq!(kept(&["one\n\nsee ![a]\n\ntwo\n\nthree", "\nfour"]), "see ![a]\n\n");
    }

    #[test]
    fn a_paragraph_is_kept_across_cuts_until_it_ends() {
        assert_eq!(kept(&["![the", "\nplan", "\n][a]\n\nnext"]), "![the\nplan\n][a]\n\n");
    }

    #[test]
    fn an_escaped_image_counts_only_while_its_paragraph_is_open() {
        assert_eq!(kept(&["%21%5Ba%5D", "\n100%25"]), "%21%5Ba%5D\n100%25");
        assert_eq!(kept(&["%21%5Ba%5D\n\nnext"]), "");
    }
}
