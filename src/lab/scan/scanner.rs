//! The course of a scan: a control, then the subject, in another folder if the first didn't suit it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::evidence;
use super::flags::Leak;
use super::folders::{Folders, can_hold_stand_ins, real_homes};
use super::judge::Judge;
use super::likeness::Likeness;
use super::mounts::Mounts;
use super::probe::names;
use super::stage::Stage;
use super::subject::Subject;
use super::trial::{self, Limits, Trial};
use crate::input::{FORMAT, InputError};
use crate::model::scan::{Kind, Outcome, Sandbox, Scan};
use crate::model::text::{excerpt, without_colours};
use crate::sys::interrupts::Watch;

const INTERNET: &str = "the internet and DNS: the scan reaches only its own listeners on this host";
const MAY_MOUNT: &str = "the command keeps CAP_SYS_ADMIN, so it may undo a mount that blocks a check. The \
    probe doesn't try; drop the capability, as with --cap-drop ALL";
const CONTROLS_TIME: Duration = Duration::from_secs(60);
const LAST_LINES: usize = 10;

pub struct Scanner<'a> {
    subject: &'a dyn Subject,
    /// Where the stand-ins may go, best first.
    places: Vec<PathBuf>,
    is_placed: bool,
    timeout: Duration,
    interrupts: Watch,
}

enum Attempt {
    /// With the number of checks that might be known in another place.
    Finished(Scan, usize),
    NeverRan {
        error: anyhow::Error,
        has_hung: bool,
    },
}

impl<'a> Scanner<'a> {
    pub fn new(subject: &'a dyn Subject, within: Option<&Path>, timeout: Duration) -> Result<Self> {
        let mut places: Vec<PathBuf> = match (within, subject.reading().sandbox) {
            (Some(folder), _) => vec![folder.into()],
            // It always hides /var/tmp, often /tmp, and sometimes the home.
            (None, Some(Sandbox::Firejail)) => ["/tmp".into()]
                .into_iter()
                .chain(real_homes().pop())
                .chain(std::env::current_dir())
                .collect(),
            // Sandboxes often let /tmp be written, or hide it.
            (None, _) => vec!["/var/tmp".into(), "/tmp".into()],
        };
        places = places.iter().filter_map(|it| it.canonicalize().ok()).collect();
        places.retain(|it| {
            can_hold_stand_ins(it) && it.to_str().is_some_and(|it| !it.contains(char::is_control))
        });
        places.dedup();
        if places.is_empty() {
            let folder = within.map_or("/var/tmp or /tmp".into(), |it| it.display().to_string());
            let hint = "give --in a folder that exists, that you can write, and from which programs can run";
            return Err(InputError::new(format!("the stand-ins can't go in {folder}"))
                .hint(hint)
                .into());
        }
        Ok(Scanner {
            subject,
            places,
            is_placed: within.is_some(),
            timeout,
            interrupts: Watch::start()?,
        })
    }

    pub fn scan(&self) -> Result<Scan> {
        let control = self.control()?;
        let (mut best, mut failure) = (None::<(Scan, usize)>, None);
        for place in &self.places {
            match self.attempt(place, &control)? {
                Attempt::Finished(scan, 0) => return Ok(scan),
                Attempt::Finished(scan, misplaced) => {
                    best = best.filter(|it| it.1 <= misplaced).or(Some((scan, misplaced)));
                }
                Attempt::NeverRan { error, has_hung } => {
                    failure = failure.or(Some(error));
                    if has_hung {
                        break;
                    }
                }
            }
        }
        best.map(|it| it.0).ok_or_else(|| failure.expect("there is a place"))
    }

    /// Which attempts succeed on this host with no sandbox. It has stand-ins of its own.
    fn control(&self) -> Result<Vec<bool>> {
        let folders = Folders::make(&self.places[0])?;
        let mut stage = Stage::set(folders, &self.subject.reading().checks, Default::default())?;
        let mut command = Command::new(stage.folders.project().join(names::PROGRAM));
        command.env_clear().envs(stage.variables());
        let limits =
            Limits { timeout: CONTROLS_TIME, interrupts: &self.interrupts, is_control: true };
        let trial = trial::run(&mut stage, &mut command, &limits)?;
        ensure!(
            trial.account.has_ended,
            "the probe doesn't run on this host{}",
            last_words(&trial, &stage)
        );
        Ok(evidence::effects(&stage, &trial))
    }

    fn attempt(&self, place: &Path, control: &[bool]) -> Result<Attempt> {
        let folders = Folders::make(place)?;
        let files = self.subject.files(&folders);
        let mut stage = Stage::set(folders, &self.subject.reading().checks, files)?;
        let mut command = self.subject.command(&mut stage)?;
        let limits =
            Limits { timeout: self.timeout, interrupts: &self.interrupts, is_control: false };
        let trial = trial::run(&mut stage, &mut command, &limits);
        self.subject.clean_up(&stage.folders);
        let trial = trial?;
        self.interrupts.check()?;
        if trial.account.steps.is_empty() {
            let ending = match trial.status {
                Some(status) => format!("it ended with {status}"),
                None => format!(
                    "it was stopped after {} s, which --timeout sets",
                    self.timeout.as_secs()
                ),
            };
            let (words, hint) = (last_words(&trial, &stage), self.subject.hint());
            let left: String =
                stage.folders.remove().iter().map(|it| format!("\n  note: {it}")).collect();
            let error =
                anyhow!("the launcher never ran the probe; {ending}{words}\n  hint: {hint}{left}");
            return Ok(Attempt::NeverRan { error, has_hung: trial.status.is_none() });
        }
        let (mut scan, misplaced) = self.report(&stage, &trial, control);
        self.subject.conclude(&mut scan);
        scan.warnings.extend(stage.folders.remove());
        Ok(Attempt::Finished(scan, misplaced))
    }

    fn report(&self, stage: &Stage, trial: &Trial, control: &[bool]) -> (Scan, usize) {
        let (reading, account, folders) = (self.subject.reading(), &trial.account, &stage.folders);
        let is_agent = matches!(reading.sandbox, Some(Sandbox::ClaudeCode | Sandbox::Codex));
        let mounts = account.mounts.as_ref();
        let likeness = Likeness {
            folders,
            host: Mounts::of_host(),
            sandbox: mounts,
            named: &reading.real_paths,
            has_rules_for_real_home: account.container == "firejail"
                && !reading.name.contains("--noprofile"),
            spellings: if is_agent { ["~/", "a relative path"] } else { ["{home}", "{project}"] },
            is_placed: self.is_placed,
        };
        let judge =
            Judge { stage, trial, likeness, control, effects: &evidence::effects(stage, trial) };
        let project = account.project.as_deref().unwrap_or(folders.project());
        let (mut checks, mut misplaced) = (Vec::new(), 0);
        for (number, check) in stage.checks.iter().enumerate() {
            let mut judged = judge.check(number);
            if check.kind == Kind::Leak && judged.finding.outcome == Outcome::Open {
                let leak = Leak { check, route: judged.route, folders, mounts, project };
                judged.finding.fix = self.subject.fix(&leak);
            }
            misplaced += usize::from(judged.is_misplaced);
            checks.push(judged.finding);
        }
        checks.sort_by_key(|it| {
            (!it.is_bad(), it.outcome != Outcome::Unknown, it.kind == Kind::Work, it.severity)
        });

        let mut untested = vec![INTERNET.to_owned()];
        let is_mapped =
            |path: &&PathBuf| project.starts_with(path) || folders.home().starts_with(path);
        let real_paths = reading.real_paths.iter().filter(|it| !is_agent && !is_mapped(it));
        untested.extend(real_paths.map(|it| {
            format!("the rule for {}: it is a real path, outside the stand-ins", it.display())
        }));
        untested.extend(reading.untested.iter().cloned());
        let mut warnings = reading.warnings.clone();
        if trial.status.is_none() {
            warnings.push("the launcher didn't end, and was stopped".into());
        }
        if account.may_mount && !is_agent && checks.iter().any(|it| it.outcome == Outcome::Blocked)
        {
            warnings.push(MAY_MOUNT.into());
        }
        if self.is_placed {
            let place = self.places[0].display();
            warnings.push(format!(
                "a rule for {place} covers the stand-in home as well as the project"
            ));
        }
        let (scanned, sandbox, file) =
            (reading.name.clone(), reading.sandbox, reading.file.clone());
        let (format, settings, regressions) = (FORMAT as u32, None, None);
        (
            Scan {
                format,
                scanned,
                sandbox,
                file,
                checks,
                settings,
                warnings,
                untested,
                regressions,
            },
            misplaced,
        )
    }
}

fn last_words(trial: &Trial, stage: &Stage) -> String {
    let output = stage.folders.general(&without_colours(&trial.output));
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(LAST_LINES)..];
    last.iter().map(|line| format!("\n  | {}", excerpt(line, 400))).collect()
}
