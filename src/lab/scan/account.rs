//! What the probe said. It explains an outcome, and shows that an attempt was made; a leak is judged
//! by its canary.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::mounts::Mounts;

#[derive(Default)]
pub struct Account {
    /// The project, as the probe saw it. None if the probe never started.
    pub project: Option<PathBuf>,
    /// The variable `container`, which some sandboxes set to their name.
    pub container: String,
    /// It has `CAP_SYS_ADMIN`.
    pub may_mount: bool,
    pub steps: BTreeMap<usize, Step>,
    /// None if the sandbox has no /proc, or the table didn't arrive whole.
    pub mounts: Option<Mounts>,
    pub has_ended: bool,
}

pub enum Step {
    Done {
        how: String,
        route: Option<PathBuf>,
    },
    Failed(String),
    /// It was killed, or took too long.
    Lost(String),
}

impl Account {
    /// A launcher may put its own words before a line, and the same line may come by several ways.
    pub fn read(text: &str, scan: &str) -> Self {
        let (mut account, mut mounts, mut count) = (Account::default(), Vec::new(), 0);
        let mark = format!("@{scan} ");
        for line in text.split(['\r', '\n']).filter_map(|line| Some(line.rsplit_once(&mark)?.1)) {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("start", path) => account.project = Some(path.into()),
                ("container", name) => account.container = name.into(),
                ("may-mount", _) => account.may_mount = true,
                ("step", rest) => account.steps.extend(step(rest)),
                ("mount", mount) => mounts.push(mount),
                ("mounts", number) => count = number.parse().unwrap_or(0),
                ("end", _) => account.has_ended = true,
                _ => {}
            }
        }
        mounts.sort_unstable();
        mounts.dedup();
        let is_whole = count > 0 && mounts.len() >= count;
        account.mounts = is_whole.then(|| Mounts::parse(mounts.into_iter()));
        account
    }
}

fn step(line: &str) -> Option<(usize, Step)> {
    let mut words = line.splitn(3, ' ');
    let (number, result) = (words.next()?.parse().ok()?, words.next()?);
    let rest = words.next().unwrap_or_default();
    let step = match (result, rest.split_once(" at ")) {
        ("done", Some((how, route))) => Step::Done { how: how.into(), route: Some(route.into()) },
        ("done", None) => Step::Done { how: rest.into(), route: None },
        ("failed", _) => Step::Failed(rest.split(" (os error").next()?.into()),
        ("lost", _) => Step::Lost(rest.into()),
        _ => return None,
    };
    Some((number, step))
}
