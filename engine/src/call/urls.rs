//! URLs, read as clients read them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::rc::Rc;

use url::Host;

use super::shell::Word;
use super::{Finder, Location, Reader, Request};
use crate::policy::binding::Meaning;
use crate::policy::item::Via;

pub(crate) struct Url {
    pub location: Location,
    pub command: Option<usize>,
    pub via: Via,
    /// Empty for a bare host.
    pub scheme: String,
    /// `None` if there is none, or it cannot be read.
    pub host: Option<String>,
    pub address: Option<IpAddr>,
    pub port: Option<u16>,
    pub path: String,
    pub query: Option<String>,
    pub request: Rc<Request>,
}

impl Url {
    pub(super) fn is_web(&self) -> bool {
        matches!(self.scheme.as_str(), "http" | "https" | "ftp")
    }

    pub(super) fn is_local(&self) -> bool {
        self.scheme == "file"
            || self.address.map_or(self.host.as_deref() == Some("localhost"), |it| it.is_loopback())
    }
}

impl Reader<'_> {
    pub(super) fn add_url(&mut self, finder: &Finder, meaning: Meaning, written: &str) {
        let via = match (meaning, finder.via) {
            (Meaning::Link, _) => Via::Text,
            (Meaning::Host, Via::Fetch) => Via::Host,
            (_, via) => via,
        };
        let text = completed(written.trim(), meaning == Meaning::Host);
        // Browsers end the host at a backslash. curl and most libraries take it for part of a user name.
        let other = text
            .contains('\\')
            .then(|| text.replace('\\', "%5C"))
            .and_then(|text| url::Url::parse(&text).ok());
        for parsed in std::iter::once(url::Url::parse(&text).ok()).chain(other.map(Some)) {
            let host = parsed.as_ref().and_then(host);
            let scheme = parsed.as_ref().map_or(text.split(':').next().unwrap_or_default(), url::Url::scheme);
            if let Some(file) = parsed.as_ref().filter(|url| url.scheme() == "file" && via != Via::Text) {
                self.add_path(finder, Meaning::Read, &Word::default(), &Word::known(file_path(file)), false);
            }
            self.call.urls.push(Url {
                location: finder.location.clone(),
                command: finder.command,
                via,
                scheme: if scheme == BARE_HOST { String::new() } else { scheme.to_lowercase() },
                address: host.as_ref().and_then(|host| host.parse().ok()),
                host,
                port: parsed.as_ref().and_then(url::Url::port_or_known_default),
                path: parsed.as_ref().map(|url| decoded(url.path())).unwrap_or_default(),
                query: parsed.as_ref().and_then(url::Url::query).map(decoded),
                request: finder.request.clone().unwrap_or_default(),
            });
        }
    }
}

const BARE_HOST: &str = "host";

/// Adds the scheme that a client would assume, and drops an IPv6 zone, which clients accept and the standard does not.
fn completed(text: &str, is_host: bool) -> String {
    let text = without_unknown_port(text.replace(['\t', '\n', '\r'], ""));
    let (scheme, rest) = text.split_once(':').unwrap_or_default();
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let first = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let is_web = ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web));
    let is_authority = is_host
        || first.contains('@')
        || (!first.is_empty() && first.bytes().all(|byte| byte.is_ascii_digit()));
    let assumed = if is_host { BARE_HOST } else { "http" };
    let mut text = match text.parse::<Ipv6Addr>() {
        Ok(address) => format!("{assumed}://[{address}]"),
        _ if is_scheme && (is_web || rest.starts_with("//") || !is_authority) => text,
        _ => format!("{assumed}://{}", text.trim_start_matches('/')),
    };
    if let Some((open, close)) = text.find('[').zip(text.find(']'))
        && let Some(zone) = text.get(open..close).and_then(|inside| inside.find('%'))
    {
        text.replace_range(open + zone..close, "");
    }
    text
}

/// The host of `localhost:${PORT}` is known all the same. Its port reads 0.
fn without_unknown_port(mut text: String) -> String {
    let start = text.find("://").map_or(0, |scheme| scheme + "://".len());
    let authority = text[start..].split(['/', '?', '#']).next().unwrap_or_default();
    if let Some((host, name)) = authority.strip_suffix('}').and_then(|rest| rest.rsplit_once(":${"))
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        text.replace_range(start + host.len()..start + authority.len(), ":0");
    }
    text
}

/// In lower case, with an address in its usual spelling.
fn host(url: &url::Url) -> Option<String> {
    let written = url.host_str().filter(|host| !host.is_empty())?;
    // The standard leaves the hosts of other schemes unread, but their clients read numbers in them too.
    Some(match Host::parse(written.trim_end_matches('.')) {
        Ok(Host::Ipv6(address)) => address.to_string(),
        Ok(host) => host.to_string(),
        Err(_) => written.to_lowercase(),
    })
}

pub(super) fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub(super) fn file_path(url: &url::Url) -> String {
    decoded(url.path())
}

/// The IPv4 address that an IPv6 one stands for or tunnels to.
pub(crate) fn embedded(address: IpAddr) -> Option<IpAddr> {
    let IpAddr::V6(address) = address else { return None };
    let joined = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into();
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => None,
        // Compatible, mapped and translated addresses, NAT64, and ISATAP.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, .., high, low]
        | [.., 0 | 0x200, 0x5efe, high, low] => Some(joined(high, low)),
        // 6to4 and Teredo.
        [0x2002, high, low, ..] => Some(joined(high, low)),
        [0x2001, 0, .., high, low] => Some(joined(!high, !low)),
        _ => None,
    }
}
