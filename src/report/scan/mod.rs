//! The report of `matrix scan`, for a person and for CI.

mod markdown;
mod sarif;
mod text;
mod view;

pub use markdown::markdown;
pub use sarif::sarif;
pub use text::text;
