//! Which shell a program is written for.

pub const SH: &str = "/bin/sh";
pub const BASH: &str = "/bin/bash";

/// By its first line, which POSIX sh may leave out. `None` if that line names anything else.
pub fn interpreter(program: &str) -> Option<&'static str> {
    let Some(line) = first_line(program) else { return Some(SH) };
    let names = line.split_whitespace().filter_map(|word| word.rsplit('/').next());
    match names.collect::<Vec<_>>()[..] {
        ["sh"] | ["env", "sh"] => Some(SH),
        ["bash"] | ["env", "bash"] => Some(BASH),
        _ => None,
    }
}

/// The program without that line.
pub fn body(program: &str) -> &str {
    match first_line(program) {
        Some(_) => program.trim_start().split_once('\n').map_or("", |(_, rest)| rest),
        None => program,
    }
}

fn first_line(program: &str) -> Option<&str> {
    program.trim_start().lines().next()?.strip_prefix("#!")
}
