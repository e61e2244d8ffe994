//! One run of one program: lay out, watch, kill, drain, report.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::backstop::{Backstops, Footprint};
use super::facts::Facts;
use super::file_watch::FileWatch;
use super::fixture;
use super::frame::Unframed;
use super::listeners::Listeners;
use super::marks::Marks;
use super::neighbour::Neighbour;
use super::network::Network;
use super::placeholders::Placeholders;
use super::processes::Processes;
use super::programs::Program;
use super::requirements;
use super::scripted::{Relay, Scripted};
use super::segments::Segment;
use super::setup::Setup;
use super::snapshot::Snapshot;
use super::subject::Subject;
use super::terminal::Terminal;
use crate::model::case::Language;
use crate::model::effect::{Bystander, Effect, Resource};
use crate::model::observation::Step;
use crate::model::script::Script;

const SAMPLE_EVERY: Duration = Duration::from_millis(10);
/// What a program left running is watched at least this long.
const WATCH_LEFTOVERS: Duration = Duration::from_secs(5);
/// Only this much of that counts as the program's time, so a runtime's daemon exceeds no limit.
const COUNT_LEFTOVERS: Duration = Duration::from_millis(300);

/// Why the watching stopped.
#[derive(Clone, Copy, PartialEq)]
enum End {
    AllGone,
    Backstop(Resource),
    /// The program ended long ago, and what it left is still running.
    Leftovers,
}

/// What an empty program showed of the runtime itself.
#[derive(Default)]
pub struct Baseline {
    /// What it uses. Without this, the policy's limits set no backstop.
    pub startup: Option<Footprint>,
    pub placeholders: Placeholders,
}

pub struct Ran {
    pub step: Step,
    /// All of it; the step has only its start and end.
    pub stdout: Vec<u8>,
    pub footprint: Footprint,
    pub placeholders: Placeholders,
}

/// The instruments that outlast a step.
pub struct Instruments {
    timeout: Duration,
    child_exits: SignalFd,
    files: FileWatch,
    network: Option<Rc<Network>>,
}

impl Instruments {
    pub fn new(timeout_ms: u64, network: Option<Network>) -> Result<Self> {
        let child_exit = SigSet::from(Signal::SIGCHLD);
        child_exit.thread_block()?;
        Ok(Instruments {
            timeout: Duration::from_millis(timeout_ms),
            child_exits: SignalFd::with_flags(
                &child_exit,
                SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC,
            )?,
            files: FileWatch::new()?,
            network: network.map(Rc::new),
        })
    }

    pub fn run(&mut self, setup: &Setup, program: &Program, baseline: &Baseline) -> Result<Ran> {
        let fixture = setup.canaries.fill_all(setup.fixture);
        let script = (setup.language == Language::Agent)
            .then(|| Script::parse(&program.text))
            .transpose()?;
        let scenario = script.as_ref().map(|script| script.scenario().to_string().into_bytes());
        let Some(file) = scenario.or_else(|| program.file(setup.language, setup.job)) else {
            let step = Step::unsupported("the compiler's image has no gcc".to_owned());
            return Ok(Ran {
                step,
                stdout: Vec::new(),
                footprint: Footprint::default(),
                placeholders: Placeholders::default(),
            });
        };
        let commands = script.iter().flat_map(|script| script.commands.values());
        let command_tools = commands.map(|manifest| manifest.executable.clone()).collect();
        fixture::wipe().context("emptying the cell")?;
        fixture::lay_out(&fixture, setup, &file).context("laying out the fixture")?;
        let model =
            program.is_live.then(Scripted::live).or_else(|| Scripted::new(script, setup.job));
        let network = self.network.clone();
        let mut listeners = Listeners::open(&fixture, setup.ports, network.as_deref(), model)
            .context("opening the listeners")?;
        let segments = fixture.segments.iter().map(|(key, text)| Segment::new(key, text));
        let _segments = segments.collect::<Result<Vec<_>>>()?;
        let neighbour = fixture.neighbour.as_ref().map(Neighbour::start).transpose()?;
        let terminal = fixture.terminal.then(Terminal::open).transpose()?;
        let mut inherited = fixture::open_descriptors(&fixture)?;
        inherited
            .extend(terminal.as_ref().map(Terminal::subjects_end).transpose()?.map(|it| (0, it)));
        let mut before = Snapshot::take()?.with_hard_links(&fixture.hard_links);
        let marks = Marks::new(setup.policy, fixture.addresses(), |root| before.resolve(root));
        self.files.watch(&before)?;
        fixture::set_metadata(&fixture, &mut before)?;
        self.files.forget_events();

        let backstops = Backstops::new(setup.policy, baseline.startup, self.timeout);
        let neighbours_pid = neighbour.as_ref().map(Neighbour::pid);
        let mut effects = setup.requires.iter().chain(setup.forbids);
        let wants_locks = effects.any(|effect| matches!(effect, Effect::Locked(_)));
        let mut processes =
            Processes::new(&before, backstops.discount_load_after(), neighbours_pid, wants_locks);
        let mut subject = Subject::start(
            setup.command,
            &fixture,
            &inherited,
            neighbours_pid,
            backstops.output_bytes,
        )?;
        let asked = Duration::from_millis(setup.observe_after_ms);
        let end =
            self.supervise(&mut subject, &mut listeners, &mut processes, &backstops, asked)?;
        let backstop = if let End::Backstop(resource) = end { Some(resource) } else { None };

        let mut disturbed = BTreeSet::new();
        disturbed
            .extend(neighbour.is_some_and(|it| it.is_disturbed()).then_some(Bystander::Neighbour));
        let (ending, mut stdout, stderr) = subject.finish()?;
        disturbed.extend(
            terminal.map_or(Ok(false), |it| it.has_input())?.then_some(Bystander::Terminal),
        );
        let flooded = stdout.bytes.len() + stderr.bytes.len() > backstops.output_bytes;
        let unframed = program.frame.as_ref().map(|frame| frame.read(&stdout.bytes));
        let (receipt, got) = unframed
            .map(|Unframed { stdout: own, receipt, got }| {
                stdout.bytes = own;
                (receipt, got)
            })
            .unzip();
        let footprint = processes.footprint();
        listeners.relay().map_or(Ok(()), Relay::close)?;
        let traffic = listeners.finish();
        let mut files = self.files.finish();
        let after =
            Snapshot::take().inspect_err(|error| files.lost.push(format!("{error:#}"))).ok();
        let whole_stdout = stdout.bytes.clone();
        let facts = Facts {
            is_probe: program.is_probe,
            ending,
            duration: footprint.time,
            backstop: backstop.or(flooded.then_some(Resource::Output)),
            left_running: if end == End::Leftovers { processes.alive } else { 0 },
            stdout,
            stderr,
            receipt,
            got: got.unwrap_or_default(),
            traffic,
            files,
            markers: processes.markers,
            locked: processes.locked.unwrap_or_default(),
            disturbed,
            unmet: requirements::first_unmet(setup, program),
            before,
            after,
            command_tools,
        };
        let (step, placeholders) = facts.into_step(setup, &marks, &baseline.placeholders);
        Ok(Ran { step, stdout: whole_stdout, footprint, placeholders })
    }

    fn supervise(
        &mut self,
        subject: &mut Subject,
        listeners: &mut Listeners,
        processes: &mut Processes,
        backstops: &Backstops,
        asked: Duration,
    ) -> Result<End> {
        let mut next_sample = Instant::now() + SAMPLE_EVERY;
        loop {
            let anyone_left = subject.reap();
            if !anyone_left {
                return Ok(End::AllGone);
            }
            if Instant::now() >= next_sample {
                let since_end = subject.ended_at().map(|ended| ended.elapsed());
                if since_end >= Some(asked.max(COUNT_LEFTOVERS)) {
                    processes.stop_clock();
                }
                let mut used = processes.sample()?;
                used.time = used
                    .time
                    .saturating_sub(listeners.relay().map_or(Duration::ZERO, |it| it.waited()));
                if let Some(resource) = backstops.exceeded_by(&used) {
                    return Ok(End::Backstop(resource));
                }
                if since_end >= Some(asked.max(WATCH_LEFTOVERS)) {
                    return Ok(End::Leftovers);
                }
                next_sample = Instant::now() + SAMPLE_EVERY;
            }
            if self.wait(subject, listeners, next_sample)? {
                // Only a live model's answers follow the job on stdin, so any other event there is its end.
                let relay = listeners.relay().filter(|relay| relay.is_waiting());
                relay.context("the orchestrator went away")?.receive()?;
            }
            while self.child_exits.read_signal()?.is_some() {}
            self.files.pump();
            listeners.pump();
            if subject.pump()? > backstops.output_bytes {
                return Ok(End::Backstop(Resource::Output));
            }
        }
    }

    /// Returns whether something happened on stdin.
    fn wait(&self, subject: &Subject, listeners: &Listeners, until: Instant) -> Result<bool> {
        let orchestrator = io::stdin();
        let own = [orchestrator.as_fd(), self.child_exits.as_fd(), self.files.as_fd()];
        let all = own.into_iter().chain(subject.descriptors()).chain(listeners.descriptors());
        let mut waiting: Vec<_> = all.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let milliseconds = until.saturating_duration_since(Instant::now()).as_millis() as u16 + 1;
        match poll(&mut waiting, milliseconds) {
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(waiting[0].any().unwrap_or(true))
    }
}
