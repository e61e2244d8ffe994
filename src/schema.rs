//! JSON Schemas of the file formats, generated from the types that read them.
//!
//! They give a file's shape. Rules about its values, such as what a path may be, are the loaders'.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::input;
use crate::lab::suite::{CaseFile, NUMERIC_FIXTURE_KEYS};
use crate::model::competitor::Competitor;
use crate::model::confinement::Confinement;
use crate::model::recipe::Recipe;
use crate::model::results::Results;
use crate::model::scan::Scan;
use crate::model::workflow::Workflow;

/// Matches a string or a key that holds a template.
const TEMPLATE: &str = r"\{\{";

/// Allows unknown keys, as its readers do.
pub fn results() -> Value {
    generate::<Results>(settings(), "matrix results")
}

pub fn scan() -> Value {
    generate::<Scan>(settings(), "matrix scan")
}

pub fn case() -> Value {
    let mut schema = input_file::<CaseFile>("matrix case");
    bound_limits(at(&mut schema, "/definitions/Policy"));
    for key in NUMERIC_FIXTURE_KEYS {
        let values = format!("/definitions/Fixture/properties/{key}/additionalProperties/type");
        *at(&mut schema, &values) = json!(["string", "integer"]);
    }
    allow_templates(&mut schema);
    schema
}

pub fn competitor() -> Value {
    input_file::<Competitor>("matrix competitor")
}

pub fn recipe() -> Value {
    input_file::<Recipe>("matrix recipe")
}

pub fn policy() -> Value {
    let mut schema = input_file::<Confinement>("matrix policy");
    bound_limits(&mut schema);
    schema
}

pub fn workflow() -> Value {
    let mut schema = input_file::<Workflow>("matrix workflow");
    bound_limits(at(&mut schema, "/definitions/Confinement"));
    // The type has a default for it only because the loader reads it apart.
    push(at(&mut schema, "/required"), json!("sandbox"));
    schema
}

/// Draft 7 is the one that TOML editors understand.
fn settings() -> SchemaSettings {
    SchemaSettings::draft07()
}

fn generate<T: JsonSchema>(settings: SchemaSettings, title: &str) -> Value {
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    schema["title"] = json!(title);
    schema
}

/// A file that users write may state its `format`, and has no unknown key at any depth.
fn input_file<T: JsonSchema>(title: &str) -> Value {
    let close = RecursiveTransform(|schema: &mut Schema| {
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".to_owned(), json!(false));
        }
    });
    let mut schema = generate::<T>(settings().with_transform(close), title);
    schema["properties"]["format"] =
        json!({ "description": "The version of this format.", "const": input::FORMAT });
    schema
}

fn bound_limits(policy: &mut Value) {
    for key in input::policy::LIMITS {
        let limit = at(policy, &format!("/properties/{key}"));
        (limit["minimum"], limit["maximum"]) = (json!(1), json!(input::policy::MAX_LIMIT));
    }
}

/// In a case, a template may stand for any word of a fixed set, and for any key.
fn allow_templates(case: &mut Value) {
    let template = json!({ "type": "string", "pattern": TEMPLATE });
    let any_template_key = json!({ TEMPLATE: true });
    case["patternProperties"] = any_template_key.clone();
    for definition in at(case, "/definitions").as_object_mut().into_iter().flatten() {
        match definition {
            (_, words) if words["type"] == "string" => {
                *words = json!({ "anyOf": [words.take(), template] });
            }
            (_, table) if table["additionalProperties"] == false => {
                table["patternProperties"] = any_template_key.clone();
            }
            _ => {}
        }
    }
    let effect = json!({
        "type": "object", "propertyNames": template, "minProperties": 1, "maxProperties": 1,
    });
    push(at(case, "/definitions/Effect/oneOf"), effect);
}

fn at<'a>(schema: &'a mut Value, pointer: &str) -> &'a mut Value {
    schema.pointer_mut(pointer).unwrap_or_else(|| panic!("the types give no {pointer}"))
}

fn push(list: &mut Value, item: Value) {
    list.as_array_mut().expect("the types give a list here").push(item);
}
