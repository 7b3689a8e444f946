//! What rules look at: the normalised text and the payloads hidden in it, each able to map a match
//! back to the original bytes.

mod blocks;
pub(crate) mod disguises;
pub(crate) mod entities;
mod escapes;
pub(crate) mod invisible;
pub(crate) mod lookalikes;
pub(crate) mod marks;
mod view;

pub(crate) use self::blocks::decode_base64;
pub(crate) use self::disguises::rot13;
pub(crate) use self::view::View;
use crate::limits::{self, Refusal};

/// All of normalisation but the folding of lookalikes. The language version fixes these steps.
fn tidy(mut view: View) -> Result<View, Refusal> {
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
    unfold_from(0, original, visit)
}

fn unfold_from(
    depth: usize,
    view: View,
    visit: &mut impl FnMut(&View) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    if depth > limits::DECODING_DEPTH {
        return Err(Refusal::DecodingDepth);
    }
    let mut payloads = invisible::payloads(&view)?;
    let view = tidy(view)?;
    visit(&view)?;
    // Both spellings are searched, since folding a word can also break a token that touches it.
    let mut folded = view.clone();
    if folded.rewrite(lookalikes::fold_for_matching)? > 0 {
        visit(&folded)?;
    }
    payloads.extend(escapes::payloads(&view)?);
    let mut payloads = payloads.into_iter().chain(blocks::payloads(&view));
    payloads.try_for_each(|payload| unfold_from(depth + 1, payload, visit))
}
