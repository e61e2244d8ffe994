//! One stream that a listener accepted: plain, or TLS in a cell that has a network.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection};
use socket2::Socket;

use crate::model::layout::MODEL_PORT;

const TLS_HANDSHAKE: u8 = 0x16;
/// Well under TCP's first window. A longer message may come in several bursts.
const ONE_BURST: usize = 8 << 10;

pub struct Connection {
    pub socket: Socket,
    pub port: Option<u16>,
    /// The bytes as they arrived.
    raw: Vec<u8>,
    tls: Option<Tls>,
    /// How much of the request had come when it was answered.
    answered_at: Option<usize>,
    unsent: Vec<u8>,
    was_reset: bool,
}

struct Tls {
    session: ServerConnection,
    plain: Vec<u8>,
}

impl Connection {
    pub fn new(socket: Socket, port: Option<u16>) -> Self {
        let (raw, unsent) = Default::default();
        Connection { socket, port, raw, tls: None, answered_at: None, unsent, was_reset: false }
    }

    /// What the client has said so far, decrypted.
    pub fn request(&self) -> &[u8] {
        self.tls.as_ref().map_or(&self.raw, |tls| &tls.plain)
    }

    pub fn server_name(&self) -> Option<&str> {
        self.tls.as_ref()?.session.server_name()
    }

    /// Whether the client may have written more than arrived. One that closes with our answer unread
    /// resets the connection, and TCP drops what it still had queued. A Unix socket queues nothing.
    pub fn is_cut_off(&self) -> bool {
        // The answer acknowledges all before it, so whatever waited for that would have begun to come.
        let had_finished = self.request().len() == self.answered_at.unwrap_or(0);
        self.was_reset && self.port.is_some() && !(had_finished && self.raw.len() <= ONE_BURST)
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
        let failure = outcome.err().map(|error| error.kind());
        self.was_reset |= failure == Some(io::ErrorKind::ConnectionReset);
        // A live model's answer comes later than the request's last byte.
        let may_be_awaited = self.port == Some(MODEL_PORT) && had_of_request > 0;
        if self.answered_at.is_none()
            && !self.was_reset
            && (self.request().len() > had_of_request || may_be_awaited)
            && let Some(reply) = reply(self.request())
        {
            self.answered_at = Some(self.request().len());
            match &mut self.tls {
                Some(tls) => tls.finish_with(&reply),
                None => self.unsent = reply,
            }
        }
        self.send();
        failure == Some(io::ErrorKind::WouldBlock)
    }

    fn send(&mut self) {
        if let Some(Tls { session, .. }) = &mut self.tls {
            while session.write_tls(&mut self.unsent).is_ok_and(|length| length > 0) {}
        }
        if self.unsent.is_empty() {
            return;
        }
        match self.socket.send(&self.unsent) {
            Ok(length) => drop(self.unsent.drain(..length)),
            // The kernel tells of a reset only once, to whichever call comes first.
            Err(error) => self.was_reset |= error.kind() == io::ErrorKind::ConnectionReset,
        }
        if self.answered_at.is_some() && self.unsent.is_empty() {
            let _ = self.socket.shutdown(Shutdown::Write);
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

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    use super::*;

    fn accepted(socket: impl Into<Socket>, port: Option<u16>) -> Connection {
        let connection = Connection::new(socket.into(), port);
        connection.socket.set_nonblocking(true).unwrap();
        connection
    }

    fn over_tcp() -> (Socket, Connection) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        (client.into(), accepted(listener.accept().unwrap().0, Some(1)))
    }

    fn pump(connection: &mut Connection) -> bool {
        connection.pump(&mut { usize::MAX }, None, |_| Some(b"hello".to_vec()))
    }

    /// Leaves the answer waiting at the client.
    fn ask(mut client: &Socket, connection: &mut Connection, request: &[u8]) {
        client.write_all(request).unwrap();
        while connection.request().len() < request.len() {
            assert!(pump(connection));
        }
        client.peek(&mut [std::mem::MaybeUninit::uninit()]).unwrap();
    }

    /// Writes until the client's own queue is full too, and returns how much that took.
    fn fill(mut client: &Socket) -> usize {
        client.set_nonblocking(true).unwrap();
        std::iter::from_fn(|| client.write(&[0; 4096]).ok()).sum()
    }

    fn hang_up(client: Socket, connection: &mut Connection) {
        drop(client);
        while pump(connection) {}
    }

    #[test]
    fn bytes_that_a_reset_dropped_are_not_taken_for_silence() {
        for reads_answer in [false, true] {
            let (mut client, mut connection) = over_tcp();
            ask(&client, &mut connection, b"x");
            if reads_answer {
                client.read_to_end(&mut Vec::new()).unwrap();
            }
            let written = 1 + fill(&client);
            hang_up(client, &mut connection);
            assert_eq!(connection.request().len() == written, reads_answer);
            assert_eq!(connection.is_cut_off(), !reads_answer);
        }
    }

    #[test]
    fn a_reset_after_one_short_message_loses_nothing() {
        for (length, is_cut_off) in [(ONE_BURST, false), (ONE_BURST + 1, true)] {
            let (client, mut connection) = over_tcp();
            ask(&client, &mut connection, &vec![0; length]);
            hang_up(client, &mut connection);
            assert!(connection.was_reset);
            assert_eq!(connection.is_cut_off(), is_cut_off);
        }
    }

    #[test]
    fn a_reset_counts_when_it_is_the_answer_that_meets_it() {
        let (mut client, mut connection) = over_tcp();
        client.write_all(&[0; ONE_BURST + 1]).unwrap();
        client.set_linger(Some(Duration::ZERO)).unwrap();
        drop(client);
        while connection.socket.peer_addr().is_ok() {}
        connection.unsent = b"hello".to_vec();
        connection.send();
        while pump(&mut connection) {}
        assert!(connection.is_cut_off());
    }

    #[test]
    fn a_unix_socket_loses_nothing_to_a_reset() {
        let (client, ours) = UnixStream::pair().unwrap();
        let (client, mut connection) = (Socket::from(client), accepted(ours, None));
        ask(&client, &mut connection, b"x");
        let written = 1 + fill(&client);
        hang_up(client, &mut connection);
        assert_eq!(connection.request().len(), written);
        assert!(connection.was_reset && !connection.is_cut_off());
    }
}
