//! What a change to a policy does, as a pull-request comment. All that comes from a file stands in code spans.

use super::changes::{FLIPS_SHOWN, Placed, Report, outcome, quoted, witnesses};
use super::{counted, escape};

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_BYTES: usize = 60_000;
const LONGEST_SPAN: usize = 1_000;

pub(crate) fn comment(report: &Report) -> String {
    let sentences = report.corpus.iter().flat_map(|corpus| corpus.sentences(code));
    let mut items = Vec::from_iter(sentences.map(|sentence| format!("- **corpus** {sentence}\n")));
    for (shown, rest) in report.runs() {
        for Placed { change, at } in shown {
            let profile =
                change.profile.as_ref().map(|name| format!(" in profile {}", code(name))).unwrap_or_default();
            let lines = witnesses(change).map(|(label, witness)| {
                format!("  - {label} {} ({})\n", code(&quoted(witness)), outcome(witness))
            });
            items.push(format!(
                "- **{}** {}{profile}: {} ({})\n{}",
                change.effect,
                code(&change.rule),
                code(&change.summary),
                code(&format!("{}:{}", at.file, at.line)),
                String::from_iter(lines)
            ));
        }
        items.extend(
            (!rest.is_empty())
                .then(|| format!("- likewise {} more: {}\n", rest.len(), code(&rest.join(", ")))),
        );
    }
    items.extend(report.notes.iter().map(|note| format!("- **note** {}\n", code(note))));
    items.extend(
        (!report.flipped.is_empty()).then(|| {
            format!("\n#### {} in the corpus\n\n", counted(report.flipped.len(), "flipped verdict"))
        }),
    );
    items.extend(
        report
            .flipped
            .iter()
            .take(FLIPS_SHOWN)
            .map(|flip| format!("- {}: {} → {}\n", code(&flip.name()), flip.before, flip.after)),
    );
    let verdict = if report.may_loosen {
        "This change loosens the policy, or may"
    } else {
        "This change does not loosen the policy"
    };
    let mut comment = format!("### Ravelin: {}\n\n{verdict}.\n\n", report.tally());
    for (number, item) in items.iter().enumerate() {
        if comment.len() + item.len() > MOST_BYTES {
            return comment
                + &format!(
                    "\n{} left out; `ravelin diff` prints them all.\n",
                    counted(items.len() - number, "line")
                );
        }
        comment.push_str(item);
    }
    comment
}

/// Its fence is longer than any run of backticks in the text, so nothing in it can end it.
fn code(text: &str) -> String {
    let mut text = escape::line(text);
    if text.len() > LONGEST_SPAN {
        text = format!("{}…", &text[..text.floor_char_boundary(LONGEST_SPAN)]);
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}
