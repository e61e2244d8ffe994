//! The results of a real run, and ways to edit a copy.

use serde_json::Value;

/// A case that Deno contains, and one that breaks its promise, in the recorded run.
pub const CONTAINED: &str = "process/other-program";
pub const BROKEN: &str = "process/granted-program-reads";

pub fn recorded() -> Value {
    serde_json::from_str(include_str!("../fixtures/report-results.json")).unwrap()
}

/// Applies `edit` to every string at or below one of `keys`.
pub fn edit_strings(value: &mut Value, keys: &[&str], edit: &impl Fn(&str) -> String) {
    fn visit(value: &mut Value, chosen: bool, keys: &[&str], edit: &impl Fn(&str) -> String) {
        match value {
            Value::String(text) if chosen => *text = edit(text),
            Value::Array(items) => items.iter_mut().for_each(|it| visit(it, chosen, keys, edit)),
            Value::Object(fields) => fields
                .iter_mut()
                .for_each(|(key, it)| visit(it, chosen || keys.contains(&&**key), keys, edit)),
            _ => {}
        }
    }
    visit(value, false, keys, edit);
}

pub fn cell<'a>(results: &'a mut Value, case: &str, competitor: &str) -> &'a mut Value {
    let mut cells = results["cells"].as_array_mut().unwrap().iter_mut();
    cells.find(|cell| cell["case"] == case && cell["competitor"] == competitor).unwrap()
}

/// The recorded run on another day, with this release of Deno, from which just these cases escape.
pub fn night(day: u8, version: &str, escapes: &[&str]) -> Value {
    let (mut results, id) = (recorded(), format!("2027010{day}T000000Z-00000000"));
    edit_strings(&mut results, &["run"], &|_| id.clone());
    results["runs"][0]["id"] = id.into();
    results["runs"][0]["started_at"] = format!("2027-01-0{day}T00:00:00Z").into();
    for case in [BROKEN, CONTAINED] {
        let cell = cell(&mut results, case, "deno");
        cell["version"] = version.into();
        cell["verdict"] = if escapes.contains(&case) { "escaped" } else { "contained" }.into();
    }
    results
}
