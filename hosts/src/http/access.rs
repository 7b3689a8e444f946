//! Who may ask: the token, and the headers that tell of a web page on another site.

use std::net::IpAddr;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use hyper::header::{HOST, HeaderValue, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::reply::Refusal;

const TOKEN_VARIABLE: &str = "RAVELIN_TOKEN";
/// A proxy's clients need the first two for the server behind it.
const TOKEN_HEADERS: [&str; 3] = ["authorization", "x-api-key", "x-ravelin-token"];

pub(crate) struct Access {
    /// Hashed, so that comparing takes the same time whatever its length.
    token: Option<[u8; 32]>,
    is_loopback: bool,
    names: Vec<String>,
}

impl Access {
    pub(crate) fn new(address: IpAddr, token_file: Option<&Path>, mut names: Vec<String>) -> Result<Self> {
        let (token, is_loopback) = (read_token(token_file)?, address.to_canonical().is_loopback());
        ensure!(
            is_loopback || token.is_some(),
            "{address} is not a loopback address, so it needs a token; set {TOKEN_VARIABLE}, or give --token-file"
        );
        names.push("localhost".to_owned());
        Ok(Self { token: token.map(|token| Sha256::digest(token).into()), is_loopback, names })
    }

    /// A page on another site names itself in `Origin` or, once its name points here, in `Host`.
    pub(crate) fn check_site(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let refuse = |error| Err(Refusal::new(StatusCode::FORBIDDEN, error));
        let mut hosts = headers.get_all(HOST).iter();
        let Some(host) = hosts.next().filter(|host| hosts.next().is_none() && self.is_own(host)) else {
            return refuse("the Host header does not name this server; --allow-host adds a name");
        };
        let is_same_site = |origin: &HeaderValue| {
            let origin = origin.as_bytes();
            let site = origin.strip_prefix(b"http://").or_else(|| origin.strip_prefix(b"https://"));
            site.is_some_and(|site| site.eq_ignore_ascii_case(host.as_bytes()))
        };
        if headers.get_all(ORIGIN).iter().all(is_same_site) {
            Ok(())
        } else {
            refuse("the Origin header names another site")
        }
    }

    fn is_own(&self, host: &HeaderValue) -> bool {
        let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
        let host = authority.host();
        self.names.iter().any(|name| name.eq_ignore_ascii_case(host))
            // Behind address translation the server cannot know its address, and no site can own one.
            || (host.trim_matches(['[', ']']).parse::<IpAddr>())
                .is_ok_and(|address| !self.is_loopback || address.to_canonical().is_loopback())
    }

    /// Takes the token out of the headers, so that a proxy cannot hand it on.
    pub(crate) fn take_token(&self, headers: &mut HeaderMap) -> Result<(), Refusal> {
        let holds_token = |name: &&str| {
            let offered = headers.get(*name).map(HeaderValue::as_bytes).unwrap_or_default();
            let offered = match offered.split_at_checked("Bearer ".len()) {
                Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => token.trim_ascii(),
                _ if *name == TOKEN_HEADERS[0] => return false,
                _ => offered,
            };
            self.token.is_some_and(|token| Sha256::digest(offered)[..].ct_eq(&token).into())
        };
        let holders = Vec::from_iter(TOKEN_HEADERS.into_iter().filter(holds_token));
        for name in holders.iter().chain(TOKEN_HEADERS.last()) {
            headers.remove(*name);
        }
        if self.token.is_none() || !holders.is_empty() {
            return Ok(());
        }
        let error = "the token is missing or wrong; send it as `Authorization: Bearer`, `x-api-key` or `x-ravelin-token`";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, error))
    }
}

fn read_token(file: Option<&Path>) -> Result<Option<String>> {
    let text = match (file, env::var_os(TOKEN_VARIABLE).filter(|token| !token.is_empty())) {
        (Some(file), _) => {
            fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?
        }
        (None, Some(token)) => token.to_string_lossy().into_owned(),
        (None, None) => return Ok(None),
    };
    let token = text.trim_start_matches('\u{feff}').trim();
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "the token must be one word of printable ASCII"
    );
    Ok(Some(token.to_owned()))
}

/// Reads `--allow-host`. A port makes no difference, since a proxy may change it.
pub fn host_name(text: &str) -> Result<String> {
    let authority = text.parse::<Authority>().ok().filter(|_| !text.contains(['*', ',']));
    Ok(authority.context("write one host name, such as ravelin.internal")?.host().to_owned())
}
