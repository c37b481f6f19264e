//! A lockfile format, and the packages that a lockfile pins.

use counterfoil_syntax::words::{among, before};

pub(crate) struct Lockfile {
    pub names: &'static str,
    /// The manifests that it is generated from.
    pub manifests: &'static str,
    /// None for text that does not parse.
    pub packages: fn(&str) -> Option<Vec<Package>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Package {
    pub name: String,
    pub version: String,
    pub origin: Origin,
    /// Empty if the format allows a version to gain files.
    pub digest: String,
}

impl Package {
    pub fn pinned(name: &str, origin: Origin, version: &str, digest: &str) -> Self {
        Self { name: name.to_owned(), version: version.to_owned(), origin, digest: digest.to_owned() }
    }

    pub fn new(name: &str, origin: Origin) -> Self {
        Self::pinned(name, origin, "", "")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// The ecosystem's own registry, under the package's name.
    Public,
    /// Another registry, under the package's name.
    Registry(String),
    /// A git repository, an archive, a folder or another package.
    Direct(String),
}

impl Origin {
    /// Drops the revision, which changes with every upgrade.
    pub fn direct(address: &str) -> Self {
        let address = address.split(['#', '?']).next().unwrap_or_default();
        let is_revision = |part: &str| part.len() >= 40 && part.chars().all(|c| c.is_ascii_hexdigit());
        let address =
            address.rsplit_once('/').filter(|(_, last)| is_revision(last)).map_or(address, |(rest, _)| rest);
        // Package managers spell one repository in several ways.
        let address = address.rsplit_once("://").map_or(address, |(_, rest)| rest);
        let address = address.trim_start_matches("git@").trim_start_matches("codeload.");
        Self::Direct(address.trim_end_matches("/tar.gz").trim_end_matches(".git").to_owned())
    }

    /// `public` lists the hosts of the public registry.
    pub fn registry(address: &str, public: &str) -> Self {
        let address = address.split_once("://").map_or(address, |(_, rest)| rest).trim_end_matches('/');
        let host = before(address, '/');
        if among(host, public) { Self::Public } else { Self::Registry(address.to_owned()) }
    }

    pub fn shown(&self) -> &str {
        match self {
            Self::Public => "the public registry",
            Self::Registry(address) | Self::Direct(address) => address,
        }
    }
}
