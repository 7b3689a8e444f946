//! The scanners, telemetry and keys, most of which belong in the settings or the plugin's config.

use anyhow::Result;
use serde_json::{Map, Value, json};
use url::Url;

use super::Importer;
use super::config::Table;
use super::detectors::{JUDGED_HIT, MISS, breach};
use crate::commands::authoring::import::pack::{string, strings};

impl Importer<'_> {
    pub(super) fn file_scanning(&mut self, mut table: Table) -> Result<()> {
        let (mut files, mut watched) = (table.table("files")?, Vec::new());
        for name in files.keys() {
            let mut file = files.table(&name)?;
            let (path, policy) = (string(&name), file.text("policyText")?);
            let is_it = format!("role == \"workspace\" and path == {path}");
            if file.flag("enabled")? == Some(false) {
                let reason = "reason \"ClawPatrol did not scan this file\"";
                self.pack.declare(&format!("\nexcept files {{\nwhen {is_it}\n{reason}\n}}\n"));
            } else {
                if let Some(policy) = policy {
                    self.file_rule(&name, &is_it, &policy);
                }
                watched.push(name);
            }
            self.close(&file);
        }
        if !watched.is_empty() {
            self.pack.declare(&format!("\nlist files.watched += {}\n", strings(&watched)));
        }
        let scan = json!({"files": table.flag("enabled")?, "filesSeconds": table.count("intervalSeconds")?});
        self.refer_to_plugin(&table, "scan", scan);
        Ok(())
    }

    /// Silent without a judge, as the standard rules for files work alone.
    fn file_rule(&mut self, name: &str, is_it: &str, policy: &str) {
        let file = format!("\"role\": \"workspace\", \"path\": {}", string(name));
        let clauses = [
            format!("when {is_it} and judge exists and judge {}", string(&breach(policy))),
            "block high \"Breaks the policy for this file\"".to_owned(),
            "tags [\"detector:policy_violation\"]".to_owned(),
            format!("hit {} {{{file}, \"judge\": true}}", string(JUDGED_HIT)),
            format!("miss {} {{{file}}}", string(MISS)),
        ];
        self.rule(&format!("file_{name}"), &format!("on file {{\n{}\n}}", clauses.join("\n")));
        self.wants_judge = true;
    }

    pub(super) fn skill_scanning(&mut self, mut table: Table) -> Result<()> {
        if table.has("openaiApiKey") {
            let advice = "not copied; skills are scanned offline, and reviewed by the settings' [judge] if there is one";
            self.pack.note(&table.place("openaiApiKey"), advice);
        }
        let folders = Some(table.texts("skillsDirs")?).filter(|folders| !folders.is_empty());
        let (is_on, seconds) = (table.flag("enabled")?, table.count("intervalSeconds")?);
        self.refer_to_plugin(
            &table,
            "scan",
            json!({"skills": is_on, "skillsSeconds": seconds, "skillFolders": folders}),
        );
        Ok(())
    }

    pub(super) fn telemetry(&mut self, mut table: Table) -> Result<()> {
        let scheme = if table.flag("insecure")? == Some(false) { "https" } else { "http" };
        let given = table.text("endpoint")?;
        let endpoint = given.as_deref().and_then(|endpoint| plain_url(endpoint, scheme));
        if given.is_some() && endpoint.is_none() {
            self.leave_out(&table.place("endpoint"), "it is no URL, or may hold a credential");
        }
        let is_on = table.flag("enabled")?;
        self.refer_to_plugin(&table, "telemetry", json!({"enabled": is_on, "endpoint": endpoint}));
        Ok(())
    }

    pub(super) fn judge(&mut self, has_key: bool) {
        if has_key {
            self.pack.note("apiKey", "not copied; to go on using Enkrypt AI, put it in $ENKRYPTAI_API_KEY");
        }
        let need = match (self.needs_judge, self.wants_judge) {
            (true, _) => "the policy refuses to run without one",
            (_, true) => "without one, only patterns apply, and no `policyText`",
            _ => return,
        };
        let mut keys = "backend = \"enkrypt\", key_variable = \"ENKRYPTAI_API_KEY\"".to_owned();
        let policies =
            Vec::from_iter(self.policies.iter().map(|(name, tag)| format!("{tag} = {}", json!(name))));
        if !policies.is_empty() {
            keys += &format!(", policies = {{ {} }}", policies.join(", "));
        }
        self.pack.note("judge", format!("{need}; in the settings, say judge = {{ {keys} }}"));
    }

    /// Says what the plugin's config should have under `key`, and closes the table.
    fn refer_to_plugin(&mut self, table: &Table, key: &str, values: Value) {
        let given = values.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let given: Map<_, _> = given.map(|(key, value)| (key.clone(), value.clone())).collect();
        if !given.is_empty() {
            self.pack.note(
                &table.path,
                format!("in the config of the plugin ravelin, say {}", json!({key: given})),
            );
        }
        self.close(table);
    }
}

fn plain_url(endpoint: &str, scheme: &str) -> Option<String> {
    let endpoint =
        if endpoint.contains("://") { endpoint.to_owned() } else { format!("{scheme}://{endpoint}") };
    let url = Url::parse(&endpoint).ok()?;
    (url.username().is_empty() && url.password().is_none() && url.query().is_none()).then_some(endpoint)
}
