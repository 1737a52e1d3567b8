//! Writes random programs. `PTO_TEST_PROGRAMS` says how many, and `PTO_TEST_SEED` the first seed.
//!
//! A program is expanded from the forms below. Its expressions have side effects, so that its result
//! depends on the order of evaluation and on what is copied.

use std::path::Path;
use std::{env, fs, io};

const DEPTH: u32 = 3;
const STATEMENTS: usize = 5;

/// A kind of syntax, and its forms. The first needs nothing but numbers. In a form:
///
/// - `<K>` is a form of the kind `K`.
/// - `<@K>` is a variable of that kind, which nothing later in the form may use, since it is borrowed.
/// - `<=K>` is a variable of that kind that stays free.
/// - `<+K>` declares a variable for the rest of the form, and `<*K>` one that is in scope from `<!>` on.
/// - `<^>` repeats the name of the form's last variable, and `<->` ends its scope.
const FORMS: &[(&str, &[&str])] = &[
    (
        "U",
        &[
            "<=U>",
            "mix(<U>, <U>)",
            "(<U> ^ <U>)",
            "({ <S> <U> })",
            "(if <B> { <U> } else { <U> })",
            "<P>.a",
            "<P>.digest()",
            "<@P>.bump(<U>)",
            "<@A>[<I>]",
            "<A>[<I>]",
            "<@Q>[<I> % 2].b",
            "stir(&mut <@U>, <U>)",
            "stir(&mut <@A>[<I>], <U>)",
            "<O>.unwrap_or(<U>)",
            "<O>.map_or(<U>, |mut <+U>| <U>)",
            "twice(<U>, |mut <+U>| { <S> <U> })",
            "(match <T> { Token::Number(mut <+U>) => <U>,<-> Token::Both { pair: mut <+P>, extra: Some(1..) } => <U>,<-> _ => <U> })",
            "(match <O> { Some(n) if n % 2 == 0 => n, Some(mut <+U>) => <U>,<-> None => <U> })",
            "(if let Some(mut <*U>) = <O><!> && <B> { <U> }<-> else { <U> })",
            "<N>.fold(<U>, |mut <+U>, mut <+U>| <U>)",
            "(<N>.count() as u32)",
            "<N>.map(|v| v % 99).sum::<u32>()",
            "({ let mut <*U> = <U>;<!> let mut f = move || { <^> = mix(<^>, 1); <^> }; f(); mix(f(), <^>) })",
        ],
    ),
    (
        "B",
        &[
            "(<U> % 3 == 0)",
            "(<B> && <B>)",
            "(<B> || <B>)",
            "(<P> < <P>)",
            "(<T> == <T>)",
            "(<T> <= <T>)",
            "<O>.is_some()",
            "(<A>.map(|v| v % 2) == <A>.map(|v| v % 2))",
            "<N>.any(|mut <+U>| <B>)",
            "<N>.all(|mut <+U>| <B>)",
            "matches!(<T>, Token::Empty | Token::Both { extra: None, .. })",
        ],
    ),
    ("I", &["(<U>.small() as usize)"]),
    (
        "P",
        &[
            "(Pair { b: <U>, a: <U> })",
            "({ <=P> })",
            "(Pair { a: <U>, ..<P> })",
            "(<P> + <P>)",
            "({ <@Q>[<I> % 2] })",
            "(if <B> { <P> } else { <P> })",
            "std::mem::take(&mut <=P>)",
            "std::mem::replace(&mut <@P>, <P>)",
        ],
    ),
    ("Q", &["[<P>, <P>]", "({ <=Q> })"]),
    (
        "T",
        &[
            "Token::Number(<U> % 3)",
            "({ <=T> })",
            "Token::Empty",
            "(Token::Both { extra: <O>, pair: <P> })",
            "(if <B> { <T> } else { <T> })",
        ],
    ),
    (
        "O",
        &[
            "<U>.checked_sub(<U>)",
            "({ <=O> })",
            "<B>.then(|| <U>)",
            "<=O>.take()",
            "<O>.or(<O>)",
            "<O>.and_then(|mut <+U>| <O>)",
            "(|| Some(mix(<O>?, <O>?)))()",
            "<N>.max()",
            "<N>.find(|v| v % 3 == 1)",
        ],
    ),
    (
        "A",
        &[
            "[<U>, <U>, 3, 4]",
            "({ <=A> })",
            "[<U>; 4]",
            "<A>.map(|mut <+U>| <U>)",
            "<U>.to_le_bytes().map(u32::from)",
            "({ let a: [u32; 4] = std::array::from_fn(|i| mix(i as u32, <U>)); a })",
        ],
    ),
    // An adapter's closure lives on, and so may use no variable. Rust leaves open how often some of them run.
    (
        "N",
        &[
            "(0..<U> % 6)",
            "<A>.into_iter()",
            "<A>.into_iter().rev()",
            "<N>.skip(<I>)",
            "<N>.take(<I>)",
            "<N>.step_by(<I> + 1)",
            "<N>.filter(|v| v % 3 != 1)",
            "<N>.map(|v| mix(v, 2))",
            "<N>.zip(<N>).map(|(a, b)| mix(a, b))",
            "<N>.enumerate().map(|(i, v)| mix(v, i as u32))",
            "<N>.take_while(|v| v % 5 != 4)",
        ],
    ),
    (
        "S",
        &[
            "<=U> = <U>;",
            "<=U> ^= <U>;",
            "<=P> = <P>;",
            "<=P>.b = <U>;",
            "<=T> = <T>;",
            "<=O> = <O>;",
            "<=A> = <A>;",
            "{ let v = <U>; <@A>[<I>] = v; }",
            "<@A>[<I>] ^= <U>;",
            "<@Q>[<I> % 2] += <P>;",
            "<@P> += <P>;",
            "<@A>.swap(<I>, <I>);",
            "*<@P>.pick(<B>) ^= <U>;",
            "std::mem::swap(&mut <@U>, &mut <@P>.a);",
            "(<=U>, <=P>.a) = (<U>, <U>);",
            "if <B> { <S> <S> } else { <S> }",
            "{ let mut <*P> = <P>;<!> <S> <S> }",
            "{ let [mut <*U>, .., mut <*U>] = [<U>, 1, <U>];<!> <S> }",
            "{ let v; if <B> { v = <U> } else { v = <U> } <=U> ^= v; }",
            "for mut <*U> in <N><!> { <S> <J> <S> }",
            "for v in <@A>.iter_mut() { <J> *v ^= <U>; }",
            "if let Token::Both { pair, extra } = &mut <@T> { pair.a ^= <U>; *extra = <O>; }",
            "{ let r = if <B> { &mut <@U> } else { &mut <@A>[<I>] }; <S> *r ^= <U>; }",
            "{ let mut n = Some(<U> % 5); while let Some(v) = n { n = v.checked_sub(2); <J> <S> } }",
            "{ let mut items = <N>; <=O> = items.step_by(1).next(); }",
        ],
    ),
    ("J", &["if <B> { break; }", "if <B> { continue; }", "let Some(_) = <O> else { continue };"]),
];

/// The variables that each program declares.
const VARIABLES: [&str; 12] = ["U", "U", "U", "P", "P", "A", "A", "Q", "T", "T", "O", "O"];

struct Generator {
    random: fastrand::Rng,
    /// The kind and the name of each variable that may be used.
    free: Vec<(String, String)>,
    names: usize,
}

impl Generator {
    fn declare(&mut self, kind: &str) -> String {
        self.names += 1;
        self.free.push((kind.to_owned(), format!("v{}", self.names)));
        format!("v{}", self.names)
    }

    /// `None` if every form that was tried needs a variable that is borrowed.
    fn expand(&mut self, kind: &str, depth: u32) -> Option<String> {
        let (_, forms) = FORMS.iter().find(|(name, _)| *name == kind)?;
        let chosen: [&str; 4] =
            [(); 4].map(|()| forms[self.random.usize(..if depth == 0 { 1 } else { forms.len() })]);
        chosen.into_iter().find_map(|form| {
            let outer: Vec<(String, String)> = self.free.clone();
            let text: Option<String> = self.fill(form, depth.saturating_sub(1));
            self.free = outer;
            text
        })
    }

    fn fill(&mut self, mut form: &str, depth: u32) -> Option<String> {
        let (mut text, mut last): (String, String) = Default::default();
        let mut waiting: Vec<(String, String)> = Vec::new();
        while let Some((before, hole, after)) = next_hole(form) {
            text += before;
            form = after;
            match hole.split_at(1) {
                (how @ ("+" | "*"), kind) => {
                    last = self.declare(kind);
                    text += &last;
                    waiting.extend(self.free.pop_if(|_| how == "*"));
                }
                ("!", _) => self.free.append(&mut waiting),
                ("^", _) => text += &last,
                ("-", _) => drop(self.free.pop()),
                (how @ ("@" | "="), kind) => {
                    let fitting = (0..self.free.len()).filter(|&n| self.free[n].0 == kind);
                    let position: usize = self.random.choice(Vec::from_iter(fitting))?;
                    text += &self.free[position].1;
                    if how == "@" {
                        self.free[position].0.clear();
                    }
                }
                _ => text += &self.expand(hole, depth)?,
            }
        }
        Some(text + form)
    }

    fn program(seed: u64) -> String {
        let mut this = Self { random: fastrand::Rng::with_seed(seed), free: Vec::new(), names: 0 };
        let mut body = String::new();
        for (position, kind) in VARIABLES.into_iter().enumerate() {
            let value: String = match ["x", "y"].get(position) {
                Some(&input) => input.into(),
                None => this.expand(kind, 0).expect("no variable is borrowed"),
            };
            body += &format!("    let mut {} = {value};\n", this.declare(kind));
        }
        for _ in 0..STATEMENTS {
            body += &format!("    {}\n", this.expand("S", DEPTH).unwrap_or_default());
        }
        let digests = Vec::from_iter(this.free.iter().map(|(_, name)| format!("{name}.digest()")));
        let result: String = digests.join(", ");
        format!("program! {{ seed_{seed}(x, y) {{\n{body}    [{result}].digest()\n}} }}\n")
    }
}

/// The text before the first hole, the hole's contents, and the text after it.
fn next_hole(form: &str) -> Option<(&str, &str, &str)> {
    form.match_indices('<').find_map(|(start, _)| {
        let (hole, after) = form[start + 1..].split_once('>')?;
        let is_hole: bool = (1..=2).contains(&hole.len()) && !hole.contains(' ');
        is_hole.then(|| (&form[..start], hole, after))
    })
}

fn number(variable: &str, default: u64) -> io::Result<u64> {
    println!("cargo::rerun-if-env-changed={variable}");
    env::var(variable).map_or(Ok(default), |text| text.parse().map_err(io::Error::other))
}

fn main() -> io::Result<()> {
    let (first, count): (u64, u64) =
        (number("PTO_TEST_SEED", 0)?, number("PTO_TEST_PROGRAMS", 16)?);
    let folder = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    let programs: String = (first..first + count).map(Generator::program).collect();
    fs::write(Path::new(&folder).join("programs.rs"), programs)
}
