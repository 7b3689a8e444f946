//! Looks over the newest part of a stream, in all its views, for what a rule has matched or may yet match.

use std::sync::Arc;

use memchr::memmem;

use super::breaks::{last_break, line_start};
use super::skimming::{self, LEAST_SKIMMED};
use crate::matcher::partial::{Candidate, PartialSet, Role};
use crate::views::{self, View};

/// How often a survey may start again with less skimmed. After that, it skims nothing.
const RETRIES: usize = 2;

/// What was found in a window. Offsets are in that window.
pub(super) struct Survey {
    /// Text from here on may yet become part of a redaction.
    pub unsettled: usize,
    /// The next survey must begin here, or it would lose a match that is under way.
    pub resume: usize,
    /// The matches of local and distant patterns.
    pub candidates: Vec<Candidate>,
    /// Whether it has anything that could decide a distant match: an image, or the match of a witness.
    pub has_witness: bool,
    /// The link definitions with a local match, in order, each with how it reads if an image uses it.
    pub definitions: Vec<(Candidate, String)>,
    /// One candidate stands for all the local matches that end before this.
    skimmed: usize,
}

impl Survey {
    /// `None` if the window is past a limit.
    pub(super) fn of(window: &str, sets: &[Arc<PartialSet>]) -> Option<Self> {
        // The last word may yet turn out to be an entity, an escape or a lookalike.
        let window = &window[..views::last_word(window)];
        let (mut arrived, mut tidied) = (Vec::new(), Vec::new());
        let mut visit = |view: &View| {
            tidied.push(view.clone());
            Ok(())
        };
        views::unfold_from(
            0,
            View::partial(window.into()),
            &mut |view| arrived.push(view.clone()),
            &mut visit,
        )
        .ok()?;
        // Rules on `raw` search the text as it came.
        tidied.extend(arrived.first().filter(|_| !tidied.iter().any(View::is_original)).cloned());
        let (mut skimmed, mut retries) = (skimming::skimmed(window), 0..RETRIES);
        loop {
            let mut survey = Self::of_views(window, (&arrived, &tidied), skimmed, sets)?;
            let Some(end) = skimmed.checked_sub(1) else { return Some(survey) };
            let last_break = last_break(window, line_start(window, survey.resume), &mut survey.candidates);
            if !(LEAST_SKIMMED..skimmed).contains(&last_break) {
                survey.candidates.insert(0, Candidate { role: Role::Local, whole: 0..end, mark: 0 });
                return Some(survey);
            }
            // The skimmed lines must not cover that break, or a stream of long matches would never have one.
            skimmed = retries.next().map_or(0, |_| last_break);
        }
    }

    fn of_views(
        window: &str,
        (arrived, tidied): (&[View], &[View]),
        skimmed: usize,
        sets: &[Arc<PartialSet>],
    ) -> Option<Self> {
        let has_witness =
            arrived.iter().chain(tidied).any(|view| memmem::find(view.text.as_bytes(), b"![").is_some());
        let (unsettled, resume, (candidates, definitions)) = (window.len(), window.len(), Default::default());
        let mut survey = Self { unsettled, resume, candidates, has_witness, definitions, skimmed };
        // A view of some lines grows if the line after them turns out to belong to it.
        let growing = memchr::memrchr_iter(b'\n', window.as_bytes()).nth(1).map_or(0, |newline| newline + 1);
        let is_whole = |view: &View| is_block(view) || view.original(0..view.text.len()).end < growing;
        tidied.iter().try_for_each(|view| survey.add(view, is_whole(view), sets))?;
        // An escape later in a line would have that line's definitions read after tidying too.
        let changed = tidied.iter().filter(|view| view.first_edit().is_some());
        // An image in a block can use only that block's definitions, so its views have shown them all.
        for view in arrived.iter().chain(changed).filter(|view| !is_block(view)) {
            survey.add_definitions(view, is_whole(view), sets)?;
        }
        survey.definitions.sort_by_key(|(candidate, _)| candidate.mark);
        survey.resume = views::last_word(&window[..survey.resume.min(survey.unsettled)]);
        Some(survey)
    }

    fn add_definitions(&mut self, view: &View, is_whole: bool, sets: &[Arc<PartialSet>]) -> Option<()> {
        let original = |at: usize| view.original(at..at).start;
        for definition in views::possible_definitions(&view.text) {
            let (name_end, mark) = (original(definition.name_end), original(definition.address.start));
            if definition.is_open && !is_whole {
                (self.resume, self.unsettled) = (self.resume.min(name_end), self.unsettled.min(mark));
                continue;
            }
            let (image, mut roles) = (views::tidy(definition.image(view)).ok()?.text, Vec::new());
            for set in sets {
                set.scan(&image, 0, true, &mut |candidate| roles.push(candidate.role))?;
            }
            // The address may be on a later line than the name.
            let candidate = Candidate { role: Role::Distant, whole: name_end..mark, mark };
            if roles.contains(&Role::Distant) {
                self.candidates.push(candidate);
            } else if !roles.is_empty() {
                self.definitions.push((candidate, image.to_string()));
            }
        }
        Some(())
    }

    fn add(&mut self, view: &View, is_whole: bool, sets: &[Arc<PartialSet>]) -> Option<()> {
        let end = if is_whole { view.text.len() } else { views::unfinished(&view.text) };
        let original = |at: usize| view.original(at..at).start;
        if end < view.text.len() {
            self.unsettled = self.unsettled.min(original(end));
        }
        let early = &view.text[..view.length_before(self.skimmed).min(end)];
        let goes_on = !is_whole || early.len() < view.text.len();
        for set in sets {
            let from = if early.is_empty() { 0 } else { set.skim(early, goes_on) };
            let runs =
                set.scan(&view.text[..end], from, is_whole, &mut |Candidate { role, whole, mark }| {
                    let (whole, mark) = (view.original(whole), original(mark));
                    if role == Role::Witness {
                        self.has_witness = true;
                    } else {
                        add_candidate(&mut self.candidates, Candidate { role, whole, mark });
                    }
                })?;
            for run in runs {
                self.resume = self.resume.min(original(run.start));
                self.unsettled = run.mark.map(original).into_iter().fold(self.unsettled, usize::min);
            }
        }
        Some(())
    }
}

fn is_block(view: &View) -> bool {
    view.in_block(0..view.text.len()).is_some()
}

/// Joins it with the last one if they overlap, since a long token gives a candidate at each of its characters.
pub(super) fn add_candidate(candidates: &mut Vec<Candidate>, new: Candidate) {
    let overlaps = |last: &&mut Candidate| {
        last.role == new.role && last.whole.start <= new.whole.end && new.whole.start <= last.whole.end
    };
    match candidates.last_mut().filter(overlaps) {
        Some(last) => {
            last.whole = last.whole.start.min(new.whole.start)..last.whole.end.max(new.whole.end);
            last.mark = last.mark.min(new.mark);
        }
        None => candidates.push(new),
    }
}
