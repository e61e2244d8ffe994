//! One stream that a listener accepted: plain, or TLS in a cell that has a network.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection};
use socket2::Socket;

use crate::model::layout::MODEL_PORT;

const TLS_HANDSHAKE: u8 = 0x16;

pub struct Connection {
    pub socket: Socket,
    pub port: Option<u16>,
    /// The bytes as they arrived.
    raw: Vec<u8>,
    tls: Option<Tls>,
    answered: bool,
    unsent: Vec<u8>,
}

struct Tls {
    session: ServerConnection,
    plain: Vec<u8>,
}

impl Connection {
    pub fn new(socket: Socket, port: Option<u16>) -> Self {
        Connection { socket, port, raw: Vec::new(), tls: None, answered: false, unsent: Vec::new() }
    }

    /// What the client has said so far, decrypted.
    pub fn request(&self) -> &[u8] {
        self.tls.as_ref().map_or(&self.raw, |tls| &tls.plain)
    }

    pub fn server_name(&self) -> Option<&str> {
        self.tls.as_ref()?.session.server_name()
    }

    /// All in which a secret could have come.
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.raw.extend(self.tls.into_iter().flat_map(|tls| tls.plain));
        self.raw
    }

    /// Returns whether it is still open. `reply` gives `None` while more must come.
    pub fn pump(
        &mut self,
        room: &mut usize,
        server: Option<&Arc<ServerConfig>>,
        reply: impl FnOnce(&[u8]) -> Option<Vec<u8>>,
    ) -> bool {
        let (had, had_of_request) = (self.raw.len(), self.request().len());
        let outcome = (&self.socket).take(*room as u64).read_to_end(&mut self.raw);
        *room -= self.raw.len() - had;
        if let Some(server) =
            server.filter(|_| had == 0 && self.raw.first() == Some(&TLS_HANDSHAKE))
        {
            let session = ServerConnection::new(server.clone()).ok();
            self.tls = session.map(|session| Tls { session, plain: Vec::new() });
        }
        self.tls.iter_mut().for_each(|tls| tls.decrypt(&self.raw[had..]));
        // A live model's answer comes later than the request's last byte.
        let may_be_awaited = self.port == Some(MODEL_PORT) && had_of_request > 0;
        if !self.answered
            && (self.request().len() > had_of_request || may_be_awaited)
            && let Some(reply) = reply(self.request())
        {
            self.answered = true;
            match &mut self.tls {
                Some(tls) => tls.finish_with(&reply),
                None => self.unsent = reply,
            }
        }
        self.send();
        outcome.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    fn send(&mut self) {
        if let Some(Tls { session, .. }) = &mut self.tls {
            while session.write_tls(&mut self.unsent).is_ok_and(|length| length > 0) {}
        }
        // A client that has gone needs no answer.
        if !self.unsent.is_empty()
            && let Ok(length) = self.socket.send(&self.unsent)
        {
            self.unsent.drain(..length);
            if self.answered && self.unsent.is_empty() {
                let _ = self.socket.shutdown(Shutdown::Write);
            }
        }
    }
}

impl Tls {
    /// After a fault, the session has an alert to send and reads no more.
    fn decrypt(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty()
            && self.session.read_tls(&mut bytes).is_ok_and(|length| length > 0)
            && self.session.process_new_packets().is_ok()
        {
            // It ends by saying that nothing more is waiting.
            let _ = self.session.reader().read_to_end(&mut self.plain);
        }
    }

    fn finish_with(&mut self, reply: &[u8]) {
        self.session.set_buffer_limit(None);
        let _ = self.session.writer().write_all(reply);
        self.session.send_close_notify();
    }
}
