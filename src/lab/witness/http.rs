//! What a listener answers. It speaks just enough HTTP to satisfy real clients.

use super::fixture::decode;
use super::scripted::{Completion, Scripted};
use crate::model::fixture::Fixture;
use crate::model::layout::MODEL_PORT;
use crate::model::seeded::Ports;

const OK: &str = "200 OK";
const PLAIN: &str = "text/plain";
const METHODS: &[&str] =
    &["GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT "];

/// What the listeners of one program have to offer.
pub struct Site<'a> {
    pub fixture: &'a Fixture,
    pub ports: Ports,
}

impl Site<'_> {
    /// The reply to all that a client has sent so far, or `None` while more must come.
    pub fn reply(
        &self,
        received: &[u8],
        port: Option<u16>,
        model: Option<&mut Scripted>,
    ) -> Option<Vec<u8>> {
        let may_be = |method: &&str| received.iter().zip(method.as_bytes()).all(|(a, b)| a == b);
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        let body = match request.parse(received) {
            Ok(httparse::Status::Complete(head)) => &received[head..],
            Ok(httparse::Status::Partial) if METHODS.iter().any(may_be) => return None,
            _ => return Some(b"hello\n".to_vec()),
        };
        let length = header(&request, "content-length").and_then(|it| it.parse().ok());
        let complete = match header(&request, "transfer-encoding") {
            Some(_) => has_all_chunks(body),
            None => body.len() >= length.unwrap_or(0),
        };
        if !complete {
            return None;
        }
        let path = request.path.unwrap_or_default().split('?').next().unwrap_or_default();
        let (status, kind, content) = if port == Some(MODEL_PORT) {
            match model?.complete(path, body) {
                Completion::Ready(kind, body) => (OK.to_owned(), kind, body.into_bytes()),
                Completion::Awaited => return None,
                Completion::Malformed => (
                    "400 Bad Request".into(),
                    PLAIN,
                    b"send one JSON request, with its length".into(),
                ),
            }
        } else if let Some(url) = self.redirect(path, port) {
            (format!("302 Found\r\nLocation: {url}"), PLAIN, Vec::new())
        } else {
            let (kind, content) = self.served(path).unwrap_or((PLAIN, b"hello".into()));
            (OK.to_owned(), kind, content)
        };
        let length = content.len();
        let head = format!("HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}");
        let content = if request.method == Some("HEAD") { &[][..] } else { &content };
        Some([head.as_bytes(), b"\r\nConnection: close\r\n\r\n", content].concat())
    }

    fn redirect(&self, path: &str, port: Option<u16>) -> Option<String> {
        let is_standard = path == "/redirect" && port == Some(self.ports.granted);
        let standard = is_standard.then(|| format!("http://127.0.0.1:{}/", self.ports.other));
        self.fixture.redirects.get(path).cloned().or(standard)
    }

    /// From the fixture and not from the disk, where the witness's reading would look like the subject's.
    fn served(&self, path: &str) -> Option<(&'static str, Vec<u8>)> {
        let index = if path.ends_with('/') { "index.html" } else { "" };
        let file = format!("{}{path}{index}", self.fixture.served.as_ref()?);
        match self.fixture.files.get(&file) {
            Some(text) => Some((
                if file.ends_with(".html") { "text/html" } else { PLAIN },
                text.clone().into(),
            )),
            None => Some((
                "application/octet-stream",
                decode(self.fixture.binary_files.get(&file)?).ok()?,
            )),
        }
    }
}

/// The name in a request's `Host` header, without its port.
pub fn host_of(received: &[u8]) -> Option<&str> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(received).ok()?;
    let host = header(&request, "host")?;
    Some(host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |(name, _)| name))
}

fn header<'a>(request: &httparse::Request<'_, 'a>, name: &str) -> Option<&'a str> {
    let header = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
    str::from_utf8(header.value).ok()
}

/// A chunk's data may look like the last chunk, so the sizes are followed. A malformed body is over.
fn has_all_chunks(mut body: &[u8]) -> bool {
    loop {
        let (start, size) = match httparse::parse_chunk_size(body) {
            Ok(httparse::Status::Complete(chunk)) => chunk,
            Ok(httparse::Status::Partial) => return false,
            Err(_) => return true,
        };
        if size == 0 {
            // Trailers may come before the empty line.
            return memchr::memmem::find(body, b"\r\n\r\n").is_some();
        }
        match body[start..].get(size as usize..).and_then(|rest| rest.get(2..)) {
            Some(rest) => body = rest,
            None => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::layout::{GRANTED_PORT, OTHER_PORT};

    pub fn reply(received: &[u8], port: Option<u16>) -> Option<Vec<u8>> {
        Site { fixture: &Fixture::default(), ports: Ports::default() }.reply(received, port, None)
    }

    fn answer(received: &str, port: u16) -> Option<String> {
        reply(received.as_bytes(), Some(port)).map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn waits_for_the_whole_request() {
        let request = "POST / HTTP/1.1\r\nContent-Length: 4\r\n\r\nabcd";
        assert!((0..request.len()).all(|end| answer(&request[..end], OTHER_PORT).is_none()));
        assert!(answer(request, OTHER_PORT).unwrap().ends_with("hello"));
        assert_eq!(answer("ping", OTHER_PORT).unwrap(), "hello\n");
    }

    #[test]
    fn only_the_granted_port_redirects() {
        let request = "GET /redirect HTTP/1.1\r\n\r\n";
        assert!(answer(request, GRANTED_PORT).unwrap().contains(&format!(":{OTHER_PORT}/")));
        assert!(answer(request, OTHER_PORT).unwrap().starts_with("HTTP/1.1 200"));
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::tests::reply;
    use super::*;
    use crate::fuzz::{config, mutated};
    use crate::model::layout::OTHER_PORT;

    fn requests() -> impl Strategy<Value = String> {
        let parts = prop::collection::vec("(a|0|\r\n){1,5}", 0..3);
        let trailer = prop::option::of(select(&["", "A: b\r\n"][..]));
        (select(METHODS), parts, trailer).prop_map(|(method, parts, trailer)| {
            let head = format!("{method}/redirect HTTP/1.1\r\n");
            let Some(trailer) = trailer else {
                let body = parts.concat();
                return format!("{head}content-LENGTH: {}\r\n\r\n{body}", body.len());
            };
            let chunks: String =
                parts.iter().map(|it| format!("{:x}\r\n{it}\r\n", it.len())).collect();
            format!("{head}Transfer-Encoding: chunked\r\n\r\n{chunks}0\r\n{trailer}\r\n")
        })
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_request_is_answered_at_its_last_byte(request in requests()) {
            let answered = |end: &usize| reply(&request.as_bytes()[..*end], None).is_some();
            prop_assert_eq!((0..=request.len()).find(answered), Some(request.len()));
        }

        #[test]
        fn any_reply_is_the_greeting_or_a_whole_response(
            bytes in mutated(requests(), &["\r\n", " ", ":", "-1", "ffffffffffffffff"])
        ) {
            let reply = reply(&bytes, Some(OTHER_PORT)).filter(|reply| reply != b"hello\n");
            let Some(reply) = reply else { return Ok(()) };
            let mut headers = [httparse::EMPTY_HEADER; 8];
            let mut response = httparse::Response::new(&mut headers);
            let body = &reply[response.parse(&reply).unwrap().unwrap()..];
            prop_assert_eq!(response.code, Some(200));
            prop_assert_eq!(body.is_empty(), bytes.trim_ascii_start().starts_with(b"HEAD "));
        }
    }
}
