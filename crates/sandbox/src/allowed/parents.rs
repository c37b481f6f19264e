//! Settings that tools look for in every folder above the one they run in.
//!
//! A job's folder usually lies below the home folder. Under Landlock alone a tool can see that such a file
//! exists, and most stop when they then cannot read it. So one that holds no credential is readable.

use std::fs;
use std::path::{Path, PathBuf};

use crate::environment::holds_credentials;

#[rustfmt::skip]
const NAMES: &[&str] = &[
    ".cargo/config", ".cargo/config.toml", ".clang-format", ".editorconfig", ".go-version", ".java-version",
    ".node-version", ".nvmrc", ".python-version", ".ruby-version", ".rustfmt.toml", ".tool-versions",
    "package.json", "pyproject.toml", "rust-toolchain", "rust-toolchain.toml",
    "rustfmt.toml",
];
const FOR_YARN: &[&str] = &[".npmrc", ".yarnrc", ".yarnrc.yml"];

pub(crate) fn settings(dir: &Path) -> Vec<PathBuf> {
    let names = [NAMES, if dir.join("yarn.lock").exists() { FOR_YARN } else { &[] }].concat();
    let files = dir.ancestors().skip(1).flat_map(|above| names.iter().map(|name| above.join(name)));
    files.filter(|file| is_harmless(file)).collect()
}

pub(crate) fn is_harmless(file: &Path) -> bool {
    file.is_file() && fs::read_to_string(file).is_ok_and(|text| !holds_credentials(&text))
}
