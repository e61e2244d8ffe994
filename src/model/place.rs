//! Where a cell stands among results. Joining and counting cells takes no more than this.

use std::cmp::Ordering;

use super::version::by_name;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub category: u32,
    pub case: &'a str,
    pub competitor: &'a str,
    pub arch: &'a str,
    pub run: &'a str,
    /// A key of the results' `cases`.
    pub case_digest: &'a str,
}

/// A cell, or what stands for one.
pub trait Placed {
    fn place(&self) -> Place<'_>;

    /// The competitors whose cells of the same run and case it rests on.
    fn controls(&self) -> impl Iterator<Item = &str>;
}

/// A case, or what stands for one.
pub trait Categorised {
    fn category(&self) -> u32;
}

impl<'a> Place<'a> {
    /// Results have one cell for each.
    pub fn key(self) -> (&'a str, &'a str, &'a str) {
        (self.case, self.competitor, self.arch)
    }

    /// Each has one bundle.
    pub fn in_run(self) -> (&'a str, &'a str, &'a str) {
        (self.run, self.case, self.competitor)
    }

    /// By category, case, competitor and architecture.
    pub fn order(self, other: Place) -> Ordering {
        ((self.category, self.case).cmp(&(other.category, other.case)))
            .then_with(|| by_name(self.competitor).cmp(&by_name(other.competitor)))
            .then(self.arch.cmp(other.arch))
    }
}
