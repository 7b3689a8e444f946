//! Goes through the commands, paths, URLs and rooms of a tool call.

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
}

/// The items whose fields are in scope.
#[derive(Clone, Copy, Default)]
pub(super) struct Items {
    pub command: Option<usize>,
    pub path: Option<usize>,
    pub url: Option<usize>,
    pub room: Option<usize>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn any_item(
        &self,
        kind: ItemKind,
        test: &'a Condition,
        scope: Scope,
        places: &mut Vec<Place>,
    ) -> Result<bool, Refusal> {
        let (call, command, before) = (self.call.call, scope.items.command, places.len());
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
        match (kind, command.map(|number| &call.commands[number])) {
            (ItemKind::Source | ItemKind::Author, Some(present)) => {
                let flow = if kind == ItemKind::Source { &present.sources } else { &present.authors };
                call.upstream(flow, &self.searcher.budget)?
                    .into_iter()
                    .map(Item::Command)
                    .try_for_each(&mut try_item)
            }
            (ItemKind::Path, _) => owned(&self.call.paths, command, |each| each.path.command)
                .map(Item::Path)
                .try_for_each(&mut try_item),
            (ItemKind::Url, _) => {
                owned(&call.urls, command, |url| url.command).map(Item::Url).try_for_each(&mut try_item)
            }
            (ItemKind::Room, _) => (0..call.rooms.len()).map(Item::Room).try_for_each(&mut try_item),
            _ => (0..call.commands.len()).map(Item::Command).try_for_each(&mut try_item),
        }?;
        Ok(places.len() > before)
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

    fn command_of(&self, item: Item) -> Option<usize> {
        match item {
            Item::Command(number) => Some(number),
            Item::Path(number) => self.call.paths[number].path.command,
            Item::Url(number) => self.call.call.urls[number].command,
            Item::Room(_) => None,
        }
    }

    fn location(&self, item: Item) -> &'a Location {
        let call = self.call.call;
        match item {
            Item::Command(number) => &call.commands[number].location,
            Item::Path(number) => &self.call.paths[number].path.location,
            Item::Url(number) => &call.urls[number].location,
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
