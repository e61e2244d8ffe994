//! What to add to a policy, or to the command line, so that a denied access is allowed.

use std::path::Path;

use super::hosts::HostRules;
use super::paths::PathRules;
use crate::model::audit::Access;
use crate::model::policy::Policy;
use crate::model::text::shell_line;

/// `has_file` says whether the policy came from a file.
pub fn hint(access: &Access, policy: &Policy, has_file: bool) -> String {
    let add = |flag: &str, key: &str, value: &str| match has_file {
        true => format!("to allow it, add {value:?} to {key}"),
        false => format!("to allow it, add {flag} {}", shell_line(&[value])),
    };
    let rules = PathRules::new(policy);
    match access {
        Access::Net { host, port } => {
            let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
            let everything = Policy { network_hosts: vec!["*".into()], ..policy.clone() };
            if HostRules::new(policy).allows(&host, *port) {
                "it is granted, but only through the proxy that HTTP_PROXY names, at an address that is allowed, and before a confidential file is read".into()
            } else if *port != 0
                && !policy.forbidden_hosts.is_empty()
                && !HostRules::new(&everything).allows(&host, *port)
            {
                "forbidden_hosts has it".into()
            } else if *port == 0 {
                add("--allow-host", "network_hosts", &host)
                    + ", with :PORT unless that is 80 or 443"
            } else {
                add("--allow-host", "network_hosts", &format!("{host}:{port}"))
            }
        }
        Access::Process { program: path } | Access::Fs { path, .. }
            if rules.is_forbidden(path.as_ref()) =>
        {
            if has_file {
                "forbidden_roots has it".into()
            } else {
                add("--allow-read", "", path)
            }
        }
        Access::Process { program } if has_file => add("", "programs", program),
        Access::Process { program } => add("--allow-read", "", &folder_of(program)),
        Access::Fs { op, path } if op.changes() => {
            match policy.read_only_roots.iter().find(|root| Path::new(path).starts_with(root)) {
                Some(root) if has_file => format!("read_only_roots has {root:?}"),
                Some(root) => {
                    add("--allow-write", "", root) + "; the host may run what is written there"
                }
                None if Path::new(path).is_file() => add("--allow-write", "writable_roots", path),
                None => add("--allow-write", "writable_roots", &folder_of(path)),
            }
        }
        Access::Fs { path, .. } => add("--allow-read", "filesystem_roots", path),
    }
}

fn folder_of(path: &str) -> String {
    Path::new(path).parent().map_or(path.into(), |folder| folder.display().to_string())
}
