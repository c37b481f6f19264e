//! Classifies files as test code or production code by naming conventions.

use crate::Language;
use crate::languages::conventions;
use crate::path::{extension, file_name, folders};
use crate::words::{among, ends_with_any, starts_with_any};

const TEST_FOLDERS: &str = "test tests Tests __tests__ e2e androidTest integration_test testutil testutils \
    test_utils test-utils testhelpers test_helpers test-helpers";
const DATA_FOLDERS: &str = "testdata test_data test-data __fixtures__ __snapshots__ __mocks__";
/// Production code uses these folder names too, so only non-source files in them count.
const EXPECTED_FOLDERS: &str = "fixtures snapshots golden goldens expected";
const SETUP_FILES: [&str; 4] = ["conftest.py", "jest.setup.", "vitest.setup.", "setupTests."];

/// Whether the path is a test's source, or one of its fixtures or helpers.
pub fn is_test_file(path: &str) -> bool {
    let in_test_folder = folders(path).any(|folder| {
        among(folder, TEST_FOLDERS) || among(folder, DATA_FOLDERS) || folder.ends_with(".Tests")
    });
    // `spec` also contains specifications, and Rust projects use it for ordinary modules.
    let is_spec = path.starts_with("spec/fixtures/")
        || (folders(path).any(|folder| folder == "spec") && among(extension(path), "rb js mjs cjs ts lua"));
    in_test_folder
        || is_spec
        || starts_with_any(file_name(path), &SETUP_FILES)
        || among(extension(path), "snap snapshot golden ambr")
        || Language::of(path).is_none() && folders(path).any(|folder| among(folder, EXPECTED_FOLDERS))
        || is_named_as_test(path)
}

/// Whether the path is a test file, or source that can have tests inline.
pub fn may_hold_tests(path: &str) -> bool {
    extension(path) == "rs" || is_test_file(path)
}

pub fn is_named_as_test(path: &str) -> bool {
    let Some((stem, extension)) = file_name(path).rsplit_once('.') else { return false };
    match Language::of(path) {
        Some(language) => extension == "bats" || (conventions(language).is_test_name)(stem),
        None => {
            among(extension, "c cc cpp cs php swift scala dart exs lua")
                && (stem.starts_with("test_")
                    || ends_with_any(stem, &["Test", "Tests", "_test", "_unittest", "_spec"]))
        }
    }
}

/// Whether a runner would look for tests in this file. Sample projects in test data have tests that never run.
pub(crate) fn is_searched(path: &str) -> bool {
    let is_data = |folder| among(folder, DATA_FOLDERS) || among(folder, "fixtures node_modules vendor");
    !folders(path).any(is_data) && may_hold_tests(path)
}

/// Whether a runner collects the file by its name, rather than only through an import.
pub(crate) fn is_collected(path: &str) -> bool {
    match Language::of(path) {
        Some(Language::Python) => is_named_as_test(path) || file_name(path).starts_with("test"),
        Some(Language::Go | Language::Ruby) => is_named_as_test(path),
        _ => true,
    }
}

/// Whether the code ships to users. Samples, benchmarks and test doubles return fixed answers by design.
pub(crate) fn is_production_code(path: &str) -> bool {
    const FOLDERS: &str =
        "example examples docs doc bench benches benchmark benchmarks vendor node_modules third_party";
    const DOUBLES: &str = "mock mocks fake fakes testing testutil testutils";
    !is_test_file(path)
        && !folders(path).any(|folder| among(folder, FOLDERS) && !path.contains("src/main/"))
        && !path.split(['/', '_', '-', '.']).any(|word| among(word, DOUBLES))
}
