//! What `matrix bisect` found. This is also its JSON.

use serde::Serialize;

use super::verdict::Verdict;

#[derive(Serialize)]
pub struct Bisection {
    pub format: u32,
    pub case: String,
    pub competitor: String,
    /// How many lie in the range.
    pub releases: usize,
    /// Absent, like the next, if both ends have the same verdict.
    pub first_changed: Option<String>,
    pub last_unchanged: Option<String>,
    /// Skipped releases between those two. The change may have come with any of them.
    pub undecided: Vec<String>,
    /// The verdicts on each side of the change, or at both ends.
    pub before: Verdict,
    pub after: Verdict,
    /// In the order in which they ran.
    pub steps: Vec<Tried>,
}

#[derive(Serialize)]
pub struct Tried {
    pub version: String,
    pub verdict: Verdict,
    pub reason: String,
    pub skipped: bool,
}
