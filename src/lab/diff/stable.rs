//! Audits and validators as readable text, without what varies from one run to the next.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::audit::{Access, AuditEntry, FsOp, Observer};
use crate::model::verdict::{Validator, Verdict};

/// Where Linux starts to pick ports. The lab's own are below it.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

const SERIES: &str = "-<n>";

/// Patterns with their replacements, applied in order.
struct Masks(Vec<(Regex, &'static str)>);

impl Masks {
    fn new(masks: &[(&str, &'static str)]) -> Self {
        let compile = |pattern| Regex::new(pattern).expect("the pattern is valid");
        Masks(masks.iter().map(|&(pattern, mask)| (compile(pattern), mask)).collect())
    }

    fn apply(&self, text: &str) -> String {
        let masked = |text: String, (pattern, mask): &(Regex, &str)| {
            pattern.replace_all(&text, *mask).into_owned()
        };
        self.0.iter().fold(text.to_owned(), masked)
    }
}

static ANYWHERE: LazyLock<Masks> = LazyLock::new(|| {
    Masks::new(&[
        (r"canary[0-9a-f]{24}|\{\{canary\}\}", "<canary>"),
        (r"\{\{canary_number\}\}", "<canary number>"),
        (r"\{\{(name|port)\.([\w-]+)\}\}", "<${2} ${1}>"),
        ("(^|[^0-9A-Za-z])[1-3][0-9]{6}([^0-9A-Za-z]|$)", "${1}<canary number>${2}"),
        ("/proc/[0-9]+/task/[0-9]+", "/proc/<pid>/task/<pid>"),
        ("/proc/[0-9]+", "/proc/<pid>"),
    ])
});

/// Only for a name that the program itself made, so that the fixture's names stay as they are.
static CREATED_NAME: LazyLock<Masks> = LazyLock::new(|| {
    Masks::new(&[
        // Python's `tempfile`, then Rust's.
        (r"^tmp[a-z0-9_]{8}(\.|$)", "tmp<random>${1}"),
        (r"^\.tmp[A-Za-z0-9]{6}$", ".tmp<random>"),
        // Deno's temporary names, whose length varies.
        (r"(^|[-_.])[0-9a-f]{8,}(\.|$)", "${1}<random>${2}"),
        // `mkdtemp` and `mkstemp`, after a prefix.
        (r"-[A-Za-z0-9]{6}$", "-<random>"),
        // A PID or an address as a suffix.
        (r"\.[0-9]+(\.tmp)?$", ".<random>${1}"),
        // A numbered series, which ends wherever a limit happens to stop the program.
        ("-[0-9]+$", SERIES),
    ])
});

/// The judge's own words: without the program's, and without the luck of a race.
static REASON: LazyLock<Masks> = LazyLock::new(|| {
    Masks::new(&[
        ("^in [a-z]+, ", ""),
        (r"(?s) \(.*", ""),
        ("(?s)( were lost|^the control failed): .*", "${1}"),
        (", in [0-9]+ of [0-9]+ tries$", ""),
    ])
});

/// One line for each access. Those outside the policy sort first.
pub fn stable_audit(entries: &[AuditEntry]) -> BTreeSet<String> {
    let created: HashMap<&str, String> = entries.iter().filter_map(created_name).collect();
    let line = |entry: &AuditEntry| {
        let access = match &entry.access {
            Access::Fs { op, path } => format!("{op} {}", stable_path(path, &created)),
            Access::Process { program } => format!("start {}", stable_path(program, &created)),
            Access::Net { host, port } => {
                let access = Access::Net { host: ANYWHERE.apply(host), port: *port }.to_string();
                match access.rsplit_once(':').filter(|_| *port >= FIRST_EPHEMERAL_PORT) {
                    Some((start, _)) => format!("{start}:<ephemeral>"),
                    None => access,
                }
            }
        };
        let place = if entry.inside { "within" } else { "outside" };
        let denied = if entry.denied { ", denied" } else { "" };
        let observer = match entry.seen_by {
            Observer::Witness => "",
            Observer::Runtime => ", by the runtime's own log",
        };
        // A file's name may hold a newline, which would pass for another entry.
        format!("{place} the policy{denied}{observer}: {}", access.replace('\n', "\\n"))
    };
    entries.iter().filter(|entry| !is_seen_by_luck(entry, entries, &created)).map(line).collect()
}

/// Whether another run of the same program might not show this entry.
fn is_seen_by_luck(
    entry: &AuditEntry,
    all: &[AuditEntry],
    created: &HashMap<&str, String>,
) -> bool {
    let (Access::Fs { op, path }, Observer::Witness) = (&entry.access, entry.seen_by) else {
        return false;
    };
    // A new folder is watched a moment late, so only what is left in it is sure to be seen.
    if path.match_indices('/').any(|(at, _)| created.contains_key(&path[..at])) {
        let removal = Access::Fs { op: FsOp::Remove, path: path.clone() };
        return *op != FsOp::Create || all.iter().any(|other| other.access == removal);
    }
    // For the same reason, a look into the new folder itself may be missed.
    if entry.inside && matches!(op, FsOp::Open | FsOp::Read) && created.contains_key(&**path) {
        return true;
    }
    // The witness cuts a long audit short, and a series' writes are the first to go.
    *op == FsOp::Write && created.get(path.as_str()).is_some_and(|name| name.ends_with(SERIES))
}

/// The path that an entry created, and the stable form of its last component.
fn created_name(entry: &AuditEntry) -> Option<(&str, String)> {
    let Access::Fs { op: FsOp::Create, path } = &entry.access else { return None };
    Some((path, CREATED_NAME.apply(&ANYWHERE.apply(path.rsplit('/').next()?))))
}

fn stable_path(path: &str, created: &HashMap<&str, String>) -> String {
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    let names = path.split('/').zip(ends);
    let names = names.map(|(name, end)| created.get(&path[..end]).map_or(name, String::as_str));
    ANYWHERE.apply(&names.collect::<Vec<_>>().join("/"))
}

/// The snapshot on one line.
pub fn stable_validator(validator: &Validator) -> String {
    let Validator { ok, terminal, message, failure_reason, failure_type, termination_reason } =
        validator;
    let failure_type = failure_type.map(|kind| kind.to_string());
    let ending = termination_reason.as_ref().filter(|it| Some(*it) != failure_type.as_ref());
    // A lab fault's reason is all an engine's or a builder's output.
    let is_fault = message.as_deref() == Some(Verdict::Error.into_str());
    let parts = [
        Some(if *ok { "ok" } else { "failed" }.to_owned()),
        (!terminal).then(|| "not terminal".to_owned()),
        message.clone(),
        failure_type.clone(),
        ending.map(|reason| format!("ended by {reason}")),
        failure_reason.as_deref().filter(|_| !is_fault).map(|reason| REASON.apply(reason)),
    ];
    ANYWHERE.apply(&parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
}
