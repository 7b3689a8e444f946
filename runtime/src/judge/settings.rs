//! The `[judge]` table of the settings.

use std::collections::BTreeMap;

use serde::Deserialize;

/// docs/judges.md describes each key.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct JudgeSettings {
    pub(super) backend: Backend,
    pub(super) endpoint: Option<String>,
    pub(super) model: String,
    key_variable: Option<String>,
    pub(super) temperature: Option<f64>,
    pub(super) max_bytes: usize,
    pub(super) cache_seconds: u32,
    /// Enkrypt's names for the policies that tags name, since a tag has no capitals or spaces.
    pub(super) policies: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Backend {
    Chat,
    Enkrypt,
}

impl Default for JudgeSettings {
    fn default() -> Self {
        Self {
            backend: Backend::Chat,
            endpoint: None,
            model: String::new(),
            key_variable: None,
            temperature: None,
            max_bytes: 64 << 10,
            cache_seconds: 24 * 60 * 60,
            policies: BTreeMap::new(),
        }
    }
}

impl JudgeSettings {
    /// The error leaves out the variable's name, where someone may have pasted the key itself.
    pub(super) fn key(&self) -> Result<Option<String>, &'static str> {
        let read = |name: &String| {
            let key = std::env::var(name).unwrap_or_default().trim().to_owned();
            Some(key)
                .filter(|key| !key.is_empty())
                .ok_or("the environment variable that `judge.key_variable` names is unset or empty")
        };
        self.key_variable.as_ref().map(read).transpose()
    }
}
