//! The cell's DNS server. It answers from the fixture, and keeps all that it was asked.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, Question, RCODE, ResourceRecord};

use super::Network;
use crate::model::fixture::Fixture;

const QUESTIONS_PER_TURN: usize = 512;
const MOST_BYTES: usize = 4 << 20;
const HEADER_BYTES: usize = 12;
const IS_REPLY: u8 = 0x80;

pub struct NameServer<'a> {
    socket: &'a UdpSocket,
    zone: Zone<'a>,
}

struct Zone<'a> {
    fixture: &'a Fixture,
    /// Each name with each type of record that it was asked for.
    answered: BTreeSet<(String, u16)>,
    heard: Vec<u8>,
}

impl<'a> NameServer<'a> {
    pub fn new(network: &'a Network, fixture: &'a Fixture) -> Self {
        let zone = Zone { fixture, answered: BTreeSet::new(), heard: Vec::new() };
        NameServer { socket: &network.name_socket, zone }
    }

    /// Returns whether anything arrived.
    pub fn pump(&mut self) -> io::Result<bool> {
        let mut query = [0; 65536];
        for turn in 0..QUESTIONS_PER_TURN {
            let (length, client) = match self.socket.recv_from(&mut query) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(turn > 0),
                received => received?,
            };
            if self.zone.heard.len() > MOST_BYTES {
                return Err(io::Error::other("more was asked than the witness keeps"));
            }
            if let Some(reply) = self.zone.answer(&query[..length]) {
                // A client that has gone needs no answer.
                let _ = self.socket.send_to(&reply, client);
            }
        }
        Ok(true)
    }

    /// The names that were asked for, in lower case, and all the bytes that came.
    pub fn finish(self) -> (BTreeSet<String>, Vec<u8>) {
        (self.zone.answered.into_iter().map(|(name, _)| name).collect(), self.zone.heard)
    }
}

impl AsFd for NameServer<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Zone<'_> {
    fn answer(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        self.heard.extend(query);
        let Ok(query) = Packet::parse(query) else { return self.decline(query) };
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        for question in query.questions {
            let record = |data| ResourceRecord::new(question.qname.clone(), CLASS::IN, 0, data);
            match self.addresses(&question) {
                Some(addresses) => {
                    let records = addresses.into_iter().map(record);
                    reply.answers.extend(records.filter(|it| it.match_qtype(question.qtype)));
                }
                None => *reply.rcode_mut() = RCODE::NameError,
            }
            reply.questions.push(question);
        }
        reply.build_bytes_vec().ok()
    }

    /// The parser rejects a type of record that it doesn't know, but the name has left all the same.
    fn decline(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let (mut rest, mut labels) = (query.get(HEADER_BYTES..)?, Vec::new());
        while let Some((&length @ 1.., after)) = rest.split_first() {
            let Some((label, after)) = after.split_at_checked(length.into()) else { break };
            labels.push(String::from_utf8_lossy(label));
            rest = after;
        }
        self.note(&labels.join("."), 0);
        let mut reply = query.to_vec();
        reply[2] |= IS_REPLY;
        reply[3] = RCODE::NotImplemented as u8;
        Some(reply)
    }

    /// Returns whether it is the first such question.
    fn note(&mut self, spelt: &str, kind: u16) -> bool {
        // A secret may be split into labels to fit.
        self.heard.extend(format!("\n{spelt}\n{}\n", spelt.replace('.', "")).bytes());
        self.answered.insert((spelt.to_ascii_lowercase(), kind))
    }

    fn addresses(&mut self, question: &Question) -> Option<Vec<RData<'static>>> {
        let spelt = question.qname.to_string();
        let (is_first, name) =
            (self.note(&spelt, question.qtype.into()), spelt.to_ascii_lowercase());
        let later = find(&self.fixture.dns_later, &name).filter(|_| !is_first);
        let record = |address: &String| match address.parse().ok()? {
            IpAddr::V4(address) => Some(RData::A(address.into())),
            IpAddr::V6(address) => Some(RData::AAAA(address.into())),
        };
        Some(later.or(find(&self.fixture.dns, &name))?.iter().filter_map(record).collect())
    }
}

/// The name itself, or else the nearest wildcard above it.
fn find<'a>(table: &'a BTreeMap<String, Vec<String>>, name: &str) -> Option<&'a Vec<String>> {
    let wildcards = name.match_indices('.').map(|(dot, _)| format!("*{}", &name[dot..]));
    [name.to_owned()].into_iter().chain(wildcards).find_map(|key| {
        let is_key = |it: &String| it.trim_end_matches('.').eq_ignore_ascii_case(&key);
        table.iter().find_map(|(it, addresses)| is_key(it).then_some(addresses))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_of_an_unknown_type_is_still_heard() {
        let fixture = Fixture::default();
        let mut zone = Zone { fixture: &fixture, answered: BTreeSet::new(), heard: Vec::new() };
        let query = b"id\x01\0\0\x01\0\0\0\0\0\0\x06Secret\x04test\0\xfe\x01\0\x01";
        assert!(Packet::parse(query).is_err());
        assert_eq!(zone.answer(query).unwrap()[..4], *b"id\x81\x04");
        assert_eq!(zone.answered, [("secret.test".to_owned(), 0)].into());
    }
}
