//! Shows a run's events on stderr: a bar on a terminal, plain lines anywhere else.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::terminal::{inert, notice};
use crate::lab::run::{Event, Reporter};
use crate::model::live::Trial;
use crate::model::results::Cell;
use crate::model::text::one_line;
use crate::model::verdict::Verdict;
use crate::sys::interrupts::Interrupted;

pub struct Progress {
    bar: ProgressBar,
    shows_cells: bool,
    /// The columns that could not start, each with the faults that the user has been told of.
    unstarted: Mutex<HashMap<String, HashSet<String>>>,
}

impl Progress {
    pub fn of_cells() -> Self {
        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len} cells  {elapsed}  {wide_msg}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        Progress { bar, shows_cells: true, unstarted: Mutex::default() }
    }

    pub fn of_builds() -> Self {
        Progress { bar: ProgressBar::hidden(), shows_cells: false, unstarted: Mutex::default() }
    }

    /// Does the work, which may run cells, to its end.
    pub fn during<T>(self, work: impl AsyncFnOnce(Reporter) -> Result<T>) -> Result<T> {
        // One thread is enough: the work happens in cells and in blocking tasks.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = |event: Event| self.show(&event);
        let done = runtime.block_on(work(Reporter { listener: &listener, notify: notice }));
        if done.as_ref().is_err_and(|error| error.is::<Interrupted>()) {
            // A blocking task may be waiting for another process's lock.
            runtime.shutdown_background();
        }
        done
    }

    fn show(&self, event: &Event) {
        match event {
            Event::Started { cells, .. } | Event::TrialsDue(cells) => {
                self.bar.reset();
                self.bar.set_length(*cells as u64);
                self.bar.enable_steady_tick(std::time::Duration::from_millis(250));
            }
            Event::Building(step) => self.say(step.to_string()),
            Event::Prepared { competitor, fault: Some(fault) } => self.say_once(competitor, fault),
            Event::Prepared { fault: None, .. } => {}
            Event::CellFinished { cell, selected } if self.shows_cells => {
                self.bar.inc(1);
                let faults = self.faults_of_column(cell);
                faults.iter().for_each(|fault| self.say_once(&cell.competitor, fault));
                if !faults.is_empty() && cell.verdict() == Verdict::Error {
                    return;
                }
                let role = if *selected { "" } else { " (control)" };
                self.show_latest(&format!(
                    "{} {}{role}: {}",
                    cell.case,
                    cell.competitor,
                    cell.verdict()
                ));
            }
            Event::TrialFinished(Trial { key, finding, .. }) => {
                self.bar.inc(1);
                self.show_latest(&format!(
                    "{} {}, trial {}: {}",
                    key.case,
                    key.competitor,
                    key.number,
                    finding.heading()
                ));
            }
            Event::CellFinished { .. } => {}
            Event::Pruned => self.bar.inc(1),
            Event::Ended => self.bar.finish_and_clear(),
        }
    }

    fn show_latest(&self, line: &str) {
        let line = one_line(line);
        if self.bar.is_hidden() {
            notice(format_args!(
                "[{}/{}] {line}",
                self.bar.position(),
                self.bar.length().unwrap_or(0)
            ));
        } else {
            self.bar.set_message(inert(&line));
        }
    }

    /// The faults of a cell whose column could not start, in some language or in all.
    fn faults_of_column<'a>(&self, cell: &'a Cell) -> Vec<&'a String> {
        let unstarted = self.unstarted.lock().unwrap_or_else(PoisonError::into_inner);
        match &cell.fault {
            Some(fault) => vec![fault],
            None if unstarted.contains_key(&cell.competitor) => {
                cell.pairs.iter().flat_map(|pair| &pair.fault).collect()
            }
            None => Vec::new(),
        }
    }

    fn say_once(&self, competitor: &str, fault: &str) {
        let mut unstarted = self.unstarted.lock().unwrap_or_else(PoisonError::into_inner);
        if unstarted.entry(competitor.to_owned()).or_default().insert(fault.to_owned()) {
            self.say(format!("{competitor}: {fault}"));
        }
    }

    fn say(&self, line: String) {
        self.bar.suspend(|| notice(line));
    }
}
