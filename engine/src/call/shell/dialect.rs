//! The languages of shells.

use crate::policy::binding::Meaning;

#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::call) enum Dialect {
    #[default]
    Bash,
    Powershell,
    Cmd,
}

impl Dialect {
    pub(in crate::call) fn of(meaning: Meaning) -> Option<Self> {
        [Self::Bash, Self::Powershell, Self::Cmd]
            .into_iter()
            .find(|&dialect| Meaning::from(dialect) == meaning)
    }

    pub(super) fn of_file(name: &str) -> Option<Self> {
        match name.rsplit_once('.')?.1.to_lowercase().as_str() {
            "sh" | "bash" => Some(Self::Bash),
            "ps1" | "psm1" => Some(Self::Powershell),
            "bat" | "cmd" => Some(Self::Cmd),
            _ => None,
        }
    }
}

impl From<Dialect> for Meaning {
    fn from(dialect: Dialect) -> Self {
        match dialect {
            Dialect::Bash => Self::Command,
            Dialect::Powershell => Self::Powershell,
            Dialect::Cmd => Self::Cmd,
        }
    }
}
