//! Keeps the user's names and text from meaning anything else in C++.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::Path;

/// Keywords, the macros in lower case that common headers define, and what the printed code itself refers to.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await \
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete \
    do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable \
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast \
    requires restrict return short signed sizeof static static_assert static_cast struct switch template this \
    thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile while xor \
    xor_eq assert errno i386 linux math_errhandling stderr stdin stdout unix alloca offsetof assert_perror be16toh be32toh \
    be64toh htobe16 htobe32 htobe64 htole16 htole32 htole64 le16toh le32toh le64toh isascii issubnormal toascii \
    rs_shared_memory sched_priority sigmask strdupa strndupa va_arg va_copy va_end va_start \
    block_idx block_num comm dcci dim3 dsb get_block_idx get_block_num get_subblockid half kernels laneid main \
    pipe_barrier pto rs set_flag simt std wait_flag";

/// The vendors' libraries, and the fields of signals and files that the C library defines as macros.
const RESERVED_PREFIXES: [&str; 10] =
    ["acl", "asc_", "cuda", "nvshmem", "pthread_", "shmem", "sa_", "si_", "st_", "sigev_"];

/// The identifiers of one scope.
#[derive(Default)]
pub(crate) struct Names {
    taken: HashSet<String>,
    /// By stem: how many numbers have been tried after it.
    counts: HashMap<String, usize>,
}

impl Names {
    /// An identifier like `wanted` that no other has.
    pub(crate) fn fresh(&mut self, wanted: &str) -> String {
        let stem: String = identifier(wanted);
        let count: &mut usize = self.counts.entry(stem.clone()).or_default();
        loop {
            *count += 1;
            let name: String = match *count {
                1 => stem.clone(),
                // With its number, a name may be a macro after all, as `M_PI_2` is.
                number => identifier(&format!("{stem}_{number}")),
            };
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// A name that C++ might take for something else gets an underscore at its end. Macros and the vendors' types have
/// capitals, so that holds for every name that has one.
fn identifier(wanted: &str) -> String {
    let mut spelled: String = String::new();
    for c in wanted.chars() {
        match c {
            _ if c.is_ascii_alphanumeric() => spelled.push(c),
            _ if c.is_ascii() => spelled.push('_'),
            _ => spelled += &format!("u{:x}", u32::from(c)),
        }
    }
    // C++ keeps leading and double underscores for itself.
    let name: String = Vec::from_iter(spelled.split('_').filter(|word| !word.is_empty())).join("_");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return format!("v{name}");
    }
    let is_reserved: bool = RESERVED.split(' ').any(|word| word == name)
        || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.ends_with("_t")
        // The C library has macros such as `isdigit_l`.
        || (name.ends_with("_l") && (name.starts_with("is") || name.starts_with("to")))
        || name.contains(|c: char| c.is_ascii_uppercase());
    if is_reserved { name + "_" } else { name }
}

/// Octal escapes have three digits, so no digit that follows can join one.
pub(crate) fn string_literal(text: &str) -> String {
    let mut literal: String = "\"".into();
    for byte in text.bytes() {
        let _ = match byte {
            b'\n' => write!(literal, "\\n"),
            b'"' | b'\\' => write!(literal, "\\{}", char::from(byte)),
            // Two question marks could start a trigraph.
            b'?' if literal.ends_with('?') => write!(literal, "\\?"),
            b' '..=b'~' => write!(literal, "{}", char::from(byte)),
            _ => write!(literal, "\\{byte:03o}"),
        };
    }
    literal + "\""
}

/// Text for a `//` comment. A backslash at its end, or the trigraph for one, would swallow the next line.
pub(crate) fn comment_text(text: &str) -> String {
    let line: String = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    let line: &str = line.trim_end();
    if line.ends_with('\\') || line.ends_with("??/") { format!("{line} ...") } else { line.into() }
}

/// "halo.rs:40". The folders would tell a reader nothing.
pub(crate) fn source_line(file: &str, line: u32) -> String {
    format!("{}:{line}", Path::new(file).file_name().unwrap_or_default().display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_apart_and_mean_nothing_else() {
        let mut names = Names::default();
        let wanted = [
            "x",
            "x",
            "x_2",
            "float",
            "float_",
            "_x",
            "job.input",
            "EOF",
            "größe",
            "9",
            "",
            "size_t",
        ];
        assert_eq!(
            wanted.map(|name| names.fresh(name)),
            [
                "x",
                "x_2",
                "x_2_2",
                "float_",
                "float_2",
                "x_3",
                "job_input",
                "EOF_",
                "gruf6udfe",
                "v9",
                "v",
                "size_t_"
            ]
        );
    }

    #[test]
    fn text_cannot_end_its_literal_or_its_comment() {
        assert_eq!(string_literal("a\"%s*/\\??/\n\u{0}1é"), r#""a\"%s*/\\?\?/\n\0001\303\251""#);
        assert_eq!(comment_text("  x\ry \\ "), "x y \\ ...");
    }
}
