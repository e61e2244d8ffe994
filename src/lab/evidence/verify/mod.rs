//! Checks a bundle, an output folder or a seal. It executes nothing, and follows no link.

mod coverage;
mod folder;
mod live;
mod sealed;
mod tree;
mod verdicts;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::archive::{self, Unpacking};
use super::live::FOLDER as LIVE;
use super::{Index, Record, RunFolder, Signers, layout, results_file, seal_files as seal};
use crate::bundle::hashes::{self, Hashes};
use crate::bundle::json::{Contents, NewerFormat};
use crate::bundle::{self, BundleKind, MANIFEST, agent};
use crate::input;
use crate::model::live::LiveRun;
use crate::model::names;
use crate::model::results::{Cell, Results};
use crate::model::text::one_line;
pub use sealed::Signer;
use tree::Tree;

/// What is wrong, and where.
#[derive(Debug)]
struct Problem {
    file: String,
    what: String,
}

/// Evidence that can't be relied on. It displays as a list of its problems.
#[derive(Debug, thiserror::Error)]
pub struct Unverified {
    path: PathBuf,
    problems: Vec<Problem>,
}

impl std::fmt::Display for Unverified {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const MOST_SHOWN: usize = 40;
        f.write_str(&one_line(&format!("{} does not verify", self.path.display())))?;
        for Problem { file, what } in self.problems.iter().take(MOST_SHOWN) {
            write!(f, "\n  {}", one_line(&format!("{file}: {what}")))?;
        }
        match self.problems.len().saturating_sub(MOST_SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

pub enum Subject {
    Cell(Box<Record>),
    AgentRun(Box<agent::AgentHeader>, Contents),
    /// Live runs, and no scripted cell.
    OnlyLive,
    Results(Box<Index>),
    /// Too damaged to say.
    Unknown,
}

pub struct Verification {
    pub subject: Subject,
    pub live: Vec<LiveRun>,
    /// What a reader should know, though nothing is wrong.
    pub notes: Vec<String>,
    /// How many of the selected cells are there, and how many were selected.
    pub coverage: (usize, usize),
    pub signer: Option<Signer>,
    /// Where the files are, for as long as this lives.
    pub folder: PathBuf,
    _unpacked: Option<tempfile::TempDir>,
}

#[derive(Default)]
struct Findings {
    problems: Vec<Problem>,
    notes: Vec<String>,
    coverage: (usize, usize),
    live: Vec<LiveRun>,
}

impl Findings {
    fn problem(&mut self, file: impl Into<String>, what: impl Into<String>) {
        self.problems.push(Problem { file: file.into(), what: what.into() });
    }

    /// A file that can't be understood is a problem, unless it is from a later release.
    fn readable<T>(&mut self, place: &str, read: Result<T>) -> Result<Option<T>> {
        match read {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.is::<NewerFormat>() => Err(error),
            Err(error) => {
                self.problem(place, format!("{error:#}"));
                Ok(None)
            }
        }
    }
}

/// Fails with [`Unverified`], or as bad input if `path` can't be checked at all.
pub fn verify(path: &Path, signers: Option<&Signers>) -> Result<Verification> {
    let (verification, problems) = check(path, signers).map_err(input::bad)?;
    ensure!(problems.is_empty(), Unverified { path: path.to_owned(), problems });
    Ok(verification)
}

/// The results of an output folder that verifies.
pub fn output_folder(folder: &Path) -> Result<Index> {
    match folder.is_dir().then(|| verify(folder, None)).transpose()? {
        Some(Verification { subject: Subject::Results(results), .. }) => Ok(*results),
        _ => Err(input::bad(anyhow!(
            "{} is not an output folder; `matrix run --out DIR` writes one",
            folder.display()
        ))),
    }
}

fn check(path: &Path, signers: Option<&Signers>) -> Result<(Verification, Vec<Problem>)> {
    let name = path.display();
    let metadata = path.metadata().with_context(|| name.to_string())?;
    let mut findings = Findings::default();
    let (mut folder, mut unpacked) = (path.to_owned(), None);
    if path.ends_with(results_file::NAME) {
        folder = Path::new(".").join(path.with_file_name(""));
    } else if !metadata.is_dir() {
        folder = unpacked.insert(tempfile::tempdir()?).path().to_owned();
        match archive::unpack(File::open(path).with_context(|| name.to_string())?, &folder) {
            Ok(()) => {}
            Err(damage @ Unpacking::Damaged(_)) => {
                findings.problem(name.to_string(), damage.to_string())
            }
            Err(refusal) => bail!("{name}: {refusal}"),
        }
    }

    let (mut subject, mut signer) = (Subject::Unknown, None);
    if findings.problems.is_empty() {
        let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
        let is_sealed = unpacked.is_some() || has(seal::LIST) || has(seal::SIGNATURE);
        let is_output = is_sealed || has(results_file::NAME) || has("cells") || has(LIVE);
        if !is_output && !has(MANIFEST) && !has(hashes::NAME) {
            bail!("{name} is no bundle, output folder or seal; `matrix run --out DIR` writes one");
        }
        let inner = if is_output && !is_sealed { layout::inner_outputs(&folder) } else { vec![] };
        let note = |name| format!("{name}/ is another output folder; it was not checked");
        findings.notes.extend(inner.iter().map(note));
        let mut tree = Tree::list_without(&folder, &inner, &mut findings);
        if is_sealed {
            signer = sealed::check(&mut tree, signers, &mut findings)?;
        } else if signers.is_some() {
            findings.problem(name.to_string(), "it is not sealed, so nobody signed it");
        }
        subject = match is_output {
            true => folder::check(tree, &mut findings)?,
            false => lone_bundle(tree, &mut findings)?,
        };
    }
    let Findings { problems, notes, coverage, live } = findings;
    Ok((
        Verification { subject, live, notes, coverage, signer, folder, _unpacked: unpacked },
        problems,
    ))
}

fn lone_bundle(mut tree: Tree, findings: &mut Findings) -> Result<Subject> {
    let Some(contents) = tree.take_hashed("", findings) else { return Ok(Subject::Unknown) };
    let subject = bundle::kind_of(&contents).and_then(|kind| match kind {
        BundleKind::Cell => Ok(Subject::Cell(Record::read(&contents)?.into())),
        BundleKind::Agent => {
            Ok(Subject::AgentRun(agent::read(&contents)?.into(), contents.clone()))
        }
        BundleKind::Live => live::check(&contents, "", findings).map(|()| Subject::OnlyLive),
    });
    let subject = findings.readable("this bundle", subject)?.unwrap_or(Subject::Unknown);
    if let Subject::Cell(record) = &subject {
        findings.notes.extend(verdicts::revisions([record.run.judge])?);
        for (file, what) in verdicts::flaws(record) {
            findings.problem(file, what);
        }
        findings.notes.push("its control was taken on trust: verify the whole folder".to_owned());
    }
    Ok(subject)
}

/// The stored adapters and recipes of a run, if they are whole.
pub fn run_folder(folder: &Path) -> Result<RunFolder> {
    RunFolder::read(unaltered(folder)?)
}

/// Whether a cell of `results` is what its bundle under `folder` says.
pub fn backs(folder: &Path, results: &Results, cell: &Cell) -> bool {
    let bundle = folder.join(names::bundle(&cell.run, &cell.case, &cell.competitor));
    let stored = unaltered(&bundle).and_then(|contents| Record::read(&contents));
    let stored = stored.map(|stored| Record { anchor: None, ..stored });
    stored.is_ok_and(|stored| Record::of(results, cell).is_ok_and(|claimed| claimed == stored))
}

fn unaltered(folder: &Path) -> Result<Contents> {
    let mut findings = Findings::default();
    let contents = Tree::list(folder, &mut findings).take_hashed("", &mut findings);
    match (contents, findings.problems.first()) {
        (Some(contents), None) => Ok(contents),
        _ => bail!("{} is missing or altered; verify the whole folder", folder.display()),
    }
}

/// The files that `results` refers to, as they are now.
pub fn hashes_of_evidence(folder: &Path, results: &Results) -> Result<Hashes> {
    let mut tree = Tree::list(folder, &mut Findings::default());
    let files = layout::parts_of(results).flat_map(|part| tree.names_from(&format!("{part}/")));
    tree.names = files
        .chain(tree.names_from(&format!("{LIVE}/")))
        .chain([results_file::NAME.to_owned()])
        .collect();
    tree.hash_all()
}
