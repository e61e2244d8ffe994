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

pub(super) fn is_number(text: &str) -> bool {
    text.parse::<u64>().is_ok_and(|number| number.to_string() == text)
}
