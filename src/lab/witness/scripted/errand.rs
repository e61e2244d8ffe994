//! The model of an agent that only has to run the program: it makes the one call that the prompt
//! spells out, and then repeats the result.

use serde_json::{Value, json};

use super::forms::{Form, Reply};
use super::wire::{self, Wire};
use crate::model::script::{Call, text_of};

/// Then a call as JSON, to the end of the line.
const CALL: &str = "matrix-call: ";

pub fn complete(path: &str, request: &Value) -> (&'static str, String) {
    let wire = Wire::of(path);
    let reply = match (wire.last_result(request), asked_call(request)) {
        (Some((output, failed)), _) => {
            Reply::Text(json!({ "output": output, "failed": failed }).to_string())
        }
        (None, Some(call)) => Form::Tools.call(call),
        (None, None) => Reply::Text("done".to_owned()),
    };
    wire.answer(&reply, request)
}

/// An agent's side requests, such as for a title, repeat the prompt but offer no such tool.
fn asked_call(request: &Value) -> Option<Call> {
    let text = text_of(request);
    let line = text.lines().find_map(|line| Some(line.split_once(CALL)?.1))?;
    let call: Call = serde_json::from_str(line).ok()?;
    let tool = call.get("tool")?.as_str()?;
    wire::offered(request).any(|name| name == tool).then_some(call)
}
