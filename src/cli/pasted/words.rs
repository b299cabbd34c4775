//! Splits a line into flags and other words, as the Go programs do.

use std::{
    collections::VecDeque,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
};

#[derive(Clone, Debug)]
pub struct Word {
    /// As typed, with its dashes. Absent for a command or a name.
    pub flag: Option<String>,
    pub value: Option<OsString>,
    /// The arguments that it came from.
    pub typed: Vec<OsString>,
}

impl Word {
    pub fn is_flag(&self, names: &[&str]) -> bool {
        (self.flag.as_deref()).is_some_and(|flag| names.contains(&flag))
    }

    pub fn plain(&self) -> Option<&str> {
        match self.flag {
            Some(_) => None,
            None => Some(self.typed[0].to_str().unwrap_or_default()),
        }
    }
}

pub fn split(arguments: &[OsString], takes_value: impl Fn(&str) -> bool) -> Vec<Word> {
    let mut rest = VecDeque::from(arguments.to_vec());
    let (mut words, mut flags_have_ended) = (Vec::new(), false);
    while let Some(argument) = rest.pop_front() {
        let bytes = argument.as_bytes();
        let mut word = Word {
            flag: None,
            value: None,
            typed: vec![argument.clone()],
        };
        if is_flag(&argument) && !flags_have_ended {
            let length = match bytes.starts_with(b"--") {
                true => (bytes.iter().position(|byte| *byte == b'=')).unwrap_or(bytes.len()),
                false => 2,
            };
            let (name, tail) = bytes.split_at(length);
            let name = String::from_utf8_lossy(name).into_owned();
            flags_have_ended = bytes == b"--";
            match (tail, takes_value(&name)) {
                ([b'=', value @ ..], _) | (value @ [_, ..], true) => {
                    word.value = Some(OsStr::from_bytes(value).into());
                }
                // An unset variable leaves the next flag where the value should be.
                ([], true) => {
                    word.value = rest.pop_front_if(|next| !is_flag(next));
                    word.typed.extend(word.value.clone());
                }
                ([], false) => {}
                (more_flags, false) => {
                    word.typed = vec![name.clone().into()];
                    rest.push_front(OsStr::from_bytes(&[b"-", more_flags].concat()).into());
                }
            }
            word.flag = Some(name);
        }
        words.push(word);
    }
    words
}

fn is_flag(argument: &OsStr) -> bool {
    matches!(argument.as_bytes(), [b'-', next, ..] if !next.is_ascii_digit())
}
