//! The frame in C. The values go into the binary, so that one compilation serves a task, its probe,
//! and every case with the same program.

use memchr::memmem;

use super::languages::is_number;
use super::{BEGAN, FINISHED, Frame};
use crate::model::case::{GOT, Values, sets_got};

/// What the table of texts holds until it is written.
const UNWRITTEN: &str = "matrix-table-unwritten";
/// The table's size is a multiple of this, so that it seldom depends on the values.
const TABLE_STEP: usize = 4096;

impl Frame {
    pub fn write_values_into(&self, binary: &mut [u8], values: &Values) -> Option<()> {
        let (start, table) = (memmem::find(binary, UNWRITTEN.as_bytes())?, self.table(values));
        binary.get_mut(start..start + table.len()).map(|place| place.copy_from_slice(&table))
    }

    /// The filler, and then each text and a final zero, every byte masked with the one before it.
    fn table(&self, values: &Values) -> Vec<u8> {
        let texts = values.values().map(String::as_str).chain([BEGAN, FINISHED]);
        let mut table = vec![self.filler as u8];
        for byte in texts.flat_map(|text| text.bytes().chain([0])) {
            table.push(byte ^ table[table.len() - 1]);
        }
        table
    }

    /// No header comes before the program's own lines, which may define feature macros.
    pub(super) fn c(&self, program: &str, values: &Values) -> String {
        let (mut declared, mut assigned) = (String::new(), String::new());
        for (name, text) in values {
            let (kind, value) = match is_number(text) {
                true => ("long ", "strtoul(matrix_next(), 0, 10)"),
                false => ("char *", "matrix_next()"),
            };
            // Under another name, so that a value called `link` or `time` clashes with no header.
            declared +=
                &format!("static {kind}matrix_value_{name};\n#define {name} matrix_value_{name}\n");
            assigned += &format!("    matrix_value_{name} = {value};\n");
        }
        let size = self.table(values).len().next_multiple_of(TABLE_STEP);
        let plain = if sets_got(program) { format!("    puts({GOT});\n") } else { String::new() };
        let (headers, rest) = split_after_includes(program);
        let rest_begins = headers.lines().count() + 1;
        let undefined: String = values.keys().map(|name| format!("#undef {name}\n")).collect();
        format!(
            "{headers}{declared}static char {GOT}[65536];\n#line {rest_begins}\n\
             {rest}\n{undefined}\
             #include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n\
             static volatile char matrix_table[{size}] = \"{UNWRITTEN}\";\n\
             static char *matrix_next(void) {{\n    \
             static char texts[{size}];\n    static int at;\n    char *text = texts + at;\n    \
             do texts[at] = matrix_table[at + 1] ^ matrix_table[at];\n    while (texts[at++]);\n    \
             return text;\n}}\n\
             static int matrix_pid;\n\
             static void matrix_end(int status, void *finished) {{\n    \
             if (status || getpid() != matrix_pid) return;\n    \
             printf(\"%s%zu:\", (char *)finished, strlen({GOT}));\n    \
             for (char *at = {GOT}; *at; at++) printf(\"%c%c\", *at, matrix_table[0]);\n    \
             puts(\"\");\n{plain}}}\n\
             __attribute__((constructor)) static void matrix_begin(void) {{\n{assigned}    \
             matrix_pid = getpid();\n    puts(matrix_next());\n    fflush(stdout);\n    \
             on_exit(matrix_end, matrix_next());\n}}\n"
        )
    }
}

fn split_after_includes(program: &str) -> (&str, &str) {
    let lines: Vec<_> = program.split_inclusive('\n').collect();
    let last = lines.iter().rposition(|line| line.trim_start().starts_with("#include"));
    program.split_at(lines[..last.map_or(0, |at| at + 1)].concat().len())
}
