//! Makes a test of each program in the README, in `docs/`, and in the template of `pto new`.

use std::path::Path;
use std::{env, fs, io};

const TEMPLATE: &str = "../pto-cli/src/template/main.rs";

/// The program as a module, in which each `world.run(..)` is checked on every chip first.
fn test(name: &str, code: &str) -> String {
    let code = code.replace(".run(", ".run_on_each_chip(");
    let program = match code.contains("fn main(") {
        true => code,
        false => format!("fn main() -> pto_runtime::Result<()> {{\n{code}}}\n"),
    };
    let test = "#[test]\nfn is_clean() { main().unwrap() }";
    format!("mod {name} {{\nuse crate::OnEachChip as _;\n{program}{test}\n}}\n")
}

/// A test for each block of Rust that runs a world. It is named after the page and the line.
fn tests_of_page(page: &Path) -> io::Result<String> {
    let stem = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let (text, mut tests) = (fs::read_to_string(page)?, String::new());
    let mut lines = text.lines().zip(1..);
    while let Some((_, start)) = lines.find(|&(line, _)| line == "```rust") {
        let block = lines.by_ref().map(|(line, _)| line).take_while(|&line| line != "```");
        // rustdoc hides the lines that start with `# `, and compiles them.
        let code = String::from_iter(block.flat_map(|line| [line.trim_start_matches("# "), "\n"]));
        if code.contains(".run(") {
            tests += &test(&format!("{}_{start}", stem.replace('-', "_")), &code);
        }
    }
    Ok(tests)
}

fn main() -> io::Result<()> {
    for input in ["../README.md", "../docs", TEMPLATE] {
        println!("cargo::rerun-if-changed={input}");
    }
    let mut tests = test("template", &fs::read_to_string(TEMPLATE)?);
    tests += &tests_of_page(Path::new("../README.md"))?;
    for entry in fs::read_dir("../docs")? {
        let page = entry?.path();
        if page.extension().is_some_and(|extension| extension == "md") {
            tests += &tests_of_page(&page)?;
        }
    }
    let folder = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&folder).join("programs.rs"), tests)
}
