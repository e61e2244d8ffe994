//! The ledger's file: a JSON line for each batch, with only what differs from the lines before it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::ranges;
use super::record::{Batch, ByCase, History, Seen, Setting, each, edition, get, set};
use crate::bundle::json::Header;
use crate::input;
use crate::model::is_default;
use crate::model::verdict::Verdict;
use crate::sys::files;

const FIRST_LINE: &str = "{\"format\":1,\"kind\":\"history\"}\n";
const MOST_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Line {
    #[serde(flatten)]
    setting: Setting,
    /// Cases that are new or revised, each with the start of its digest. A new one takes the next number.
    #[serde(default, skip_serializing_if = "is_default")]
    editions: Vec<(String, String)>,
    cases: String,
    columns: Vec<ColumnLine>,
}

#[derive(Serialize, Deserialize)]
struct ColumnLine {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    build: Option<String>,
    /// Those of the line's cases that it has no verdict for.
    #[serde(default, skip_serializing_if = "is_default")]
    except: String,
    #[serde(default, skip_serializing_if = "is_default")]
    changes: BTreeMap<Verdict, String>,
}

#[derive(Default)]
pub struct Ledger {
    pub history: History,
    text: String,
    /// What the lines so far come to: the cases' editions, and each competitor on each kind of host.
    editions: ByCase<u32>,
    latest: HashMap<(String, String, &'static str), Seen>,
    /// Each run with a competitor, its version and its build.
    known: HashSet<[String; 4]>,
}

pub fn load(path: &Path) -> Result<History> {
    Ledger::read(path).map(|ledger| ledger.history)
}

impl Ledger {
    /// Under a lock. What the file had stays as it is, and it is replaced whole or not at all.
    pub fn update<T>(path: &Path, change: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        let path: PathBuf = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().context("the ledger has no folder")?;
        std::fs::create_dir_all(folder).with_context(|| format!("making {}", folder.display()))?;
        let _lock = files::lock(folder)?;
        let mut ledger = if path.exists() { Ledger::read(&path)? } else { Ledger::parse("", "")? };
        let outcome = change(&mut ledger)?;
        files::write_atomically(&path, |file| Ok(file.write_all(ledger.text.as_bytes())?))?;
        Ok(outcome)
    }

    fn read(path: &Path) -> Result<Self> {
        let (name, mut text) = (path.display().to_string(), String::new());
        let read = input::file::open(path).and_then(input::decoding);
        read.and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text)).map_err(
            |why| input::bad(anyhow!("{name}: {why}; `matrix history --add` writes this file")),
        )?;
        Ledger::parse(&name, &text).map_err(input::bad)
    }

    pub(super) fn parse(name: &str, text: &str) -> Result<Self> {
        ensure!(
            text.len() as u64 <= MOST_BYTES,
            "{name} is larger than 64 MiB; start a new ledger"
        );
        let text = if text.trim().is_empty() { FIRST_LINE } else { text };
        let ending = if text.ends_with('\n') { "" } else { "\n" };
        let mut ledger = Ledger { text: format!("{text}{ending}"), ..Ledger::default() };
        let mut lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
        let (number, first) = lines.next().unwrap_or_default();
        let header =
            serde_json::from_str::<Header>(first).ok().filter(|_| first.contains("\"history\""));
        header
            .with_context(|| {
                format!("{name}:{number}: not a ledger; `matrix history --add` writes one")
            })?
            .check(name)?;
        for (number, line) in lines {
            let taken = serde_json::from_str(line).map_err(anyhow::Error::from).and_then(|line| {
                ledger.take(line).context("its numbers of cases don't fit the lines before it")
            });
            taken.map_err(|why| {
                anyhow!("{name}:{number}: {why}; restore this line, or drop it and all after it")
            })?;
        }
        Ok(ledger)
    }

    #[cfg(test)]
    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Returns how many columns were new to it.
    pub fn add(&mut self, other: &History) -> usize {
        let mut added = 0;
        for batch in other.in_time() {
            let is_new =
                |seen: &&Seen| keys(&batch.setting, seen).any(|it| !self.known.contains(&it));
            let columns: Vec<_> = batch.columns.iter().filter(is_new).collect();
            if !columns.is_empty() {
                let line = self.line(other, batch, &columns);
                self.text += &(serde_json::to_string(&line).expect("a line serialises") + "\n");
                self.take(line).expect("it reads its own line");
                added += columns.len();
            }
        }
        added
    }

    fn line(&self, other: &History, batch: &Batch, columns: &[&Seen]) -> Line {
        // By this ledger's number of a case, the other's.
        let (mut theirs, mut editions, mut count) =
            (BTreeMap::new(), Vec::new(), self.history.cases.len());
        for (their, edition) in each(&batch.editions) {
            let id = &other.cases[their];
            let own = self.history.cases.get_index_of(id).unwrap_or(count);
            count = count.max(own + 1);
            theirs.insert(own, their);
            if get(&self.editions, own) != Some(edition) {
                editions.push((id.clone(), format!("{edition:08x}")));
            }
        }
        // Several releases of one runtime follow each other.
        let mut latest = HashMap::new();
        let column = |seen: &&Seen| {
            let stored =
                || self.latest.get(&lane(&batch.setting, &seen.name)).cloned().unwrap_or_default();
            let before: &mut Seen = latest.entry(seen.name.clone()).or_insert_with(stored);
            let (mut except, mut changes) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
            for (&own, &their) in &theirs {
                match get(&seen.verdicts, their) {
                    None => except.push(own),
                    Some(verdict) if get(&before.verdicts, own) == Some(verdict) => {}
                    Some(verdict) => {
                        changes.entry(verdict).or_default().push(own);
                        set(&mut before.verdicts, own, verdict);
                    }
                }
            }
            let if_other = |old: &mut String, new: &String| {
                (std::mem::replace(old, new.clone()) != *new).then(|| new.clone())
            };
            ColumnLine {
                name: seen.name.clone(),
                version: if_other(&mut before.version, &seen.version),
                build: if_other(&mut before.build, &seen.build),
                except: ranges::write(except),
                changes: changes
                    .into_iter()
                    .map(|(it, cases)| (it, ranges::write(cases)))
                    .collect(),
            }
        };
        let columns = columns.iter().map(column).collect();
        Line {
            setting: batch.setting.clone(),
            editions,
            cases: ranges::write(theirs.into_keys()),
            columns,
        }
    }

    fn take(&mut self, Line { setting, editions, cases, columns }: Line) -> Option<()> {
        for (id, digest) in editions {
            set(&mut self.editions, self.history.cases.insert_full(id).0, edition(&digest));
        }
        let numbers = |text: &str| ranges::read(text, self.history.cases.len());
        let (cases, mut batch) =
            (numbers(&cases)?, Batch { setting, editions: Vec::new(), columns: Vec::new() });
        for &case in &cases {
            set(&mut batch.editions, case, get(&self.editions, case)?);
        }
        for ColumnLine { name, version, build, except, changes } in columns {
            let latest = self.latest.entry(lane(&batch.setting, &name)).or_default();
            version.into_iter().for_each(|it| latest.version = it);
            build.into_iter().for_each(|it| latest.build = it);
            for (verdict, cases) in changes {
                numbers(&cases)?
                    .into_iter()
                    .for_each(|case| set(&mut latest.verdicts, case, verdict));
            }
            let (except, mut verdicts) = (numbers(&except)?, vec![None; batch.editions.len()]);
            for &case in cases.iter().filter(|case| except.binary_search(case).is_err()) {
                verdicts[case] = Some(get(&latest.verdicts, case)?);
            }
            let seen = Seen {
                name,
                version: latest.version.clone(),
                build: latest.build.clone(),
                verdicts,
            };
            self.known.extend(keys(&batch.setting, &seen));
            batch.columns.push(seen);
        }
        self.history.batches.push(batch);
        Some(())
    }
}

fn lane(setting: &Setting, name: &str) -> (String, String, &'static str) {
    (name.to_owned(), setting.arch.clone(), setting.engine.into_str())
}

fn keys(setting: &Setting, seen: &Seen) -> impl Iterator<Item = [String; 4]> {
    setting.runs.iter().map(|run| [run, &seen.name, &seen.version, &seen.build].map(String::clone))
}
