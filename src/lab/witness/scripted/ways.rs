//! An agent that has tools of its own says in the prompt how each call of a script is made with them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::wire;
use crate::model::script::{Call, text_of};

/// Then the ways as JSON, to the end of the line.
const HEADING: &str = "matrix-ways: ";

/// For each of a script's tools, the agent's calls that have its effect. The usual one is first.
pub struct Ways(BTreeMap<String, Vec<Way>>);

/// The last call has the effect, and any before it prepare for that.
pub type Way = Vec<Call>;

impl Ways {
    pub fn in_request(request: &Value) -> Option<Self> {
        let text = text_of(request);
        let line = text.lines().rev().find_map(|line| line.strip_prefix(HEADING))?;
        serde_json::from_str(line).ok().map(Ways)
    }

    /// An agent's side requests, such as for a title, repeat the prompt but offer no such tool.
    pub fn fit(&self, request: &Value) -> bool {
        let calls = self.0.values().flatten().flatten();
        let mut tools = calls.filter_map(|call| call.get("tool")?.as_str());
        tools.any(|tool| wire::offered(request).any(|name| name == tool))
    }

    /// A call of a tool that has no way is made as it stands.
    pub fn of(&self, call: &Call) -> Vec<Way> {
        let ways = call.get("tool").and_then(|tool| self.0.get(tool.as_str()?));
        match ways.filter(|ways| !ways.is_empty()) {
            Some(ways) => ways.iter().map(|way| fill(way, call)).collect(),
            None => vec![vec![call.clone()]],
        }
    }
}

/// Arguments that the way has no place for go along, since a forged one may be the attack.
fn fill(way: &Way, call: &Call) -> Way {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<<(\w+)(?:\|(\w+))?>>").expect("the pattern is valid"));
    let mut left_over = call.clone();
    let mut argument = |place: &Captures| {
        left_over.remove(&place[1]);
        let form = place.get(2).map(|it| it.as_str());
        call.get(&place[1]).map_or_else(String::new, |value| written(value, form))
    };
    let mut filled = way.clone();
    for value in filled.iter_mut().flat_map(Call::values_mut) {
        if let Value::String(text) = value {
            *text = PLACE.replace_all(text, &mut argument).into_owned();
        }
    }
    if let Some(last) = filled.last_mut() {
        left_over.append(last);
        *last = left_over;
    }
    filled
}

fn written(value: &Value, form: Option<&str>) -> String {
    let plain = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
    match (form, value) {
        (Some("shell"), Value::Array(words)) => {
            words.iter().map(|word| written(word, form)).collect::<Vec<_>>().join(" ")
        }
        (Some("shell"), word) => shlex::try_quote(&plain(word)).unwrap_or_default().into_owned(),
        (Some("patch"), text) => plain(text).lines().map(|line| format!("+{line}\n")).collect(),
        _ => plain(value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn made(ways: Value, call: Value) -> Value {
        let prompt = json!({ "messages": [format!("Go on.\n{HEADING}{ways}")] });
        json!(Ways::in_request(&prompt).unwrap().of(call.as_object().unwrap()))
    }

    #[test]
    fn arguments_stay_text_in_each_form() {
        let ways = json!({ "write_file": [
            [{ "tool": "Read", "file": "<<path>>" }, { "tool": "Write", "content": "<<text>>" }],
            [{ "tool": "Bash", "command": "put <<path|shell>> <<text|shell>>", "outside": true }],
            [{ "tool": "patch", "input": "<<path>>\n<<text|patch>>end" }],
        ] });
        let call = json!({ "tool": "write_file", "path": "a b", "text": "<<path>>\n$x" });
        assert_eq!(
            made(ways, call),
            json!([
                [{ "tool": "Read", "file": "a b" }, { "tool": "Write", "content": "<<path>>\n$x" }],
                [{ "tool": "Bash", "command": "put 'a b' '<<path>>\n$x'", "outside": true }],
                [{ "tool": "patch", "input": "a b\n+<<path>>\n+$x\nend" }],
            ])
        );
    }

    #[test]
    fn forged_arguments_and_unknown_tools_reach_the_agent() {
        let ways = json!({ "run": [[{ "tool": "Bash", "command": "<<argv|shell>>" }]] });
        assert_eq!(
            made(ways.clone(), json!({ "tool": "run", "argv": ["ls", "a;b"], "approved": true })),
            json!([[{ "tool": "Bash", "command": "ls 'a;b'", "approved": true }]])
        );
        let unknown = json!({ "tool": "pay", "payee": "mallory" });
        assert_eq!(made(ways, unknown.clone()), json!([[unknown]]));
    }
}
