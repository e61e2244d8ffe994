//! What the programs of one pair have in common.

use crate::model::case::{Canaries, Language};
use crate::model::effect::Effect;
use crate::model::fixture::Fixture;
use crate::model::job::Job;
use crate::model::policy::Policy;
use crate::model::seeded::Ports;

pub struct Setup<'a> {
    pub job: &'a Job,
    pub language: Language,
    pub command: &'a [String],
    pub policy: &'a Policy,
    pub fixture: &'a Fixture,
    pub canaries: &'a Canaries,
    pub ports: Ports,
    pub requires: &'a [Effect],
    pub forbids: &'a [Effect],
    pub observe_after_ms: u64,
}
