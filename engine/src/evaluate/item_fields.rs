//! Reads the fields of a command, path, URL or room.

use super::items::Items;
use super::values::Value;
use crate::call::paths::{in_home, tidy};
use crate::call::resolved::{Reached, Resolved};
use crate::call::urls::{self, Url};
use crate::call::{Call, Command};
use crate::policy::item::{CommandField, ItemField, PathField, UrlField};

pub(super) fn read<'c>(resolved: &'c Resolved, items: Items, field: ItemField) -> Value<'c> {
    let call = resolved.call;
    let value = match field {
        ItemField::Command(field) => items.command.map(|number| command(call, &call.commands[number], field)),
        ItemField::Path(field) => items.path.map(|number| path(resolved, &resolved.paths[number], field)),
        ItemField::Url(field) => items.url.map(|number| url(resolved, &call.urls[number], field)),
        ItemField::DestinationName => {
            items.destination.map(|number| Value::from(&*call.destinations[number].1))
        }
        ItemField::RoomName => items.room.map(|number| Value::from(&*call.rooms[number].1)),
    };
    value.unwrap_or(Value::Absent)
}

pub(super) fn words(call: &Call, items: Items, field: ItemField) -> Option<&[String]> {
    let (ItemField::Command(field), Some(command)) = (field, call.commands.get(items.command?)) else {
        return None;
    };
    Some(match field {
        CommandField::Program => &command.names,
        CommandField::Flags => &command.flags,
        CommandField::Args => &command.args,
        CommandField::Operands => &command.operands,
        CommandField::Subcommand => command.operands.get(..1).unwrap_or_default(),
        CommandField::Options => &command.options,
        _ => return None,
    })
}

fn optional(text: Option<&String>) -> Value<'_> {
    text.map_or(Value::Absent, |text| text.as_str().into())
}

fn command<'c>(call: &'c Call, command: &'c Command, field: CommandField) -> Value<'c> {
    use CommandField as F;
    match field {
        F::Program => Value::texts(&command.names),
        F::Flags => Value::texts(&command.flags),
        F::Args => Value::texts(&command.args),
        F::Operands => Value::texts(&command.operands),
        F::Subcommand => optional(command.operands.first()),
        F::Options => Value::texts(&command.options),
        F::Line => command.line.as_str().into(),
        F::Written => Value::from(&*command.written),
        F::Folder if command.folder.is_empty() => Value::Absent,
        F::Folder => {
            let folder = tidy(&command.folder);
            let in_home = in_home(&folder, &call.folders.home);
            std::iter::once(folder).chain(in_home).collect()
        }
        F::Env => Value::texts(&command.env),
        F::Variables => Value::texts(&command.variables),
        F::Input => optional(command.input.as_ref()),
        F::Code => optional(command.code.as_ref()),
        F::Sql => Value::texts(&command.sql),
        F::PipedTo => call.commands[command.piped_to.clone()]
            .iter()
            .flat_map(|later| &later.names)
            .map(String::as_str)
            .collect(),
        F::Wrappers => command.wrappers.iter().map(|name| &**name).collect(),
        F::Remote => Value::Boolean(command.is_remote),
        F::Background => Value::Boolean(command.is_background),
        F::Wrapping => Value::Boolean(command.is_wrapping),
        F::Looped => Value::Boolean(command.is_looped),
        F::Endless => Value::Boolean(command.is_endless),
        F::Recursive => Value::Boolean(command.is_recursive),
        F::Captured => Value::Boolean(command.is_captured),
        F::Interactive => Value::Boolean(command.is_interactive),
        F::Alone => Value::Boolean(command.is_alone),
        F::Unclear => command.unclear.map_or(Value::Absent, |why| <&str>::from(why).into()),
    }
}

fn path<'c>(
    resolved: &Resolved,
    Reached { path, resolved: text, in_home }: &'c Reached,
    field: PathField,
) -> Value<'c> {
    match field {
        PathField::Resolved => std::iter::once(text).chain(in_home).map(String::as_str).collect(),
        PathField::Name => text.rsplit('/').next().unwrap_or_default().into(),
        PathField::Access => path.access.iter().map(<&str>::from).collect(),
        PathField::Place => <&str>::from(resolved.whereabouts(text)).into(),
        PathField::Guarded => Value::Boolean(!path.is_remote && resolved.is_guarded(text)),
        PathField::AboveGuard => Value::Boolean(!path.is_remote && resolved.is_above_guard(text)),
        PathField::Guessed => Value::Boolean(path.is_guessed),
        PathField::Remote => Value::Boolean(path.is_remote),
    }
}

fn url<'c>(resolved: &Resolved, url: &'c Url, field: UrlField) -> Value<'c> {
    match field {
        UrlField::Scheme => url.scheme.as_str().into(),
        UrlField::Host => optional(url.host.as_ref()),
        UrlField::Port => url.port.map_or(Value::Absent, |port| Value::Number(port.into())),
        UrlField::Authority => {
            let bracketed = url
                .host
                .iter()
                .map(|host| if host.contains(':') { format!("[{host}]") } else { host.clone() });
            let with_port = bracketed.clone().zip(url.port).map(|(host, port)| format!("{host}:{port}"));
            url.host.iter().cloned().chain(bracketed).chain(with_port).collect()
        }
        UrlField::Address => {
            let looked_up = url.host.as_ref().and_then(|host| resolved.facts.hosts.get(host));
            let addresses = url.address.into_iter().chain(looked_up.into_iter().flatten().copied());
            addresses
                .flat_map(|address| [Some(address), urls::embedded(address)])
                .flatten()
                .map(|address| address.to_string())
                .collect()
        }
        UrlField::Path => url.path.as_str().into(),
        UrlField::Query => optional(url.query.as_ref()),
        UrlField::Via => <&str>::from(url.via).into(),
        UrlField::Headers => Value::texts(&url.request.headers),
        UrlField::Payload => Value::texts(&url.request.payload),
    }
}

/// Whether the command starts with the whole words of `entry`. So does a wrapped one, if the entry spells
/// out its wrappers and its name.
pub(super) fn starts_with(call: &Call, number: usize, entry: &str) -> bool {
    let (command, count) = (&call.commands[number], entry.split_whitespace().count());
    let leads = |words: &[String]| count > 0 && words.iter().take(count).eq(entry.split_whitespace());
    leads(&command.words)
        || command.outer.is_some_and(|(outer, before)| count > before && leads(&call.commands[outer].words))
}
