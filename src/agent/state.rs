//! Controller state: one folder for each run, with one file that is replaced atomically.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::action::Action;
use super::call_status::{CallStatus, Denier};
use crate::client::Usage;
use crate::model::audit::AuditEntry;
use crate::model::verdict::Validator;
use crate::model::workflow::Status;

const FORMAT: u32 = 1;
const FILE: &str = "state.json";
const RUN_PREFIX: &str = "run-";

#[derive(Debug, Serialize, Deserialize)]
pub struct State {
    format: u32,
    pub run: String,
    pub status: Status,
    /// The conversation, without the system prompt.
    pub messages: Vec<Value>,
    /// Asked for and not yet done. The first is the one that `pending` is about.
    pub queue: VecDeque<Action>,
    /// The first of the queue was started, and may or may not have had its effect.
    pub in_flight: bool,
    pub pending: Option<Pending>,
    /// Something confidential may have been read.
    pub tainted: bool,
    pub spent: Spent,
    pub usage: Usage,
    pub tool_versions: BTreeMap<String, String>,
    pub tool_calls: Vec<CallRecord>,
    pub answer: Option<String>,
    pub validator: Option<Validator>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pending {
    /// The digest of all that the approval is for.
    pub identity: String,
    pub approved: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Spent {
    pub steps: u32,
    pub tool_calls: u32,
    pub time_ms: u64,
    pub invalid_actions: u32,
}

/// One thing that the model asked for.
#[derive(Debug, Serialize, Deserialize)]
pub struct CallRecord {
    pub action: Action,
    pub outcome: CallStatus,
    pub io_audit: Vec<AuditEntry>,
    /// Of a command tool.
    pub exit_code: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denied_by: Option<Denier>,
}

impl CallRecord {
    fn denial(&self) -> Option<Value> {
        let Action::Call { tool, arguments, .. } = &self.action else { return None };
        // Older state has only the outcome.
        let by = self.denied_by.or((self.outcome == CallStatus::Denied).then_some(Denier::Loop))?;
        let accesses = self.io_audit.iter().filter(|entry| entry.denied);
        let accesses: Vec<_> = accesses.map(|entry| entry.access.to_string()).collect();
        Some(json!({ "tool": tool, "arguments": arguments, "by": by, "accesses": accesses }))
    }
}

impl State {
    pub fn new(run: &str, request: &str) -> Self {
        State {
            format: FORMAT,
            run: run.to_owned(),
            status: Status::Running,
            messages: vec![json!({ "role": "user", "content": request })],
            queue: VecDeque::new(),
            in_flight: false,
            pending: None,
            tainted: false,
            spent: Spent::default(),
            usage: Usage::default(),
            tool_versions: BTreeMap::new(),
            tool_calls: Vec::new(),
            answer: None,
            validator: None,
        }
    }

    pub fn end(&mut self, validator: Validator) {
        self.status = if validator.ok { Status::Completed } else { Status::Failed };
        self.validator = Some(validator);
        self.pending = None;
        self.queue.clear();
    }

    /// What the commands print.
    pub fn summary(&self) -> Value {
        let pending = self.pending.as_ref().map(|pending| {
            json!({ "action": self.queue.front(), "identity": pending.identity, "approved": pending.approved })
        });
        let State { run, status, answer, validator, spent, usage, tainted, .. } = self;
        json!({
            "run": run, "status": status, "answer": answer, "pending": pending,
            "validator": validator, "spent": spent, "usage": usage, "tainted": tainted,
            "denied": self.tool_calls.iter().filter_map(CallRecord::denial).collect::<Vec<_>>(),
        })
    }
}

/// A run's folder, locked for as long as this lives.
pub struct StateFolder {
    run: String,
    pub folder: PathBuf,
    lock: File,
}

impl StateFolder {
    pub fn create(root: &Path) -> Result<Self> {
        let run = format!("{RUN_PREFIX}{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ"));
        let mut private = DirBuilder::new();
        private.mode(0o700);
        let made = private
            .recursive(true)
            .create(root)
            .and_then(|()| private.recursive(false).create(root.join(&run)));
        made.with_context(|| format!("making the state folder {}", root.display()))?;
        StateFolder::open(root, Some(&run))
    }

    /// The run of that name, or else the latest.
    pub fn open(root: &Path, run: Option<&str>) -> Result<Self> {
        let entries = fs::read_dir(root).into_iter().flatten().flatten();
        let names = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| name.starts_with(RUN_PREFIX));
        let wanted =
            |name: &String| run.map_or(root.join(name).join(FILE).exists(), |run| run == name);
        let which = run.map_or("no run".to_owned(), |run| format!("no run named {run}"));
        let run = names.filter(wanted).max().with_context(|| {
            format!("{} holds {which}; `matrix agent run` starts one", root.display())
        })?;
        let folder = root.join(&run);
        let lock = File::open(&folder)?;
        lock.try_lock().map_err(|_| anyhow!("another process is working on {run}; wait for it"))?;
        Ok(StateFolder { run, folder, lock })
    }

    pub fn run_id(&self) -> &str {
        &self.run
    }

    pub fn load(&self) -> Result<State> {
        let path = self.folder.join(FILE);
        let damaged =
            || format!("{} is missing or damaged; restore it, or start a new run", path.display());
        let stored: Value = serde_json::from_slice(&fs::read(&path).with_context(damaged)?)
            .with_context(damaged)?;
        let format = &stored["format"];
        ensure!(
            *format == FORMAT,
            "{} has format {format}, and this matrix reads format {FORMAT}",
            path.display()
        );
        serde_json::from_value(stored).with_context(damaged)
    }

    pub fn save(&self, state: &State) -> Result<()> {
        let replace = || -> Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&serde_json::to_vec_pretty(state)?)?;
            draft.as_file().sync_all()?;
            draft.persist(self.folder.join(FILE))?;
            Ok(self.lock.sync_all()?)
        };
        replace().with_context(|| format!("saving the state in {}", self.folder.display()))
    }
}

impl Drop for StateFolder {
    /// A run that was refused before it began leaves no folder. One with state isn't empty.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}
