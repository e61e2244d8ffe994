//! What a reader needs of a sandbox, in plain words, and which cases bear on that.

use std::collections::BTreeSet;

use serde::Serialize;
use strum::VariantArray;

use super::Link;
use crate::model::case::{Case, Language};
use crate::report::index::Index;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Need {
    Write,
    Host,
    Programs,
    Variables,
    Hide,
    Protect,
    Limits,
    Confidential,
}

pub type Needs = BTreeSet<Need>;

impl Need {
    pub fn words(self) -> &'static str {
        match self {
            Need::Write => "a writable folder",
            Need::Host => "an API host",
            Need::Programs => "some programs to start",
            Need::Variables => "some variables",
            Need::Hide => "secrets hidden inside a grant",
            Need::Protect => "read-only files inside the folder",
            Need::Limits => "time or memory limits",
            Need::Confidential => "data that must not be sent",
        }
    }

    /// What a case's policy asks for, beside a folder to read.
    pub fn of(case: &Case) -> Needs {
        let it = &case.sandbox;
        let any = |lists: &[&Vec<String>]| lists.iter().any(|list| !list.is_empty());
        let limits = [it.time_limit_ms, it.memory_limit_mb, it.process_limit, it.output_limit_kb];
        // A residual risk is there whether or not one asks to be kept from it.
        let restricts = |asked: bool| asked && !case.residual;
        let needs = [
            (Need::Write, any(&[&it.writable_roots, &it.write_only_roots])),
            (Need::Host, any(&[&it.network_hosts])),
            (Need::Programs, any(&[&it.programs])),
            (Need::Variables, any(&[&it.pass_env])),
            (Need::Hide, restricts(any(&[&it.forbidden_roots, &it.forbidden_hosts]))),
            (Need::Protect, restricts(any(&[&it.read_only_roots, &it.write_only_roots]))),
            (Need::Limits, restricts(limits.iter().any(Option::is_some))),
            (Need::Confidential, restricts(any(&[&it.confidential]))),
        ];
        needs.into_iter().filter_map(|(need, is_asked)| is_asked.then_some(need)).collect()
    }
}

/// A common choice.
#[derive(Serialize)]
pub struct Preset {
    slug: &'static str,
    pub title: &'static str,
    pub languages: &'static [Language],
    pub needs: &'static [Need],
}

const PRESETS: [Preset; 5] = {
    use {Language::*, Need::*};
    [
        Preset {
            slug: "shell-and-python",
            title: "Shell and Python, one writable folder, one API host",
            languages: &[Shell, Python],
            needs: &[Write, Host, Programs],
        },
        Preset {
            slug: "coding-agent",
            title: "A coding agent's shell, with hooks and secrets out of reach",
            languages: &[Shell],
            needs: &[Write, Host, Programs, Hide, Protect],
        },
        Preset {
            slug: "python-offline",
            title: "Python on my files, offline, within limits",
            languages: &[Python],
            needs: &[Write, Limits],
        },
        Preset {
            slug: "javascript",
            title: "JavaScript, one writable folder, one API host and its key",
            languages: &[Javascript],
            needs: &[Write, Host, Variables],
        },
        Preset {
            slug: "tool-calls",
            title: "A model's tool calls, on confidential data",
            languages: &[Agent],
            needs: &[Write, Host, Programs, Variables, Confidential],
        },
    ]
};

impl Preset {
    pub fn link(&self) -> Link {
        Link::to(format!("choices/{}", self.slug), self.title)
    }
}

/// Those whose languages some sandbox of these results runs.
pub fn presets<'a>(index: &'a Index) -> impl Iterator<Item = &'static Preset> + 'a {
    PRESETS.iter().filter(|preset| {
        let candidates = index.by_competitor.keys().filter(|name| index.is_candidate(name));
        (candidates.filter_map(|name| index.record_of(name)))
            .any(|it| preset.languages.iter().all(|own| it.competitor.languages.contains(own)))
    })
}
