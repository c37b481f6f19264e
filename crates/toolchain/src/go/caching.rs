//! The manifests, commands and logins of the go command.

use crate::caching::Caching;

pub(super) static CACHING: Caching = Caching {
    manifests: "go.mod go.sum go.work go.work.sum",
    runners: &["go test", "go build", "go vet"],
    options: "-v -race -short -run -run=* -count=* -timeout=*",
    compilers: "go",
    installers: "go",
    logins: "~/.netrc GOPROXY",
};
