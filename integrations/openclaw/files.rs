//! The OpenClaw plugin's files. They are a crate so that a packaged `ravelin` can carry them.

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!($name))),*]
    };
}

/// Each path in the plugin's folder, and its text.
pub const FILES: &[(&str, &str)] = embed![
    "openclaw.plugin.json",
    "package.json",
    "skills/ravelin/SKILL.md",
    "src/bridge.ts",
    "src/calls.ts",
    "src/chats.ts",
    "src/config.ts",
    "src/engine.ts",
    "src/index.ts",
    "src/messages.ts",
    "src/meter.ts",
    "src/plugin.ts",
    "src/recent.ts",
    "src/results.ts",
    "src/scanners.ts",
    "src/sessions.ts",
    "src/turns.ts",
];
