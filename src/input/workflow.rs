//! The workflow file of `matrix agent`.

use std::path::{Path, PathBuf};

use super::{InputError, Node, confinement, policy};
use crate::model::workflow::{BUILT_IN_TOOLS, Manifest, Workflow, is_name, placeholder};

/// Relative paths start at the file's folder. `reach` says which writable root, if any, would let
/// a tool alter a path.
pub fn load(
    path: &Path,
    reach: impl Fn(&Workflow, &Path) -> Option<String>,
) -> Result<Workflow, InputError> {
    let mut file = confinement::read(path, "workflow")?;
    let missing = || {
        file.error("`[sandbox]` is missing").hint("add it, with filesystem_roots and network_hosts")
    };
    let sandbox = file.get("sandbox").cloned().ok_or_else(missing)?;
    file.take("sandbox");
    let mut workflow: Workflow = file.parse()?;
    workflow.sandbox = confinement::from_table(sandbox.clone(), path)?;

    let own_path = std::path::absolute(path).map_err(|fault| InputError::new(fault.to_string()))?;
    let from_folder =
        |path: &mut PathBuf| *path = own_path.with_file_name("").join(&path).components().collect();
    let relative = workflow.approval.artifacts.iter_mut().chain(&mut workflow.model.ca_file);
    relative.chain([&mut workflow.state]).for_each(from_folder);

    check_tools(&file, &workflow)?;
    check_endpoint(file.near("model"), &workflow)?;
    let manifests = || workflow.commands.values().chain(&workflow.validator);
    let controls =
        [("the controller state", workflow.state.as_path()), ("this workflow file", &own_path)];
    let programs = manifests().map(|manifest| ("the program", Path::new(&manifest.executable)));
    let roots = workflow.model.ca_file.as_deref().map(|file| ("the trusted certificates", file));
    for (what, guarded) in controls.into_iter().chain(programs).chain(roots) {
        if let Some(root) = reach(&workflow, guarded) {
            return Err(sandbox
                .near("writable_roots")
                .error(format!(
                    "the writable root {root} would let a tool alter {what}, {}",
                    guarded.display()
                ))
                .hint("keep the two apart"));
        }
    }
    Ok(workflow)
}

fn check_tools(file: &Node, workflow: &Workflow) -> Result<(), InputError> {
    let built_in = || BUILT_IN_TOOLS.iter().map(|(name, _)| *name);
    for command in file.each("commands") {
        if !is_name(&command.key) || built_in().any(|name| name == command.key) {
            let hint = "use letters, digits and `_`, and no built-in tool's name";
            return Err(command
                .error(format!("`{}` can't name a command", command.key))
                .hint(hint));
        }
        check_manifest(command, &workflow.commands[&command.key])?;
    }
    if let Some((table, manifest)) = file.get("validator").zip(workflow.validator.as_ref()) {
        check_manifest(table, manifest)?;
    }
    let known: Vec<&str> = built_in().chain(workflow.commands.keys().map(String::as_str)).collect();
    let listed = file
        .each("tools")
        .iter()
        .chain(file.get("approval").map_or(&[][..], |it| it.each("tools")));
    let described = file.each("descriptions").iter().map(|entry| (entry, entry.key.as_str()));
    match listed
        .map(|item| (item, item.text()))
        .chain(described)
        .find(|(_, name)| !known.contains(name))
    {
        Some((place, name)) => Err(place.locate(InputError::unknown("tool", name, &known))),
        None => Ok(()),
    }
}

fn check_manifest(table: &Node, manifest: &Manifest) -> Result<(), InputError> {
    policy::check(table.near("executable"), "executable", &manifest.executable, policy::path)?;
    for item in table.each("pass_env") {
        policy::check(item, "pass_env", item.text(), policy::variable_name)?;
    }
    let is_inner = |argument: &str| {
        let after_brace = argument.split('{').skip(1);
        placeholder(argument).is_none()
            && after_brace.filter_map(|rest| rest.split_once('}')).any(|(name, _)| is_name(name))
    };
    // A script may well have braces of its own; an option or a path with one is a mistake.
    let is_mistake =
        |item: &&Node| is_inner(item.text()) && !item.text().contains(char::is_whitespace);
    if let Some(item) = table.each("argv").iter().find(is_mistake) {
        return Err(item
            .error("a placeholder must be a whole argument")
            .hint("write it as an item of its own"));
    }
    match ["timeout_ms", "output_limit_kb"]
        .into_iter()
        .zip([manifest.timeout_ms, manifest.output_limit_kb])
        .find(|(_, limit)| *limit == 0)
    {
        Some((key, _)) => {
            Err(table.near(key).error(format!("`{key}` is 0")).hint("give a limit above 0"))
        }
        None => Ok(()),
    }
}

fn check_endpoint(table: &Node, workflow: &Workflow) -> Result<(), InputError> {
    let model = &workflow.model;
    if !["http://", "https://"].iter().any(|scheme| model.endpoint.starts_with(scheme)) {
        let hint = "write the base URL, such as http://127.0.0.1:8000/v1";
        return Err(table
            .near("endpoint")
            .error("the endpoint is no http or https URL")
            .hint(hint));
    }
    let limits = [
        ("max_tokens", model.max_tokens),
        ("max_completion_tokens", model.max_completion_tokens),
        ("timeout_ms", model.timeout_ms),
    ];
    if let Some((key, _)) = limits.iter().find(|(_, limit)| *limit == Some(0)) {
        return Err(table
            .near(key)
            .error(format!("`{key}` is 0"))
            .hint("leave the key out for no limit"));
    }
    if model.temperature.is_some_and(|it| it < 0.0) {
        return Err(table
            .near("temperature")
            .error("`temperature` is below 0")
            .hint("give 0 or more"));
    }
    let manifests = workflow.commands.values().chain(&workflow.validator);
    let mut passed =
        manifests.flat_map(|manifest| &manifest.pass_env).chain(&workflow.sandbox.policy.pass_env);
    match model.key_env.as_ref().filter(|key| passed.any(|name| name == *key)) {
        Some(key) => Err(table
            .near("key_env")
            .error(format!("{key} is the model's key, and is also in a `pass_env`"))
            .hint("no tool may see the key")),
        None => Ok(()),
    }
}
