//! Joins the files under `schemas/` into one JSON object, by path, for `foil schema`.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=schemas");
    let mut entries = Vec::new();
    for folder in ["", "parts/"] {
        for entry in fs::read_dir(Path::new("schemas").join(folder))? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".json") {
                entries.push(format!("\"{folder}{name}\":{}", fs::read_to_string(entry.path())?));
            }
        }
    }
    entries.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("schemas.json"), format!("{{{}}}", entries.join(",")))
}
