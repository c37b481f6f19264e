//! Paths within a repository: `/`-separated and relative to its root, which is the empty path.

pub use counterfoil_shell::{extension, file_name};

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn is_within(path: &str, folder: &str) -> bool {
    relative(path, folder).is_some()
}

/// `path` relative to `folder`, if it is inside it.
pub fn relative<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Joins the paths and resolves `.` and `..`. A `..` at the root is ignored.
pub fn join(folder: &str, path: &str) -> String {
    resolve(folder, path).0
}

/// Like [`join`], but None for a path that is absolute or leaves the repository.
pub fn try_join(folder: &str, path: &str) -> Option<String> {
    let (joined, escapes) = resolve(folder, path);
    (!escapes && !path.starts_with('/')).then_some(joined)
}

fn resolve(folder: &str, path: &str) -> (String, bool) {
    let (mut parts, mut escapes) = (Vec::new(), false);
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => escapes |= parts.pop().is_none(),
            _ => parts.push(part),
        }
    }
    (parts.join("/"), escapes)
}

/// The names of the folders that contain `path`, innermost first.
pub fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').skip(1)
}
