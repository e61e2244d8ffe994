//! `matrix exec` on Linux: runs the sandbox, then reports its denials, its limits and its audit.

use anyhow::Context;
use nix::sys::signal::Signal;

use super::{ExecRequest, Notify, REFUSED};
use crate::model::audit::AuditEntry;
use crate::model::confinement::{Confinement, Mode};
use crate::model::effect::Resource;
use crate::model::text::unbroken;
use crate::sandbox::audit::AuditLog;
use crate::sandbox::audit_file::{AuditFile, AuditLine, Stage};
use crate::sandbox::hints::hint;
use crate::sandbox::linux::{self, Exit, Signals};
use crate::sandbox::refusal::Refusal;

// As `timeout` and shells use them.
const TIMED_OUT: u8 = 124;
const SIGNALLED: u8 = 128;
const MOST_DENIALS_SHOWN: usize = 10;
const MOST_EXPLAINED: usize = 30;
const NOT_OBSERVED: &str = "--explain saw nothing: this host doesn't let matrix watch system calls";

pub fn run(
    confinement: &Confinement,
    request: &ExecRequest,
    audit_file: &mut AuditFile,
    notify: Notify,
) -> Result<u8, Refusal> {
    // Held back, so that the command gets them, and the sandbox is cleared away afterwards.
    let signals = Signals::take_over().context("taking over signals")?;
    let audit = AuditLog::default();
    let finished = match linux::run(confinement, &request.command, request.explain, &audit, signals)
    {
        Ok(finished) => finished,
        Err(refusal) => {
            audit_file.write([AuditLine::Stage(Stage::Refused { reason: refusal.to_string() })])?;
            return Err(refusal);
        }
    };

    let entries = audit.entries();
    if request.shows_denials {
        show_denials(&entries, confinement, request, finished.was_observed, notify);
    }
    let (status, limit) = match finished.ending {
        Exit::Status(status) => (status, None),
        Exit::Interrupted(signal) => (SIGNALLED + signal as u8, None),
        Exit::OutputLost(why) => {
            notify(&format!("the command's output could not be written: {why}"));
            (REFUSED, None)
        }
        Exit::Limit(resource) => {
            notify(&format!("stopped at the {resource} limit"));
            (
                if resource == Resource::Time {
                    TIMED_OUT
                } else {
                    SIGNALLED + Signal::SIGKILL as u8
                },
                Some(resource),
            )
        }
    };
    let start = Stage::Enforced { mode: Mode::Required, layers: Some(finished.enforced.into()) };
    let end = Stage::End { status, limit, truncated: audit.overflowed() };
    let accesses = entries.into_iter().map(AuditLine::Access);
    audit_file.write(
        [AuditLine::Stage(start)].into_iter().chain(accesses).chain([AuditLine::Stage(end)]),
    )?;
    Ok(status)
}

fn show_denials(
    entries: &[AuditEntry],
    confinement: &Confinement,
    request: &ExecRequest,
    was_observed: bool,
    notify: Notify,
) {
    let denied: Vec<_> = entries.iter().filter(|entry| entry.denied).collect();
    // A program tries many paths that it can do without, and fails on the last.
    let skipped = if request.explain { denied.len().saturating_sub(MOST_EXPLAINED) } else { 0 };
    let most = if request.explain { MOST_EXPLAINED } else { MOST_DENIALS_SHOWN };
    for entry in denied.iter().skip(skipped).take(most) {
        notify(&format!("denied: {}", unbroken(&entry.access.to_string())));
        let hint = hint(&entry.access, &confinement.policy, request.policy.is_some());
        notify(&format!("  {}", unbroken(&hint)));
    }
    if request.explain && denied.is_empty() {
        notify(if was_observed { "nothing was denied" } else { NOT_OBSERVED });
    }
}
