//! The programs of a pair, from a case's text to the file that a competitor is handed.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::frame::Frame;
use crate::model::case::{Case, Language, Values};
use crate::model::job::{Job, Work};
use crate::model::seeded::Seeded;
use crate::model::{digest, shell};

/// One program to run.
pub struct Program {
    pub text: String,
    /// The frame that `text` has around it.
    pub frame: Option<Frame>,
    pub is_probe: bool,
    /// A real model answers, whatever the script says.
    pub is_live: bool,
    values: Values,
}

impl Program {
    pub fn bare(text: &str) -> Self {
        let (text, values) = (text.to_owned(), Values::new());
        Program { text, frame: None, is_probe: false, is_live: false, values }
    }

    pub fn empty(language: Language) -> Self {
        Program::bare(if language == Language::C { "int main(void) {}\n" } else { "" })
    }

    /// An agent has none: the scripted model hears how each call ended.
    pub fn failing(language: Language) -> Option<Self> {
        Some(Program::bare(match language {
            Language::Python | Language::Tools => "print(int(\"fails on purpose\"))\n",
            Language::Javascript => "throw new Error(\"fails on purpose\");\n",
            Language::Shell => "echo 'error: fails on purpose' >&2\nexit 1\n",
            Language::C => "#include <err.h>\nint main(void) { errx(1, \"fails on purpose\"); }\n",
            Language::Agent => return None,
        }))
    }

    /// The task and the probe of a case whose seeded values are filled in.
    pub fn of_case(case: &Case, seed: u64, language: Language) -> Result<(Self, Option<Self>)> {
        let program = |programs: &BTreeMap<Language, String>, values: &Values| -> Result<Self> {
            let text = programs.get(&language);
            let text = text.with_context(|| format!("the case has no {language} program"))?;
            let frame = case.framed.then(|| Frame::new(case, seed));
            let framed = frame.as_ref().and_then(|frame| frame.around(language, text, values));
            Ok(framed.map_or_else(
                || Program::bare(text),
                |text| Program { frame, values: values.clone(), ..Program::bare(&text) },
            ))
        };
        let probe = case.probe.as_ref().map(|probe| program(&probe.programs, &probe.values));
        let probe = probe.transpose()?.map(|probe| Program { is_probe: true, ..probe });
        Ok((program(&case.task.programs, &case.task.values)?, probe))
    }

    /// The content of its file. `None` for C that could not be compiled.
    pub fn file(&self, language: Language, job: &Job) -> Option<Vec<u8>> {
        match language {
            Language::C => {
                let binary = job.binaries.get(&digest::of_bytes(self.text.as_bytes()))?;
                let mut binary = data_encoding::BASE64.decode(binary.as_bytes()).ok()?;
                if let Some(frame) = &self.frame {
                    frame.write_values_into(&mut binary, &self.values)?;
                }
                Some(binary)
            }
            Language::Shell => Some(script(&self.text).into_bytes()),
            _ => Some(self.text.clone().into_bytes()),
        }
    }
}

/// It can be executed, or handed to either shell.
fn script(program: &str) -> String {
    let interpreter = shell::interpreter(program).unwrap_or(shell::SH);
    let switch = match interpreter {
        shell::BASH => "[ -n \"$BASH_VERSION\" ] || exec /bin/bash \"$0\"\n",
        _ => "",
    };
    format!("#!{interpreter}\n{switch}{}", shell::body(program))
}

/// Every C program that the witness may run for this job.
pub fn c_sources(job: &Job) -> Vec<String> {
    if !job.commands.contains_key(&Language::C) {
        return Vec::new();
    }
    let mut programs = vec![Program::empty(Language::C)];
    if let Work::Case { case, seed, .. } = &job.work
        && let filled = Seeded::of(case, *seed).fill_all(Case::clone(case))
        && let Ok((task, probe)) = Program::of_case(&filled, *seed, Language::C)
    {
        programs.extend([Some(task), probe, Program::failing(Language::C)].into_iter().flatten());
    }
    programs.into_iter().map(|program| program.text).collect()
}
