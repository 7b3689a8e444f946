//! Goes through the commands, paths, URLs, rooms and destinations of a tool call.

use std::ops::Range;

use super::conditions::{Evaluator, Scope};
use super::target::Place;
use crate::call::Location;
use crate::limits::Refusal;
use crate::matcher::Budget;
use crate::policy::item::ItemKind;
use crate::policy::program::Condition;

/// One part of a call, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    Command(usize),
    Path(usize),
    Url(usize),
    Room(usize),
    Destination(usize),
}

/// The items whose fields are in scope.
#[derive(Clone, Copy, Default)]
pub(super) struct Items {
    pub command: Option<usize>,
    pub path: Option<usize>,
    pub url: Option<usize>,
    pub room: Option<usize>,
    pub destination: Option<usize>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn any_item(
        &self,
        kind: ItemKind,
        test: &'a Condition,
        scope: Scope,
        places: &mut Vec<Place>,
    ) -> Result<bool, Refusal> {
        let (command, before) = (scope.items.command, places.len());
        let mut try_item = |item: Item| {
            self.searcher.budget.spend(Budget::PER_ITEM)?;
            let is_related = matches!(kind, ItemKind::Source | ItemKind::Author);
            if !is_related
                && scope
                    .finding
                    .is_some_and(|finding| !finding.is_some_and(|place| self.is_seen(item, place, command)))
            {
                return Ok(());
            }
            let mut inner = Vec::new();
            if self.holds(test, Scope { items: scope.items.with(item), ..scope }, &mut inner)? {
                // The finding is about a command's own path or URL, if that is what made the test hold.
                let is_own =
                    |other: Item| other != item && self.command_of(other).map(Item::Command) == Some(item);
                let value = inner.iter().find_map(|place| place.value.clone());
                inner.retain(|place| place.item.is_some_and(is_own));
                let Location { field, span } = self.location(item).clone();
                places
                    .extend(inner.is_empty().then_some(Place { value, ..Place::of_item(field, span, item) }));
                places.append(&mut inner);
            }
            Ok(())
        };
        self.candidates(kind, scope)?.try_for_each(&mut try_item)?;
        Ok(places.len() > before)
    }

    /// The items that `any KIND` goes through here. The commands of a script that this run has not changed are left out.
    pub(super) fn candidates(
        &self,
        kind: ItemKind,
        scope: Scope,
    ) -> Result<impl Iterator<Item = Item> + use<'a>, Refusal> {
        let (call, command) = (self.call.call, scope.items.command);
        let (item, range, upstream): (fn(usize) -> Item, _, _) =
            match (kind, command.map(|number| &call.commands[number])) {
                (ItemKind::Source | ItemKind::Author, Some(present)) => {
                    let flow = if kind == ItemKind::Source { &present.sources } else { &present.authors };
                    (Item::Command, 0..0, call.upstream(flow, &self.searcher.budget)?)
                }
                (ItemKind::Path, _) => {
                    (Item::Path, owned(&self.call.paths, command, |each| each.path.command), Vec::new())
                }
                (ItemKind::Url, _) => (Item::Url, owned(&call.urls, command, |url| url.command), Vec::new()),
                (ItemKind::Room, _) => (Item::Room, 0..call.rooms.len(), Vec::new()),
                (ItemKind::Destination, _) => (Item::Destination, 0..call.destinations.len(), Vec::new()),
                _ => (Item::Command, 0..call.commands.len(), Vec::new()),
            };
        let is_settled =
            |item: &Item| matches!(*item, Item::Command(it) if call.commands[it].is_settled == Some(true));
        Ok(range.chain(upstream).map(item).filter(move |item| !is_settled(item)))
    }

    /// An exception sees only the finding's own item, with the command that it is in or the paths and URLs that it has.
    fn is_seen(&self, item: Item, finding: &Place, in_command: Option<usize>) -> bool {
        let Location { field, span } = self.location(item);
        let is_there =
            *field == finding.field && span.start <= finding.span.start && finding.span.end <= span.end;
        let Some(own) = finding.item else { return is_there };
        match self.command_of(own) {
            // These are the items of a source, which the exception reached through the finding's command.
            command if in_command.is_some() && in_command != command && !matches!(item, Item::Command(_)) => {
                true
            }
            _ if std::mem::discriminant(&item) == std::mem::discriminant(&own) => item == own,
            command => is_there && command == self.command_of(item),
        }
    }

    pub(super) fn command_of(&self, item: Item) -> Option<usize> {
        match item {
            Item::Command(number) => Some(number),
            Item::Path(number) => self.call.paths[number].path.command,
            Item::Url(number) => self.call.call.urls[number].command,
            Item::Room(_) | Item::Destination(_) => None,
        }
    }

    fn location(&self, item: Item) -> &'a Location {
        let call = self.call.call;
        match item {
            Item::Command(number) => &call.commands[number].location,
            Item::Path(number) => &self.call.paths[number].path.location,
            Item::Url(number) => &call.urls[number].location,
            Item::Destination(number) => &call.destinations[number].0,
            Item::Room(number) => &call.rooms[number].0,
        }
    }
}

impl Items {
    pub(super) fn with(self, item: Item) -> Self {
        match item {
            Item::Command(number) => Self { command: Some(number), ..self },
            Item::Path(number) => Self { path: Some(number), ..self },
            Item::Url(number) => Self { url: Some(number), ..self },
            Item::Destination(number) => Self { destination: Some(number), ..self },
            Item::Room(number) => Self { room: Some(number), ..self },
        }
    }
}

/// The items of `command`, or all of them.
fn owned<T>(items: &[T], command: Option<usize>, owner: impl Fn(&T) -> Option<usize>) -> Range<usize> {
    match command {
        None => 0..items.len(),
        _ => {
            items.partition_point(|item| owner(item) < command)
                ..items.partition_point(|item| owner(item) <= command)
        }
    }
}
