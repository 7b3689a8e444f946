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
const MOST_UNSIFTED: usize = 4;
/// Below this many bytes, it costs less than building an automaton that the text may not need.
const SHORTEST_UNSIFTED: usize = 2048;

/// A stretch of an original field that makes a condition hold.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Place {
    pub field: Rc<str>,
    pub span: Range<usize>,
    /// Where it is in what its bytes decode to, if they are an encoded block. That keeps a block's matches apart.
    pub inside: Option<Range<usize>>,
    /// The part of a tool call that it is about. Several can share one stretch.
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

type Lazy = RefCell<Option<Rc<Views>>>;

#[derive(Default)]
pub(super) struct Target {
    pub passages: Vec<Passage>,
    labels: Option<Rc<Labelled>>,
    /// The first passage after cleaning, if taking characters out may have put words together.
    cleaned: OnceCell<View>,
    /// The rules already run on this text, and their evidence if they fired.
    pub fired: RefCell<foldhash::HashMap<RuleId, Option<Rc<[Place]>>>>,
    unfolded: Lazy,
    raw: Lazy,
    /// For the first patterns that were looked for in the text as given.
    unsifted: RefCell<BTreeMap<PatternId, Views>>,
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
        self.unfolded(searcher)?.find(pattern, searcher)
    }

    /// The matches in the text as given.
    pub(super) fn find_raw(
        &self,
        pattern: PatternId,
        searcher: &Searcher,
    ) -> Result<Option<Rc<[Found]>>, Refusal> {
        if let Some(unfolded) = self.unfolded.borrow().as_ref().filter(|views| !views.differs) {
            return unfolded.find(pattern, searcher);
        }
        let mut unsifted = self.unsifted.borrow_mut();
        let is_long =
            self.passages.iter().map(|passage| passage.text.len()).sum::<usize>() >= SHORTEST_UNSIFTED;
        if is_long && unsifted.len() < MOST_UNSIFTED || unsifted.contains_key(&pattern) {
            let whole = || Views::whole(&self.passages, pattern);
            return unsifted.entry(pattern).or_insert_with(whole).find(pattern, searcher);
        }
        let build = || {
            let mut views = Views::default();
            for passage in &self.passages {
                views.add(passage, &View::new(passage.text.clone()), searcher)?;
            }
            Ok(views.finish())
        };
        force(&self.raw, build)?.find(pattern, searcher)
    }

    pub(super) fn unfolded(&self, searcher: &Searcher) -> Result<Rc<Views>, Refusal> {
        force(&self.unfolded, || {
            let mut views = Views::default();
            let originals = self.passages.iter().map(|passage| (passage, View::new(passage.text.clone())));
            for (passage, view) in originals.chain(self.passages.first().zip(self.cleaned.get().cloned())) {
                let mut is_first = true;
                views::unfold(view, &mut |view| {
                    views.differs |= std::mem::take(&mut is_first) && !view.is_original();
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
                views.differs |= views.views.len() > count;
            }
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
    found: RefCell<BTreeMap<PatternId, Rc<[Found]>>>,
    /// The number of the view that has the values beside their keys.
    labels: Option<(usize, Rc<Labelled>)>,
    /// Whether these are anything but the passages as given.
    differs: bool,
}

impl Views {
    /// The passages as given, each as one window for `pattern`.
    fn whole(passages: &[Passage], pattern: PatternId) -> Self {
        let views = passages.iter().map(|passage| (passage.field.clone(), View::new(passage.text.clone())));
        let windows =
            passages.iter().enumerate().map(|(view, passage)| (pattern, view, 0..passage.text.len()));
        Self { views: views.collect(), windows: windows.collect(), ..Self::default() }
    }

    /// Sifts `view`, and returns its rotated or reversed parts, turned the right way.
    fn add(&mut self, passage: &Passage, view: &View, searcher: &Searcher) -> Result<Vec<View>, Refusal> {
        searcher.budget.spend(WORK_PER_VIEW + view.text.len())?;
        let sifted = searcher.sift(&view.text)?;
        if !sifted.windows.is_empty() {
            self.windows.extend(
                sifted.windows.into_iter().map(|(pattern, window)| (pattern, self.views.len(), window)),
            );
            self.views.push((passage.field.clone(), view.clone()));
            self.differs |= !view.is_original();
        }
        let rotated = sifted.rotated.into_iter().map(|part| disguises::rotated(view, part));
        let reversed = sifted.reversed.into_iter().map(|part| disguises::reversed(view, part));
        Ok(rotated.chain(reversed).collect())
    }

    fn finish(mut self) -> Rc<Self> {
        self.windows.sort_by_key(|(pattern, ..)| *pattern);
        Rc::new(self)
    }

    fn find(&self, pattern: PatternId, searcher: &Searcher) -> Result<Option<Rc<[Found]>>, Refusal> {
        let windows = &self.windows[self.windows.partition_point(|(other, ..)| *other < pattern)..];
        if windows.first().is_none_or(|(other, ..)| *other != pattern) {
            return searcher.expect_sifted(pattern).map(|()| None);
        }
        if let Some(known) = self.found.borrow().get(&pattern) {
            return Ok(Some(known.clone()));
        }
        let mut found = Vec::new();
        let windows = &windows[..windows.partition_point(|(other, ..)| *other == pattern)];
        for windows in windows.chunk_by(|(_, view, _), (_, next, _)| view == next) {
            let (field, view) = &self.views[windows[0].1];
            let matches =
                searcher.find(pattern, &view.text, windows.iter().map(|(.., window)| window.clone()))?;
            let place = |Match { whole, focus }: &Match| match &self.labels {
                Some((number, labels)) if *number == windows[0].1 => {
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
        self.found.borrow_mut().insert(pattern, found.clone());
        Ok(Some(found))
    }
}

fn force(cell: &Lazy, build: impl FnOnce() -> Result<Rc<Views>, Refusal>) -> Result<Rc<Views>, Refusal> {
    let known = cell.borrow().clone();
    known.map_or_else(|| build().inspect(|views| drop(cell.replace(Some(views.clone())))), Ok)
}
