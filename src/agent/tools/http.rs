//! The built-in HTTP tools. They connect to the very addresses that were judged.

use std::io::Read;
use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::{MOST_BYTES, deny};
use crate::model::audit::Access;
use crate::model::policy::Policy;
use crate::sandbox::audit::AuditLog;
use crate::sandbox::hosts::{Denied, HostRules};

#[derive(Debug)]
struct Judged(Vec<SocketAddr>);

impl Resolver for Judged {
    fn resolve(
        &self,
        _: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        // The list has room for no more.
        self.0.iter().take(16).for_each(|address| addresses.push(*address));
        Ok(addresses)
    }
}

/// A redirect is not followed but reported, so that its target is judged like any other URL.
pub fn request(
    policy: &Policy,
    url: &str,
    body: Option<&str>,
    deadline: Instant,
    audit: &AuditLog,
) -> Result<String> {
    let url: Uri = url.parse().context("that is no URL")?;
    let (host, port) = match (url.scheme_str(), url.host()) {
        (Some("http"), Some(host)) => (host, url.port_u16().unwrap_or(80)),
        (Some("https"), Some(host)) => (host, url.port_u16().unwrap_or(443)),
        _ => bail!("only http and https URLs can be fetched"),
    };
    let access = Access::Net { host: host.trim_matches(['[', ']']).to_owned(), port };
    let addresses = match HostRules::new(policy).resolve(host, port) {
        Ok(addresses) => addresses,
        Err(unresolved @ Denied::Unresolved(_)) => return Err(unresolved.into()),
        Err(_) => return Err(deny(audit, access)),
    };
    audit.allowed(access);
    let left = deadline.saturating_duration_since(Instant::now());
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(left));
    let agent = ureq::Agent::with_parts(config.build(), DefaultConnector::new(), Judged(addresses));
    let (head, content) = match body {
        Some(text) => agent.post(&url).send(text),
        None => agent.get(&url).call(),
    }?
    .into_parts();
    if let Some(target) = head.headers.get("location").filter(|_| head.status.is_redirection()) {
        bail!(
            "HTTP {}: it has moved to {}",
            head.status,
            String::from_utf8_lossy(target.as_bytes())
        );
    }
    let mut bytes = Vec::new();
    content.into_reader().take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "the answer is larger than 1 MiB");
    let text = String::from_utf8_lossy(&bytes);
    ensure!(head.status.is_success(), "HTTP {}: {text}", head.status);
    Ok(text.into_owned())
}
