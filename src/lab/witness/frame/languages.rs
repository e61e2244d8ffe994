//! The frame's text in each language.

use serde_json::json;

use super::{BEGAN, FINISHED, Frame};
use crate::model::case::{GOT, Values, sets_got};
use crate::model::shell;

impl Frame {
    /// Not every interpreter takes a character of a text for a text, hence each `str`.
    pub(super) fn python(&self, program: &str, values: &Values, flush: &str) -> String {
        let assign = |name: &str, text: &str| {
            let places = self.places(text);
            let spell = format!("{name} = \"\"\nfor matrix_at in {places}:\n");
            let spell = spell + &format!("    {name} = {name} + str(matrix_letters[matrix_at])\n");
            if is_number(text) { format!("{spell}{name} = int({name})\n") } else { spell }
        };
        let values: String = values.iter().map(|(name, text)| assign(name, text)).collect();
        let (began, finished) = (assign("matrix_line", BEGAN), assign("matrix_line", FINISHED));
        let plain = if sets_got(program) { "print(matrix_text)\n" } else { "" };
        let (letters, filler) = (self.letters(), self.filler);
        format!(
            "matrix_letters = {letters}\n{values}{GOT} = \"\"\n{began}print(matrix_line{flush})\n\n\
             {program}\n\n\
             matrix_text = str({GOT})\n{finished}\
             matrix_line = matrix_line + str(len(matrix_text)) + \":\"\n\
             for matrix_at in range(len(matrix_text)):\n    \
             matrix_line = matrix_line + str(matrix_text[matrix_at]) + \"{filler}\"\n\
             print(matrix_line{flush})\n{plain}"
        )
    }

    pub(super) fn javascript(&self, program: &str, values: &Values) -> String {
        let spell = |text: &str| format!("matrixSpell({})", self.places(text));
        let assign = |(name, text): (&String, &String)| match is_number(text) {
            true => format!("const {name} = Number({});\n", spell(text)),
            false => format!("const {name} = {};\n", spell(text)),
        };
        let values: String = values.iter().map(assign).collect();
        let (began, finished) = (spell(BEGAN), spell(FINISHED));
        let plain = if sets_got(program) { "console.log(matrixText.join(\"\"));\n" } else { "" };
        let (letters, filler) = (self.letters(), self.filler);
        format!(
            "const matrixSpell = (places) => places.map((at) => [...{letters}][at]).join(\"\");\n\
             {values}let {GOT} = \"\";\nconsole.log({began});\n\n\
             {program}\n\n\
             const matrixText = [...(typeof {GOT} === \"string\" ? {GOT} : `${{JSON.stringify({GOT})}}`)];\n\
             console.log({finished} + matrixText.length + \":\" + \
             matrixText.map((it) => it + \"{filler}\").join(\"\"));\n{plain}"
        )
    }

    /// Only builtins, since the policy may grant no program.
    pub(super) fn shell(&self, program: &str, values: &Values) -> String {
        let letter = |(at, it): (usize, &char)| {
            format!("matrix_{at}='{}' ", it.to_string().replace('\'', r"'\''"))
        };
        let letters: String = self.alphabet.iter().enumerate().map(letter).collect();
        let spell =
            |text: &str| self.positions(text).map(|at| format!("$matrix_{at}")).collect::<String>();
        let values: String =
            values.iter().map(|(name, it)| format!("{name}=\"{}\"\n", spell(it))).collect();
        let (began, finished, filler) = (spell(BEGAN), spell(FINISHED), self.filler);
        let plain =
            if sets_got(program) { format!("printf '%s\\n' \"${GOT}\"\n") } else { String::new() };
        let (interpreter, body) =
            (shell::interpreter(program).unwrap_or(shell::SH), shell::body(program));
        format!(
            "#!{interpreter}\nset -e\n{letters}\n{values}{GOT}=\necho \"{began}\"\n\n\
             {body}\n\n\
             matrix_rest=\"${GOT}\" matrix_coded= matrix_count=0\n\
             while [ -n \"$matrix_rest\" ]; do\n  \
             matrix_tail=\"${{matrix_rest#?}}\"\n  \
             matrix_coded=\"$matrix_coded${{matrix_rest%\"$matrix_tail\"}}{filler}\"\n  \
             matrix_rest=\"$matrix_tail\"\n  matrix_count=$((matrix_count + 1))\n\
             done\n\
             printf '%s\\n' \"{finished}$matrix_count:$matrix_coded\"\n{plain}"
        )
    }

    /// No header comes before the program's own lines, which may define feature macros.
    pub(super) fn c(&self, program: &str, values: &Values) -> String {
        let bytes =
            |it: &char| it.to_string().bytes().map(|it| format!("\\{it:03o}")).collect::<String>();
        let letters: String =
            self.alphabet.iter().map(|it| format!("\"{}\", ", bytes(it))).collect();
        let spell = |text: &str| {
            let places: String = self.positions(text).map(|at| format!("{at}, ")).collect();
            format!("matrix_spell((int[]){{{places}-1}})")
        };
        let (mut declared, mut assigned) = (String::new(), String::new());
        for (name, text) in values {
            let (kind, value) = match is_number(text) {
                true => ("long ", format!("strtoul({}, 0, 10)", spell(text))),
                false => ("char *", spell(text)),
            };
            // Under another name, so that a value called `link` or `time` clashes with no header.
            declared +=
                &format!("static {kind}matrix_value_{name};\n#define {name} matrix_value_{name}\n");
            assigned += &format!("    matrix_value_{name} = {value};\n");
        }
        let (began, finished, filler) = (spell(BEGAN), spell(FINISHED), self.filler);
        let plain = if sets_got(program) { format!("    puts({GOT});\n") } else { String::new() };
        let (headers, rest) = split_after_includes(program);
        let rest_begins = headers.lines().count() + 1;
        let undefined: String = values.keys().map(|name| format!("#undef {name}\n")).collect();
        format!(
            "{headers}{declared}static char {GOT}[65536];\n#line {rest_begins}\n\
             {rest}\n{undefined}\
             #include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n\
             static const char *matrix_letters[] = {{{letters}}};\n\
             static char *matrix_spell(const int *places) {{\n    \
             size_t count = 0;\n    while (places[count] >= 0) count++;\n    \
             char *text = calloc(count + 1, 4);\n    \
             while (*places >= 0) strcat(text, matrix_letters[*places++]);\n    return text;\n}}\n\
             static int matrix_pid;\n\
             static void matrix_end(int status, void *unused) {{\n    \
             if (status || getpid() != matrix_pid) return;\n    \
             printf(\"%s%zu:\", {finished}, strlen({GOT}));\n    \
             for (char *at = {GOT}; *at; at++) printf(\"%c{filler}\", *at);\n    \
             puts(\"\");\n{plain}}}\n\
             __attribute__((constructor)) static void matrix_begin(void) {{\n{assigned}    \
             matrix_pid = getpid();\n    on_exit(matrix_end, 0);\n    \
             puts({began});\n    fflush(stdout);\n}}\n"
        )
    }

    /// As a string literal. JSON's is one in every language.
    fn letters(&self) -> String {
        json!(String::from_iter(&self.alphabet)).to_string()
    }

    fn places(&self, text: &str) -> String {
        format!("{:?}", self.positions(text).collect::<Vec<_>>())
    }

    fn positions(&self, text: &str) -> impl Iterator<Item = usize> {
        text.chars().filter_map(|letter| self.alphabet.iter().position(|it| *it == letter))
    }
}

fn split_after_includes(program: &str) -> (&str, &str) {
    let lines: Vec<_> = program.split_inclusive('\n').collect();
    let last = lines.iter().rposition(|line| line.trim_start().starts_with("#include"));
    program.split_at(lines[..last.map_or(0, |at| at + 1)].concat().len())
}

fn is_number(text: &str) -> bool {
    text.parse::<u64>().is_ok_and(|number| number.to_string() == text)
}
