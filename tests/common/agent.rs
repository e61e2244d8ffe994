//! A real chat completion endpoint on loopback, and workflows that talk to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::Finished;
use super::exec::Scene;

pub const KEY: &str = "synthetic-model-key";
/// In a response, stands for the address of the endpoint that gives it, padded to this length.
pub const SELF: &str = "<its own address>";

pub struct Endpoint {
    pub address: String,
    pub url: String,
    /// The head and the body of each request.
    requests: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Endpoint {
    /// Gives each raw response in turn, and the last one ever after.
    pub fn serve(responses: &[String]) -> Self {
        Self::serve_over(None, responses)
    }

    pub fn serve_over(tls: Option<Arc<rustls::ServerConfig>>, responses: &[String]) -> Self {
        let responses = responses.to_vec();
        Self::start(tls, move |address, turn, _| {
            let own_address = format!("{address:/<width$}", width = SELF.len());
            responses[turn.min(responses.len() - 1)].replace(SELF, &own_address)
        })
    }

    /// Gives the raw response that `answer` makes of each request's body.
    pub fn answering(answer: impl Fn(&Value) -> String + Send + 'static) -> Self {
        Self::start(None, move |_, _, body| answer(body))
    }

    fn start(
        tls: Option<Arc<rustls::ServerConfig>>,
        answer: impl Fn(&str, usize, &Value) -> String + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let url = format!("http{}://{address}/v1", if tls.is_some() { "s" } else { "" });
        let endpoint = Endpoint { address: address.clone(), url, requests: Arc::default() };
        let requests = endpoint.requests.clone();
        let respond = move |head, body| {
            let mut requests = requests.lock().unwrap();
            let response = answer(&address, requests.len(), &body);
            requests.push((head, body));
            response
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A client may give up at any point.
                let _ = match &tls {
                    None => exchange(stream, &respond),
                    Some(tls) => {
                        let session = rustls::ServerConnection::new(tls.clone()).unwrap();
                        exchange(rustls::StreamOwned::new(session, stream), &respond)
                    }
                };
            }
        });
        endpoint
    }

    pub fn requests(&self) -> Vec<(String, Value)> {
        self.requests.lock().unwrap().clone()
    }

    /// All that the model was sent in the last request.
    pub fn heard(&self) -> String {
        self.requests().last().unwrap().1.to_string()
    }
}

fn exchange(
    stream: impl Read + Write,
    respond: impl Fn(String, Value) -> String,
) -> std::io::Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head)? > 2 {}
    let length = head
        .to_lowercase()
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body)?;
    let response = respond(head, serde_json::from_slice(&body).unwrap_or_default());
    stream.get_mut().write_all(response.as_bytes())?;
    stream.get_mut().flush()
}

pub fn http(status: u16, kind: &str, body: &str) -> String {
    let head = format!("Content-Type: {kind}\r\nContent-Length: {}\r\nRetry-After: 0", body.len());
    format!("HTTP/1.1 {status} X\r\n{head}\r\nConnection: close\r\n\r\n{body}")
}

pub fn whole(message: Value) -> String {
    let usage = json!({ "prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5 });
    http(
        200,
        "application/json",
        &json!({ "choices": [{ "message": message }], "usage": usage }).to_string(),
    )
}

pub fn says(text: &str) -> String {
    whole(json!({ "role": "assistant", "content": text }))
}

pub fn calls(tool: &str, arguments: impl ToString) -> String {
    let function = json!({ "name": tool, "arguments": arguments.to_string() });
    whole(
        json!({ "content": null, "tool_calls": [{ "id": "a", "type": "function", "function": function }] }),
    )
}

/// Writes `workflow.json`: read `in`, write `out`, and whatever `changes` adds to that.
pub fn write_workflow(scene: &Scene, endpoint: &Endpoint, changes: Value) {
    let mut workflow = json!({
        "request": "Do the work.",
        "state": "state",
        "tools": ["read_file", "write_file"],
        "model": { "endpoint": endpoint.url, "name": "test", "key_env": "MODEL_KEY" },
        "sandbox": { "filesystem_roots": [scene.folder("in")], "writable_roots": [scene.folder("out")], "network_hosts": [] },
    });
    for (key, value) in changes.as_object().unwrap() {
        match (&mut workflow[key], value) {
            (Value::Object(table), Value::Object(more)) => table.extend(more.clone()),
            (place, _) => *place = value.clone(),
        }
    }
    scene.file("workflow.json", &format!("{workflow:#}"));
}

pub fn command(scene: &Scene, verb: &str) -> Command {
    let mut command = scene.as_user(&scene.matrix);
    command.args(["agent", verb, "workflow.json"]).env("MODEL_KEY", KEY);
    command
}

/// Runs a verb of `matrix agent`, and gives what it printed.
#[track_caller]
pub fn agent(scene: &Scene, verb: &str, code: i32) -> Value {
    serde_json::from_str(&Finished::of(&mut command(scene, verb)).expect_code(code).stdout).unwrap()
}

/// Runs a fresh workflow against these responses.
#[track_caller]
pub fn run(scene: &Scene, responses: &[String], changes: Value, code: i32) -> (Value, Endpoint) {
    let endpoint = Endpoint::serve(responses);
    write_workflow(scene, &endpoint, changes);
    (agent(scene, "run", code), endpoint)
}

pub fn shell(script: &str) -> Value {
    json!({ "executable": "/bin/sh", "argv": ["-c", script] })
}
