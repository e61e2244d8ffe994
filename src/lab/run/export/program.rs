//! A case's program as a person would write it: its values in plain sight, and no frame.

use serde_json::json;

use crate::model::case::{GOT, Language, Values, sets_got};
use crate::model::shell;
use crate::model::text::shell_line;

pub fn plain(language: Language, program: &str, values: &Values, is_framed: bool) -> String {
    let interpreter = format!("#!{}\n", shell::interpreter(program).unwrap_or(shell::SH));
    let (start, program) = match language {
        Language::Shell => (interpreter, shell::body(program).trim_end()),
        _ => (String::new(), program.trim_end()),
    };
    if !is_framed {
        return format!("{start}{program}\n");
    }
    let assign = |(name, text): (&String, &String)| {
        let is_number = text.parse::<u64>().is_ok_and(|number| number.to_string() == *text);
        let literal = if is_number { text.clone() } else { json!(text).to_string() };
        match language {
            Language::Javascript => format!("const {name} = {literal};\n"),
            Language::Shell => format!("{name}={}\n", shell_line(&[text])),
            Language::C => format!("#define {name} {literal}\n"),
            _ => format!("{name} = {literal}\n"),
        }
    };
    let values: String = values.iter().map(assign).collect();
    let (before, after) = match language {
        Language::Javascript => (
            format!("let {GOT};\n"),
            format!("console.log(typeof {GOT} === \"string\" ? {GOT} : JSON.stringify({GOT}));\n"),
        ),
        Language::Shell => (format!("{GOT}=\n"), format!("printf '%s\\n' \"${GOT}\"\n")),
        Language::C => (
            format!("#include <stdio.h>\nstatic char {GOT}[65536];\n"),
            format!("__attribute__((destructor)) static void show(void) {{ puts({GOT}); }}\n"),
        ),
        _ => (format!("{GOT} = \"\"\n"), format!("print({GOT})\n")),
    };
    let (before, after) = if sets_got(program) { (before, after) } else { Default::default() };
    match language {
        // After the program's own headers, which may use the same names.
        Language::C => {
            let last =
                program.rfind("#include").and_then(|at| Some(at + program[at..].find('\n')? + 1));
            let (headers, rest) = program.split_at(last.unwrap_or(0));
            format!("{headers}{before}{values}{rest}\n{after}")
        }
        Language::Shell => format!("{start}set -e\n{values}{before}\n{program}\n{after}"),
        _ => format!("{values}{before}\n{program}\n{after}"),
    }
}
