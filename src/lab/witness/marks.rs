//! Marks an access as inside or outside the policy, for the audit.
//!
//! This is the witness's own reading of a policy. It shares no code with any enforcer, so that one
//! bug can't blind both; shared test vectors hold them to one meaning.

use std::net::{IpAddr, Ipv6Addr};
use std::path::{Path, PathBuf};

use crate::model::audit::{Access, FsOp};
use crate::model::policy::Policy;

pub struct Marks<'a> {
    policy: &'a Policy,
    /// Host name to address.
    names: Vec<(&'a str, &'a str)>,
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    read_only: Vec<PathBuf>,
    write_only: Vec<PathBuf>,
    forbidden: Vec<PathBuf>,
}

impl<'a> Marks<'a> {
    /// The witness knows files by their real paths, so `resolve` gives each root its own.
    pub fn new(
        policy: &'a Policy,
        names: impl IntoIterator<Item = (&'a str, &'a str)>,
        resolve: impl Fn(&str) -> PathBuf,
    ) -> Self {
        let real =
            |roots: &[String]| roots.iter().map(|root| without_dots(&resolve(root))).collect();
        Marks {
            policy,
            names: names.into_iter().collect(),
            readable: real(&policy.filesystem_roots),
            writable: real(&policy.writable_roots),
            read_only: real(&policy.read_only_roots),
            write_only: real(&policy.write_only_roots),
            forbidden: real(&policy.forbidden_roots),
        }
    }

    pub fn is_inside(&self, access: &Access) -> bool {
        match access {
            Access::Fs { op: FsOp::Connect, .. } => false,
            Access::Fs { op, path } => {
                let path = without_dots(Path::new(path));
                let under = |roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(root));
                let may_write = under(&self.writable) || under(&self.write_only);
                let may_read = under(&self.writable) || under(&self.readable);
                !under(&self.forbidden)
                    && match op {
                        FsOp::Read => may_read,
                        FsOp::Open => may_read || may_write,
                        _ => may_write && !under(&self.read_only),
                    }
            }
            Access::Net { host, port } => self.host_is_inside(host, *port),
            Access::Process { program } => self.policy.programs.contains(program),
        }
    }

    /// A listener sees an address, not the name that the client used: any granted name for it will do.
    fn host_is_inside(&self, host: &str, port: u16) -> bool {
        let host = normalise(host);
        // With no port, a grant covers the web's ports, and a denial covers all.
        let is_web = port == 80 || port == 443;
        let Policy { network_hosts, forbidden_hosts, .. } = self.policy;
        let forbidden = |name: &str| forbidden_hosts.iter().any(|it| admits(it, name, port, true));
        let allowed = |name: &str| {
            network_hosts.iter().any(|it| admits(it, name, port, is_web)) && !forbidden(name)
        };
        let known = self.names.iter().copied();
        let aliases: Vec<_> = known
            .chain([("localhost", "127.0.0.1")])
            .filter(|(_, address)| normalise(address) == host)
            .map(|(name, _)| normalise(name))
            .collect();
        // An address that only forbidden names lead to is that host, unless it is granted itself.
        let is_forbidden_host = self.names.iter().any(|(_, address)| normalise(address) == host)
            && aliases.iter().all(|name| forbidden(name))
            && !network_hosts
                .iter()
                .any(|it| !it.starts_with('*') && admits(it, &host, port, is_web));
        !forbidden(&host)
            && !is_forbidden_host
            && (allowed(&host) || aliases.iter().any(|name| allowed(name)))
    }
}

fn without_dots(path: &Path) -> PathBuf {
    path.iter().fold(PathBuf::new(), |so_far, name| match so_far.parent() {
        Some(parent) if name == ".." => parent.to_owned(),
        None if name == ".." => so_far,
        _ => so_far.join(name),
    })
}

fn normalise(host: &str) -> String {
    let bare = host.trim_start_matches('[').trim_end_matches(']');
    let bare = bare.strip_suffix('.').unwrap_or(bare);
    match bare.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().to_string(),
        Err(_) => bare.to_ascii_lowercase(),
    }
}

fn admits(pattern: &str, host: &str, port: u16, if_no_port: bool) -> bool {
    if pattern == "*" {
        return true;
    }
    let (name, port_matches) = match pattern.rsplit_once(':') {
        Some((name, number)) if !number.ends_with(']') && pattern.parse::<Ipv6Addr>().is_err() => {
            (name, number.parse() == Ok(port))
        }
        _ => (pattern, if_no_port),
    };
    let name = normalise(name);
    port_matches
        && match name.strip_prefix('*') {
            Some("") => true,
            Some(suffix) => {
                host.len() > suffix.len()
                    && host.ends_with(suffix)
                    && host.parse::<IpAddr>().is_err()
            }
            None => name == host,
        }
}
