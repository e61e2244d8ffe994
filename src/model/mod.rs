//! Plain types that every other module shares. Nothing here does I/O.

pub mod arch;
pub mod arguments;
pub mod audit;
pub mod bisection;
pub mod calibration;
pub mod case;
pub mod comparison;
pub mod competitor;
pub mod confinement;
pub mod dialect;
pub mod digest;
pub mod effect;
pub mod fixture;
pub mod impact;
pub mod job;
pub mod layout;
pub mod live;
pub mod names;
pub mod observation;
pub mod place;
pub mod policy;
pub mod recipe;
pub mod reproduction;
pub mod results;
pub mod runtime;
pub mod scan;
pub mod script;
pub mod seeded;
pub mod selection;
pub mod shell;
pub mod spelling;
pub mod sweep;
pub mod text;
pub mod verdict;
pub mod version;
pub mod workflow;

/// For `skip_serializing_if`: optional keys stay out of stored files and digests.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// For `deserialize_with`: a parsed list has room for four items, and most of ours hold one.
fn compact<'de, D: serde::Deserializer<'de>, T: serde::Deserialize<'de>>(
    source: D,
) -> Result<Vec<T>, D::Error> {
    let mut items: Vec<T> = serde::Deserialize::deserialize(source)?;
    items.shrink_to_fit();
    Ok(items)
}
