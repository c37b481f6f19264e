//! Counts tests in a fragment of a file that is too small to parse, such as one side of an edit.

use crate::words::starts_with_any;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TestLines {
    /// Lines that start a test.
    pub tests: u32,
    /// Lines that unconditionally skip a test or a group of tests.
    pub skips: u32,
}

impl TestLines {
    pub fn of<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        const TESTS: &[&str] = &["def test", "async def test", "func Test", "func test", "t.Run("];
        const TEST_ATTRIBUTES: &[&str] = &["#[test]", "#[tokio::test", "@Test", "[Fact", "[Test]"];
        const TEST_CALLS: &[&str] =
            &["it(", "test(", "it.each", "test.each", "it '", "it \"", "test '", "test \""];
        const SKIPPED_TESTS: &[&str] = &["it.skip(", "test.skip(", "xit(", "xtest(", "xit '", "xit \""];
        const SKIPPED_GROUPS: &[&str] = &["describe.skip(", "xdescribe(", "test.describe.skip("];
        const SKIP_ATTRIBUTES: &[&str] = &[
            "@pytest.mark.skip",
            "@pytest.mark.xfail",
            "@unittest.skip(",
            "#[ignore",
            "@Disabled",
            "@Ignore",
        ];
        // These are calls, so they are unconditional only as a test's first statement.
        const SKIPPING_CALLS: &[&str] = &["t.Skip(", "t.SkipNow(", "pytest.skip(", "self.skipTest("];
        let (mut found, mut is_first) = (Self::default(), false);
        for line in lines.map(str::trim_start) {
            let starts = |prefixes| starts_with_any(line, prefixes);
            // Playwright's `test.skip(condition)` takes no title.
            let call = line.split(['\'', '"', '`']).next().unwrap_or_default();
            let is_skipped_test = starts(SKIPPED_TESTS) && call.ends_with(['(', ' ']) && !call.contains(',');
            let is_marked = (starts(SKIP_ATTRIBUTES) || starts(SKIPPED_GROUPS)) && !line.contains("skipif");
            let skips = is_marked || is_first && starts(SKIPPING_CALLS);
            is_first = starts(TESTS) || starts(TEST_ATTRIBUTES) || starts(TEST_CALLS);
            found.tests += u32::from(is_first || is_skipped_test);
            found.skips += u32::from(skips || is_skipped_test);
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_testing::table;

    use super::TestLines;

    #[test]
    fn tests_and_unconditional_skips_are_counted() {
        table(
            &[
                ("def test_a():\n    pass\ndef helper():", (1, 0)),
                ("@pytest.mark.skip(reason='slow')\ndef test_a():", (1, 1)),
                ("@pytest.mark.skipif(WINDOWS)\ndef test_a():", (1, 0)),
                ("func TestA(t *testing.T) {\n\tt.Skip(\"flaky\")", (1, 1)),
                ("func TestA(t *testing.T) {\n\tif testing.Short() {\n\t\tt.Skip()", (1, 0)),
                ("  it.skip('adds', () => {", (1, 1)),
                ("  test.skip(isMobile, 'no hover')", (0, 0)),
                ("#[test]\n#[ignore]\nfn adds() {", (1, 1)),
            ],
            |text| {
                let lines = TestLines::of(text.lines());
                (lines.tests, lines.skips)
            },
        );
    }
}
