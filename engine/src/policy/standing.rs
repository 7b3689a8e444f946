//! Whether a policy judges alone, for an organisation, or under an organisation's policy.

use crate::{Context, Policy};

#[derive(Default)]
pub(crate) enum Standing {
    #[default]
    Alone,
    Organisation,
    /// With the profile that the organisation's policy is held to, if it does not choose one itself.
    Under(Box<Policy>, Option<String>),
}

impl Policy {
    /// Makes it an organisation's policy. A context's profile, mode and token limit can then only add to it.
    pub fn for_organisation(self) -> Self {
        Self { standing: Standing::Organisation, ..self }
    }

    /// Puts it under an organisation's policy, which judges each event too, by `profile` if one is given.
    pub fn under(self, organisation: Self, profile: Option<&str>) -> Self {
        Self {
            standing: Standing::Under(organisation.for_organisation().into(), profile.map(String::from)),
            ..self
        }
    }

    /// The organisation's policy, which may be this one.
    pub fn organisation(&self) -> Option<&Self> {
        matches!(self.standing, Standing::Organisation).then_some(self).or(self.above())
    }

    /// The organisation's policy, if that is another.
    pub(crate) fn above(&self) -> Option<&Self> {
        if let Standing::Under(organisation, _) = &self.standing { Some(organisation) } else { None }
    }

    pub(crate) fn profile_above(&self) -> Option<&str> {
        if let Standing::Under(_, profile) = &self.standing { profile.as_deref() } else { None }
    }

    /// The context without the choices that a user can make.
    pub(crate) fn context_above(&self, context: &Context) -> Context {
        Context {
            profile: self.profile_above().map(String::from),
            mode: None,
            max_tokens: None,
            ..context.clone()
        }
    }

    /// Whether there is anything to judge besides what the organisation's policy does.
    pub(crate) fn has_local_layer(&self, context: &Context) -> bool {
        let is_adjusted = context.profile.is_some() || context.mode.is_some() || context.max_tokens.is_some();
        is_adjusted || !matches!(self.standing, Standing::Organisation)
    }
}
