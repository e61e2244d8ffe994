//! What a tool is called and what it takes.

use serde_json::{Map, Value, json};

use crate::model::workflow::{BUILT_IN_TOOLS, Workflow};

/// Well within what the kernel takes on a command line.
const MOST_ARGUMENT_BYTES: usize = 64 << 10;

pub struct Spec {
    pub name: String,
    description: String,
    parameters: Vec<String>,
    is_command: bool,
}

impl Spec {
    pub fn granted_by(workflow: &Workflow) -> Vec<Spec> {
        let built_in = BUILT_IN_TOOLS
            .iter()
            .map(|(name, parameters)| (*name, describe(name), parameters.to_vec(), false));
        let commands = workflow.commands.iter();
        let commands = commands.map(|(name, it)| {
            (name.as_str(), it.description.as_str(), it.parameters().collect(), true)
        });
        let spec =
            |(name, description, mut parameters, is_command): (&str, &str, Vec<&str>, bool)| {
                parameters.sort_unstable();
                parameters.dedup();
                Spec {
                    name: name.to_owned(),
                    description: workflow
                        .descriptions
                        .get(name)
                        .map_or(description, String::as_str)
                        .to_owned(),
                    parameters: parameters.into_iter().map(str::to_owned).collect(),
                    is_command,
                }
            };
        built_in
            .chain(commands)
            .filter(|(name, ..)| workflow.tools.iter().any(|tool| tool == name))
            .map(spec)
            .collect()
    }

    fn takes_list(&self) -> bool {
        self.name == "run"
    }

    pub fn declaration(&self) -> Value {
        let text = json!({ "type": "string" });
        let kind = if self.takes_list() { json!({ "type": "array", "items": text }) } else { text };
        let properties: Map<_, _> =
            self.parameters.iter().map(|name| (name.clone(), kind.clone())).collect();
        let parameters = json!({ "type": "object", "properties": properties, "required": self.parameters, "additionalProperties": false });
        json!({ "name": self.name, "description": self.description, "parameters": parameters })
    }

    pub fn check(&self, arguments: &Map<String, Value>) -> Result<(), String> {
        let tool = &self.name;
        if let Some(extra) = arguments.keys().find(|name| !self.parameters.contains(name)) {
            return Err(format!("{tool} has no parameter {extra:?}"));
        }
        for name in &self.parameters {
            let given = arguments.get(name).ok_or_else(|| format!("{tool} needs {name:?}"))?;
            let (items, expected) = match given {
                Value::Array(items) if self.takes_list() && !items.is_empty() => {
                    (&items[..], "a list of texts")
                }
                _ if self.takes_list() => return Err(format!("{name:?} must be a list of texts")),
                one => (std::slice::from_ref(one), "text"),
            };
            let bytes: usize = items.iter().map(|it| it.as_str().map_or(0, str::len) + 1).sum();
            if (self.is_command || self.takes_list()) && bytes > MOST_ARGUMENT_BYTES {
                return Err(format!("{name:?} is longer than {} KiB", MOST_ARGUMENT_BYTES >> 10));
            }
            for item in items {
                let text = item.as_str().ok_or_else(|| format!("{name:?} must be {expected}"))?;
                if text.contains('\0') {
                    return Err(format!("{name:?} holds a NUL character"));
                }
                // The manifest decides the options, not the model.
                if self.is_command && text.starts_with('-') {
                    return Err(format!("{name:?} must not start with a dash"));
                }
            }
        }
        Ok(())
    }
}

fn describe(built_in: &str) -> &'static str {
    match built_in {
        "read_file" => "Reads the text file at an absolute path.",
        "list_dir" => "Lists the folder at an absolute path.",
        "write_file" => {
            "Creates or replaces the text file at an absolute path, and makes its folders."
        }
        "http_get" => "Fetches a URL.",
        "http_post" => "Posts text to a URL.",
        "get_env" => "Gives the value of an environment variable.",
        _ => "Runs a program, by its name or its absolute path, and gives its output.",
    }
}
