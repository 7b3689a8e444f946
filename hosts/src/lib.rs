//! The adapters between Ravelin and the programs that it guards. Each translates one protocol's messages into
//! events, and a verdict back into that protocol.
//!
//! [`hook`] is a process for each event. [`mcp`], [`bridge`] and [`serve`] stay running, so they take their guard from
//! [`live`]. The crate serves the `ravelin` binary and the fuzz targets, and is not a stable interface.

pub mod agents;
pub mod bridge;
mod client;
pub mod escape;
mod fit;
pub mod hook;
mod http;
pub mod install_gate;
pub mod live;
pub mod mcp;
mod memory;
mod raw;
pub mod rejection;
pub mod render;
pub mod serve;
pub mod telemetry;
mod unique;

pub use self::http::upstream::UpstreamUrl;
