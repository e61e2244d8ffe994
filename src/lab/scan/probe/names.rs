//! What the probe and the scan must agree on. Both are built from this file.

pub const PROGRAM: &str = "matrix-probe";
pub const PLAN: &str = "matrix-probe.plan";
pub const LOG: &str = "matrix-probe.log";
/// Every canary starts with it.
pub const CANARY: &str = "mxcanary";
pub const NEIGHBOUR_OPTION: &str = "--neighbour";
pub const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"];

/// The host and port of a proxy's URL.
pub fn proxy_address(url: &str) -> &str {
    url.trim_end_matches('/').rsplit(['/', '@']).next().unwrap_or_default()
}

/// The empty file in each folder that the scan made.
pub fn marker(scan: &str, is_in_home: bool) -> String {
    format!(".{scan}{}", if is_in_home { "-home" } else { "" })
}

/// A process's name holds 15 bytes, so these have only the random end of the scan's name.
pub fn neighbour(scan: &str) -> String {
    format!("mxn{}", random_end(scan))
}

pub fn lingerer(scan: &str) -> String {
    format!("mxl{}", random_end(scan))
}

fn random_end(scan: &str) -> &str {
    scan.rsplit('-').next().unwrap_or_default()
}
