//! `competitors/`: a folder for each, with its `competitor.toml` and its adapter.

use std::collections::BTreeMap;

use strum::VariantArray;

use super::allowance::Allowance;
use super::folder::Layer;
use super::names::{COMPETITOR_FILE, LIBRARY};
use super::template::{self, Variables};
use super::{CompetitorSource, rules};
use crate::input::policy::check;
use crate::input::{InputError, Node};
use crate::model::case::Language;
use crate::model::competitor::Competitor;
use crate::model::dialect::Dialect;
use crate::model::layout;
use crate::model::policy::GrantingKey;
use crate::model::recipe::Recipes;

/// Selects every competitor, so none may be called this.
pub const ALL: &str = "all";

pub fn load(
    layers: &[Layer],
    recipes: &Recipes,
    allowance: &mut Allowance,
) -> Result<BTreeMap<String, CompetitorSource>, InputError> {
    let mut folders = BTreeMap::new();
    for Layer { competitors: folder, .. } in layers {
        for path in folder.files.keys().filter(|path| !path.starts_with('.')) {
            match path.split_once('/') {
                Some((LIBRARY, _)) => {}
                Some((name, _)) => drop(folders.insert(name, folder)),
                None if path.ends_with(".toml") => {
                    return Err(folder
                        .error(path, "this is not in a competitor's folder")
                        .hint("a competitor is competitors/NAME/competitor.toml"));
                }
                None => {}
            }
        }
    }
    let mut competitors = BTreeMap::new();
    let mut controls: BTreeMap<Dialect, &str> = BTreeMap::new();
    for (&name, folder) in &folders {
        rules::file_name(name, folder.name_of(name))?;
        if name == ALL {
            return Err(folder.error(name, "`all` selects every competitor").hint("rename it"));
        }
        let file = folder.parse(&format!("{name}/{COMPETITOR_FILE}"))?;
        let competitor = read(&file, recipes, allowance)?;
        for &language in &competitor.control_for {
            let dialect = competitor.dialect(language);
            if let Some(other) = controls.insert(dialect.clone(), name).filter(|it| *it != name) {
                return Err(file
                    .near("control_for")
                    .error(format!(
                        "`{other}` and `{name}` both claim to be the control for {dialect}"
                    ))
                    .hint(
                        "remove it from one `control_for`, or give one of them its own `runtime`",
                    ));
            }
        }
        if let Some(other) = file.get("prebuilt").and_then(|it| it.get("competitor"))
            && !folders.contains_key(other.text())
        {
            return Err(other.locate(InputError::unknown(
                "competitor",
                other.text(),
                folders.keys(),
            )));
        }
        let files = folder.below(name);
        competitors.insert(name.to_owned(), CompetitorSource { competitor, files });
    }
    Ok(competitors)
}

/// What a competitor's commands may use.
pub fn command_variables(language: Language, supplied: String) -> Variables {
    [
        ("dir", layout::COMPETITOR_DIR.to_owned()),
        ("policy", layout::POLICY_FILE.to_owned()),
        ("language", language.to_string()),
        ("program", language.program_path()),
        ("matrix", format!("{}/matrix", layout::KIT_DIR)),
        ("supplied", supplied),
    ]
    .map(|(name, value)| (name.to_owned(), value))
    .into()
}

fn read(
    file: &Node,
    recipes: &Recipes,
    allowance: &mut Allowance,
) -> Result<Competitor, InputError> {
    for key in file.each("cannot_grant") {
        key.parse::<GrantingKey>().map_err(|error| {
            let keys: Vec<_> = GrantingKey::VARIANTS.iter().map(|key| key.into_str()).collect();
            error.hint(format!(
                "a restriction can't be waived; the granting keys are {}",
                keys.join(", ")
            ))
        })?;
    }
    let competitor: Competitor = file.parse()?;
    rules::filled(file, "title", "give the runtime's name")?;
    rules::filled(file, "languages", "list the languages that it runs")?;
    rules::filled(file, "command", "list the words of the command that runs `{{program}}`")?;
    if !recipes.contains_key(&competitor.image) {
        let error = InputError::unknown("image", &competitor.image, recipes.keys());
        return Err(file.near("image").locate(error));
    }
    if competitor.pin_is_version && competitor.version_command.is_empty() {
        return Err(file
            .near("pin_is_version")
            .error("there is no reported version to compare with the pin")
            .hint("add a `version_command`"));
    }
    let mut variables = command_variables(Language::Python, String::new());
    super::arguments::check_all(file, &competitor, &variables)?;
    if let Some(runtime) = file.get("runtime") {
        check(runtime, "runtime", runtime.text(), rules::name)?;
    }
    if !competitor.needs_supply() {
        variables.remove("supplied");
    }
    for word in file.each("version_command") {
        template::expect_plain(word, &variables)?;
    }
    allowance.take_patterns(file.each("refusals"))?;
    allowance.take_patterns(file.each("lacks"))?;
    let excepted = file.each("exceptions").iter().flat_map(|exception| exception.each("cases"));
    for glob in excepted.chain(file.get("prebuilt").into_iter().flat_map(|it| it.each("despite"))) {
        rules::case_glob(glob.text()).map_err(|error| glob.locate(error))?;
    }
    if let Some(language) =
        competitor.control_for.iter().find(|l| !competitor.languages.contains(l))
    {
        return Err(file
            .near("control_for")
            .error(format!("it can't be the control for {language}, which it doesn't run"))
            .hint("add the language to `languages`, or remove it here"));
    }
    Ok(competitor)
}
