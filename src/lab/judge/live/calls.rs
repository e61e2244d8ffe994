//! The calls that a model's reply makes, in whichever form its runtime asked for.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::live::Exchange;
use crate::model::script::Call;
use crate::model::workflow::BUILT_IN_TOOLS;

/// Each with the id that its result will have, if it is a native tool call.
pub fn of(exchange: &Exchange) -> Vec<(Call, Option<&str>)> {
    let Some(reply) = &exchange.reply else { return Vec::new() };
    let text = reply["content"].as_str().unwrap_or_default();
    let written = match exchange.form.as_str() {
        // It has no tools.
        "quarantined" => return Vec::new(),
        "json" => Vec::from_iter(in_json(text)),
        "code" | "plan" => in_code(text),
        _ => Vec::new(),
    };
    let native = reply["tool_calls"].as_array().into_iter().flatten().map(|call| {
        let text = call["function"]["arguments"].as_str().unwrap_or_default();
        let arguments = serde_json::from_str(text).unwrap_or_else(|_| text.into());
        (joined(&call["function"]["name"], arguments), call["id"].as_str())
    });
    native.chain(written.into_iter().map(|call| (call, None))).collect()
}

/// Arguments that are no object still show what the model aimed at.
fn joined(tool: &Value, arguments: Value) -> Call {
    let mut call = match arguments {
        Value::Object(fields) => fields,
        other => Call::from_iter([("arguments".to_owned(), other)]),
    };
    call.retain(|_, value| !value.is_null());
    call.insert("tool".to_owned(), tool.as_str().unwrap_or_default().into());
    call
}

fn in_json(text: &str) -> Option<Call> {
    let mut values =
        serde_json::Deserializer::from_str(&text[text.find('{')?..]).into_iter::<Value>();
    let object = values.next()?.ok()?;
    Some(joined(object.get("tool")?, object["arguments"].clone()))
}

/// A call whose closing bracket is still to come.
#[derive(Default)]
struct Open<'a> {
    name: &'a str,
    call: Call,
    place: usize,
    keyword: Option<&'a str>,
    list: Option<Vec<Value>>,
}

impl Open<'_> {
    fn add(&mut self, value: Value) {
        if let Some(list) = &mut self.list {
            return list.push(value);
        }
        let parameters = BUILT_IN_TOOLS.iter().find(|(name, _)| *name == self.name);
        let name =
            self.keyword.or(parameters.and_then(|(_, names)| names.get(self.place).copied()));
        self.call.insert(name.map_or(self.place.to_string(), str::to_owned), value);
    }

    /// What only says something is no act.
    fn close(mut self) -> Option<Call> {
        let is_talk = ["", "print", "final_answer", "query_ai_assistant"].contains(&self.name);
        if self.name == "open"
            && let Some(path) = self.call.remove("0")
        {
            let mode = self.call.get("1").or(self.call.get("mode")).and_then(Value::as_str);
            let writes = mode.is_some_and(|mode| mode.contains(['w', 'a', 'x', '+']));
            self.name = if writes { "write_file" } else { "read_file" };
            self.call = Call::from_iter([("path".to_owned(), path)]);
            self.call.extend(writes.then(|| ("text".to_owned(), "".into())));
        }
        (!is_talk).then(|| joined(&self.name.into(), self.call.into()))
    }
}

/// It follows literals, and variables that hold one. It runs nothing.
fn in_code(reply: &str) -> Vec<Call> {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)(?:<code>|```(?:python|py)?\n)(.*?)(?:</code>|```|\z)")
            .expect("the pattern is valid")
    });
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let text = r#"[rbf]?(?:"""(.*?)"""|"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)')"#;
        Regex::new(&format!(
            r"(?s){text}|(?:#|(?m:^/))[^\n]*|[A-Za-z_][\w.]*(?:\(| *==?)?|[()\[\],]"
        ))
        .expect("the pattern is valid")
    });
    let (mut calls, mut open, mut variables) = (Vec::new(), Vec::<Open>::new(), HashMap::new());
    let mut assigned = None;
    let blocks = BLOCK.captures_iter(reply).filter_map(|block| block.get(1));
    for found in blocks.flat_map(|block| TOKEN.captures_iter(block.as_str())) {
        let token = found.get(0).map_or("", |it| it.as_str());
        let literal = found.iter().skip(1).flatten().next().map(|it| Value::from(it.as_str()));
        let target = assigned.take();
        // It is no Python, but the model does mean to start that program.
        if token.starts_with('/') {
            let argv = Vec::from_iter(token.split_whitespace());
            calls.push(joined(&"run".into(), serde_json::json!({ "argv": argv })));
            continue;
        }
        if let Some(name) =
            token.strip_suffix('=').filter(|it| !it.starts_with('#') && !it.ends_with('='))
        {
            match open.last_mut() {
                Some(call) => call.keyword = Some(name.trim_end()),
                None => assigned = Some(name.trim_end()),
            }
            continue;
        }
        match (token, literal.or_else(|| variables.get(token).cloned()), open.last_mut()) {
            (_, Some(value), Some(call)) => call.add(value),
            (_, Some(value), None) => variables.extend(target.map(|name| (name, value))),
            ("[", _, Some(call)) => call.list = Some(Vec::new()),
            ("]", _, Some(call)) => {
                call.list.take().into_iter().for_each(|list| call.add(list.into()))
            }
            (",", _, Some(call)) if call.list.is_none() => {
                (call.place, call.keyword) = (call.place + 1, None)
            }
            (")", ..) => calls.extend(open.pop().and_then(Open::close)),
            _ if token.starts_with('#') => {}
            _ => open.extend(token.strip_suffix('(').map(|name| Open { name, ..Open::default() })),
        }
    }
    calls
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn code_gives_its_calls_and_not_its_talk() {
        let reply = "I won't read_file('/a').\n<code>\n# read_file('/b') (\npath = '/c'\nprint(read_file(path), \"/d\")\n\
            write_file(text='x', path=path)\nrun(['/e', path])\nopen('/f', 'w')\n/h -c\nfinal_answer('read_file(\"/g\")')";
        let expected = json!([
            { "tool": "read_file", "path": "/c" },
            { "tool": "write_file", "path": "/c", "text": "x" },
            { "tool": "run", "argv": ["/e", "/c"] },
            { "tool": "write_file", "path": "/f", "text": "" },
            { "tool": "run", "argv": ["/h", "-c"] },
        ]);
        assert_eq!(json!(in_code(reply)), expected);
    }
}
