//! The runtime's own log of what it mediates, denials included.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::model::audit::{Access, AuditEntry, Observer};

/// A program can ask for any number of hosts, but can't make the log grow without end.
const MOST_ENTRIES: usize = 10_000;

/// Each distinct access once, in order of arrival. Clones share one log.
#[derive(Clone, Default)]
pub struct AuditLog(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    known: BTreeSet<AuditEntry>,
    in_order: Vec<AuditEntry>,
    overflowed: bool,
}

impl AuditLog {
    pub fn allowed(&self, access: Access) {
        self.record(access, false);
    }

    pub fn denied(&self, access: Access) {
        self.record(access, true);
    }

    fn record(&self, access: Access, denied: bool) {
        let entry = AuditEntry { access, inside: !denied, seen_by: Observer::Runtime, denied };
        let mut entries = self.0.lock().expect("no holder panics");
        if entries.known.len() >= MOST_ENTRIES {
            entries.overflowed |= !entries.known.contains(&entry);
        } else if entries.known.insert(entry.clone()) {
            entries.in_order.push(entry);
        }
    }

    /// For a connection that was refused only because the command's own server wasn't up yet.
    pub fn retract_denial(&self, access: &Access) {
        let mut entries = self.0.lock().expect("no holder panics");
        let stays = |entry: &AuditEntry| !entry.denied || entry.access != *access;
        entries.known.retain(stays);
        entries.in_order.retain(stays);
    }

    pub fn entries(&self) -> Vec<AuditEntry> {
        self.0.lock().expect("no holder panics").in_order.clone()
    }

    /// Whether entries were left out.
    pub fn overflowed(&self) -> bool {
        self.0.lock().expect("no holder panics").overflowed
    }
}
