//! A field's text as conditions search it. Views are built and patterns run only when first asked for.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::items::Item;
use crate::Event;
use crate::limits::Refusal;
use crate::matcher::{Match, PatternId, Searcher};
use crate::passages::{self, Labelled, Passage};
use crate::policy::field::Field;
use crate::policy::program::RuleId;
use crate::views::{self, View, disguises};

/// What sifting a text costs, apart from its length.
const WORK_PER_VIEW: usize = 256;
/// Sifting a text for every pattern costs more than reading all of it for this many.
const MOST_UNSIFTED: usize = 3;

type Matches = Rc<[Found]>;

/// A span of an original field that makes a condition hold.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Place {
    pub field: Rc<str>,
    pub span: Range<usize>,
    /// Where it is in what its bytes decode to, if they are an encoded block. That keeps a block's matches apart.
    pub inside: Option<Range<usize>>,
    /// The part of a tool call that it is about. Several can share one span.
    pub item: Option<Item>,
    /// The match that passed an `any match`, as it reads in its view.
    pub value: Option<Rc<str>>,
}

impl Place {
    pub(super) fn new(field: Rc<str>, span: Range<usize>) -> Self {
        Self { field, span, inside: None, item: None, value: None }
    }

    pub(super) fn of_item(field: Rc<str>, span: Range<usize>, item: Item) -> Self {
        Self { item: Some(item), ..Self::new(field, span) }
    }

    /// Whether a finding would show them as one.
    pub(super) fn looks_like(&self, other: &Self) -> bool {
        (&self.field, &self.span, self.item) == (&other.field, &other.span, other.item)
    }

    pub(super) fn is_in_text(&self) -> bool {
        &*self.field == "text"
    }

    /// Whether it is in what the event hands on, which takes in the field names of a result.
    pub(super) fn is_in_content(&self) -> bool {
        self.is_in_text() || &*self.field == passages::RESULT
    }
}

/// One match, in the view where it was found.
#[derive(Clone)]
pub(super) struct Found {
    pub place: Place,
    pub text: Rc<str>,
    pub span: Range<usize>,
}

/// Sorts `places`, and joins those that overlap.
pub(super) fn merge(places: &mut Vec<Place>) {
    let start = |place: &Place| (place.span.start, place.inside.as_ref().map(|inside| inside.start));
    places.sort_by(|a, b| (a.item, &a.field, start(a)).cmp(&(b.item, &b.field, start(b))));
    places.dedup_by(|next, kept| {
        if let (true, Some(next), Some(kept)) = (next.looks_like(kept), &next.inside, &mut kept.inside) {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            return overlaps;
        }
        let overlaps = (next.item, &next.field) == (kept.item, &kept.field)
            && (next.span.start < kept.span.end || next.span == kept.span);
        if overlaps {
            (kept.span.end, kept.inside) = (kept.span.end.max(next.span.end), None);
            kept.value = kept.value.take().or(next.value.take());
        }
        overlaps
    });
}

/// What is known of each rule on one text. Hundreds run and few fire, so only those that do take up room.
#[derive(Default)]
pub(super) struct Fired {
    has_run: Vec<bool>,
    evidence: BTreeMap<RuleId, Rc<[Place]>>,
}

impl Fired {
    /// `None` if the rule has not run.
    pub(super) fn get(&self, rule: RuleId) -> Option<Option<Rc<[Place]>>> {
        self.has_run.get(rule)?.then(|| self.evidence.get(&rule).cloned())
    }

    pub(super) fn insert(&mut self, rule: RuleId, evidence: Option<Rc<[Place]>>) {
        if self.has_run.len() <= rule {
            self.has_run.resize((rule + 1).next_power_of_two(), false);
        }
        self.has_run[rule] = true;
        self.evidence.extend(evidence.map(|places| (rule, places)));
    }
}

type Lazy = RefCell<Option<Rc<Views>>>;

#[derive(Default)]
pub(super) struct Target {
    pub passages: Vec<Passage>,
    labels: Option<Rc<Labelled>>,
    /// The first passage after cleaning, if taking characters out may have put words together.
    cleaned: OnceCell<View>,
    /// The rules already run on this text, and their evidence if they fired.
    pub fired: RefCell<Fired>,
    unfolded: Lazy,
    raw: Lazy,
    /// The patterns that were looked for in the text as given without sifting it, and their matches.
    unsifted: RefCell<BTreeMap<PatternId, Option<Rc<[Found]>>>>,
}

impl Target {
    pub(super) fn new(passages: Vec<Passage>) -> Self {
        Self::labelled(Labelled::of(&passages), passages)
    }

    pub(super) fn text_of(event: &Event) -> Self {
        let passages = super::values::passages(event, &Field::TEXT);
        Self::labelled(event.result().map_or_else(|| Labelled::of(&passages), Labelled::of_result), passages)
    }

    fn labelled(labels: Labelled, passages: Vec<Passage>) -> Self {
        Self { passages, labels: (!labels.text.is_empty()).then(|| labels.into()), ..Self::default() }
    }

    pub(super) fn only_labels(&self) -> Self {
        Self { labels: self.labels.clone(), ..Self::default() }
    }

    /// An exception may have searched the text already, so what is known about it is forgotten.
    pub(super) fn add_cleaned(&self, view: View) {
        self.cleaned.get_or_init(|| view);
        self.unfolded.take();
        self.fired.take();
    }

    /// The matches in the normalised text and in what decodes from it.
    pub(super) fn find(
        &self,
        pattern: PatternId,
        searcher: &Searcher,
    ) -> Result<Option<Rc<[Found]>>, Refusal> {
        self.unfolded(searcher)?.find_among(pattern, searcher, false)
    }

    /// Whether the text has been sifted, and that has ruled out all these patterns.
    pub(super) fn lacks(&self, mut patterns: impl Iterator<Item = PatternId>, searcher: &Searcher) -> bool {
        self.unfolded.borrow().as_ref().is_some_and(|views| {
            patterns.all(|pattern| {
                views.has_windows.get(pattern) != Some(&true) && searcher.expect_sifted(pattern).is_ok()
            })
        })
    }

    /// The matches in the text as given.
    pub(super) fn find_raw(
        &self,
        pattern: PatternId,
        searcher: &Searcher,
    ) -> Result<Option<Rc<[Found]>>, Refusal> {
        let mut unsifted = self.unsifted.borrow_mut();
        if let Some(known) = unsifted.get(&pattern) {
            return Ok(known.clone());
        }
        if let Some(unfolded) = self.unfolded.borrow().as_ref().filter(|views| !views.differs) {
            return unfolded.find_among(pattern, searcher, true);
        }
        let slow = unsifted.keys().filter(|&&pattern| !searcher.is_quick_alone(pattern));
        if searcher.is_quick_alone(pattern) || slow.count() < MOST_UNSIFTED {
            let mut found = Vec::new();
            for Passage { field, text, .. } in &self.passages {
                let placed = |Match { focus: span, .. }| Found {
                    place: Place::new(field.clone(), span.clone()),
                    text: text.clone(),
                    span,
                };
                found.extend(searcher.find_all(pattern, text)?.into_iter().map(placed));
            }
            return Ok(unsifted.entry(pattern).or_insert((!found.is_empty()).then(|| found.into())).clone());
        }
        let build = || {
            let mut views = Views::default();
            for passage in &self.passages {
                views.add(passage, &View::new(passage.text.clone()), searcher)?;
            }
            Ok(views.finish())
        };
        force(&self.raw, build)?.find_among(pattern, searcher, true)
    }

    pub(super) fn unfolded(&self, searcher: &Searcher) -> Result<Rc<Views>, Refusal> {
        force(&self.unfolded, || {
            let mut views = Views::default();
            let originals = self.passages.iter().map(|passage| (passage, View::new(passage.text.clone())));
            let mut as_given = 0;
            for (passage, view) in originals.chain(self.passages.first().zip(self.cleaned.get().cloned())) {
                views::unfold(view, &mut |view| {
                    as_given += usize::from(view.is_original());
                    views.readable.push((passage.field.clone(), view.clone()));
                    let hidden = views.add(passage, view, searcher)?;
                    let respelled = if searcher.kind().can_be_disguised() {
                        disguises::respelled(view)?
                    } else {
                        Vec::new()
                    };
                    hidden
                        .iter()
                        .chain(&respelled)
                        .try_for_each(|view| views.add(passage, view, searcher).map(drop))
                })?;
            }
            if let Some(labels) = &self.labels {
                let text = Rc::<str>::from(labels.text.as_str());
                let count = views.views.len();
                views.add(&Passage::new("", text.clone()), &View::new(text), searcher)?;
                views.labels = Some((count, labels.clone()));
            }
            views.differs = as_given != self.passages.len();
            Ok(views.finish())
        })
    }
}

/// The views of a text in which some pattern could match.
#[derive(Default)]
pub(super) struct Views {
    views: Vec<(Rc<str>, View)>,
    /// Every normalised and decoded view, for scorers.
    pub readable: Vec<(Rc<str>, View)>,
    /// What each scorer, known by the address of its table, has made of them.
    pub scores: RefCell<BTreeMap<usize, Option<(f64, Found)>>>,
    /// A pattern, a view and a window in it.
    windows: Vec<(PatternId, usize, Range<usize>)>,
    /// By pattern, whether it has any. Nearly all have none, and are asked for all the same.
    has_windows: Vec<bool>,
    /// By pattern, and whether only the passages as given were searched.
    found: RefCell<BTreeMap<(PatternId, bool), Matches>>,
    /// The number of the view that has the values beside their keys.
    labels: Option<(usize, Rc<Labelled>)>,
    /// Whether some passage as given is not among them.
    differs: bool,
}

impl Views {
    /// Sifts `view`, and returns its rotated or reversed parts, turned the right way.
    fn add(&mut self, passage: &Passage, view: &View, searcher: &Searcher) -> Result<Vec<View>, Refusal> {
        searcher.budget.spend(WORK_PER_VIEW + view.text.len())?;
        let sifted = searcher.sift(&view.text)?;
        if !sifted.windows.is_empty() {
            self.windows.extend(
                sifted.windows.into_iter().map(|(pattern, window)| (pattern, self.views.len(), window)),
            );
            self.views.push((passage.field.clone(), view.clone()));
        }
        let rotated = sifted.rotated.into_iter().map(|part| disguises::rotated(view, part));
        let reversed = sifted.reversed.into_iter().map(|part| disguises::reversed(view, part));
        Ok(rotated.chain(reversed).collect())
    }

    fn finish(mut self) -> Rc<Self> {
        self.windows.sort_by_key(|(pattern, ..)| *pattern);
        self.has_windows = vec![false; self.windows.last().map_or(0, |(pattern, ..)| pattern + 1)];
        self.windows.iter().for_each(|&(pattern, ..)| self.has_windows[pattern] = true);
        Rc::new(self)
    }

    fn find_among(
        &self,
        pattern: PatternId,
        searcher: &Searcher,
        as_given: bool,
    ) -> Result<Option<Rc<[Found]>>, Refusal> {
        if self.has_windows.get(pattern) != Some(&true) {
            return searcher.expect_sifted(pattern).map(|()| None);
        }
        if let Some(known) = self.found.borrow().get(&(pattern, as_given)) {
            return Ok(Some(known.clone()));
        }
        let windows = &self.windows[self.windows.partition_point(|(other, ..)| *other < pattern)..];
        let mut found = Vec::new();
        let windows = &windows[..windows.partition_point(|(other, ..)| *other == pattern)];
        for windows in windows.chunk_by(|(_, view, _), (_, next, _)| view == next) {
            let (field, view) = &self.views[windows[0].1];
            let is_labels = self.labels.as_ref().is_some_and(|(number, _)| *number == windows[0].1);
            if as_given && (is_labels || !view.is_original()) {
                continue;
            }
            let matches =
                searcher.find(pattern, &view.text, windows.iter().map(|(.., window)| window.clone()))?;
            let place = |Match { whole, focus }: &Match| match &self.labels {
                Some((_, labels)) if is_labels => {
                    labels.place(whole, focus).map(|(field, span)| Place::new(field, span))
                }
                _ => view.reveals(whole.clone()).then(|| Place {
                    inside: view.in_block(focus.clone()),
                    ..Place::new(field.clone(), view.original(focus.clone()))
                }),
            };
            let placed =
                |each: Match| Some(Found { place: place(&each)?, text: view.text.clone(), span: each.focus });
            found.extend(matches.into_iter().filter_map(placed));
        }
        let found: Rc<[Found]> = found.into();
        self.found.borrow_mut().insert((pattern, as_given), found.clone());
        Ok(Some(found))
    }
}

fn force(cell: &Lazy, build: impl FnOnce() -> Result<Rc<Views>, Refusal>) -> Result<Rc<Views>, Refusal> {
    let known = cell.borrow().clone();
    known.map_or_else(|| build().inspect(|views| drop(cell.replace(Some(views.clone())))), Ok)
}
