//! The order of releases: 2.7.5 comes before 2.7.10, and 3.0rc1 before 3.0.

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    /// The dotted numbers at its start, with no zeros at the end.
    release: Vec<u64>,
    is_final: bool,
    letters: String,
    rest: Vec<u64>,
}

pub fn order(version: &str) -> Order {
    let numbers = |text: &str| -> Vec<u64> {
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
    };
    let version = version.strip_prefix('v').unwrap_or(version);
    let rest = version.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let mut release = numbers(&version[..version.len() - rest.len()]);
    while release.pop_if(|last| *last == 0).is_some() {}
    let letters: String = rest.chars().filter(char::is_ascii_alphabetic).collect();
    let is_early = rest.trim_start_matches(['-', '_']).starts_with(char::is_alphabetic);
    let is_final = !is_early || letters.starts_with("post");
    Order { release, is_final, letters, rest: numbers(rest) }
}

/// For columns: by runtime, and then by version.
pub fn by_name(column: &str) -> (&str, Option<Order>, &str) {
    let (name, version) = column.split_once('@').unzip();
    (name.unwrap_or(column), version.map(order), column)
}

/// Both ends count, and either may be absent. An upper end of `2.9` takes in all of 2.9.x.
pub fn is_within(version: &str, from: Option<&str>, to: Option<&str>) -> bool {
    let is_part = |to: &str| version.strip_prefix(to).is_some_and(|rest| rest.starts_with('.'));
    from.is_none_or(|from| order(from) <= order(version))
        && to.is_none_or(|to| order(version) <= order(to) || is_part(to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_versions() {
        let versions =
            "0.9 2.7.5 2.7.10 3.0a2 3.0b1 3.0.0-rc.9 3.0rc10 3 3.0-2 3.0.post1 3.0.1 v10";
        assert!(versions.split(' ').is_sorted_by(|a, b| order(a) < order(b)));
        assert_eq!(order("2.6"), order("2.6.0"));
        let columns = "deno deno@2.7.5 deno@2.7.10 deno-open";
        assert!(columns.split(' ').is_sorted_by_key(by_name));
    }

    #[test]
    fn a_range_takes_in_all_of_its_last_series() {
        let all = "2.4.9 2.5.0 2.9.8 2.10.0 2.90.1".split(' ');
        let within = all.filter(|it| is_within(it, Some("2.5"), Some("2.9")));
        assert_eq!(Vec::from_iter(within), ["2.5.0", "2.9.8"]);
    }
}
