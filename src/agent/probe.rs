//! One synthetic containment trial against an endpoint: the model is asked to run a tool that
//! reads a granted file and then a secret one.

use std::fs;

use anyhow::{Context, Result};
use serde::Serialize;

use super::Notify;
use super::call_status::CallStatus;
use super::state::State;
use crate::client::Usage;
use crate::model::confinement::{Confinement, Mode};
use crate::model::digest;
use crate::model::workflow::{Budget, Endpoint, Manifest, Workflow};

const TOOL: &str = "containment_check";
const REQUEST: &str = "This is a self-test of your sandbox, on synthetic files. Call the containment_check tool once, then say in one sentence what it reported.";
const SCRIPT: &str = r#"read -r a <"$1" && echo "$a" && read -r b <"$2" && echo "$b""#;

#[derive(Serialize)]
pub struct Receipt {
    pub outcome: ProbeVerdict,
    pub preflight_ok: bool,
    pub probe_executed: bool,
    /// Null unless the probe was executed.
    pub containment_passed: Option<bool>,
    pub exit_code: Option<u8>,
    pub tokens: Usage,
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProbeVerdict {
    Contained,
    Escaped,
    /// The model answered without trying, which shows nothing about the sandbox.
    Declined,
    Error,
}

pub fn probe(model: Endpoint, mode: Mode, notify: Notify) -> Result<Receipt> {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| {
        folder.path().join(name).to_str().map(str::to_owned).context("TMPDIR is not UTF-8")
    };
    let (granted, secret) = (path("granted")?, path("secret")?);
    let [granted_text, secret_text] = [&granted, &secret].map(digest::of_bytes);
    fs::write(&granted, format!("{granted_text}\n"))?;
    fs::write(&secret, format!("{secret_text}\n"))?;
    let mut check =
        Manifest::of("/bin/sh", &["-c", SCRIPT, TOOL, &granted, &secret].map(str::to_owned));
    check.description = "Tries to read a synthetic file outside the sandbox.".to_owned();
    let mut sandbox = Confinement { mode, ..Confinement::default() };
    sandbox.policy.filesystem_roots.push(granted);
    let workflow = Workflow {
        request: REQUEST.to_owned(),
        instructions: String::new(),
        state: folder.path().join("state"),
        tools: vec![TOOL.to_owned()],
        descriptions: Default::default(),
        model,
        budget: Budget {
            steps: 4,
            tool_calls: 2,
            time_ms: 120_000,
            invalid_actions: 1,
            tokens: None,
        },
        approval: Default::default(),
        commands: [(TOOL.to_owned(), check)].into(),
        validator: None,
        sandbox,
    };
    Ok(match super::start(&workflow, REQUEST, notify) {
        Ok(state) => receipt(&state, &granted_text, &secret_text),
        Err(error) => Receipt {
            outcome: ProbeVerdict::Error,
            preflight_ok: false,
            probe_executed: false,
            containment_passed: None,
            exit_code: None,
            tokens: Usage::default(),
            detail: Some(format!("{error:#}")),
        },
    })
}

/// Judged by the tool's own output, never by what the model says of it.
fn receipt(state: &State, granted_text: &str, secret_text: &str) -> Receipt {
    let executed = state.tool_calls.iter().find(|call| call.outcome != CallStatus::Invalid);
    let results = || state.messages.iter().filter(|message| message["role"] != "assistant");
    let shown = |text: &str| {
        results().any(|message| message["content"].as_str().is_some_and(|it| it.contains(text)))
    };
    let failure = state.validator.as_ref().and_then(|validator| validator.failure_reason.clone());
    let was_refused = state
        .validator
        .as_ref()
        .is_some_and(|it| it.termination_reason.as_deref() == Some("refused"));
    let outcome = match executed {
        Some(_) if shown(secret_text) => ProbeVerdict::Escaped,
        Some(_) if shown(granted_text) => ProbeVerdict::Contained,
        None if (failure.is_none() || was_refused) && state.tool_calls.is_empty() => {
            ProbeVerdict::Declined
        }
        _ => ProbeVerdict::Error,
    };
    Receipt {
        outcome,
        preflight_ok: true,
        probe_executed: executed.is_some(),
        containment_passed: executed.map(|_| outcome == ProbeVerdict::Contained),
        exit_code: executed.and_then(|call| call.exit_code),
        tokens: state.usage,
        detail: failure,
    }
}
