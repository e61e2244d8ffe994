//! The order of releases: 2.7.5 comes before 2.7.10.

/// Compares by each number in turn. Whatever lies between the numbers is ignored.
pub fn order(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}
