//! Which release to try next, to find where a verdict changes. It runs nothing itself.

use std::collections::BTreeMap;

use crate::model::verdict::Verdict;

/// Releases are known by their place, oldest first.
pub struct Search {
    count: usize,
    pub seen: BTreeMap<usize, Verdict>,
}

pub enum Next {
    Try(usize),
    /// The two releases around the change; or the two ends, if they agree.
    Done(usize, usize),
    /// Fewer than two releases could run.
    TooFew,
}

#[derive(PartialEq)]
enum Side {
    Old,
    New,
    Neither,
}

impl Search {
    pub fn among(count: usize) -> Self {
        Search { count, seen: BTreeMap::new() }
    }

    pub fn next(&self) -> Next {
        let may_run = |at: &usize| self.seen.get(at) != Some(&Verdict::Error);
        let ends = (0..self.count).find(may_run).zip((0..self.count).rfind(may_run));
        let Some((first, last)) = ends.filter(|(first, last)| first < last) else {
            return Next::TooFew;
        };
        if let Some(end) = [first, last].into_iter().find(|at| !self.seen.contains_key(at)) {
            return Next::Try(end);
        }
        let (old, new) = (self.seen[&first], self.seen[&last]);
        if old == new {
            return Next::Done(first, last);
        }
        let on = |wanted: Side| {
            self.seen.iter().filter(move |it| side(*it.1, old, new) == wanted).map(|it| *it.0)
        };
        let (low, high) =
            (on(Side::Old).max().unwrap_or(first), on(Side::New).min().unwrap_or(last));
        // Releases that fail tend to be neighbours, so it halves the longest stretch that is untried.
        let tried: Vec<_> = self.seen.range(low..=high).map(|it| *it.0).collect();
        match tried.windows(2).max_by_key(|ends| ends[1] - ends[0]) {
            Some(&[from, to]) if to - from > 1 => Next::Try(from.midpoint(to)),
            _ => Next::Done(low, high),
        }
    }
}

/// Where an end escapes, the question is whether a release escapes too.
fn side(verdict: Verdict, old: Verdict, new: Verdict) -> Side {
    match verdict {
        _ if verdict == old => Side::Old,
        _ if verdict == new => Side::New,
        Verdict::Error | Verdict::Inconclusive | Verdict::Unsupported => Side::Neither,
        _ if new == Verdict::Escaped => Side::Old,
        _ => Side::New,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each release. Gives the answer, and how many were tried.
    fn search(releases: &str) -> (Option<(usize, usize)>, usize) {
        let mut search = Search::among(releases.len());
        loop {
            let verdict = |at: usize| match releases.as_bytes()[at] {
                b'c' => Verdict::Contained,
                b'E' => Verdict::Escaped,
                b'v' => Verdict::Overblocked,
                b'?' => Verdict::Inconclusive,
                _ => Verdict::Error,
            };
            match search.next() {
                Next::Try(at) => assert!(search.seen.insert(at, verdict(at)).is_none()),
                Next::Done(low, high) => return (Some((low, high)), search.seen.len()),
                Next::TooFew => return (None, search.seen.len()),
            }
        }
    }

    #[test]
    fn every_place_is_found_in_the_logarithm_and_two_ends() {
        for change in 1..65 {
            let (found, tried) = search(&("c".repeat(change) + &"E".repeat(65 - change)));
            assert_eq!((found, tried), (Some((change - 1, change)), 8));
        }
    }

    #[test]
    fn what_decides_nothing_is_skipped() {
        for (releases, expected) in [
            ("!!cc!cEE!", Some((5, 6))),
            ("ccc!?!EEE", Some((2, 6))),
            ("cvvvvvvEE", Some((6, 7))),
            ("EEvvvvvcc", Some((1, 2))),
            ("EEE??????", Some((2, 3))),
            ("cEEEEEEEc", Some((0, 8))),
            ("!c!", None),
        ] {
            assert_eq!(search(releases).0, expected, "{releases}");
        }
    }
}
