//! What a run leaves behind, how it is kept whole, and how a stranger checks it.

mod archive;
mod combine;
#[cfg(test)]
mod fuzz;
mod index;
mod journal;
mod layout;
pub mod live;
mod merge;
mod record;
mod results_file;
mod run_folder;
mod seal;
mod seal_files;
mod shelf;
mod signers;
mod store;
pub mod verify;

pub use combine::{add_reused, missing_shards};
pub use index::Index;
pub use journal::Journal;
pub use layout::FAILED_GATE;
pub use merge::merge;
pub use record::Record;
pub use results_file::{load, load_as, path_of, save_copy};
pub use run_folder::RunFolder;
pub use seal::seal;
pub use signers::Signers;
pub use store::{Committed, Store};
