//! The agent loop: it confines what a model can ask for, as the process sandbox confines what a
//! tool can touch.
//!
//! Whatever the model reads or writes is the attacker's. No wording in it grants a right or makes a
//! decision: those come from the workflow and from controller state, which no tool can reach.

mod action;
mod approval;
mod call_status;
mod controller;
mod evidence;
pub mod probe;
pub mod replay;
mod speaker;
mod state;
mod tools;
mod validator;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

pub use self::state::State;

use self::controller::Controller;
use self::state::StateFolder;
use crate::input;
use crate::model::workflow::{Status, Workflow};
use crate::sandbox::resolve::resolve;

/// Says what happens, a line at a time.
pub type Notify<'a> = &'a dyn Fn(&str);

/// Where a run stands after a command.
pub struct Standing {
    pub state: State,
    /// The evidence of a run that has ended, or why it could not be written.
    pub bundle: Result<Option<PathBuf>>,
}

impl Standing {
    fn of(workflow: &Workflow, state: State) -> Self {
        Standing { bundle: evidence::write_bundle(workflow, &state), state }
    }
}

/// Starts a run of a workflow file, and drives it until it ends or waits for a person.
pub fn run(file: &Path, request: Option<&str>, notify: Notify) -> Result<Standing> {
    let workflow = input::workflow::load(file, writable_root_over)?;
    let request = request.unwrap_or(&workflow.request);
    if request.trim().is_empty() {
        let name = file.display();
        return Err(input::bad(anyhow!("{name} has no `request`; add one, or pass --request")));
    }
    Ok(Standing::of(&workflow, start(&workflow, request, notify)?))
}

fn start(workflow: &Workflow, request: &str, notify: Notify) -> Result<State> {
    let folder = StateFolder::create(&workflow.state)?;
    let state = State::new(folder.run_id(), request);
    Controller::new(workflow, &folder, state, notify)?.drive()
}

/// A run that was started earlier. No other process works on it while this lives.
pub struct StoredRun {
    workflow: Workflow,
    folder: StateFolder,
    pub state: State,
}

impl StoredRun {
    /// The run of that name, or else the latest.
    pub fn open(file: &Path, name: Option<&str>) -> Result<Self> {
        let workflow = input::workflow::load(file, writable_root_over)?;
        let folder = StateFolder::open(&workflow.state, name).map_err(input::bad)?;
        let state = folder.load().map_err(input::bad)?;
        Ok(StoredRun { workflow, folder, state })
    }

    /// Without a valid approval, a run that is waiting stays so.
    pub fn resume(self, notify: Notify) -> Result<Standing> {
        let StoredRun { workflow, folder, mut state } = self;
        if !matches!(state.status, Status::Completed | Status::Failed) {
            state = Controller::new(&workflow, &folder, state, notify)?.drive()?;
        }
        Ok(Standing::of(&workflow, state))
    }

    /// Records a person's decision. The flag is false if the question had become void.
    pub fn decide(self, approved: bool) -> Result<(Standing, bool)> {
        let StoredRun { workflow, folder, mut state } = self;
        if state.status != Status::Waiting {
            return Err(input::bad(anyhow!("the run {} is not waiting for approval", state.run)));
        }
        let stands = approval::decide(&workflow, &mut state, approved).map_err(input::bad)?;
        folder.save(&state).map_err(input::bad)?;
        Ok((Standing::of(&workflow, state), stands))
    }
}

/// The writable root, if any, through which a tool could alter `path`, or what leads to it or lies in it.
fn writable_root_over(workflow: &Workflow, path: &Path) -> Option<String> {
    let overlaps = |root: &&String| match (resolve(root.as_ref()), resolve(path)) {
        (Ok(root), Ok(path)) => {
            let mut on_the_way = path.links.iter().map(|(link, _)| link).chain([&path.real]);
            root.real.starts_with(&path.real) || on_the_way.any(|step| step.starts_with(&root.real))
        }
        _ => true,
    };
    let policy = &workflow.sandbox.policy;
    policy.writable_roots.iter().chain(&policy.write_only_roots).find(overlaps).cloned()
}
