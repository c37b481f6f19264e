//! Reviews and landings, under git's attributes, signing and ownership, and with a commit that is lost.

use std::fs;

use super::{Steps, reaches, text};
use crate::support::{Project, run};

#[test]
fn no_attribute_hides_a_patch_from_its_reviewer_even_where_git_ignores_the_source_of_attributes() {
    let project = Project::new();
    let id = project.claimed(&text(&["exists: `page.md`"], "**", "Review: winnie"));
    let files =
        [(".gitattributes", "*.md -diff\n"), ("page.md", "In plain sight.\n"), ("logo.png", "\0\x01raw")];
    project.attempt(&files);
    reaches(project.submit(&id), "in-review");
    // As git before 2.40 does.
    let git = run(project.command("sh").args(["-c", "command -v git"])).ok().stdout;
    let path =
        project.install("git", &format!("#!/bin/sh\nunset GIT_ATTR_SOURCE\nexec {} \"$@\"\n", git.trim()));
    let diff =
        project.foil_with(&[("PATH", &path)], &["--json", "--as", "winnie", "show", &id]).ok().text("diff");
    assert!(diff.contains("+In plain sight.") && !diff.contains("raw"), "{diff}");
}

#[test]
fn a_merge_is_signed_where_git_would_sign_it_and_never_lands_unsigned() {
    let project = Project::new();
    let [plain, signed] = ["a.md", "b.md"].map(|path| project.verified(path, ""));
    project.on_main(&[("other.md", "Meanwhile.\n")]);
    let is_signed = || project.git(&["cat-file", "commit", "main"]).contains("gpgsig");
    project.by("rex", &["land", &plain]).ok();
    assert!(!is_signed());

    project.git(&["config", "commit.gpgSign", "true"]);
    project.git(&["config", "gpg.program", project.outside("bin/signer").to_str().unwrap()]);
    let refused = project.refuses("rex", &["land", &signed], 3, "merge-failed");
    assert!(refused.stdout.contains("commit.gpgSign is set"), "{refused:#?}");
    let signer = "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n\
                  printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'\n";
    project.install("signer", signer);
    project.by("rex", &["land", &signed]).ok();
    assert!(is_signed());
}

#[test]
fn a_repository_of_another_user_is_named_as_such() {
    let project = Project::new();
    let verified = project.verified("a.md", "");
    let id = super::worked(&project, "run: `true`");
    let order = project.outside("order.md");
    for args in
        [&["submit", &id][..], &["check", &id], &["land", &verified], &["order", order.to_str().unwrap()]]
    {
        let args = [&["--json", "--as", "rex"], args].concat();
        let refused = project.foil_with(&[("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")], &args);
        let hint = format!("safe.directory {}", project.repo.display());
        assert!(refused.json()["error"]["hint"].as_str().unwrap().ends_with(&hint), "{refused:#?}");
    }
}

#[test]
fn a_lost_commit_is_named_and_the_work_can_be_submitted_again() {
    let project = Project::new();
    let id = project.verified("a.md", "");
    let commit = project.git(&["rev-parse", "for-a.md"]);
    project.git(&["branch", "-qD", "for-a.md"]);
    fs::remove_file(project.repo.join(".git/objects").join(&commit[..2]).join(&commit[2..])).unwrap();
    let refused = project.refuses("rex", &["land", &id], 3, "commit-missing");
    assert!(refused.stdout.contains("is no longer in this repository"), "{refused:#?}");
    project.attempt(&[("a.md", "Again.\n")]);
    reaches(project.submit(&id), "verified");
    reaches(project.by("rex", &["land", &id]), "landed");
}
