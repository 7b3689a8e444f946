//! The config of ClawPatrol, an OpenClaw plugin, as a policy.

mod config;
mod detectors;
mod guardrails;
mod services;

use std::collections::BTreeMap;

use anyhow::Result;

use self::config::Table;
use super::pack::Pack;

struct Importer<'p> {
    pack: &'p mut Pack,
    /// The name of each rule for hooks, by its body, so that hooks share them.
    hook_rules: BTreeMap<String, String>,
    /// The tag of each policy that is kept at Enkrypt, by its name there.
    policies: BTreeMap<String, String>,
    /// Whether some rule is silent without a judge, and whether one refuses to run.
    wants_judge: bool,
    needs_judge: bool,
}

pub(super) fn import(text: &str, pack: &mut Pack) -> Result<()> {
    let mut config = config::read(text)?;
    pack.declare("import std\n");
    let (hook_rules, policies, wants_judge, needs_judge) = Default::default();
    let mut importer = Importer { pack, hook_rules, policies, wants_judge, needs_judge };
    importer.guardrails(config.table("guardrails")?)?;
    importer.file_scanning(config.table("fileScanning")?)?;
    importer.skill_scanning(config.table("skillScanning")?)?;
    importer.telemetry(config.table("telemetry")?)?;
    importer.judge(config.has("apiKey"));
    importer.close(&config);
    Ok(())
}

impl Importer<'_> {
    fn leave_out(&mut self, place: &str, why: &str) {
        self.pack.note(place, format!("left out: {why}"));
        self.pack.left_out += 1;
    }

    /// Reports the keys that were not read.
    fn close(&mut self, table: &Table) {
        for key in table.keys() {
            self.leave_out(&table.place(&key), "it has no counterpart");
        }
    }

    /// Declares a rule with a name like `wish`, and gives that name.
    fn rule(&mut self, wish: &str, body: &str) -> String {
        let name = self.pack.name(wish);
        self.pack.declare(&format!("\nrule {name} {body}\n"));
        self.pack.rules += 1;
        name
    }
}
