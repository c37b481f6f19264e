//! What the notary needs to know of a request: its method, its path and its trial.

use counterfoil_proof::{TRIAL_PREFIX, split_trial};
use http::header::LOCATION;
use http::{HeaderName, HeaderValue, Method, Request, Response, Uri};

use super::encoding;
use crate::body::Body;
use crate::origin::has_dot_segment;

const TRIAL_HEADER: HeaderName = HeaderName::from_static("foil-trial");
const MAX_TRIAL_BYTES: usize = 128;

/// Why a request gets 400.
#[derive(Debug, thiserror::Error)]
pub(super) enum BadRequest {
    #[error("the path must start with / and have no . or .. segment")]
    Path,
    #[error("the request names two different trials")]
    TwoTrials,
    #[error("a trial's name must be one line of UTF-8, of at most {MAX_TRIAL_BYTES} bytes")]
    TrialName,
}

/// What is kept of a request while the service handles it.
#[derive(Clone)]
pub(super) struct RequestInfo {
    pub method: Method,
    /// Without the trial's prefix. A copy, since a `Uri` would pin the connection's whole read buffer.
    pub path: String,
    pub trial: Option<String>,
    /// The prefix as it was sent, if there was one.
    prefix: Option<String>,
    pub accepts_gzip: bool,
}

impl RequestInfo {
    /// Strips the trial's prefix from the request. An invalid request is described too, for the log.
    pub fn extract<B>(request: &mut Request<B>) -> (Self, Option<BadRequest>) {
        let sent = request.uri().clone();
        let (in_url, path) = split_trial(sent.path());
        let mut is_valid_path = path.starts_with('/') && !has_dot_segment(path);
        if in_url.is_some() {
            let mut parts = sent.clone().into_parts();
            parts.path_and_query =
                sent.query().map_or(path.into(), |query| format!("{path}?{query}")).parse().ok();
            match Uri::from_parts(parts) {
                Ok(uri) => *request.uri_mut() = uri,
                Err(_) => is_valid_path = false,
            }
        }
        let in_headers =
            request.headers().get_all(TRIAL_HEADER).into_iter().map(|value| value.as_bytes().to_vec());
        let from_url = in_url.map(|name| percent_encoding::percent_decode_str(name).collect());
        let mut names: Vec<Vec<u8>> = in_headers.chain(from_url).filter(|name| !name.is_empty()).collect();
        names.dedup();
        let is_valid_name = |name: &String| name.len() <= MAX_TRIAL_BYTES && !name.contains(char::is_control);
        let trial = names.first().and_then(|name| String::from_utf8(name.clone()).ok()).filter(is_valid_name);
        let error = if !is_valid_path {
            Some(BadRequest::Path)
        } else if names.len() > 1 {
            Some(BadRequest::TwoTrials)
        } else if trial.is_none() && !names.is_empty() {
            Some(BadRequest::TrialName)
        } else {
            None
        };
        let info = Self {
            method: request.method().clone(),
            path: path.to_owned(),
            trial,
            prefix: in_url.map(|name| format!("{TRIAL_PREFIX}{name}")),
            accepts_gzip: encoding::accepts_gzip(request.headers()),
        };
        (info, error)
    }

    pub fn keep_trial_in_redirect(&self, reply: &mut Response<Body>) {
        if let Some(prefix) = &self.prefix
            && let Some(Ok(target)) = reply.headers().get(LOCATION).map(HeaderValue::to_str)
            && target.starts_with('/')
            && !target.starts_with("//")
            && let Ok(location) = HeaderValue::try_from(format!("{prefix}{target}"))
        {
            reply.headers_mut().insert(LOCATION, location);
        }
    }
}
