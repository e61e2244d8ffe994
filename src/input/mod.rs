//! The one place that reads files that users write, so that all are equally tolerant of
//! encodings, equally strict about keys, and equally clear about mistakes.

pub mod confinement;
mod decode;
mod error;
pub mod file;
#[cfg(test)]
mod fuzz;
pub mod json;
mod node;
pub mod policy;
mod strict;
#[cfg(test)]
mod tests;
pub mod workflow;

pub use decode::{MAX_BYTES, decoding, text};
pub use error::{InputError, bad, is_bad, suggest};
pub use node::{Node, Value};

/// The newest version of the input formats that this build reads.
pub const FORMAT: i64 = 1;

/// Parses a TOML file, and checks and removes its `format` key. Errors call the file `name`.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Node, InputError> {
    without_format(Node::from_toml(name, decode::text(name, bytes)?)?)
}

/// The name that errors call a file, and its bytes.
pub fn read_named(path: &std::path::Path) -> Result<(String, Vec<u8>), InputError> {
    let name = path.display().to_string();
    let bytes = file::read(path).map_err(|fault| {
        InputError::new(format!("can't read the file: {fault}"))
            .in_file(&name)
            .hint("check the path")
    })?;
    Ok((name, bytes))
}

pub fn without_format(mut root: Node) -> Result<Node, InputError> {
    let Some(format) = root.take("format") else { return Ok(root) };
    match format.value {
        Value::Integer { number: FORMAT, .. } => Ok(root),
        Value::Integer { number, .. } if number > FORMAT => Err(format
            .error(format!("this file has format {number}, and this matrix reads format {FORMAT}"))
            .hint("upgrade matrix")),
        _ => Err(format.error("unknown format").hint(format!("write `format = {FORMAT}`"))),
    }
}
