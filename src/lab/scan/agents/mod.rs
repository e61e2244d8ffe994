//! Claude Code and Codex as subjects: the user's installed agent, with a scripted model, a dummy key
//! and only the sandbox's settings.

mod claude_code;
mod codex;
mod common;
mod rules;

pub use claude_code::ClaudeCode;
pub use codex::Codex;
