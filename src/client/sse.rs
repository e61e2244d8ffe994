//! The data of a stream's server-sent events, up to a limit on its size.

use std::io::{BufRead, Take};
use std::num::NonZeroUsize;

use sse_core::{SseDecoder, SseEvent};

use super::Fault;

pub struct Events<R> {
    stream: Take<R>,
    decoder: SseDecoder,
}

impl<R: BufRead> Events<R> {
    pub fn new(reader: R, most_bytes: u64) -> Self {
        let decoder = SseDecoder::with_limit(NonZeroUsize::MAX);
        Events { stream: reader.take(most_bytes + 1), decoder }
    }

    /// An event that the stream ends in the middle of doesn't count.
    pub fn next(&mut self) -> Result<Option<String>, Fault> {
        loop {
            if self.stream.limit() == 0 {
                return Err(Fault::Malformed("the stream is too large".to_owned()));
            }
            let mut waiting = self.stream.fill_buf().map_err(Fault::passing)?;
            let length = waiting.len();
            let event = self.decoder.next(&mut waiting);
            let used = length - waiting.len();
            self.stream.consume(used);
            match event {
                Some(Ok(SseEvent::Message(message))) => return Ok(Some(message.data)),
                None if length == 0 => return Ok(None),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_ending_gives_the_same_events() {
        let stream = "\u{feff}data: a\n\n: comment\n\nevent: x\ndata:b\ndata:  c\n\ndata: cut\n";
        for ending in ["\n", "\r\n", "\r"] {
            let stream = stream.replace('\n', ending);
            let mut events = Events::new(stream.as_bytes(), 1000);
            let all: Vec<_> = std::iter::from_fn(|| events.next().unwrap()).collect();
            assert_eq!(all, ["a", "b\n c"]);
        }
        assert!(Events::new(stream.as_bytes(), 5).next().is_err());
    }
}

#[cfg(test)]
mod fuzz {
    use std::io::BufReader;

    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;
    use crate::fuzz::{config, mutated};

    fn read(stream: &[u8], chunk: usize) -> Vec<String> {
        let mut events = Events::new(BufReader::with_capacity(chunk, stream), stream.len() as u64);
        std::iter::from_fn(|| events.next().unwrap()).collect()
    }

    /// Events, and a stream that carries them.
    fn streams() -> impl Strategy<Value = (Vec<String>, String)> {
        let event = ("(data:|[ :aé\n]){0,8}", select(&["", ": ping\n", "id: 1\n", "\n"][..]));
        let ending = select(&["\n", "\r\n", "\r"][..]);
        (prop::collection::vec(event, 0..5), ending).prop_map(|(events, ending)| {
            let write = |(data, noise): &(String, &str)| {
                format!("{noise}data: {}\n\n", data.replace('\n', "\ndata: "))
            };
            let stream = events.iter().map(write).collect::<String>().replace('\n', ending);
            (events.into_iter().map(|(data, _)| data).collect(), stream)
        })
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn any_chunking_gives_the_events_sent((sent, stream) in streams(), chunk in 1..20_usize) {
            prop_assert_eq!(read(stream.as_bytes(), chunk), sent);
        }

        #[test]
        fn a_cut_loses_events_and_alters_none(
            stream in mutated(streams().prop_map(|it| it.1), &["\r", "\n", "data:", "\u{feff}"]),
            chunk in 1..20_usize,
            cut in any::<Index>(),
        ) {
            let all = read(&stream, 4096);
            prop_assert_eq!(&read(&stream, chunk), &all);
            prop_assert!(all.starts_with(&read(&stream[..cut.index(stream.len() + 1)], chunk)));
        }
    }
}
