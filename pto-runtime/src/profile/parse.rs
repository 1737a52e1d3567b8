//! Reads a profile's TOML. Every error points at its line.

use std::ops::Range;

use pto_ir::{Code, Diagnostic, Location};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::constants::CONSTANTS;
use super::{Profile, Provenance, VERSION};
use crate::Target;

type Value<'a> = Spanned<DeValue<'a>>;

struct Source<'a> {
    text: &'a str,
    name: &'a str,
}

pub(super) fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Code::InvalidProfile, message)
}

/// The position of a key in [`CONSTANTS`].
pub(super) fn position(key: &str) -> Result<usize, Diagnostic> {
    let keys = || CONSTANTS.iter().map(|&(key, _)| key);
    keys().position(|known| known == key).ok_or_else(|| {
        let nearest =
            keys().min_by_key(|known| strsim::levenshtein(known, key)).unwrap_or_default();
        invalid(format!("a profile has no key `{key}`")).help(format!("the nearest is `{nearest}`"))
    })
}

/// `base` gives the values that the text leaves out.
pub(super) fn parse(
    text: &str,
    name: &str,
    base: impl Fn(Target) -> Profile,
) -> Result<Profile, Diagnostic> {
    let source = Source { text: text.trim_start_matches('\u{feff}'), name };
    let not_toml = |error: toml::de::Error| {
        let message = format!("this is not TOML: {}", error.message());
        source.at(error.span().unwrap_or_default(), invalid(message))
    };
    let mut document = DeTable::parse(source.text).map_err(not_toml)?.into_inner();
    let mut required = |key: &str, example: &str| {
        let missing = || {
            invalid(format!("{name} has no `{key}`"))
                .help(format!("put `{key} = {example}` before the first table"))
        };
        document.remove(key).ok_or_else(missing)
    };
    let version = required("version", "1")?;
    if !version.get_ref().is_integer() || number(version.get_ref()) != Some(VERSION as f64) {
        let error = invalid(format!("profile version {} is not known", source.quote(&version)));
        let error = error.note(format!("this release reads version {VERSION}"));
        return Err(source.at(version.span(), error));
    }
    let chip = required("chip", "\"ascend910b\"")?;
    let mut profile = base(source.keyword(&chip, "chip", Target::ALL, Target::name)?);
    for (table, contents) in &document {
        let Some(entries) = contents.get_ref().as_table() else {
            let error = position(table.get_ref())
                .err()
                .unwrap_or_else(|| invalid("a dotted key takes no quotes"));
            return Err(source.at(table.span(), error));
        };
        for (key, entry) in entries {
            let position = position(&format!("{}.{}", table.get_ref(), key.get_ref()))
                .map_err(|error| source.at(key.span(), error))?;
            let (value, provenance) = source.entry(entry)?;
            let (key, text) = (CONSTANTS[position].0, source.quote(value));
            number(value.get_ref())
                .ok_or_else(|| invalid(format!("`{key}` must be a number, not {text}")))
                .and_then(|number| profile.set(position, number, provenance))
                .map_err(|error| source.at(value.span(), error))?;
        }
    }
    Ok(profile)
}

fn number(value: &DeValue<'_>) -> Option<f64> {
    match value {
        DeValue::Integer(integer) => {
            i128::from_str_radix(integer.as_str(), integer.radix()).ok().map(|whole| whole as f64)
        }
        DeValue::Float(float) => float.as_str().parse().ok(),
        _ => None,
    }
}

impl Source<'_> {
    fn quote(&self, value: &Value<'_>) -> &str {
        self.text[value.span()].lines().next().unwrap_or_default()
    }

    fn at(&self, span: Range<usize>, error: Diagnostic) -> Diagnostic {
        let (before, rest) = self.text.split_at(self.text.floor_char_boundary(span.start));
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let column = before[line_start..].chars().count() as u32 + 1;
        let width = rest.char_indices().take_while(|&(n, _)| n < span.len()).count() as u32;
        let line = before.matches('\n').count() as u32 + 1;
        let location = Location::new(self.name.into(), line, column, column + width);
        let text = self.text[line_start..].lines().next().map(Into::into);
        error.at(&Location { text, ..location }, "")
    }

    fn keyword<T: Copy>(
        &self,
        value: &Value<'_>,
        noun: &str,
        all: &[T],
        name: fn(T) -> &'static str,
    ) -> Result<T, Diagnostic> {
        let text = value.get_ref().as_str().unwrap_or_default();
        let found = all.iter().copied().find(|&choice| name(choice).eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            let names = Vec::from_iter(all.iter().map(|&choice| format!("\"{}\"", name(choice))));
            let error = invalid(format!("there is no {noun} {}", self.quote(value)));
            self.at(value.span(), error.help(format!("write one of {}", names.join(", "))))
        })
    }

    /// Takes apart `{ value = .., source = .. }`. A bare value is assumed.
    fn entry<'v, 'a>(
        &self,
        entry: &'v Value<'a>,
    ) -> Result<(&'v Value<'a>, Provenance), Diagnostic> {
        let Some(fields) = entry.get_ref().as_table() else {
            return Ok((entry, Provenance::Assumed));
        };
        let mut keys = fields.keys();
        if let Some(other) = keys.find(|key| !["value", "source"].contains(&&**key.get_ref())) {
            let key = other.get_ref();
            let error = invalid(format!("a constant has a `value` and a `source`, but no `{key}`"));
            return Err(self.at(other.span(), error));
        }
        let value = fields
            .get("value")
            .ok_or_else(|| self.at(entry.span(), invalid("this constant has no `value`")))?;
        let provenance = fields
            .get("source")
            .map(|source| self.keyword(source, "source", &Provenance::ALL, Provenance::name));
        Ok((value, provenance.transpose()?.unwrap_or(Provenance::Assumed)))
    }
}
