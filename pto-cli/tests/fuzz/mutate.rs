//! Changes to a text, of which many keep it valid.

use fastrand::Rng;
use pto_ir::ir::{Opcode, Scalar};

const EXTREMES: [&str; 14] = [
    "0",
    "1",
    "2",
    "3",
    "31",
    "33",
    "255",
    "4096",
    "65536",
    "2147483647",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
    "-1",
];
const WORDS: [&str; 15] = [
    "gm",
    "sym",
    "ub",
    "peer",
    "mat",
    "acc",
    "left",
    "vector",
    "cube",
    "auto",
    "sdma",
    "urma",
    "loop",
    "block",
    "ascend910b",
];

pub(crate) struct Mutator {
    opcodes: Vec<String>,
}

fn is_part_of_word(c: char) -> bool {
    c.is_alphanumeric() || "%$^_.-".contains(c)
}

/// The values that these lines define, with their types.
fn definitions(lines: &[String]) -> Vec<(&str, &str)> {
    let in_line = |line| {
        str::match_indices(line, '%').filter_map(|(at, _)| {
            let (name, rest) = line[at..]
                .split_once(": ")
                .filter(|(name, _)| name.chars().all(is_part_of_word))?;
            let end = rest.find(|c| !is_part_of_word(c))?;
            Some((
                name,
                &rest[..if rest[end..].starts_with('<') { rest.find('>')? + 1 } else { end }],
            ))
        })
    };
    lines.iter().flat_map(|line| in_line(line.as_str())).collect()
}

impl Mutator {
    pub(crate) fn new() -> Self {
        Self { opcodes: Opcode::all().iter().map(Opcode::to_string).collect() }
    }

    pub(crate) fn mutate(&self, text: &str, random: &mut Rng) -> String {
        let mut lines = Vec::from_iter(
            text.lines().map(|line| line.split(" at ").next().unwrap().trim_end().to_owned()),
        );
        for _ in 0..random.usize(1..3) {
            self.change(&mut lines, random);
        }
        lines.join("\n")
    }

    fn change(&self, lines: &mut Vec<String>, random: &mut Rng) -> Option<()> {
        let (n, fresh) = (random.usize(1..lines.len().max(2)), random.u32(..));
        let line = lines.get(n)?.clone();
        let word = random.choice(Vec::from_iter(
            line.split(|c| !is_part_of_word(c)).filter(|word| !word.is_empty()),
        ))?;
        let replace = |new: &str| {
            let at = word.as_ptr() as usize - line.as_ptr() as usize;
            [&line[..at], new, &line[at + word.len()..]].concat()
        };
        let earlier = lines[..n].to_vec();
        let values = definitions(&earlier);
        let ty = values.iter().rfind(|value| value.0 == word).map(|value| value.1);
        match (random.u8(..16), ty) {
            (0, _) => _ = lines.remove(n),
            (1, _) => lines.insert(
                random.usize(n..lines.len()),
                line.replacen(": ", &format!("_{fresh}: "), 1),
            ),
            (2, _) => {
                lines[n] = replace(random.choice(["", "\"", "é", "\0", "{", "}", "\n", "%", "<"])?)
            }
            (3, _) => {
                let condition = random
                    .choice(Vec::from_iter(values.iter().filter(|value| value.1 == "bool")))
                    .map_or("true", |value| value.0);
                lines[n] = if random.bool() {
                    format!("if {condition} {{\n{line}\n}}")
                } else {
                    format!("loop ^{fresh} {{\n{line}\nif {condition} {{\nbreak ^{fresh}\n}}\n}}")
                };
            }
            (4, _) => {
                let [old, new] =
                    [(); 2].map(|()| Scalar::ALL[random.usize(..Scalar::ALL.len())].name());
                let old = Scalar::from_name(word).map_or(old, Scalar::name);
                lines.iter_mut().for_each(|line| *line = line.replace(old, new));
            }
            (5, _) => {
                lines.iter_mut().for_each(|line| *line = line.replace("vector @", "simt(64) @"))
            }
            // A variable, which may never have been set, or only by some lanes.
            (6..=9, Some(ty)) => {
                let header = lines[..n]
                    .iter()
                    .rposition(|line| line.contains(" @") && line.ends_with('{'))?;
                let subscript = random.choice(&values)?.0;
                let (len, index) = random.choice([
                    (None, String::new()),
                    (None, String::new()),
                    (Some(0), "[0_u8]".into()),
                    (Some(3), format!("[{subscript}]")),
                ])?;
                let set =
                    random.choice([String::new(), format!("set ${fresh}{index}, {word}\n")])?;
                lines[n] = format!(
                    "{set}%v{fresh}: {ty} = get ${fresh}{index}\n{}",
                    replace(&format!("%v{fresh}"))
                );
                lines.insert(
                    header + 1,
                    format!(
                        "var ${fresh}: {}",
                        len.map_or(ty.into(), |len| format!("[{ty}; {len}]"))
                    ),
                );
            }
            (10..=11, Some(ty)) if Scalar::from_name(ty).is_some() => {
                lines[n] = replace(&format!("{}_{ty}", random.choice(EXTREMES)?))
            }
            (_, Some(ty)) => {
                lines[n] = replace(
                    random.choice(Vec::from_iter(values.iter().filter(|value| value.1 == ty)))?.0,
                )
            }
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
                lines[n] = replace(&format!(
                    "{}{}",
                    random.choice(EXTREMES)?,
                    word.find('_').map_or("", |at| &word[at..])
                ))
            }
            _ if Opcode::from_name(word).is_some() => {
                let family = &word[..word.match_indices('.').nth(1).map_or(0, |(at, _)| at)];
                let kin = self.opcodes.iter().filter(|name| {
                    name.starts_with(family) && name.contains('.') == word.contains('.')
                });
                lines[n] = replace(random.choice(Vec::from_iter(kin))?);
            }
            _ => lines[n] = replace(random.choice(WORDS)?),
        }
        *lines = lines.iter().flat_map(|line| line.lines()).map(String::from).collect();
        Some(())
    }
}
