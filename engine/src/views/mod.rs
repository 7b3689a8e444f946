//! What rules look at: the normalised text and the payloads hidden in it, each able to map a match
//! back to the original bytes.

mod accents;
mod blocks;
mod direction;
pub(crate) mod disguises;
mod ending;
pub(crate) mod entities;
mod escapes;
mod images;
pub(crate) mod invisible;
pub(crate) mod lookalikes;
pub(crate) mod marks;
mod utf16;
mod utf8;
mod view;

pub(crate) use self::blocks::decode_base64;
pub(crate) use self::disguises::rot13;
pub(crate) use self::ending::{last_word, unfinished};
pub(crate) use self::images::possible_definitions;
pub(crate) use self::view::{View, non_ascii};
use crate::limits::{self, Refusal};

/// One Greek letter in a unit must not have a whole book searched twice. No phrase comes near this length.
const WORDS_AROUND_LOOKALIKE: usize = 256;

/// All of normalisation but the folding of lookalikes. The language version fixes these steps.
pub(crate) fn tidy(mut view: View) -> Result<View, Refusal> {
    // An entity can spell an invisible character, and removing one can complete an entity.
    for _ in 0..=limits::DECODING_DEPTH {
        view.rewrite(invisible::remove_all)?;
        view.rewrite(marks::fold_compatible)?;
        if view.rewrite(entities::decode)? == 0 {
            return Ok(view);
        }
    }
    Err(Refusal::DecodingDepth)
}

/// Whether normalising leaves `text` as it is, lookalikes apart.
pub(crate) fn is_normalised(text: &str) -> bool {
    tidy(View::new(text.into())).is_ok_and(|view| *view.text == *text)
}

/// Calls `visit` with the normalised text, then with everything that decodes from it.
pub(crate) fn unfold(
    original: View,
    visit: &mut impl FnMut(&View) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    unfold_from(0, original, &mut |_| {}, visit)
}

/// `arrive` gets each text as it came or was decoded, before it is normalised.
pub(crate) fn unfold_from(
    depth: usize,
    view: View,
    arrive: &mut impl FnMut(&View),
    visit: &mut impl FnMut(&View) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    if depth > limits::DECODING_DEPTH {
        return Err(Refusal::DecodingDepth);
    }
    arrive(&view);
    let mut payloads = invisible::payloads(&view)?;
    // A renderer reads the brackets as they are written, before any entity is decoded.
    images::definitions(&view).into_iter().try_for_each(|image| visit(&tidy(image)?))?;
    let view = tidy(view)?;
    visit(&view)?;
    // Both spellings are searched, since folding a word can also break a token that touches it.
    let (mut unaccented, mixed) = (accents::removed(&view)?, lookalikes::mixed_words(&view.text));
    for mut folded in view.excerpts(mixed.map(|word| word.start), WORDS_AROUND_LOOKALIKE) {
        if folded.rewrite(lookalikes::fold_for_matching)? > 0 {
            visit(&folded)?;
            unaccented.extend(accents::removed(&folded)?);
        }
    }
    unaccented.iter().try_for_each(&mut *visit)?;
    payloads.extend(escapes::payloads(&view)?);
    let blocks = std::iter::once(&view).chain(&unaccented).flat_map(blocks::payloads);
    let mut payloads = payloads.into_iter().chain(blocks);
    payloads.try_for_each(|payload| unfold_from(depth + 1, payload, arrive, visit))
}
