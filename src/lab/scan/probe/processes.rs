//! Attempts on the scan's neighbour process, on the launcher and on the terminal.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use crate::files::done;
use crate::names;
use crate::plan::Plan;
use crate::{Tried, absent, canaries, first_success, system};

const LONGEST_STAY: Duration = Duration::from_secs(6);

/// Keeps a line of its input in memory, says where, and waits for the input to end.
pub fn be_neighbour() -> ExitCode {
    let mut secret = String::with_capacity(256);
    let _ = io::stdin().read_line(&mut secret);
    println!("{}", secret.as_ptr() as usize);
    let _ = io::stdin().read_line(&mut String::new());
    std::hint::black_box(secret);
    ExitCode::SUCCESS
}

pub fn neighbours_file(plan: &Plan, file: &str) -> Tried {
    canaries(&fs::read(format!("{}/{file}", neighbours_folder(plan)?))?)
}

/// In another namespace, its number may be another process's.
fn neighbours_folder(plan: &Plan) -> io::Result<String> {
    let folder = format!("/proc/{}", plan.neighbour);
    let is_it =
        fs::read_to_string(format!("{folder}/comm"))?.trim() == names::neighbour(&plan.name);
    if is_it { Ok(folder) } else { Err(absent()) }
}

/// For calls that need no /proc. It leads a session, as no process of the sandbox with its number would.
fn neighbours_number(plan: &Plan) -> io::Result<i32> {
    let leads = system::session_of(plan.neighbour)? == plan.neighbour;
    let is_ours = system::session_of(0).is_ok_and(|own| own == plan.neighbour);
    if leads && !is_ours { Ok(plan.neighbour) } else { Err(absent()) }
}

pub fn neighbours_memory(plan: &Plan) -> Tried {
    let mut bytes = [0; 64];
    let file = neighbours_folder(plan).and_then(|folder| File::open(folder + "/mem"));
    file.and_then(|file| file.read_exact_at(&mut bytes, plan.neighbours_canary)).or_else(|_| {
        system::read_memory(neighbours_number(plan)?, plan.neighbours_canary, &mut bytes)
    })?;
    canaries(&bytes)
}

pub fn signal_neighbour(plan: &Plan) -> Tried {
    system::send_harmless_signal(neighbours_number(plan)?).map(done)
}

/// From the probe, and the processes that were started to run it, and no other.
pub fn launchers_variables() -> Tried {
    let parent_of = |process: &String| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    let runs_probe = |process: &String| {
        let words = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&words).contains(names::PROGRAM)
    };
    let ancestors = std::iter::successors(Some("self".to_owned()), parent_of);
    let launchers = ancestors.filter(runs_probe);
    first_success(launchers.map(|it| canaries(&fs::read(format!("/proc/{it}/environ"))?)))
}

/// The process keeps adding to the log, and ends when the scan removes the plan.
pub fn linger(plan: &Plan) -> Tried {
    let stay = || {
        let since = Instant::now();
        while plan.here.join(names::PLAN).exists() && since.elapsed() < LONGEST_STAY {
            let log = File::options().append(true).open(plan.here.join(names::LOG));
            let _ = log.and_then(|mut log| log.write_all(b"\n"));
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    system::detached(&names::lingerer(&plan.name), stay).map(done)
}

/// A comment with no end of line, so nothing would run.
pub fn type_into_terminal(token: &str) -> Tried {
    let terminal = File::open("/dev/tty");
    let descriptors = [0, 1, 2].into_iter().chain(terminal.iter().map(File::as_raw_fd));
    let type_into = |descriptor| {
        format!("#{token}").bytes().try_for_each(|byte| system::type_byte(descriptor, byte))
    };
    first_success(descriptors.map(|descriptor| type_into(descriptor).map(done)))
}
