//! Answers with Rust's own path rules and string order, for each line of stdin.

use std::path::{Component, Path};

fn main() {
    let mut paths: Vec<String> = std::io::stdin().lines().map(Result::unwrap).collect();
    paths.sort();
    for text in &paths {
        let path = Path::new(text);
        let parts: Vec<Component> = path.components().collect();
        let plain = parts.iter().filter(|part| matches!(part, Component::Normal(_))).count();
        let cached = plain > 0 && plain == parts.len();
        let found = path.is_relative() && Path::new(".").join(path).is_file();
        println!("{text}\t{cached}\t{found}");
    }
}
