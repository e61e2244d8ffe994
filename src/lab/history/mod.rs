//! Verdicts over releases and nights: the ledger that keeps them, and what it can answer.

mod batches;
mod ledger;
mod ranges;
mod record;
mod review;
#[cfg(test)]
mod tests;
mod timeline;
mod turns;

pub use ledger::{Ledger, load};
pub use record::History;
pub use review::{Held, without_columns};
pub use timeline::{Release, Since, Timeline};
pub use turns::Turn;
