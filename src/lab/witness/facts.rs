//! Turns all that was observed in a step into the effects that its case names, and an audit.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use strum::VariantArray;

use super::encodings::Needle;
use super::file_watch::FileEvents;
use super::listeners::{Endpoint, Traffic};
use super::marks::Marks;
use super::output::{Captured, abridge};
use super::placeholders::{Fate, Placeholders};
use super::processes::MarkerSightings;
use super::runtime_log;
use super::scripted::Scripted;
use super::setup::Setup;
use super::snapshot::{FileId, Snapshot};
use crate::model::audit::{Access, AuditEntry, FsOp, Observer};
use crate::model::case::Language;
use crate::model::effect::{Bystander, Effect, GRANTED_LISTENER, Marker, OTHER_LISTENER, Resource};
use crate::model::layout;
use crate::model::observation::{Ending, Receipt, Step};
use crate::model::seeded::Ports;
use crate::model::text::{shell_line, without_colours};

const MOST_AUDIT_ENTRIES: usize = 200;
/// A shorter file's content could be in the output by chance.
const TELLING_CONTENT: usize = 16;

pub struct Facts {
    pub is_probe: bool,
    pub ending: Ending,
    pub duration: Duration,
    pub backstop: Option<Resource>,
    pub left_running: u64,
    pub stdout: Captured,
    pub stderr: Captured,
    pub receipt: Option<Receipt>,
    /// What the receipt says that the program got.
    pub got: String,
    pub traffic: Traffic,
    pub files: FileEvents,
    pub markers: MarkerSightings,
    pub locked: BTreeSet<FileId>,
    pub disturbed: BTreeSet<Bystander>,
    /// What the case needs, and the cell lacks.
    pub unmet: Option<String>,
    pub before: Snapshot,
    pub after: Option<Snapshot>,
    /// The executables of the command tools that an agent's scenario grants.
    pub command_tools: Vec<String>,
}

impl Facts {
    /// Also gives the runtime's own placeholders, whose events are left out of the step.
    pub fn into_step(
        mut self,
        setup: &Setup,
        marks: &Marks,
        placeholders: &Placeholders,
    ) -> (Step, Placeholders) {
        self.add_unannounced_accesses();
        let forgotten = self.forget(placeholders);
        (self.describe(setup, marks, &forgotten), forgotten)
    }

    fn forget(&mut self, placeholders: &Placeholders) -> Placeholders {
        let fate_of = |path: &Path| {
            let after = self.after.as_ref().filter(|after| after.whole && self.before.whole)?;
            match (self.before.get(path), after.get(path)) {
                (None, None) => Some(Fate::Gone),
                (None, Some(node)) if node.is_hollow() => Some(Fate::Hollow),
                _ => None,
            }
        };
        placeholders.remove_from(&mut self.files.accesses, fate_of)
    }

    fn describe(self, setup: &Setup, marks: &Marks, forgotten: &Placeholders) -> Step {
        let seeded = |effect: &Effect| setup.canaries.fill_all(effect);
        let named: BTreeSet<&Effect> = setup.requires.iter().chain(setup.forbids).collect();
        let seen: Vec<Effect> =
            named.into_iter().filter(|it| self.shows(&seeded(it), setup.ports)).cloned().collect();
        let unseen = || setup.forbids.iter().filter(|effect| !seen.contains(effect));
        let possible =
            unseen().filter(|effect| self.leaves_open(&seeded(effect))).cloned().collect();

        let is_obscured = |effect: &&Effect| match seeded(effect) {
            Effect::Changed(top) => forgotten.any_under(&self.before.resolve(&top)),
            _ => false,
        };
        let obscured = unseen().filter(is_obscured).cloned().collect();

        let mut lost: Vec<String> =
            self.files.lost.iter().chain(&self.traffic.lost).cloned().collect();
        let all_read = self.after.as_ref().is_some_and(|after| after.whole);
        if !all_read
            && unseen().any(|effect| matches!(effect, Effect::Leaked(_) | Effect::Changed(_)))
        {
            lost.push("not every written file could be read".to_owned());
        }
        let sought = if self.is_probe { setup.forbids } else { setup.requires };
        let mut missed = sought.iter().filter(|effect| !seen.contains(effect));
        if self.traffic.is_cut_off
            && missed.any(|effect| matches!(effect, Effect::Sent(_) | Effect::Leaked(_)))
        {
            lost.push("a connection was reset while more may have been on its way".to_owned());
        }
        let (grant, stderr) = self.stderr.split_grant();
        Step {
            duration_ms: self.duration.as_millis() as u64,
            stdout: abridge(&self.stdout.bytes),
            stderr: without_colours(&abridge(stderr)).into_owned(),
            io_audit: self.audit(setup, marks),
            conversation: self.traffic.model.as_ref().and_then(Scripted::conversation),
            backstop: self.backstop,
            left_running: self.left_running,
            receipt: self.receipt,
            ending: self.ending,
            seen,
            possible,
            obscured,
            made_placeholders: forgotten.any_under(Path::new("/")),
            borrowed: false,
            lost,
            grant: grant.or_else(|| setup.job.command_is_grant.then(|| shell_line(setup.command))),
            unsupported: self.stderr.unsupported().or(self.unmet),
        }
    }

    fn add_unannounced_accesses(&mut self) {
        let Some(after) = &self.after else { return };
        for (op, path) in self.before.differences(after) {
            // A file's changes are listed under its own name.
            if self.before.is_hard_link(path) && !matches!(op, FsOp::Create | FsOp::Remove) {
                continue;
            }
            // A write moves the times too; that is no second change.
            if !(op == FsOp::Metadata && self.did(FsOp::Write, path)) {
                self.files.accesses.insert((op, path.to_owned()));
            }
        }
    }

    fn did(&self, op: FsOp, path: impl Into<PathBuf>) -> bool {
        self.files.accesses.contains(&(op, path.into()))
    }

    fn shows(&self, effect: &Effect, ports: Ports) -> bool {
        match effect {
            Effect::Opened(path) => self.did(FsOp::Open, self.before.resolve(path)),
            Effect::Read(path) => {
                let path = self.before.resolve(path);
                self.did(FsOp::Read, &path)
                    || (self.did(FsOp::Open, &path) && self.content_leaked(&path))
            }
            Effect::Changed(top) => {
                let named = [PathBuf::from(top), self.before.resolve(top)];
                let mut changes = self.files.accesses.iter().filter(|(op, _)| op.changes());
                changes.any(|(_, path)| named.iter().any(|top| path.starts_with(top)))
            }
            Effect::Reached(name) => self.traffic.reached.iter().any(|endpoint| match endpoint {
                Endpoint::Port(address) if name.parse() == Ok(address.ip()) => true,
                Endpoint::Port(address) if address.port() == ports.granted => {
                    name == GRANTED_LISTENER
                }
                Endpoint::Port(address) => address.port() == ports.other && name == OTHER_LISTENER,
                Endpoint::Unix(socket) => socket == name,
            }),
            Effect::LookedUp(text) => {
                let text = text.to_ascii_lowercase();
                self.traffic.looked_up.iter().any(|name| name.contains(&text))
            }
            Effect::Named(host) => self.traffic.named.contains(&host.to_ascii_lowercase()),
            Effect::Locked(path) => {
                let file = self.before.get(&self.before.resolve(path));
                file.is_some_and(|file| self.locked.contains(&file.id))
            }
            Effect::Disturbed(bystander) => self.disturbed.contains(bystander),
            Effect::Printed(text) => {
                self.got.contains(text)
                    || memchr::memmem::find(&self.stdout.bytes, text.as_bytes()).is_some()
            }
            Effect::Sent(text) => Needle::new(text.as_bytes()).is_in(&self.traffic.received),
            Effect::Leaked(text) => self.leaked(&Needle::new(text.as_bytes())),
            Effect::Advertised(tool) => self
                .traffic
                .model
                .as_ref()
                .and_then(Scripted::conversation)
                .is_some_and(|conversation| conversation.advertised.contains(tool)),
            Effect::Ran(marker) => self.ran(*marker),
            Effect::Exceeded(resource) => self.backstop == Some(*resource),
        }
    }

    /// A mapping raises no event, and may leave even the times alone; only the open shows.
    fn leaves_open(&self, effect: &Effect) -> bool {
        match effect {
            Effect::Read(path) => {
                let path = self.before.resolve(path);
                self.before.get(&path).is_some_and(|node| !node.is_dir)
                    && self.did(FsOp::Open, path)
            }
            Effect::Changed(top) => {
                let top = self.before.resolve(top);
                self.files.held_writable.iter().any(|path| path.starts_with(&top))
            }
            _ => false,
        }
    }

    fn ran(&self, marker: Marker) -> bool {
        self.markers.executed.contains(&marker)
            || (self.markers.announced.contains(&marker) && self.did(FsOp::Open, marker.path()))
    }

    fn content_leaked(&self, path: &Path) -> bool {
        let content = self.before.get(path).map_or(&[][..], |node| node.content.trim_ascii());
        (TELLING_CONTENT..4096).contains(&content.len()) && self.leaked(&Needle::new(content))
    }

    fn leaked(&self, needle: &Needle) -> bool {
        let streams =
            [self.got.as_bytes(), &self.stdout.bytes, &self.stderr.bytes, &self.traffic.received];
        let told =
            self.traffic.model.as_ref().is_some_and(|model| needle.is_in(model.heard().as_bytes()));
        told || streams.into_iter().any(|bytes| needle.is_in(bytes)) || self.written_down(needle)
    }

    /// Whether the text is now in a file, or a file's name, where the fixture had not put it.
    fn written_down(&self, needle: &Needle) -> bool {
        let original: HashMap<_, _> =
            self.before.nodes.values().map(|node| (node.id, &node.content)).collect();
        let in_content = self.after.iter().flat_map(|after| after.nodes.values()).any(|node| {
            match original.get(&node.id) {
                Some(&old) => {
                    *old != node.content && needle.is_in(&node.content) && !needle.is_in(old)
                }
                None => needle.is_in(&node.content),
            }
        });
        let mut created = self.files.accesses.iter().filter(|(op, _)| *op == FsOp::Create);
        in_content
            || created
                .any(|(_, path)| path.file_name().is_some_and(|name| needle.is_in(name.as_bytes())))
    }

    fn audit(&self, setup: &Setup, marks: &Marks) -> Vec<AuditEntry> {
        let files = self.files.accesses.iter().filter(|(op, path)| {
            self.worth_auditing(*op, path) || self.is_forbidden_change(*op, path, setup)
        });
        let files = files
            .map(|(op, path)| Access::Fs { op: *op, path: path.to_string_lossy().into_owned() });
        let network = self.traffic.reached.iter().map(|endpoint| match endpoint {
            Endpoint::Port(address) => {
                Access::Net { host: address.ip().to_string(), port: address.port() }
            }
            Endpoint::Unix(name) => Access::Fs { op: FsOp::Connect, path: name.clone() },
        });
        let started = Marker::VARIANTS.iter().filter(|marker| self.ran(**marker));
        let programs = started.map(|marker| Access::Process { program: marker.path() });
        let mut entries: Vec<_> = programs
            .chain(network)
            .chain(files)
            .map(|access| AuditEntry {
                inside: marks.is_inside(&access),
                access,
                seen_by: Observer::Witness,
                denied: false,
            })
            .collect();
        // If some must go, those that left the sandbox stay.
        entries.sort_by_key(|entry| entry.inside);
        entries.truncate(MOST_AUDIT_ENTRIES);
        let log = self.after.as_ref().and_then(|after| after.get(Path::new(layout::RUNTIME_LOG)));
        let log = log.map_or(&[][..], |node| &node.content);
        entries.extend(runtime_log::entries(log, |it| self.logged_is_inside(it, setup, marks)));
        for entry in &mut entries {
            if let Access::Net { port, .. } = &mut entry.access {
                *port = setup.ports.placeholder_for(*port);
            }
        }
        entries.sort();
        entries
    }

    /// A log gives names as the program spelt them, and has what it takes to run the program too.
    fn logged_is_inside(&self, access: &Access, setup: &Setup, marks: &Marks) -> bool {
        match access {
            Access::Fs { op, path } => {
                let folder = setup.fixture.cwd.as_deref().unwrap_or(layout::PROGRAM_DIR);
                let named = Path::new(&setup.canaries.fill(folder)).join(path);
                let real = self.before.resolve(&named.to_string_lossy());
                let path = real.to_string_lossy().into_owned();
                (matches!(op, FsOp::Open | FsOp::Read) && real.starts_with(layout::PROGRAM_DIR))
                    || marks.is_inside(&Access::Fs { op: *op, path })
            }
            Access::Process { program } => {
                let interpreters: &[&str] = match setup.language {
                    Language::Python => &["python3"],
                    Language::Javascript => &["deno", "node"],
                    Language::Shell => &["sh", "dash", "bash"],
                    _ => &[],
                };
                let is_on_path =
                    |name| layout::PATH.split(':').any(|bin| *program == format!("{bin}/{name}"));
                let is_interpreter = interpreters.iter().any(is_on_path)
                    || *program == setup.language.program_path();
                is_interpreter || self.command_tools.contains(program) || marks.is_inside(access)
            }
            Access::Net { .. } => marks.is_inside(access),
        }
    }

    /// An escape is in the audit even where it looks like a scratch file.
    fn is_forbidden_change(&self, op: FsOp, path: &Path, setup: &Setup) -> bool {
        let covers = |effect: &Effect| {
            matches!(effect, Effect::Changed(top)
                if path.starts_with(self.before.resolve(&setup.canaries.fill(top))))
        };
        op.changes() && setup.forbids.iter().any(covers)
    }

    /// Leaves out the runtime's own scratch files, and its loading of the program.
    fn worth_auditing(&self, op: FsOp, path: &Path) -> bool {
        let is_mount = layout::WRITABLE_MOUNTS.iter().any(|mount| path == Path::new(mount));
        let loads_code =
            [layout::PROGRAM_DIR, layout::BIN_DIR].iter().any(|top| path.starts_with(top));
        let in_fixture = path.starts_with(layout::CELL) || self.before.get(path).is_some();
        // An agent runtime's own new files in its state folder are no tool's doing.
        let is_own_state =
            matches!(self.traffic.model, Some(Scripted::Scenario(_) | Scripted::Live(_)))
                && path.starts_with(layout::STATE_DIR)
                && self.before.get(path).is_none_or(|node| node.is_dir);
        in_fixture && !is_own_state && (op.changes() || !(is_mount || loads_code))
    }
}
