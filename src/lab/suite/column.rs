//! A competitor as selected: one column of the run to come.

use std::path::PathBuf;

use super::arguments::{RUN, unguarded};
use super::competitor::command_variables;
use super::sweep::census::Lister;
use super::template;
use crate::model::arguments::{self, Arguments, ITEM, ITEMS};
use crate::model::case::Language;
use crate::model::competitor::{Competitor, Files};
use crate::model::layout;
use crate::model::policy::Policy;
use crate::model::seeded::tag;

#[derive(Debug, Clone)]
pub struct PlannedColumn {
    /// With its version, if one was asked for: `deno@2.7.5`.
    pub name: String,
    pub version: Option<String>,
    pub competitor: Competitor,
    /// The competitor that `files` are of.
    pub folder: String,
    pub files: Files,
    /// An absolute path on the host.
    pub supplied: Option<PathBuf>,
}

impl PlannedColumn {
    /// Fills words of the competitor, which were checked when loaded. What the policy decides is left.
    pub fn fill(&self, words: &[String], language: Language) -> Vec<String> {
        let file = self.supplied.as_deref().filter(|path| !path.is_dir());
        let supplied = match file.and_then(|path| path.file_name()) {
            Some(name) => format!("{}/{}", layout::SUPPLIED_DIR, name.to_string_lossy()),
            None => layout::SUPPLIED_DIR.to_owned(),
        };
        let mut variables = command_variables(language, supplied);
        variables.extend([ITEM, ITEMS].map(|name| (name.to_owned(), tag(name))));
        let fill = |word: &String| match word.as_str() {
            RUN => unguarded(language, &self.competitor),
            _ => vec![template::substitute(word, &variables).unwrap_or_else(|_| word.clone())],
        };
        words.iter().flat_map(fill).collect()
    }

    /// The recipe and the version in which its runtime is listed.
    pub fn image_for<'a>(&'a self, lister: &'a Lister) -> (&'a str, Option<&'a str>) {
        let own = (&*self.competitor.image, self.version.as_deref());
        lister.image.as_deref().map_or(own, |recipe| (recipe, None))
    }

    /// What starts a program under this policy.
    pub fn command(&self, language: Language, policy: &Policy) -> Vec<String> {
        let fill =
            |(key, words): (&String, &Vec<String>)| (key.clone(), self.fill(words, language));
        let arguments: Arguments = self.competitor.arguments.iter().map(fill).collect();
        arguments::expand(
            &self.start(self.competitor.command_in(language), language),
            &arguments,
            policy,
        )
    }

    /// [`Self::fill`] for a whole command, which then finds a local build before the image's program.
    pub fn start(&self, command: &[String], language: Language) -> Vec<String> {
        let path = ["env".to_owned(), format!("PATH={}:{}", layout::SUPPLIED_DIR, layout::PATH)];
        let path = self.is_replaced().then_some(path).into_iter().flatten();
        path.chain(self.fill(command, language)).collect()
    }

    pub fn is_replaced(&self) -> bool {
        self.supplied.is_some() && self.competitor.replaceable.is_some()
    }
}
