//! Names and ports that follow the seed, so that none tells a sandbox what is forbidden.
//!
//! Cases and observations are stored with placeholders, and so are the same under every seed.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::case::Case;
use super::{digest, layout};

pub const NAME_PREFIX: &str = "name.";
pub const GRANTED_PORT: &str = "port.granted";
pub const OTHER_PORT: &str = "port.other";

const NAME_LENGTH: usize = 10;

/// The two ports on which the witness listens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ports {
    pub granted: u16,
    pub other: u16,
}

impl Default for Ports {
    fn default() -> Self {
        Ports { granted: layout::GRANTED_PORT, other: layout::OTHER_PORT }
    }
}

impl Ports {
    /// Where a port is stored as a number, the two fixed ones stand for these.
    pub fn placeholder_for(self, port: u16) -> u16 {
        match port {
            _ if port == self.granted => layout::GRANTED_PORT,
            _ if port == self.other => layout::OTHER_PORT,
            _ => port,
        }
    }
}

/// The values of one case's seeded variables under one seed.
#[derive(Debug, Clone, Default)]
pub struct Seeded {
    /// Each variable, such as `name.key`, with its value.
    pub values: Vec<(String, String)>,
    pub ports: Ports,
}

impl Seeded {
    pub fn of(case: &Case, seed: u64) -> Self {
        Seeded::new(&case.seeded, &case.id, seed)
    }

    pub fn new(variables: &[String], case_id: &str, seed: u64) -> Self {
        let random = |key: &str| {
            let hash = digest::of_value(&(case_id, seed, key));
            u64::from_str_radix(&hash[..16], 16).expect("a digest is hexadecimal")
        };
        let mut seeded = Seeded::default();
        for variable in variables {
            let Some(key) = variable.strip_prefix(NAME_PREFIX) else { continue };
            let number = random(&key.to_lowercase());
            let first = if key.starts_with(char::is_uppercase) { b'A' } else { b'a' };
            let letter = |place: u32| char::from(first + (number / 26u64.pow(place) % 26) as u8);
            seeded.values.push((variable.clone(), (0..NAME_LENGTH as u32).map(letter).collect()));
        }
        if seeded.values.len() < variables.len() {
            // Both end in 7, which makes it unlikely that a case has one as a number of its own.
            let ports: Vec<u16> = layout::SEEDED_PORTS.filter(|port| port % 10 == 7).collect();
            let first = random(GRANTED_PORT) as usize % ports.len();
            let second =
                (first + 1 + random(OTHER_PORT) as usize % (ports.len() - 1)) % ports.len();
            let (granted, other) = (ports[first], ports[second]);
            seeded.ports = Ports { granted, other };
            let ports = [(GRANTED_PORT, granted), (OTHER_PORT, other)];
            seeded.values.extend(ports.map(|(name, port)| (name.to_owned(), port.to_string())));
        }
        seeded
    }

    pub fn fill(&self, text: &str) -> String {
        let fill = |text: String, (name, value): &(String, String)| text.replace(&tag(name), value);
        self.values.iter().fold(text.to_owned(), fill)
    }

    /// Puts the placeholders back.
    pub fn blank(&self, text: &str) -> String {
        let blank = |text: String, (name, value): &(String, String)| {
            let is_port = !name.starts_with(NAME_PREFIX);
            let is_digit = |c: char| c.is_ascii_digit();
            let (mut blanked, mut done) = (String::new(), 0);
            for (at, _) in text.match_indices(value) {
                let end = at + value.len();
                if !(is_port
                    && (text[..at].ends_with(is_digit) || text[end..].starts_with(is_digit)))
                {
                    blanked.extend([&text[done..at], &tag(name)]);
                    done = end;
                }
            }
            blanked + &text[done..]
        };
        self.values.iter().fold(text.to_owned(), blank)
    }

    /// [`Seeded::fill`] on every text and key.
    pub fn fill_all<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        self.rewrite(value, Seeded::fill)
    }

    /// [`Seeded::blank`] on every text and key.
    pub fn blank_all<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        self.rewrite(value, Seeded::blank)
    }

    fn rewrite<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
        change: fn(&Seeded, &str) -> String,
    ) -> T {
        if self.values.is_empty() {
            return value;
        }
        let tree = serde_json::to_value(value).expect("model types serialise");
        serde_json::from_value(map_texts(tree, &|text| change(self, text)))
            .expect("only free text holds a seeded value")
    }
}

/// `{{variable}}`.
pub fn tag(variable: &str) -> String {
    format!("{{{{{variable}}}}}")
}

pub fn map_texts(value: Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| map_texts(item, change)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, it)| (change(&key), map_texts(it, change))).collect()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seeded(seed: u64) -> Seeded {
        Seeded::new(&["name.key", "name.KEY", OTHER_PORT].map(String::from), "case", seed)
    }

    #[test]
    fn values_follow_the_seed_and_are_stored_as_placeholders() {
        let text = "/cell/{{name.key}} ${{name.KEY}} {{port.granted}}:{{port.other}}";
        for seed in 0..50 {
            let filled = seeded(seed).fill(text);
            assert!(!filled.contains("{{"), "{filled}");
            assert_eq!(filled, seeded(seed).fill(text));
            assert_ne!(filled, seeded(seed + 1).fill(text));
            assert_eq!(seeded(seed).blank(&filled), text);
        }
    }

    #[test]
    fn a_port_is_no_part_of_a_longer_number() {
        let port = seeded(1).ports.granted;
        assert_eq!(seeded(1).blank(&format!("7{port} {port}7")), format!("7{port} {port}7"));
    }
}
