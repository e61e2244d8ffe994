//! Where the model's replies come from.

use std::collections::VecDeque;
use std::time::Instant;

use serde_json::Value;

use super::tools::Spec;
use crate::client::{Client, Fault, Reply};

pub enum Speaker {
    Endpoint(Box<Client>),
    /// The messages that an earlier run's model sent.
    Recording(VecDeque<Value>),
}

impl Speaker {
    /// What no tool may reach, as host patterns.
    pub fn addresses(&self) -> Vec<String> {
        match self {
            Speaker::Endpoint(client) => client.addresses(),
            Speaker::Recording(_) => Vec::new(),
        }
    }

    pub fn reply(
        &mut self,
        prompt: &str,
        messages: &[Value],
        tools: &[Spec],
        deadline: Instant,
    ) -> Result<Reply, Fault> {
        match self {
            Speaker::Endpoint(client) => {
                let tools: Vec<_> = tools.iter().map(Spec::declaration).collect();
                client.complete(prompt, messages, &tools, deadline)
            }
            Speaker::Recording(replies) => match replies.pop_front() {
                Some(message) => Reply::of_message(&message),
                None => Err(Fault::Refused("the recording has no more replies".to_owned())),
            },
        }
    }
}
