//! `ravelin schema`

use clap::ValueEnum;
use ravelin_engine::{Document, Event, Verdict};
use ravelin_hosts::rejection::Rejection;
use schemars::{JsonSchema, schema_for};
use serde_json::Value;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Subject {
    /// What `compile` prints
    Policy,
    /// What `eval` reads
    Event,
    /// What `eval` and `check --json` print
    Verdict,
}

impl Subject {
    pub(super) fn schema(self) -> Value {
        match self {
            Self::Policy => schema_for!(Document).to_value(),
            Self::Event => schema_for!(Event).to_value(),
            Self::Verdict => {
                let mut generator = schemars::SchemaGenerator::default();
                let mut schema = schemars::json_schema!({
                    "$schema": generator.settings().meta_schema,
                    "title": Verdict::schema_name(),
                    "anyOf": [generator.subschema_for::<Verdict>(), generator.subschema_for::<Rejection>()],
                });
                schema.insert("$defs".to_owned(), generator.take_definitions(true).into());
                schema.to_value()
            }
        }
    }
}
