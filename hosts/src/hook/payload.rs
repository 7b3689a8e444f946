//! What a host writes to a hook's standard input.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ravelin_engine::{Body, limits};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::point::Point;
use crate::agents::{Host, Stage};
use crate::raw::without_lone_surrogates;

/// Each field is parsed when it is asked for, so that one that cannot be still leaves the event known.
#[derive(Default, serde::Deserialize)]
pub(super) struct Payload(HashMap<String, Box<RawValue>>);

impl Payload {
    pub(super) fn read() -> Result<Self> {
        let (mut input, mut bytes) = (io::stdin().lock(), Vec::new());
        ensure!(!input.is_terminal(), "it expects a host's JSON on standard input");
        input.by_ref().take(limits::EVENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limits::EVENT_BYTES {
            // A host that cannot finish writing takes the hook for broken, and goes ahead.
            io::copy(&mut input, &mut io::sink())?;
            bail!("the payload is over the size limit of 16 MiB");
        }
        Self::parse(bytes)
    }

    pub(super) fn parse(bytes: Vec<u8>) -> Result<Self> {
        let json = String::from_utf8(bytes).ok().context("the payload is not UTF-8 text")?;
        let json = without_lone_surrogates(json.trim_start_matches('\u{feff}').trim());
        ensure!(!json.is_empty(), "the payload is empty");
        ensure!(json.starts_with('{'), "the payload is not a JSON object");
        Ok(Self(serde_json::from_str(&json).context("the payload is not valid JSON")?))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The field, if it is a string with something in it.
    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.field(&[name]).ok().filter(|text: &String| !text.is_empty())
    }

    /// The first of these fields that is there.
    pub(super) fn field<T: DeserializeOwned>(&self, names: &[&str]) -> Result<T> {
        let found = names.iter().find_map(|&name| self.0.get_key_value(name));
        let (name, json) = found.with_context(|| format!("the payload has no `{}`", names.join("` or `")))?;
        let unquoted = |error: serde_json::Error| match error.to_string().rsplit_once(", expected") {
            // What comes before this quotes the field, and the reason goes to a model.
            Some((_, expected)) => anyhow!("expected{expected}"),
            None => error.into(),
        };
        let field = serde_json::from_str(json.get()).map_err(unquoted);
        field.with_context(|| format!("cannot read the payload's `{name}`"))
    }

    pub(super) fn session(&self) -> Option<String> {
        ["conversation_id", "session_id", "sessionId"].into_iter().find_map(|name| self.text(name))
    }

    /// Copilot gives a call no id, so there the call itself stands for one. It reports a refused call as a result too.
    pub(super) fn call_id(&self, point: Point) -> Option<String> {
        if point.host != Host::Copilot {
            return self.text("tool_use_id");
        }
        let outcome = self.field::<Self>(&["toolResult"]).ok().and_then(|result| result.text("resultType"));
        let call = self
            .call(point)
            .ok()
            .filter(|_| point.stage == Stage::Call || outcome.as_deref() == Some("success"))?;
        Some(
            Sha256::digest(serde_json::to_vec(&call).ok()?)
                .iter()
                .take(16)
                .map(|byte| format!("{byte:02x}"))
                .collect(),
        )
    }

    pub(super) fn prompt(&self) -> Result<String> {
        self.field(&["prompt"])
    }

    pub(super) fn tool(&self, point: Point) -> Result<String> {
        let name = || {
            let name: String = self.field(&["tool_name", "toolName"])?;
            ensure!(!name.trim().is_empty(), "the tool has no name");
            Ok(name)
        };
        Ok(point.host.tool(match point.name {
            "beforeShellExecution" => "Shell".to_owned(),
            "beforeReadFile" => "Read".to_owned(),
            "beforeMCPExecution" => format!("MCP:{}", name()?.trim_start_matches("MCP:")),
            // Under Claude Code's hooks, Copilot calls a patch `Edit`.
            _ if name()? == "Edit" && matches!(self.decoded(&["tool_input"]), Ok(Value::String(_))) => {
                "apply_patch".to_owned()
            }
            _ => name()?,
        }))
    }

    pub(super) fn call(&self, point: Point) -> Result<Body> {
        let only = |name: &str, value: Value| Map::from_iter([(name.to_owned(), value)]);
        let tool = self.tool(point)?;
        let args = match point.name {
            "beforeShellExecution" => only("command", self.field::<String>(&["command"])?.into()),
            "beforeReadFile" => only("file_path", self.field::<String>(&["file_path"])?.into()),
            _ => match self.decoded(&["tool_input", "toolArgs"])? {
                Value::Object(args) => args,
                Value::String(text) if text.is_empty() => Map::new(),
                patch @ Value::String(_) if tool == "apply_patch" => only("input", patch),
                _ => bail!("the tool's arguments are not a JSON object"),
            },
        };
        let first_root = || self.field::<Vec<String>>(&["workspace_roots"]).ok()?.into_iter().next();
        Ok(Body::ToolCall { tool, args, cwd: self.text("cwd").or_else(first_root) })
    }

    /// A field whose JSON some hosts put inside a string.
    pub(super) fn decoded<T: DeserializeOwned>(&self, names: &[&str]) -> Result<T> {
        let inner = self.field::<String>(names).ok().filter(|text| text.trim_start().starts_with(['{', '[']));
        match inner.and_then(|json| RawValue::from_string(without_lone_surrogates(&json)).ok()) {
            Some(json) => serde_json::from_str(json.get()).context("cannot read the JSON inside the payload"),
            None => self.field(names),
        }
    }
}
