//! The sizes past which Ravelin refuses, instead of judging part of its input.

/// Bytes in one event.
pub const EVENT_BYTES: usize = 16 << 20;
/// Bytes in an event's `id`, `agent`, `session`, `room`, `sender`, `call`, `server`, `tool`, `model`, `caller` or `run`.
pub const NAME_BYTES: usize = 4 << 10;
/// Bytes in one rule file.
pub const RULE_FILE_BYTES: usize = 4 << 20;
/// Levels of nesting in a condition, a regex, a chain of names or an event's JSON.
pub const NESTING: usize = 64;
/// Host names in one tool call that are looked up.
pub const HOST_NAMES: usize = 64;
/// Folder entries that are listed for the globs of one tool call.
pub const FOLDER_ENTRIES: usize = 100_000;
/// Bytes in a local script that is read before it runs.
pub const SCRIPT_BYTES: usize = 1 << 20;
/// Local scripts that one tool call runs, and those that it looks for in vain.
pub(crate) const SCRIPTS: usize = 256;
/// Local scripts that run each other in a chain.
pub(crate) const SCRIPT_DEPTH: usize = 16;
/// Values for which one session has one label.
pub const LABEL_VALUES: usize = 1024;
/// Tokens of one kind in one model call.
pub const TOKENS: u64 = 1_000_000_000;

/// Bytes in an event's `cwd`, `path` or `to`. The longest path on Windows takes up to 96 KiB as UTF-8.
pub(crate) const PLACE_BYTES: usize = 128 << 10;
/// Commands, paths and URLs in one tool call.
pub(crate) const CALL_ITEMS: usize = 100_000;
pub(crate) const SHELL_COMMANDS: usize = 10_000;
/// Words and operators in one script.
pub(crate) const SHELL_TOKENS: usize = 100_000;
/// What expanding a call's commands may make or read, besides [`SHELL_BYTES_PER_BYTE`] for each of its bytes.
pub(crate) const SHELL_BYTES: usize = 16 << 20;
pub(crate) const SHELL_BYTES_PER_BYTE: usize = 8;
pub(crate) const DECODING_DEPTH: usize = 3;
pub(crate) const PATTERN_BYTES: usize = 10 << 20;
/// Compatibility folding can multiply a text's size by 11.
pub(crate) const VIEW_BYTES: usize = 2 * EVENT_BYTES;

/// Why an event was stopped without being judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// The event is larger than [`EVENT_BYTES`].
    #[error("The event is over the size limit of 16 MiB")]
    EventSize,
    /// One of the event's names is longer than [`NAME_BYTES`], or a place is longer than any path.
    #[error("A name in the event is over the size limit of 4 KiB, or 128 KiB for `cwd`, `path` and `to`")]
    NameSize,
    /// The event's arguments or result nest deeper than [`NESTING`].
    #[error("The event is nested deeper than the limit of 64 levels")]
    Nesting,
    /// The text holds an encoding inside three others.
    #[error("The text is encoded deeper than the decoding limit of 3 levels")]
    DecodingDepth,
    /// Normalising the text would make it too large.
    #[error("The normalised text is over the size limit of 32 MiB")]
    NormalisedSize,
    /// Listing every match would take more work than the event's size allows.
    #[error("The text used up the matching budget for its size")]
    MatchingBudget,
    /// The tool call names too many things.
    #[error("The call is over the limit of 100,000 commands, paths and URLs")]
    CallItems,
    /// The tool call is inside more than three others.
    #[error("The call is wrapped deeper than the limit of 3 levels")]
    Wrapping,
    /// The tool call has more than [`HOST_NAMES`] to look up.
    #[error("The call is over the limit of 64 host names")]
    HostNames,
    /// The tool call's globs are in folders that hold more than [`FOLDER_ENTRIES`] in all.
    #[error("The call's globs are over the limit of 100,000 folder entries")]
    FolderEntries,
    /// The tool call runs too many local scripts to read.
    #[error("The call is over the limit of 256 local scripts, or of 16 that run each other")]
    Scripts,
    /// A count of the model call is larger than [`TOKENS`].
    #[error("The call is over the limit of 1,000,000,000 tokens")]
    Tokens,
    /// The compiled policy could not be read back.
    #[error("The compiled policy is damaged")]
    DamagedPolicy,
}
