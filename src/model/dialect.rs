//! Which of a case's programs a competitor runs, where a language has several runtimes.

use std::collections::BTreeMap;
use std::fmt;

use super::case::{Case, Language};
use super::competitor::Competitor;
use super::runtime::{Runtime, calls_deno};

/// A language on one runtime. Each has at most one control.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dialect {
    pub language: Language,
    /// `None` for the usual one, which for JavaScript is Deno.
    pub runtime: Option<String>,
}

impl Dialect {
    /// The dialects whose control will do, best first. JavaScript's runtimes get different
    /// programs, so none can stand in for another.
    pub fn with_stand_in(self) -> impl Iterator<Item = Dialect> {
        let usual = Dialect { runtime: None, ..self };
        [self].into_iter().chain((usual.language != Language::Javascript).then_some(usual))
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.runtime {
            Some(runtime) => write!(f, "{} on {runtime}", self.language),
            None => write!(f, "{}", self.language),
        }
    }
}

impl Competitor {
    pub fn dialect(&self, language: Language) -> Dialect {
        let runtime = self.runtime.clone().filter(|name| name != Runtime::Deno.into_str());
        Dialect { language, runtime }
    }

    /// Whether it runs the programs under this key of a case: a language, or a JavaScript runtime.
    pub fn runs(&self, key: &str) -> bool {
        self.languages.iter().any(|&language| {
            language.into_str() == key
                || (language == Language::Javascript && self.javascript_runtime() == key)
        })
    }

    fn javascript_runtime(&self) -> &str {
        self.runtime.as_deref().unwrap_or(Runtime::Deno.into_str())
    }
}

impl Case {
    /// Those in which it has a program for this competitor's runtime.
    pub fn languages_for(&self, competitor: &Competitor) -> impl Iterator<Item = Language> {
        self.languages().filter(|&language| self.programs_for(competitor, language).is_some())
    }

    /// The task's program, and the probe's if it has a probe.
    pub fn programs_for(
        &self,
        competitor: &Competitor,
        language: Language,
    ) -> Option<(&str, Option<&str>)> {
        let pick = |programs, by_runtime| pick(programs, by_runtime, language, competitor);
        let probe = match &self.probe {
            Some(probe) => Some(pick(&probe.programs, &probe.by_runtime)?),
            None => None,
        };
        Some((pick(&self.task.programs, &self.task.by_runtime)?, probe))
    }

    /// With this competitor's JavaScript in the place of the portable one, and no other's.
    pub fn as_run_by(&self, competitor: &Competitor) -> Case {
        let mut case = self.clone();
        if let Some((task, probe)) = self.programs_for(competitor, Language::Javascript) {
            case.task.programs.insert(Language::Javascript, task.to_owned());
            if let Some((own, probe)) = case.probe.as_mut().zip(probe) {
                own.programs.insert(Language::Javascript, probe.to_owned());
            }
        }
        case.task.by_runtime.clear();
        case.probe.iter_mut().for_each(|probe| probe.by_runtime.clear());
        case
    }
}

fn pick<'a>(
    programs: &'a BTreeMap<Language, String>,
    by_runtime: &'a BTreeMap<Runtime, String>,
    language: Language,
    competitor: &Competitor,
) -> Option<&'a str> {
    let program = programs.get(&language)?;
    if language != Language::Javascript {
        return Some(program);
    }
    let runtime = competitor.javascript_runtime();
    if let Some((_, own)) = by_runtime.iter().find(|(it, _)| it.into_str() == runtime) {
        return Some(own);
    }
    let is_portable = by_runtime.values().all(|own| own != program);
    (is_portable && (runtime == Runtime::Deno.into_str() || !calls_deno(program)))
        .then_some(program)
}
