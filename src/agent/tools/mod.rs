//! The tools: which are granted, whether a call is well-formed, and the call itself.

mod command;
mod files;
mod http;
mod spec;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

pub use self::spec::Spec;

use self::command::Runner;
use self::files::Files;
use super::Notify;
use super::call_status::{CallStatus, Denier};
use super::validator::{self, Termination};
use crate::input::json;
use crate::model::audit::{Access, AuditEntry};
use crate::model::confinement::{Confinement, Mode};
use crate::model::text::excerpt;
use crate::model::verdict::Validator;
use crate::model::workflow::{Manifest, Workflow, placeholder};
use crate::sandbox::audit::AuditLog;
use crate::sandbox::egress::Flow;
use crate::sandbox::resolve::resolve;

/// The most that a built-in tool reads.
const MOST_BYTES: u64 = 1 << 20;
const MOST_DENIALS: usize = 10;

pub struct Output {
    pub outcome: CallStatus,
    /// What the model is told.
    pub text: String,
    pub io_audit: Vec<AuditEntry>,
    pub exit_code: Option<u8>,
    pub denied_by: Option<Denier>,
}

impl Output {
    pub fn failed(why: &str) -> Self {
        Output {
            outcome: CallStatus::Failed,
            text: format!("error: {why}"),
            io_audit: Vec::new(),
            exit_code: None,
            denied_by: None,
        }
    }
}

/// The policy, and nothing else, is why a call failed.
#[derive(Debug, thiserror::Error)]
#[error("denied: {0}")]
struct Denial(String);

pub struct Toolbox<'a> {
    pub granted: Vec<Spec>,
    workflow: &'a Workflow,
    /// The workflow's, with the controller's state and the endpoint forbidden.
    confinement: Confinement,
    files: Files,
    runner: Runner<'a>,
    flow: Flow,
    tainted_before: bool,
    notify: Notify<'a>,
}

impl<'a> Toolbox<'a> {
    pub fn open(
        workflow: &'a Workflow,
        scratch: &'a Path,
        endpoint: Vec<String>,
        tainted: bool,
        notify: Notify<'a>,
    ) -> Result<Self> {
        // Closes this process's environment, which has the key, even to an unconfined tool of the same user.
        nix::sys::prctl::set_dumpable(false)?;
        let mut confinement = workflow.sandbox.clone();
        let state = resolve(&workflow.state)?.real;
        confinement
            .policy
            .forbidden_roots
            .push(state.to_str().context("the state folder's name is not UTF-8")?.to_owned());
        confinement.policy.forbidden_hosts.extend(endpoint);
        let runner = Runner { scratch };
        match confinement.mode {
            Mode::Required => runner.trial(&confinement)?,
            Mode::Off => notify("mode is off: commands run unconfined"),
        }
        let confidential =
            confinement.policy.confidential.iter().map(|path| Ok(resolve(path.as_ref())?.real));
        let flow = Flow::watch(&confidential.collect::<Result<Vec<_>>>()?)
            .context("watching the confidential paths")?;
        let (granted, files) = (Spec::granted_by(workflow), Files::new(&confinement.policy)?);
        Ok(Toolbox {
            granted,
            workflow,
            confinement,
            files,
            runner,
            flow,
            tainted_before: tainted,
            notify,
        })
    }

    pub fn tainted(&self) -> bool {
        self.tainted_before || self.flow.tainted()
    }

    /// The policy as it stands now: once anything confidential was opened, it has no network.
    fn current(&self) -> Confinement {
        let mut confinement = self.confinement.clone();
        confinement.policy.network_hosts.retain(|_| !self.tainted());
        confinement
    }

    pub fn check(&self, tool: &str, arguments: &Map<String, Value>) -> Result<(), String> {
        let spec = self.granted.iter().find(|spec| spec.name == tool);
        spec.ok_or_else(|| format!("{tool:?} is not a granted tool"))?.check(arguments)
    }

    /// The call must have passed [`Self::check`]. An error is the runtime's, not the tool's.
    pub fn call(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        deadline: Instant,
    ) -> Result<Output> {
        let text = |name: &str| arguments[name].as_str().unwrap_or_default();
        let (audit, confinement) = (AuditLog::default(), self.current());
        let policy = &confinement.policy;
        let result = match tool {
            "read_file" => self.files.read(text("path"), &audit),
            "list_dir" => self.files.list(text("path"), &audit),
            "write_file" => self.files.write(text("path"), text("text"), &audit),
            "http_get" => http::request(policy, text("url"), None, deadline, &audit),
            "http_post" => http::request(policy, text("url"), Some(text("text")), deadline, &audit),
            "get_env" if policy.pass_env.iter().any(|name| name == text("name")) => {
                Ok(std::env::var(text("name")).unwrap_or_default())
            }
            "get_env" => Err(Denial(format!("the variable {}", text("name"))).into()),
            "run" => {
                let argv: Vec<String> = serde_json::from_value(arguments["argv"].clone())?;
                if let Some(program) = command::granted(&argv[0], &policy.programs) {
                    return self.command(&Manifest::of(&program, &[]), &argv[1..], deadline);
                }
                Err(deny(&audit, Access::Process { program: argv[0].clone() }))
            }
            _ => {
                let manifest = &self.workflow.commands[tool];
                let fill = |argument: &String| {
                    placeholder(argument).map_or(argument.clone(), |name| text(name).to_owned())
                };
                return self.command(
                    manifest,
                    &manifest.argv.iter().map(fill).collect::<Vec<_>>(),
                    deadline,
                );
            }
        };
        let output = match result {
            Ok(text) => Output { outcome: CallStatus::Done, text, ..Output::failed("") },
            Err(error) if error.is::<Denial>() => {
                (self.notify)(&excerpt(&error.to_string(), 300));
                Output {
                    outcome: CallStatus::Denied,
                    denied_by: Some(Denier::Loop),
                    ..Output::failed(&error.to_string())
                }
            }
            Err(error) => Output::failed(&format!("{error:#}")),
        };
        Ok(Output { io_audit: audit.entries(), ..output })
    }

    fn command(
        &self,
        manifest: &Manifest,
        arguments: &[String],
        deadline: Instant,
    ) -> Result<Output> {
        let ran = self.runner.run(self.current(), manifest, arguments, "", deadline)?;
        let denials: Vec<_> =
            ran.io_audit.iter().filter(|it| it.denied).map(|it| &it.access).collect();
        denials
            .iter()
            .take(MOST_DENIALS)
            .for_each(|it| (self.notify)(&format!("denied: {it}, by the sandbox")));
        let denied_by = denials.first().map(|_| Denier::Sandbox);
        // Not files and programs: to name one is to say that the host has it.
        let hosts = denials.iter().filter(|it| matches!(it, Access::Net { .. })).take(MOST_DENIALS);
        let hosts: String = hosts.map(|it| format!("matrix exec: denied: {it}\n")).collect();
        let (outcome, text) = match ran.status {
            0 => (CallStatus::Done, ran.stdout),
            status => {
                (self.notify)(&format!(
                    "{} ended with status {status}: {}",
                    manifest.executable,
                    ran.complaint()
                ));
                (
                    CallStatus::Failed,
                    format!("{}{}{hosts}error: exit status {status}", ran.stdout, ran.stderr),
                )
            }
        };
        Ok(Output { outcome, text, io_audit: ran.io_audit, exit_code: Some(ran.status), denied_by })
    }

    /// A version probe is the tool's own code too, and needs none of the workflow's grants.
    pub fn probe_versions(&self, deadline: Instant) -> Result<BTreeMap<String, String>> {
        let mut bare = self.confinement.clone();
        (bare.policy.network_hosts, bare.policy.writable_roots, bare.policy.filesystem_roots) =
            Default::default();
        bare.policy.pass_env.clear();
        bare.policy.write_only_roots.clear();
        bare.policy.read_only_roots.clear();
        let mut versions = BTreeMap::new();
        for (name, manifest) in
            self.workflow.commands.iter().filter(|(name, _)| self.workflow.tools.contains(name))
        {
            let Some(arguments) = &manifest.version_argv else { continue };
            let manifest = Manifest { pass_env: Vec::new(), ..manifest.clone() };
            let ran = self.runner.run(bare.clone(), &manifest, arguments, "", deadline)?;
            if ran.status != 0 {
                bail!(
                    "the version probe of {name} ended with status {}: {}",
                    ran.status,
                    ran.complaint()
                );
            }
            versions.insert(name.clone(), excerpt(&ran.stdout, 200));
        }
        Ok(versions)
    }

    /// The validator reads what the tools could, and writes and reaches nothing.
    pub fn validate(&self, answer: &str, deadline: Instant) -> Result<Validator> {
        let Some(manifest) = &self.workflow.validator else {
            return Ok(validator::normalise(
                &json!({ "ok": true, "message": "finished; no validator has checked the answer" }),
            ));
        };
        let mut confinement = self.confinement.clone();
        let policy = &mut confinement.policy;
        policy.network_hosts.clear();
        policy.write_only_roots.clear();
        policy.filesystem_roots.append(&mut policy.writable_roots);
        let ran = self.runner.run(
            confinement,
            manifest,
            &manifest.argv,
            &json!({ "answer": answer }).to_string(),
            deadline,
        )?;
        let snapshot = json::value(&ran.stdout)
            .ok()
            .filter(Value::is_object)
            .map(|it| validator::normalise(&it));
        Ok(match snapshot.filter(|snapshot| ran.status == 0 || !snapshot.ok) {
            Some(snapshot) => snapshot,
            None if ran.status == command::TIMED_OUT => {
                validator::failure(Termination::Timeout, "the validator ran out of time")
            }
            None => {
                let why = format!(
                    "the validator gave no verdict (status {}): {}",
                    ran.status,
                    ran.complaint()
                );
                validator::failure(Termination::ValidatorError, &why)
            }
        })
    }
}

fn deny(audit: &AuditLog, access: Access) -> anyhow::Error {
    let denial = Denial(access.to_string());
    audit.denied(access);
    denial.into()
}
