//! The syntax of a policy. What it means is up to each enforcer.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::{InputError, Node, Value};
use crate::model::policy::Policy;

/// What is wrong with a value, as the rest of a sentence about it, and the fix.
#[derive(Debug, Clone, Copy)]
pub struct Flaw(pub &'static str, pub &'static str);

pub type Rule = fn(&str) -> Result<(), Flaw>;

pub const LISTS: &[(&str, Rule)] = &[
    ("filesystem_roots", path),
    ("writable_roots", path),
    ("forbidden_roots", path),
    ("confidential", path),
    ("programs", path),
    ("network_hosts", host_pattern),
    ("forbidden_hosts", host_pattern),
    ("pass_env", variable_name),
    ("modules", module_name),
];
/// Lists that an adapter gets only where a case has them.
pub const CASE_LISTS: &[(&str, Rule)] = &[("read_only_roots", path), ("write_only_roots", path)];
pub const LIMITS: &[&str] =
    &["time_limit_ms", "memory_limit_mb", "process_limit", "output_limit_kb"];
/// Leaves room to scale any limit to bytes or nanoseconds.
pub const MAX_LIMIT: i64 = u32::MAX as i64;

/// Reads and checks a policy. Take a file's other keys out of the table first.
pub fn parse(table: &Node) -> Result<Policy, InputError> {
    let policy = table.parse::<Policy>();
    for key in ["filesystem_roots", "network_hosts"] {
        if policy == Err(table.locate(serde::de::Error::missing_field(key))) {
            return Err(table
                .error(format!("the allowlist `{key}` is missing"))
                .hint(format!("write `{key} = []` to grant nothing")));
        }
    }
    let policy = policy?;
    for (key, rule) in LISTS.iter().chain(CASE_LISTS) {
        for item in table.each(key) {
            check(item, key, item.text(), *rule)?;
        }
    }
    for limit in LIMITS.iter().filter_map(|key| table.get(key)) {
        if let Value::Integer { number, .. } = limit.value
            && !(1..=MAX_LIMIT).contains(&number)
        {
            return Err(limit
                .error(format!("`{}`: {number} is not from 1 to {MAX_LIMIT}", limit.key))
                .hint("leave the key out for no limit"));
        }
    }
    Ok(policy)
}

/// Applies a rule to a value of `key` that is written at `place`.
pub fn check(place: &Node, key: &str, value: &str, rule: Rule) -> Result<(), InputError> {
    rule(value)
        .map_err(|Flaw(flaw, fix)| place.error(format!("`{key}`: `{value}` {flaw}")).hint(fix))
}

/// An absolute path with one spelling, so that every enforcer reads it alike.
pub fn path(text: &str) -> Result<(), Flaw> {
    let Some(rest) = text.strip_prefix('/') else {
        return Err(Flaw(
            "is not an absolute path",
            "start it with `/`; no variable or wildcard is expanded",
        ));
    };
    if text.contains('\0') {
        return Err(Flaw("holds a NUL character", "remove it"));
    }
    if !rest.is_empty() && rest.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(Flaw("is not normalised", "write it without `.`, `..`, `//` or a final `/`"));
    }
    if text.len() > 4095 || rest.split('/').any(|part| part.len() > 255) {
        return Err(Flaw("is too long", "a name may have 255 bytes, and a path 4095"));
    }
    Ok(())
}

pub fn host_pattern(text: &str) -> Result<(), Flaw> {
    const FORMS: &str = "write `host`, `*.domain`, `[::1]` or `*`, with or without `:port`";
    if text.contains('/') {
        return Err(Flaw("is a URL or a range, not a host", FORMS));
    }
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    };
    let valid = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => {
            host == "*"
                || host.strip_suffix('.').unwrap_or(host).parse::<Ipv4Addr>().is_ok()
                || host_name(host.strip_prefix("*.").unwrap_or(host)).is_ok()
        }
    };
    if !valid {
        return Err(Flaw("is not a host pattern", FORMS));
    }
    let is_port = |port: &str| !port.starts_with(['0', '+']) && port.parse::<u16>().is_ok();
    if !port.is_none_or(is_port) {
        return Err(Flaw("has no valid port", "a port is a number from 1 to 65535"));
    }
    Ok(())
}

/// A DNS name. One that ends in a number is refused: resolvers take `127.1` for an address.
pub fn host_name(text: &str) -> Result<(), Flaw> {
    let name = text.strip_suffix('.').unwrap_or(text);
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
    };
    let last = name.rsplit('.').next().unwrap_or(name).to_ascii_lowercase();
    let numeric = match last.strip_prefix("0x") {
        Some(digits) => digits.chars().all(|c| c.is_ascii_hexdigit()),
        None => last.chars().all(|c| c.is_ascii_digit()),
    };
    if name.len() > 253 || numeric || !name.split('.').all(is_label) {
        return Err(Flaw("is not a host name", "use ASCII letters, digits and `-`, between dots"));
    }
    Ok(())
}

pub fn variable_name(text: &str) -> Result<(), Flaw> {
    let starts_well = text.starts_with(|c: char| !c.is_ascii_digit());
    if starts_well && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Ok(());
    }
    Err(Flaw("is not a variable name", "use letters, digits and `_`, and no digit first"))
}

fn module_name(text: &str) -> Result<(), Flaw> {
    if text.split('.').all(|part| variable_name(part).is_ok()) {
        return Ok(());
    }
    Err(Flaw("is not a module name", "write it as it is imported, such as `os.path`"))
}
