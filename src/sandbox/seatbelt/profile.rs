//! A policy as a deny-by-default Seatbelt profile. Pure: the caller resolves the paths.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::model::confinement::Confinement;
use crate::model::policy::Policy;
use crate::sandbox::paths::PathRules;

const BASE: &str = include_str!("base.sb");
const EVERY_HOST: &str = r#"(allow network-outbound (remote tcp "*:*"))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow file-read* (literal "/private/etc/hosts") (subpath "/private/etc/ssl"))
"#;

/// Seatbelt judges real paths, so none of these has a symlink on its way.
pub struct Places {
    /// With the runtime roots and the scratch.
    pub rules: PathRules,
    pub executables: Vec<PathBuf>,
    pub program_folders: Vec<PathBuf>,
    /// The symlinks by which the policy names the others.
    pub links: Vec<PathBuf>,
}

pub struct Profile {
    pub text: String,
    /// Paths travel as parameters, so no character in one can become profile syntax.
    pub parameters: Vec<PathBuf>,
}

pub fn profile(confinement: &Confinement, places: &Places) -> Result<Profile> {
    refuse_unenforceable(confinement)?;
    let Places { rules, executables, program_folders, links } = places;
    let mut profile = Profile { text: BASE.to_owned(), parameters: Vec::new() };
    profile.text += &network_rules(&confinement.policy)?;

    let granted =
        rules.readable.iter().chain(&rules.writable).chain(&rules.write_only).chain(executables);
    let mut on_the_way = parents(granted.chain(links));
    on_the_way.extend(links.iter().map(PathBuf::as_path));
    on_the_way.retain(|path| !rules.is_forbidden(path));
    profile.rule("allow file-read-metadata", "literal", on_the_way);
    profile.rule("allow file-read* file-map-executable", "subpath", &rules.readable);
    profile.rule("allow file-read* file-map-executable file-write*", "subpath", &rules.writable);
    profile.rule("allow file-read* file-map-executable process-exec", "literal", executables);
    profile.rule("allow file-write*", "subpath", &rules.write_only);
    profile.rule("allow file-read*", "subpath", &rules.read_only);
    profile.rule("allow process-exec", "subpath", program_folders);

    // The last rule that matches wins.
    profile.rule("deny file-write*", "literal", executables);
    profile.rule("deny file-write*", "subpath", &rules.read_only);
    let everything = "deny file-read* file-map-executable file-write* process-exec";
    profile.rule(everything, "subpath", &rules.forbidden);
    // Rules hold by path, so renaming a folder would carry what it holds out from under them.
    let mut fixed = parents(rules.forbidden.iter().chain(&rules.read_only).chain(executables));
    fixed.retain(|path| rules.may_write(path));
    profile.rule("deny file-write-unlink", "literal", fixed);
    Ok(profile)
}

impl Profile {
    /// What `sandbox-exec` takes before the command.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut arguments = vec!["-p".into(), self.text.clone().into()];
        for (index, path) in self.parameters.iter().enumerate() {
            let mut definition = OsString::from(format!("-DP{index}="));
            definition.push(path);
            arguments.push(definition);
        }
        arguments.push("--".into());
        arguments
    }

    /// A rule for each path. One rule for all would, with no path, match everything.
    fn rule(&mut self, action: &str, filter: &str, paths: impl IntoIterator<Item: AsRef<Path>>) {
        for path in paths {
            let known = self.parameters.iter().position(|known| known == path.as_ref());
            let index = known.unwrap_or_else(|| {
                self.parameters.push(path.as_ref().to_owned());
                self.parameters.len() - 1
            });
            self.text += &format!("({action} ({filter} (param \"P{index}\")))\n");
        }
    }
}

fn parents<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<&'a Path> {
    paths.flat_map(|path| path.ancestors().skip(1)).collect()
}

fn refuse_unenforceable(confinement: &Confinement) -> Result<()> {
    const NO_LIMITS: &str =
        "it has no limits, and no way to find and end every process of a command";
    let policy = &confinement.policy;
    let online = !policy.network_hosts.is_empty();
    let asked = [
        ("time_limit_ms", policy.time_limit_ms.is_some(), NO_LIMITS),
        ("memory_limit_mb", policy.memory_limit_mb.is_some(), NO_LIMITS),
        ("process_limit", policy.process_limit.is_some(), NO_LIMITS),
        ("output_limit_kb", policy.output_limit_kb.is_some(), NO_LIMITS),
        (
            "developer",
            confinement.developer,
            "it has no private /tmp or home; pass a --policy without this key",
        ),
        ("publish", !confinement.publish.is_empty(), "it has no network of its own"),
        ("socket_roots", !confinement.socket_roots.is_empty(), "its profile allows no Unix socket"),
        ("pins", !confinement.pins.is_empty(), "a file could be swapped between check and launch"),
        (
            "confidential",
            online && !policy.confidential.is_empty(),
            "it can't close the network after a read",
        ),
        (
            "forbidden_hosts",
            online && !policy.forbidden_hosts.is_empty(),
            "it can't tell hosts apart",
        ),
    ];
    match asked.iter().find(|(_, is_asked, _)| *is_asked) {
        Some((key, _, reason)) => bail!("{key}: Seatbelt can't enforce this: {reason}; use Linux"),
        None => Ok(()),
    }
}

/// The only hosts that a profile can name are `*` and `localhost`.
fn network_rules(policy: &Policy) -> Result<String> {
    if policy.network_hosts.iter().any(|pattern| pattern == "*") {
        return Ok(EVERY_HOST.to_owned());
    }
    let mut rules = String::new();
    for pattern in &policy.network_hosts {
        let (host, ports) =
            match pattern.rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) {
                Some((host, Ok(port))) => (host, vec![port]),
                _ => (pattern.as_str(), vec![80, 443]),
            };
        ensure!(
            host.strip_suffix('.').unwrap_or(host).eq_ignore_ascii_case("localhost"),
            "network_hosts: Seatbelt can't enforce {pattern}: it knows only `localhost:PORT` \
             (127.0.0.1 and ::1 together) and `*`"
        );
        for port in ports {
            rules += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
        }
    }
    Ok(rules)
}
