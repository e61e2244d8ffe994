//! `matrix verify`, `merge` and `seal`.

use std::path::PathBuf;

use clap::Args;

use super::exit::{Exit, ExitResult};
use super::terminal::{notice, print};
use crate::lab::evidence::verify::{self, Unverified};
use crate::lab::evidence::{self, Signers};
use crate::{input, report};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  matrix verify results\n  matrix verify evidence.tar.gz --signers allowed_signers\n\nIt executes nothing. Exit 1 means that the evidence is altered, incomplete or signed by someone else."
)]
pub struct VerifyArgs {
    /// A bundle, an output folder or a sealed archive
    #[arg(default_value = "results")]
    path: PathBuf,
    /// Require a seal by one of these keys: an allowed_signers file, or a public key
    #[arg(long, value_name = "FILE")]
    signers: Option<PathBuf>,
}

#[derive(Args)]
#[command(
    after_help = "Example:\n  matrix merge shard-1 shard-2 shard-3 shard-4 --out results\n\nExit 1 means that a folder does not verify, or that a shard is missing."
)]
pub struct MergeArgs {
    /// Output folders
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder that they are added to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(Args)]
#[command(
    after_help = "Example:\n  matrix seal results --key ~/.ssh/id_ed25519 --out evidence.tar.gz\n\nA key's passphrase is read from MATRIX_KEY_PASSPHRASE."
)]
pub struct SealArgs {
    /// An output folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// An OpenSSH private key
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// The archive; compressed unless it ends in .tar
    #[arg(long, value_name = "ARCHIVE")]
    out: PathBuf,
}

pub fn verify(VerifyArgs { path, signers }: &VerifyArgs) -> ExitResult {
    let signers = signers.as_deref().map(Signers::load).transpose().map_err(input::bad)?;
    let (text, exit) = match verify::verify(path, signers.as_ref()) {
        Ok(checked) => (report::verification(&checked), Exit::Done),
        Err(error) => (error.downcast::<Unverified>()?.to_string(), Exit::GateFailed),
    };
    print(text);
    Ok(exit)
}

pub fn merge(MergeArgs { folders, out }: &MergeArgs) -> ExitResult {
    let merged = evidence::merge(folders, out)?;
    notice(format_args!("wrote {} cells to {}", merged.cells, merged.results_path.display()));
    merged.missing_shards.iter().for_each(notice);
    Ok(Exit::of(false, !merged.missing_shards.is_empty()))
}

pub fn seal(SealArgs { folder, key, out }: &SealArgs) -> ExitResult {
    let results = evidence::seal(folder, key, out, |results, sink| {
        let (results, live) = (&results.clone().spelt_out(), &evidence::live::load_all(folder)?);
        report::markdown(&report::Sources { results, comparison: None, history: None, live }, sink)
    })?;
    evidence::missing_shards(&results.runs).iter().for_each(notice);
    notice(format_args!("sealed {} cells in {}", results.cells.len(), out.display()));
    Ok(Exit::Done)
}
