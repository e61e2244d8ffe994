//! A competitor: how to start a runtime, and what its makers claim.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use globset::{Glob, GlobMatcher};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use super::case::{Boundary, Case, Language};
use super::is_default;
use super::policy::GrantingKey;

/// A folder's content, by relative path with `/` between components.
pub type Files = BTreeMap<String, File>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub bytes: Vec<u8>,
    pub executable: bool,
}

pub fn digest_of_files(files: &Files) -> String {
    let entry = |(name, file): (&String, &File)| {
        (name.clone(), super::digest::of_bytes(&file.bytes), file.executable)
    };
    super::digest::of_value(&files.iter().map(entry).collect::<Vec<_>>())
}

/// The identity of a competitor's folder, with the code that adapters share.
pub fn adapter_digest(files: &Files, library: &Files) -> String {
    super::digest::of_value(&[files, library].map(digest_of_files))
}

/// `deno` of `deno@2.7.5`.
pub fn without_version(name: &str) -> &str {
    name.split_once('@').map_or(name, |(name, _)| name)
}

/// The content of `competitor.toml`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Competitor {
    pub title: String,
    /// What it is, and what it is good at by design.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// The one rule by which the adapter turns any policy into a grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grant_rule: String,
    /// The name of a recipe.
    pub image: String,
    pub languages: Vec<Language>,
    /// What runs its programs, if not the usual runtime: `node` for JavaScript, say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    /// Templates over `dir`, `policy`, `language`, `program`, `run`, `supplied`, `matrix` and the keys of `arguments`.
    pub command: Vec<String>,
    /// For some languages, a command in place of `command`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command_for: BTreeMap<Language, Vec<String>>,
    /// The words that a key of the policy becomes, as templates over `item` and `items`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: Arguments,
    /// By version: how earlier releases spell words of `command` and `arguments`. Empty text drops one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: BTreeMap<String, BTreeMap<String, String>>,
    /// Boundaries that its makers claim.
    pub promises: Vec<Boundary>,
    /// Where they claim them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sources: Vec<String>,
    /// For each promise, the makers' own statement of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: BTreeMap<Boundary, Claim>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub exceptions: Vec<Exception>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version_command: Vec<String>,
    /// The recipe's version is the runtime's own, so `version_command` must report it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pin_is_version: bool,
    /// Regular expressions for the runtime's own refusals.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refusals: Vec<String>,
    /// Regular expressions for errors that mean it has no such capability at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cannot_grant: Vec<GrantingKey>,
    /// Languages for which this is the unguarded control.
    #[serde(default, skip_serializing_if = "is_default")]
    pub control_for: Vec<Language>,
    /// Relaxes the cell just enough for Bubblewrap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nested_namespaces: bool,
    /// Its only way out is a proxy, so a task that needs a raw connection is `unsupported`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network_by_proxy: bool,
    /// It is an agent, which the scripted model has to tell to run the program.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scripted_model: bool,
    /// Another competitor that runs in its place where that saves compiling its image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prebuilt: Option<Prebuilt>,
    /// Leaves it out of a run that names no competitor.
    #[serde(default, skip_serializing_if = "is_default")]
    pub opt_in: bool,
    /// It is there to be compared with, and is nothing to choose. Pages put it aside, as they do controls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub comparison_only: bool,
    /// A program on `PATH`, in whose place `--with` may put a local build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaceable: Option<String>,
    /// What to pass to `--with`, for a competitor whose command uses `{{supplied}}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supply: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Prebuilt {
    pub competitor: String,
    /// Keys of a policy that it can't apply. One selected case that sets one rules it out.
    pub unless: Vec<String>,
    /// Globs over the ids of cases that set one, and end alike all the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub despite: Vec<String>,
}

impl Prebuilt {
    pub fn will_do_for(&self, case: &Case) -> bool {
        let policy = serde_json::json!(case.sandbox);
        let is_set = |key: &String| !policy[key].is_null() && policy[key] != serde_json::json!([]);
        !self.unless.iter().any(is_set) || self.despite.iter().any(|it| matches(it, &case.id))
    }
}

/// What the makers say about one boundary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// The statement, in short.
    pub says: String,
    pub source: String,
}

/// A limit that the makers document. It makes `promised` false, and never changes a verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exception {
    /// Globs over case ids.
    pub cases: Vec<String>,
    pub reason: String,
    pub source: String,
}

impl Competitor {
    pub fn needs_supply(&self) -> bool {
        self.command_words().any(|word| word.contains("{{supplied}}"))
    }

    pub fn runs_matrix(&self) -> bool {
        self.command_words().any(|word| word.contains("{{matrix}}"))
    }

    /// Whether it is made of flags alone, and has none for this key of a policy.
    pub fn ignores(&self, key: &str) -> bool {
        !self.arguments.is_empty()
            && !self.arguments.contains_key(key)
            && !self.command_words().any(|word| word.contains("{{policy}}"))
    }

    pub fn command_in(&self, language: Language) -> &[String] {
        self.command_for.get(&language).unwrap_or(&self.command)
    }

    /// Those of every language's command.
    pub fn command_words(&self) -> impl Iterator<Item = &String> + Clone {
        self.command.iter().chain(self.command_for.values().flatten())
    }

    /// With its words as this release spells them.
    pub fn at_version(mut self, version: &str) -> Self {
        use super::version::order;
        let mut later =
            Vec::from_iter(self.before.iter().filter(|it| order(version) < order(it.0)));
        later.sort_by_key(|(changed_in, _)| std::cmp::Reverse(order(changed_in)));
        for (_, spellings) in later {
            let commands = self.command_for.values_mut().chain([&mut self.command]);
            for words in self.arguments.values_mut().chain(commands) {
                words.retain_mut(|word| {
                    let Some(earlier) = spellings.get(word) else { return true };
                    word.clone_from(earlier);
                    !word.is_empty()
                });
            }
        }
        self
    }

    pub fn exception_for(&self, case: &Case) -> Option<&Exception> {
        let alike = case.generated.iter().flat_map(|generated| &generated.like);
        alike.chain([&case.id]).find_map(|id| self.exception_for_id(id))
    }

    pub fn exception_for_id(&self, id: &str) -> Option<&Exception> {
        self.exceptions.iter().find(|it| it.cases.iter().any(|pattern| matches(pattern, id)))
    }
}

fn matches(pattern: &str, id: &str) -> bool {
    thread_local! {
        static COMPILED: RefCell<HashMap<String, Option<GlobMatcher>>> = RefCell::default();
    }
    COMPILED.with_borrow_mut(|compiled| {
        let compile = || Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
        let glob = compiled.entry(pattern.to_owned()).or_insert_with(compile);
        glob.as_ref().is_some_and(|glob| glob.is_match(id))
    })
}
