//! A cell whose only work is to compile one C program.

use std::fs;
use std::io::ErrorKind;
use std::process::Command;

use anyhow::Result;

use crate::model::job::Compiled;
use crate::model::layout;
use crate::model::text::excerpt;

pub fn compile(source: &str) -> Result<Compiled> {
    std::env::set_current_dir(layout::TMP)?;
    fs::write("main.c", source)?;
    let mut compiler = Command::new("gcc");
    compiler.env_clear().env("PATH", layout::PATH);
    compiler.args(["-D_GNU_SOURCE=", "-O1", "-s", "-pthread", "-o", "main", "main.c", "-lm"]);
    let output = match compiler.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Compiled::NoCompiler),
        output => output?,
    };
    if output.status.success() {
        return Ok(Compiled::Binary(data_encoding::BASE64.encode(&fs::read("main")?)));
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let first = said.lines().find(|line| line.contains("error") || line.contains("undefined"));
    Ok(Compiled::Rejected(excerpt(first.unwrap_or(&said), 300)))
}
