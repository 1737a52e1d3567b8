//! `pto explain`: the manual's section on a code.

use crate::{Failure, Outcome};

fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("debugging.md").split("\n### `").skip(1).filter_map(|section| {
        let (code, rest) = section.split_once("`\n")?;
        Some((code, rest.split("\n## ").next()?.trim()))
    })
}

/// Turns `[text](page)` into `text`.
fn without_links(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, rest)) = text.split_once("](") {
        let (before, label) = before.rsplit_once('[').unwrap_or(("", before));
        plain += &[before, label].concat();
        text = rest.split_once(')').map_or("", |(_, rest)| rest);
    }
    plain + text
}

pub(crate) fn explain(code: Option<&str>) -> Outcome<String> {
    let Some(code) = code else {
        return Ok(sections().map(|(code, _)| format!("{code}\n")).collect());
    };
    let wanted = code
        .rsplit('[')
        .next()
        .unwrap_or(code)
        .trim_end_matches([']', ':'])
        .to_lowercase()
        .replace('_', "-");
    match sections().find(|&(code, _)| code == wanted) {
        Some((code, text)) => Ok(format!("{code}\n\n{}\n", without_links(text))),
        None => Err(Failure::Usage(format!("there is no code `{code}`; `pto explain` lists them"))),
    }
}
