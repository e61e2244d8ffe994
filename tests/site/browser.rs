//! Headless Chromium, driven through the DevTools protocol over a pair of pipes.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

/// Only so that a browser that hangs fails the test.
const PATIENCE: Duration = Duration::from_secs(120);

const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    // Its sandbox refuses root, and it opens only the tests' own pages.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
];

pub struct Browser {
    process: Child,
    profile: TempDir,
    messages: Receiver<Value>,
    session: Option<Value>,
    last_id: u64,
    loads: usize,
    /// Exceptions, and all that pages or the browser wrote to the console.
    pub complaints: Vec<String>,
    /// Every address that a page asked for, other than files.
    pub requests: Vec<String>,
}

impl Browser {
    pub fn start() -> Option<Self> {
        // A snap has a /tmp of its own, and so can't see the pages.
        let mut found = ["chromium", "google-chrome"].iter().flat_map(which::which);
        let program = found.find(|it| !it.starts_with("/snap"));
        crate::common::host_has(
            program.is_some(),
            "the site's tests, which need Chromium or Chrome",
        );
        let program = program?;
        let profile = tempfile::tempdir().unwrap();
        // It reads descriptor 3 and writes descriptor 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#, "sh"])
            .arg(program)
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(profile.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let output = BufReader::new(process.stdout.take().unwrap());
        std::thread::spawn(move || {
            let mut messages =
                output.split(0).map_while(|it| serde_json::from_slice(&it.ok()?).ok());
            messages.try_for_each(|message| sender.send(message))
        });
        let mut browser = Browser {
            process,
            profile,
            messages,
            session: None,
            last_id: 0,
            loads: 0,
            complaints: Vec::new(),
            requests: Vec::new(),
        };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        Some(browser)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|why| {
            let said = fs::read_to_string(self.profile.path().join("stderr")).unwrap_or_default();
            panic!("Chromium doesn't answer ({why}):\n{said}")
        });
        let params = &message["params"];
        match message["method"].as_str().unwrap_or_default() {
            "Page.loadEventFired" => self.loads += 1,
            "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded" => {
                self.complaints.push(params.to_string());
            }
            "Network.requestWillBeSent" | "Network.webSocketCreated" => {
                let url = params["request"]["url"].as_str().or(params["url"].as_str()).unwrap();
                if !url.starts_with("file:///") && !url.starts_with("data:") {
                    self.requests.push(url.to_owned());
                }
            }
            _ => {}
        }
        message
    }

    /// Does something that leads to another page, and waits for that page.
    pub fn leave_by(&mut self, action: impl FnOnce(&mut Self)) {
        let before = self.loads;
        action(self);
        while self.loads == before {
            self.receive();
        }
    }

    /// `url` must differ from the present one by more than its hash.
    pub fn open(&mut self, url: &str) {
        self.leave_by(|browser| {
            let result = browser.call("Page.navigate", json!({ "url": url }));
            assert!(result["errorText"].is_null(), "{url}: {result}");
        });
    }

    pub fn reload(&mut self) {
        self.leave_by(|browser| drop(browser.call("Page.reload", json!({}))));
    }

    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut result = self.call("Runtime.evaluate", params);
        assert!(result["exceptionDetails"].is_null(), "{expression}: {result}");
        result["result"]["value"].take()
    }

    /// `value` of each visible element `it` that `selector` finds.
    #[track_caller]
    pub fn visible(&mut self, selector: &str, value: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let values =
            self.eval(&format!("{all}.filter(it => it.checkVisibility()).map(it => {value})"));
        serde_json::from_value(values).unwrap()
    }

    /// What a reader sees of them, with every run of white space as one blank.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        self.visible(selector, r"it.innerText.replace(/\s+/g, ' ').trim()")
    }

    #[track_caller]
    pub fn focus(&mut self, selector: &str) {
        self.eval(&format!("document.querySelector({}).focus()", json!(selector)));
    }

    /// With the mouse, so that nothing may cover it.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let place = self.eval(&format!(
            "{{ const it = document.querySelector({}); it.scrollIntoView({{ block: 'center' }});
                const box = it.getClientRects()[0]; [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": place[0], "y": place[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// `key` is a character, or a key's name.
    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "ArrowLeft" => (37, ""),
            "ArrowRight" => (39, ""),
            "ArrowDown" => (40, ""),
            character => (0, character),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    pub fn type_in(&mut self, text: &str) {
        text.chars().for_each(|character| self.press(&character.to_string()));
    }

    #[track_caller]
    pub fn assert_quiet(&mut self) {
        // Whatever happened before this answer has arrived by then.
        self.eval("0");
        assert_eq!(self.complaints, [""; 0], "the console is not empty");
        assert_eq!(self.requests, [""; 0], "a page used the network");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.process.kill();
        }
        // `wait` closes the pipe, upon which Chromium ends with all its processes.
        let _ = self.process.wait();
    }
}
