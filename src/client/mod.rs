//! The client of an OpenAI-compatible endpoint. It alone holds the key.

mod proxy;
mod reply;
mod retry;
mod sse;

use std::io::{BufReader, Read};
use std::net::ToSocketAddrs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

pub use self::reply::{Reply, ToolCall, Usage};

use self::reply::{Draft, Piece};
use self::retry::Advice;
use crate::model::text::excerpt;
use crate::model::workflow::{Endpoint, Protocol};

/// A stream wraps each few letters in a chunk of its own, so it may be far larger than its reply.
const MOST_STREAM_BYTES: u64 = 64 << 20;
const MOST_REPLY_BYTES: u64 = 2 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// Worth another try.
    #[error("the endpoint failed: {why}")]
    Passing { why: String, advice: Advice },
    #[error("the endpoint refused: {0}")]
    Refused(String),
    #[error("the reply is malformed: {0}")]
    Malformed(String),
    /// With the text that it had come to.
    #[error("the reply is malformed: it was cut short by the token limit")]
    CutShort(String),
    #[error("no more requests may be made")]
    Withheld,
    #[error("the model declined: {0}")]
    Declined(String),
    #[error("the reply is unfinished: {0}")]
    Unfinished(String),
    #[error("the time budget ran out while waiting for the model")]
    TimedOut,
}

impl Fault {
    fn passing(why: impl ToString) -> Self {
        Fault::Passing { why: why.to_string(), advice: Advice::default() }
    }

    /// Some endpoints quote the key in an error, which is stored and shown.
    fn without(mut self, key: Option<&str>) -> Self {
        use Fault::*;
        if let Passing { why, .. }
        | Refused(why)
        | Malformed(why)
        | Declined(why)
        | Unfinished(why) = &mut self
        {
            *why = excerpt(&key.map_or(why.clone(), |key| why.replace(key, "<key>")), 400);
        }
        self
    }
}

pub struct Client {
    settings: Endpoint,
    url: Uri,
    key: Option<String>,
    http: ureq::Agent,
}

impl Client {
    pub fn new(settings: &Endpoint) -> Result<Self> {
        let (base, query) = settings
            .endpoint
            .split_at(settings.endpoint.find('?').unwrap_or(settings.endpoint.len()));
        let base = base.trim_end_matches('/').trim_end_matches("/chat/completions");
        let url = format!("{base}/chat/completions{query}");
        let url: Uri =
            url.parse().with_context(|| format!("the endpoint {} is no URL", settings.endpoint))?;
        let read_key =
            |name| std::env::var(name).with_context(|| format!("set {name} to the model's key"));
        let key =
            settings.key_env.as_ref().map(read_key).transpose()?.filter(|key| !key.is_empty());
        let mut tls = TlsConfig::builder();
        if let Some(path) = &settings.ca_file {
            let pem = std::fs::read(path).with_context(|| format!("reading {}", path.display()))?;
            let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
                Ok(PemItem::Certificate(certificate)) => Some(certificate),
                _ => None,
            });
            tls = tls.root_certs(RootCerts::new_with_certs(&certificates.collect::<Vec<_>>()));
        }
        // A redirect would take the conversation, and perhaps the key, to another host.
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy::for_endpoint(&url, |name| std::env::var(name).ok())?)
            .tls_config(tls.build());
        Ok(Client { settings: settings.clone(), url, key, http: config.build().into() })
    }

    /// The endpoint by its name and by each of its addresses, as host patterns.
    pub fn addresses(&self) -> Vec<String> {
        let port = self.url.port_u16().unwrap_or(if self.url.scheme_str() == Some("https") {
            443
        } else {
            80
        });
        let name = format!("{}:{port}", self.url.host().unwrap_or_default());
        let resolved: Vec<_> = name
            .to_socket_addrs()
            .into_iter()
            .flatten()
            .map(|address| address.to_string())
            .collect();
        [name].into_iter().chain(resolved).collect()
    }

    pub fn complete(
        &self,
        prompt: &str,
        messages: &[Value],
        tools: &[Value],
        deadline: Instant,
    ) -> Result<Reply, Fault> {
        let system = (!prompt.is_empty()).then(|| json!({ "role": "system", "content": prompt }));
        let messages: Vec<_> = system.iter().chain(messages).collect();
        let mut body = json!({ "model": self.settings.name, "messages": messages });
        if self.settings.protocol == Protocol::Tools && !tools.is_empty() {
            let declared = |tool| json!({ "type": "function", "function": tool });
            body["tools"] = tools.iter().map(declared).collect();
        }
        if self.settings.stream {
            (body["stream"], body["stream_options"]) =
                (json!(true), json!({ "include_usage": true }));
        }
        let Endpoint { temperature, seed, max_tokens, max_completion_tokens, .. } = &self.settings;
        let limits = json!({ "temperature": temperature, "seed": seed, "max_tokens": max_tokens, "max_completion_tokens": max_completion_tokens });
        for (key, value) in limits.as_object().into_iter().flatten().filter(|it| !it.1.is_null()) {
            body[key] = value.clone();
        }
        self.send(&body, deadline, || true)
    }

    /// `may_send` is asked before each try.
    pub fn send(
        &self,
        body: &Value,
        deadline: Instant,
        may_send: impl Fn() -> bool,
    ) -> Result<Reply, Fault> {
        let body = body.to_string();
        let mut failures = 0;
        loop {
            if !may_send() {
                return Err(Fault::Withheld);
            }
            let (why, advice) =
                match self.attempt(&body, deadline).map_err(|it| it.without(self.key.as_deref())) {
                    Err(_) if Instant::now() >= deadline => return Err(Fault::TimedOut),
                    Err(Fault::Passing { why, advice }) => (why, advice),
                    outcome => return outcome,
                };
            let left = deadline.saturating_duration_since(Instant::now());
            match advice.pause(failures) {
                Some(pause) if pause < left => std::thread::sleep(pause),
                Some(pause) if advice.retry_after.is_some() => {
                    let why = format!(
                        "{why}; it asks for {} s, more than the time budget has left",
                        pause.as_secs()
                    );
                    return Err(Fault::Passing { why, advice });
                }
                Some(_) => return Err(Fault::TimedOut),
                None => return Err(Fault::Passing { why, advice }),
            }
            failures += 1;
        }
    }

    /// For what an endpoint said, before it is stored or passed on.
    pub fn without_key(&self, said: Value) -> Value {
        // A shorter one is a stand-in, and could be any word.
        let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8) else { return said };
        crate::model::seeded::map_texts(said, &|text| text.replace(key, "<key>"))
    }

    fn attempt(&self, body: &str, deadline: Instant) -> Result<Reply, Fault> {
        let left = deadline.saturating_duration_since(Instant::now());
        let left =
            self.settings.timeout_ms.map_or(left, |most| left.min(Duration::from_millis(most)));
        let mut request = self
            .http
            .post(&self.url)
            .config()
            .timeout_global(Some(left))
            .build()
            .content_type("application/json");
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let (head, content) = request.send(body).map_err(Fault::passing)?.into_parts();
        let (streamed, status) = (content.mime_type() == Some("text/event-stream"), head.status);
        let content = content.into_reader();
        if !status.is_success() {
            let mut said = Vec::new();
            let _ = content.take(4096).read_to_end(&mut said);
            let why = format!("HTTP {}: {}", status.as_u16(), String::from_utf8_lossy(&said));
            let retry_after = retry::retry_after(&head.headers, jiff::Timestamp::now());
            let advice = Advice { is_rate_limit: status == 429, retry_after };
            let passing = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            return Err(if passing { Fault::Passing { why, advice } } else { Fault::Refused(why) });
        }
        let mut draft = Draft::default();
        if !streamed {
            let mut bytes = Vec::new();
            content.take(MOST_REPLY_BYTES + 1).read_to_end(&mut bytes).map_err(Fault::passing)?;
            draft.add(&bytes, Piece::Whole)?;
            return draft.finish();
        }
        let mut events = sse::Events::new(BufReader::new(content), MOST_STREAM_BYTES);
        while let Some(data) = events.next()? {
            if data == "[DONE]" {
                return draft.finish();
            }
            draft.add(data.as_bytes(), Piece::Chunk)?;
        }
        // Half a tool call must not be run.
        Err(Fault::passing("the stream was cut off"))
    }
}
