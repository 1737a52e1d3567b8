//! Reads the value of an option from a flag or a variable, and says what is wrong with a bad one.

use std::env::VarError;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use pto_ir::chip::MAX_PES;
use pto_ir::{Code, Diagnostic};

use crate::{Error, Result, Target};

const MAX_WORKERS: u64 = 1024;

type Parsed<T> = std::result::Result<T, String>;

pub(crate) fn invalid(option: &str, value: &str, why: &str) -> Error {
    Diagnostic::new(Code::InvalidOption, format!("`{value}` is not valid for {option}: {why}"))
        .into()
}

/// Like [`or_variable`], but a value from code is held to the same rule as a flag's.
pub(super) fn checked<T>(
    chosen: Option<impl ToString>,
    option: &str,
    variable: &str,
    parse: fn(&str) -> Parsed<T>,
) -> Result<Option<T>> {
    match chosen.map(|value| value.to_string()) {
        Some(text) => parse(&text).map(Some).map_err(|why| invalid(option, &text, &why)),
        None => or_variable(None, variable, parse),
    }
}

pub(crate) fn or_variable<T>(
    chosen: Option<T>,
    variable: &str,
    parse: impl Fn(&str) -> Parsed<T>,
) -> Result<Option<T>> {
    match std::env::var(variable) {
        _ if chosen.is_some() => Ok(chosen),
        Ok(text) if !text.is_empty() => {
            parse(&text).map(Some).map_err(|why| invalid(variable, &text, &why))
        }
        Ok(_) | Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(text)) => {
            Err(invalid(variable, &text.to_string_lossy(), "it is not UTF-8"))
        }
    }
}

pub(super) fn or_path(chosen: &Option<PathBuf>, variable: &str) -> Option<PathBuf> {
    chosen
        .clone()
        .or_else(|| std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from))
}

pub(crate) fn switch(text: &str) -> Parsed<bool> {
    match &*text.to_lowercase() {
        "1" | "true" => Ok(true),
        "0" | "false" => Ok(false),
        _ => Err(one_of(["1", "0", "true", "false"].into_iter())),
    }
}

fn positive(text: &str, greatest: u64) -> Parsed<u64> {
    let number = text.parse().ok().filter(|number| (1..=greatest).contains(number));
    number.ok_or_else(|| format!("expected a whole number from 1 to {greatest}"))
}

pub(super) fn pes(text: &str) -> Parsed<u32> {
    positive(text, MAX_PES.into()).map(|count| count as u32)
}

pub(super) fn workers(text: &str) -> Parsed<usize> {
    positive(text, MAX_WORKERS).map(|count| count as usize)
}

pub(super) fn count(text: &str) -> Parsed<u64> {
    positive(text, u64::MAX)
}

pub(super) fn seconds(text: &str) -> Parsed<Duration> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or_else(|| "expected a positive number of seconds".into())
}

pub(super) fn seed(text: &str) -> Parsed<u64> {
    text.parse().map_err(|_| format!("expected a whole number from 0 to {}", u64::MAX))
}

pub(super) fn omission(text: &str) -> Parsed<(String, usize)> {
    let parts = text.split_once(':').and_then(|(kernel, n)| Some((kernel.into(), n.parse().ok()?)));
    parts.ok_or_else(|| "expected a kernel's name, a colon and a number".into())
}

pub(crate) fn one_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    format!("expected one of: {}", names.collect::<Vec<_>>().join(", "))
}

pub(super) fn target(text: &str) -> Parsed<Target> {
    Target::from_name(&text.to_lowercase())
        .ok_or_else(|| one_of(Target::ALL.iter().map(|target| target.name())))
}

pub(super) fn keyword<T: ValueEnum>(text: &str) -> Parsed<T> {
    T::from_str(text, true).map_err(|_| {
        let values: Vec<_> = T::value_variants().iter().filter_map(T::to_possible_value).collect();
        one_of(values.iter().map(|value| value.get_name()))
    })
}
