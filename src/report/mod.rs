//! Pure renderers of `results.json`: the same results always give the same bytes.
//!
//! [`index`] arranges the cells once and [`view`] words them as plain text. Each renderer adds
//! only its own layout and its own escaping. Only [`folder`] touches the disk.

mod bisection;
mod causes;
mod changes;
mod checks;
mod choose;
mod diff;
mod doubt;
mod entry;
mod escape;
mod explain;
mod folder;
mod format;
mod heatmap;
mod history;
mod html;
mod index;
mod junit;
mod listing;
pub mod live;
mod markdown;
mod names;
mod outcome;
#[cfg(target_os = "linux")]
mod replay;
#[cfg(target_os = "linux")]
pub mod scan;
mod sink;
mod style;
mod summary;
#[cfg(test)]
mod tests;
mod verification;
mod view;

pub use bisection::bisection;
pub use changes::NOTHING_IN_COMMON;
pub use checks::{calibration, census, controls};
pub use choose::choose;
pub use diff::diff;
pub use explain::explain;
pub use folder::write_folder;
pub use format::Format;
pub use history::history;
pub use listing::{listing, suite_size};
pub use markdown::{comment, markdown};
#[cfg(target_os = "linux")]
pub use replay::{replay, replay_of_trials};
pub use sink::Sources;
pub use summary::summary;
pub use verification::verification;
pub use view::history::runtimes;
