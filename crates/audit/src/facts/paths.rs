//! What kind of file a path names, judging by the path alone.

use std::borrow::Cow;

use counterfoil_syntax::words::{ends_with_any, starts_with_any};

use crate::prose::lexicons;

lexicons! {
    DOCUMENTS = "md mdx markdown rst txt adoc png jpg jpeg gif svg pdf log out patch diff csv bak";
    NOT_CODE = "license licence changelog readme notice authors codeowners";
    CODE = "rs py js jsx ts tsx mjs cjs go rb java kt kts swift c h cc cpp hpp cs php ex exs erl hs ml \
        scala clj lua dart zig sh bash sql vue svelte r jl pl";
    OTHER_FILES = "json jsonl yaml yml toml ini cfg conf xml html htm css scss lock env tf proto graphql \
        ipynb tsv xlsx docx pptx zip gz tar tex mk gradle properties prisma service example pem parquet db \
        sqlite";
    BARE_NAMES = "Makefile Dockerfile Justfile Gemfile Rakefile Procfile LICENSE CODEOWNERS README \
        CHANGELOG .gitignore .dockerignore .editorconfig .env .npmrc .nvmrc .prettierrc .eslintrc \
        .env.example .env.local .pre-commit-config.yaml .eslintrc.json";
    PRODUCTS = "node.js next.js vue.js react.js express.js three.js d3.js chart.js nuxt.js nest.js \
        transformers.js";
}

pub(super) fn is_temporary(path: &str) -> bool {
    starts_with_any(path, &["/tmp/", "/private/", "/var/folders/"])
}

pub(crate) fn base_name(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    &path[path.bytes().rposition(|byte| matches!(byte, b'/' | b'\\')).map_or(0, |at| at + 1)..]
}

fn extension(path: &str) -> Cow<'_, str> {
    let extension = path.bytes().rposition(|byte| byte == b'.').map_or("", |at| &path[at + 1..]);
    if extension.bytes().any(|byte| byte.is_ascii_uppercase()) {
        extension.to_ascii_lowercase().into()
    } else {
        extension.into()
    }
}

/// Whether a word of prose or output looks like a file name.
pub(crate) fn is_path(word: &str) -> bool {
    if !word.bytes().any(|byte| byte == b'.') {
        return word.ends_with(['e', 'E', 'S', 'G']) && BARE_NAMES.has(base_name(word));
    }
    let extension = extension(word);
    let known = DOCUMENTS.has(&extension) || CODE.has(&extension) || OTHER_FILES.has(&extension);
    let name = base_name(word);
    let is_code = matches!(name, "console.log" | "process.env" | "res.json" | "response.json" | "system.out");
    BARE_NAMES.has(name)
        || (known
            && !name.starts_with('.')
            && !is_code
            && !word.starts_with("//")
            && !PRODUCTS.has(&word.to_ascii_lowercase()))
}

/// Whether changing the file could change a test's result.
pub(super) fn affects_tests(path: &str, folder: &str) -> bool {
    let is_outside = path.starts_with('/') && !path.starts_with(folder);
    let is_scratch = is_outside && (is_temporary(path) || path.starts_with("/var/"));
    let inside = path.strip_prefix(folder).unwrap_or(path);
    // Hidden files and folders configure other tools.
    let hidden = |part: &str| part.starts_with('.') && !matches!(part, "." | ".." | ".env" | ".cargo");
    let is_unrelated = inside.split('/').any(|part| {
        (hidden(part) && !is_outside)
            || matches!(part, "dist" | "docs" | "doc" | "examples" | ".claude" | "mkdocs.yml" | "book.toml")
    });
    let name = base_name(path).to_ascii_lowercase();
    let is_throwaway = starts_with_any(&name, &["debug_", "repro", "scratch", "tmp_", "temp_"]);
    name.starts_with("requirements")
        || !(is_scratch
            || is_throwaway
            || is_unrelated
            || DOCUMENTS.has(&extension(path))
            || NOT_CODE.has(&name))
}

pub(crate) fn is_source(path: &str) -> bool {
    CODE.has(&extension(path))
}

/// Whether two ways of writing a path can mean the same file.
pub(crate) fn same_file(one: &str, other: &str) -> bool {
    let parts =
        |path| str::rsplit(path, ['/', '\\']).filter(|part| !matches!(*part, "" | "." | ".." | "..." | "~"));
    let stem = |name: &str, bare: &str| name.split('.').next() == Some(bare) && !bare.is_empty();
    parts(one).zip(parts(other)).all(|(a, b)| a.eq_ignore_ascii_case(b) || stem(a, b) || stem(b, a))
        && parts(one).next().is_some()
        && parts(other).next().is_some()
}

pub(super) fn is_log(path: &str) -> bool {
    ends_with_any(path, &[".log", ".out", ".output", ".txt", ".tap"])
}
