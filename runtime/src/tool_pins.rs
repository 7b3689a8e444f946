//! Remembers how each MCP server described its tools.

use std::collections::BTreeMap;

use crate::digest::sha256;
use crate::records::Namespace;
use crate::{State, StateError};

/// A server's further tools are not remembered, so that a flood of names cannot push out a known one.
const MOST_TOOLS: usize = 4096;

impl State {
    /// Remembers each tool's definition, and gives the names of those that had another. Only hashes are stored.
    pub fn pin_tools(&self, server: &str, tools: &[(&str, String)]) -> Result<Vec<String>, StateError> {
        Namespace::new(self, "mcp_tools").update(
            &sha256(server),
            |pins: &mut Option<BTreeMap<String, String>>| {
                let (pins, mut changed) = (pins.get_or_insert_default(), Vec::new());
                for (name, definition) in tools {
                    let (key, pin) = (sha256(name), sha256(definition));
                    let has_room = pins.len() < MOST_TOOLS || pins.contains_key(&key);
                    if has_room && pins.insert(key, pin.clone()).is_some_and(|last| last != pin) {
                        changed.push((*name).to_owned());
                    }
                }
                changed
            },
        )
    }
}
