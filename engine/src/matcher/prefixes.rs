//! Lets the branches of a choice share their first characters.
//!
//! A vocabulary of 300 words then is a tree, in which each letter of the text picks one way.

use std::collections::VecDeque;

use super::stored::Stored;

/// Few words agree for longer, and the bound keeps the recursion shallow.
const LONGEST_PREFIX: usize = 8;
/// How many branches one may pass to join its kin, which keeps the work linear.
const FURTHEST_MOVE: usize = 128;

type Branch = VecDeque<Stored>;

/// A pattern that has the same matches, and prefers the same one.
pub(super) fn share(pattern: Stored) -> Stored {
    match pattern {
        Stored::Repeat { min, max, greedy, body } => {
            Stored::Repeat { min, max, greedy, body: Box::new(share(*body)) }
        }
        Stored::Secret(body) => Stored::Secret(Box::new(share(*body))),
        Stored::Sequence(parts) => Stored::Sequence(parts.into_iter().map(share).collect()),
        Stored::Choice(parts) => choice(parts.into_iter().map(|part| [part].into()).collect(), 0),
        leaf => leaf,
    }
}

fn choice(branches: Vec<Branch>, depth: usize) -> Stored {
    let mut groups: Vec<(Option<Stored>, Vec<Branch>)> = Vec::new();
    let mut branches = VecDeque::from(branches);
    while let Some(mut branch) = branches.pop_front() {
        if branch.len() == 1
            && let Some(Stored::Choice(inner)) = branch.front_mut()
        {
            inner.drain(..).rev().for_each(|part| branches.push_front([part].into()));
            continue;
        }
        let head = take_head(&mut branch);
        // Branches that cannot start alike never compete, so their order does not matter.
        let mut earlier = groups.iter_mut().rev().take(FURTHEST_MOVE);
        match earlier.find(|(other, _)| !are_disjoint(other.as_ref(), head.as_ref())) {
            Some((other, kin)) if head.is_some() && *other == head => kin.push(branch),
            _ => groups.push((head, vec![branch])),
        }
    }
    let sequence = |branch: Branch| Stored::Sequence(branch.into_iter().map(share).collect());
    let joined = groups.into_iter().map(|(head, mut tails)| {
        let rest = match tails.len() {
            1 => sequence(tails.remove(0)),
            _ if depth < LONGEST_PREFIX => choice(tails, depth + 1),
            _ => Stored::Choice(tails.into_iter().map(sequence).collect()),
        };
        Stored::Sequence(head.into_iter().chain([rest]).collect())
    });
    Stored::Choice(joined.collect())
}

/// Splits off the first character or assertion, if the branch starts with just one.
fn take_head(branch: &mut Branch) -> Option<Stored> {
    loop {
        match branch.pop_front()? {
            Stored::Sequence(parts) => parts.into_iter().rev().for_each(|part| branch.push_front(part)),
            Stored::Literal(mut bytes) if let Some(first) = first_char(&bytes) => {
                let rest = bytes.split_off(first.len_utf8());
                if !rest.is_empty() {
                    branch.push_front(Stored::Literal(rest));
                }
                return Some(Stored::Class(vec![(first.into(), first.into())]));
            }
            head @ (Stored::Class(_) | Stored::Look(_)) => return Some(head),
            other => {
                branch.push_front(other);
                return None;
            }
        }
    }
}

fn first_char(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}

fn are_disjoint(first: Option<&Stored>, second: Option<&Stored>) -> bool {
    let (Some(Stored::Class(first)), Some(Stored::Class(second))) = (first, second) else { return false };
    first.iter().all(|&(low, high)| {
        second.get(second.partition_point(|range| range.1 < low)).is_none_or(|range| high < range.0)
    })
}
