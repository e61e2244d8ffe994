//! From a suite and the user's filters to what will run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::competitor::ALL;
use super::rules::case_glob;
use super::swept::{self, Asked, Swept};
use super::{CompetitorSource, PlannedColumn, Suite, recipe};
use crate::input::policy::Flaw;
use crate::input::{InputError, suggest};
use crate::model::case::{Case, Category, Language};
use crate::model::competitor::{Competitor, Files, without_version};
use crate::model::dialect::Dialect;
use crate::model::recipe::Recipes;
use crate::model::reproduction::path_text;
use crate::model::selection::{Request, Shard};
use crate::model::sweep::{Extent, has_its_prefix};
use crate::model::text;

/// The selection as typed, split at commas. An empty list doesn't filter.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub categories: Vec<String>,
    pub cases: Vec<String>,
    pub competitors: Vec<String>,
    /// From `--with NAME=PATH`.
    pub supplied: Vec<(String, PathBuf)>,
    /// The folders that the suite was loaded from. They are only recorded.
    pub suites: Vec<PathBuf>,
    /// How much of the sweep, and the seed that draws a sample of it.
    pub extent: Option<Extent>,
    pub seed: u64,
}

impl Filter {
    pub fn names_any(&self) -> bool {
        [&self.categories, &self.cases, &self.competitors].iter().any(|it| !it.is_empty())
    }
}

#[derive(Debug, Clone)]
pub struct Plan {
    /// Those that have a selected case.
    pub categories: Vec<Category>,
    pub cases: Vec<Case>,
    pub columns: Vec<PlannedColumn>,
    /// The unguarded competitor for each dialect of the cases' languages that has one.
    pub controls: BTreeMap<Dialect, PlannedColumn>,
    pub recipes: Recipes,
    pub library: Files,
    pub filtered: bool,
    pub shard: Option<Shard>,
    pub request: Request,
    pub swept: Swept,
    /// One line for each thing that was left out unasked.
    pub notices: Vec<String>,
}

type Supplies<'a> = BTreeMap<&'a str, PathBuf>;

impl Suite {
    pub fn select(&self, filter: &Filter) -> Result<Plan, InputError> {
        let mut cases = self.select_cases(filter)?;
        let supplies = self.supplies(filter)?;
        let mut notices = Vec::new();
        let columns = self.select_columns(filter, &supplies, &mut notices)?;
        let (generated, swept) = self.select_generated(filter, &cases, &columns)?;
        cases.extend(generated);
        cases.sort_by_key(|case| case.category);
        if cases.is_empty() {
            return Err(
                InputError::new("the selection has no case").hint("`matrix list` shows the cases")
            );
        }
        let controls = self.controls(&cases, &supplies)?;
        let mut categories: Vec<_> = self.every_category().cloned().collect();
        categories.retain(|category| cases.iter().any(|case| case.category == category.number));
        let filtered = !filter.categories.is_empty()
            || !filter.cases.is_empty()
            || filter.competitors.iter().any(|name| name.trim() != ALL);
        let (recipes, library) = (self.recipes.clone(), self.library.clone());
        Ok(Plan {
            request: self.request(filter, &columns),
            categories,
            cases,
            columns,
            controls,
            recipes,
            library,
            filtered,
            shard: None,
            swept,
            notices,
        })
    }

    fn request(&self, filter: &Filter, columns: &[PlannedColumn]) -> Request {
        let trimmed = |words: &[String]| words.iter().map(|it| it.trim().to_owned()).collect();
        let competitors: Vec<String> = trimmed(&filter.competitors);
        let takes_all = competitors.is_empty() || competitors.iter().any(|name| name == ALL);
        let is_left_out = |name: &&String| takes_all && columns.iter().all(|it| it.name != **name);
        let supply = |(name, path): &(String, PathBuf)| (name.clone(), path_text(path));
        Request {
            categories: trimmed(&filter.categories),
            cases: trimmed(&filter.cases),
            left_out: self.competitors.keys().filter(is_left_out).cloned().collect(),
            competitors,
            suites: filter.suites.iter().map(|path| path_text(path)).collect(),
            supplied: filter.supplied.iter().map(supply).collect(),
            other_shares: Vec::new(),
            sweep: self.names_the_sweep(filter).then(|| filter.extent.unwrap_or_default()),
        }
    }

    fn every_category(&self) -> impl Iterator<Item = &Category> {
        self.categories.iter().chain(self.sweep.iter().map(|sweep| &sweep.category))
    }

    /// By its category, or else by the start of a pattern. No wildcard stands for it.
    fn names_the_sweep(&self, filter: &Filter) -> bool {
        let Some(sweep) = &self.sweep else { return false };
        let is_its_own =
            |word: &String| self.category_number(word.trim()) == Ok(sweep.category.number);
        match filter.categories.as_slice() {
            [] => filter.cases.iter().any(|pattern| has_its_prefix(pattern.trim())),
            words => words.iter().any(is_its_own),
        }
    }

    fn select_generated(
        &self,
        filter: &Filter,
        written: &[Case],
        columns: &[PlannedColumn],
    ) -> Result<(Vec<Case>, Swept), InputError> {
        let Some(sweep) = self.sweep.as_ref().filter(|_| self.names_the_sweep(filter)) else {
            let error = InputError::new("--sweep is given, and the sweep is not selected");
            return filter
                .extent
                .map_or(Ok(Default::default()), |_| Err(error.hint("add --category sweep")));
        };
        let patterns = filter.cases.iter().map(|pattern| pattern.trim());
        let is_own = |pattern: &&str| !filter.categories.is_empty() || has_its_prefix(pattern);
        let patterns: Vec<_> = patterns.filter(is_own).collect();
        let (extent, seed) = (filter.extent.unwrap_or_default(), filter.seed);
        let is_satisfied = |pattern: &&str| {
            case_glob(pattern).is_ok_and(|glob| written.iter().any(|case| glob.is_match(&case.id)))
        };
        let satisfied: Vec<_> = patterns.iter().copied().filter(is_satisfied).collect();
        let asked = Asked { extent, seed, patterns: &patterns, satisfied: &satisfied, columns };
        swept::select(sweep.tables()?, &asked)
    }

    fn select_cases(&self, filter: &Filter) -> Result<Vec<Case>, InputError> {
        let numbers = filter.categories.iter().map(|word| self.category_number(word.trim()));
        let numbers = numbers.collect::<Result<Vec<_>, _>>()?;
        let in_categories = |case: &&Case| numbers.is_empty() || numbers.contains(&case.category);
        let mut globs = Vec::new();
        for pattern in filter.cases.iter().map(|pattern| pattern.trim()) {
            let glob = case_glob(pattern)?;
            let matches: Vec<&Case> =
                self.cases.iter().filter(|case| glob.is_match(&case.id)).collect();
            let may_be_generated = has_its_prefix(pattern) || !filter.categories.is_empty();
            if may_be_generated && self.names_the_sweep(filter) {
                // The sweep's own selection says whether it matches nothing.
            } else if matches.is_empty() && !(has_its_prefix(pattern) && self.sweep.is_some()) {
                return Err(InputError::new(format!("no case matches `{pattern}`"))
                    .hint(self.case_hint(pattern)));
            } else if !matches.iter().any(in_categories) {
                return Err(InputError::new(format!(
                    "no case of the selected categories matches `{pattern}`"
                ))
                .hint("a case must pass both --category and --case; drop one"));
            }
            globs.push(glob);
        }
        let in_globs =
            |case: &&Case| globs.is_empty() || globs.iter().any(|glob| glob.is_match(&case.id));
        Ok(self.cases.iter().filter(in_categories).filter(in_globs).cloned().collect())
    }

    fn case_hint(&self, pattern: &str) -> String {
        let ids = || self.cases.iter().map(|case| case.id.as_str());
        // People add capitals, or leave off the category or the values of the axes.
        let completions = [
            pattern.to_lowercase(),
            format!("*/{pattern}"),
            format!("{pattern}/*"),
            format!("{pattern}-*"),
        ];
        let works =
            |glob: &&String| case_glob(glob).is_ok_and(|glob| ids().any(|id| glob.is_match(id)));
        match completions.iter().find(works) {
            Some(glob) => format!("did you mean `{glob}`?"),
            None => suggest(pattern, ids()),
        }
    }

    fn category_number(&self, word: &str) -> Result<u32, InputError> {
        let named = |category: &&Category| {
            let Category { number, slug, .. } = category;
            word == slug || word.parse() == Ok(*number) || word == format!("{number:02}-{slug}")
        };
        self.every_category().find(named).map(|category| category.number).ok_or_else(|| {
            let name = |category: &Category| match word.parse::<u32>() {
                Ok(_) => format!("{:02}-{}", category.number, category.slug),
                Err(_) => category.slug.clone(),
            };
            InputError::unknown("category", word, self.every_category().map(name))
        })
    }

    fn supplies<'a>(&self, filter: &'a Filter) -> Result<Supplies<'a>, InputError> {
        let mut supplies = Supplies::new();
        for (column, path) in &filter.supplied {
            let name = without_version(column);
            let source = self.competitors.get(name).map(|it| &it.competitor);
            let Some(competitor) = source.filter(|it| takes_path(it)) else {
                let takers = self.competitors.iter().filter(|(_, it)| takes_path(&it.competitor));
                return Err(InputError::new(format!(
                    "--with: `{name}` is no competitor that takes a path"
                ))
                .hint(suggest(name, takers.map(|it| it.0))));
            };
            let refuse = |what: String| {
                InputError::new(format!("--with {column}: {what}"))
                    .hint(how_to_supply(name, competitor))
            };
            let shown = path.display();
            let absolute = path
                .canonicalize()
                .map_err(|why| refuse(format!("can't read `{shown}`: {why}")))?;
            if competitor
                .replaceable
                .as_ref()
                .is_some_and(|it| !absolute.is_file() || !absolute.ends_with(it))
            {
                return Err(refuse(format!("`{shown}` is not its program")));
            }
            if supplies.insert(column, absolute).is_some() {
                return Err(InputError::new(format!("--with {column} is given twice"))
                    .hint(format!("keep one, or label them, as in --with {name}@old=PATH")));
            }
        }
        Ok(supplies)
    }

    fn select_columns(
        &self,
        filter: &Filter,
        supplies: &Supplies,
        notices: &mut Vec<String>,
    ) -> Result<Vec<PlannedColumn>, InputError> {
        let named: Vec<&str> = filter.competitors.iter().map(|name| name.trim()).collect();
        let mut names = Vec::new();
        if named.is_empty() || named.contains(&ALL) {
            for (name, CompetitorSource { competitor, .. }) in &self.competitors {
                if competitor.opt_in && named.is_empty() {
                    continue;
                }
                if competitor.needs_supply()
                    && supplies.keys().all(|it| without_version(it) != name)
                {
                    let how = how_to_supply(name, competitor);
                    notices.push(text::one_line(&format!("{name} is left out; {how}")));
                } else {
                    names.push(name.as_str());
                }
            }
        }
        names.extend(named.into_iter().filter(|name| *name != ALL));
        // A bare name stands for its labelled builds too, and for those alone if it has no other.
        let with_builds = |name| {
            let builds = supplies.keys().copied().filter(|it| without_version(it) == name);
            let builds: Vec<_> = builds.collect();
            if builds.is_empty() { vec![name] } else { builds }
        };
        let mut names: Vec<_> = names.into_iter().flat_map(with_builds).collect();
        let mut seen = BTreeSet::new();
        names.retain(|name| seen.insert(*name));
        if names.is_empty() {
            return Err(InputError::new("the selection has no competitor")
                .hint("name one with --competitor; `matrix list` shows them"));
        }
        for name in supplies.keys() {
            if !names.iter().any(|selected| [*selected, without_version(selected)].contains(name)) {
                notices
                    .push(format!("{name} is supplied but not selected; add --competitor {name}"));
            }
        }
        names.into_iter().map(|name| self.column(name, supplies)).collect()
    }

    fn column(&self, selected: &str, supplies: &Supplies) -> Result<PlannedColumn, InputError> {
        let (name, version) = match selected.split_once('@') {
            Some((name, version)) => (name, Some(version)),
            None => (selected, None),
        };
        let CompetitorSource { competitor, files } =
            self.competitors.get(name).cloned().ok_or_else(|| {
                InputError::unknown(
                    "competitor",
                    name,
                    self.competitors.keys().map(String::as_str).chain([ALL]),
                )
            })?;
        let is_label = supplies.contains_key(selected);
        if let Some(version) = version {
            recipe::version(version).map_err(|Flaw(flaw, fix)| {
                InputError::new(format!("`{selected}`: `{version}` {flaw}")).hint(fix)
            })?;
            if !is_label && !recipe::takes_version(&competitor.image, &self.recipes) {
                return Err(InputError::new(format!("`{name}` has no versions to choose from"))
                    .hint(format!(
                        "drop `@{version}`, or use {{{{version}}}} in containers/{}.toml",
                        competitor.image
                    )));
            }
        }
        let version = version.filter(|_| !is_label);
        // A build that replaces the runtime's program is no part of a release.
        let shared = supplies.get(name).filter(|_| competitor.needs_supply());
        let supplied = supplies.get(selected).or(shared).cloned();
        if competitor.needs_supply() && supplied.is_none() {
            return Err(InputError::new(format!("`{name}` runs from a copy that you supply"))
                .hint(how_to_supply(name, &competitor)));
        }
        let competitor = version.into_iter().fold(competitor, Competitor::at_version);
        let version = version.map(str::to_owned);
        let (name, folder) = (selected.to_owned(), name.to_owned());
        Ok(PlannedColumn { name, version, competitor, folder, files, supplied })
    }

    fn controls(
        &self,
        cases: &[Case],
        supplies: &Supplies,
    ) -> Result<BTreeMap<Dialect, PlannedColumn>, InputError> {
        let languages: BTreeSet<Language> = cases.iter().flat_map(Case::languages).collect();
        let mut controls = BTreeMap::new();
        for (name, source) in &self.competitors {
            for language in source.competitor.control_for.iter().filter(|l| languages.contains(l)) {
                controls.insert(source.competitor.dialect(*language), self.column(name, supplies)?);
            }
        }
        Ok(controls)
    }
}

fn takes_path(competitor: &Competitor) -> bool {
    competitor.needs_supply() || competitor.replaceable.is_some()
}

fn how_to_supply(name: &str, competitor: &Competitor) -> String {
    if let Some(program) = &competitor.replaceable {
        return format!("pass --with {name}=PATH: a file named `{program}`");
    }
    match competitor.supply.trim() {
        "" => format!("pass --with {name}=PATH"),
        what => format!("pass --with {name}=PATH: {}", text::one_line(what)),
    }
}
