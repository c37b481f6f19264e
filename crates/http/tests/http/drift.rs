//! Drift against a small site whose routes and manifests a test changes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use counterfoil_http::Error;
use counterfoil_http::drift::{DriftBaseline, DriftOptions, DriftReport, check};
use counterfoil_http::log::LogEntry;
use serde_json::json;

use crate::support::*;

const NONE: [&str; 0] = [];

/// What a site does with a request that it has no handler for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Router {
    /// 405 where the path has other methods, as Flask and FastAPI do.
    Strict,
    /// 404, but OPTIONS lists a path's methods, as Express does.
    Options,
    /// 404, whatever the method.
    Silent,
    /// The home page.
    SinglePage,
}

#[derive(Default)]
struct State {
    /// Whole replies, by `METHOD /path`.
    routes: BTreeMap<String, Vec<u8>>,
    asked: Vec<String>,
}

struct Site {
    url: String,
    state: Arc<Mutex<State>>,
}

impl Site {
    fn new(router: Router, routes: &[&str]) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let url = upstream(move |request| {
            let (mut state, method, path) = (shared.lock().unwrap(), request.word(0), request.word(1));
            state.asked.push(method.into());
            let methods = state.routes.keys().filter_map(|route| route.strip_suffix(path)?.strip_suffix(' '));
            let allow = methods.map(|method| format!("Allow: {method}\r\n")).collect::<String>();
            match (state.routes.get(&format!("{method} {path}")), router) {
                (Some(reply), _) => reply.clone(),
                (_, Router::Strict) if !allow.is_empty() => reply(405, &allow, ""),
                (_, Router::Options) if !allow.is_empty() && method == "OPTIONS" => reply(200, &allow, ""),
                (_, Router::SinglePage) => reply(200, "Content-Type: text/html\r\n", "<p>Home"),
                _ => reply(404, "", format!("no {path}")),
            }
        });
        let site = Self { url, state };
        routes.iter().for_each(|route| site.serve(route, "{}"));
        site.list(routes);
        site
    }

    fn answer(&self, route: &str, reply: Vec<u8>) {
        self.state.lock().unwrap().routes.insert(route.into(), reply);
    }

    fn serve(&self, route: &str, body: &str) {
        self.answer(route, reply(200, JSON, body));
    }

    fn remove(&self, route: &str) {
        self.state.lock().unwrap().routes.remove(route);
    }

    fn list(&self, routes: &[&str]) {
        let mut document = json!({"openapi": "3.1.0", "paths": {}});
        for (method, path) in routes.iter().map(|route| route.split_once(' ').unwrap()) {
            document["paths"][path][method.to_lowercase()] = json!({});
        }
        self.serve("GET /openapi.json", &document.to_string());
    }

    fn try_check(&self, baseline: &DriftBaseline, log: &[LogEntry]) -> Result<DriftReport, Error> {
        let options = DriftOptions { url: self.url.clone(), ca_file: None, timeout: Duration::from_secs(30) };
        let report = check(&options, baseline, log);
        assert!(self.state.lock().unwrap().asked.iter().all(|method| method == "GET" || method == "OPTIONS"));
        report
    }

    fn accept(&self) -> DriftBaseline {
        self.try_check(&DriftBaseline::default(), &[]).unwrap().accept()
    }

    fn seen(&self, baseline: &DriftBaseline, log: &[LogEntry]) -> Vec<String> {
        let report = self.try_check(baseline, log).unwrap();
        let findings = report.findings.iter().map(|one| format!("{} {}", one.code, one.subject));
        findings.chain(report.unchecked.iter().map(|one| format!("unchecked {}", one.route))).collect()
    }
}

fn logged(method: &str, path: &str, status: u16, json: bool) -> LogEntry {
    let entry = json!({"time": "2026-01-02T12:00:00Z", "method": method, "path": path, "status": status, "json": json});
    serde_json::from_value(entry).unwrap()
}

#[test]
fn a_route_that_left_the_manifest_is_undeclared_until_it_stops_answering() {
    for router in [Router::Strict, Router::Options] {
        let site = Site::new(router, &["GET /a", "POST /b", "GET /c"]);
        let baseline = site.accept();
        assert_eq!(site.seen(&baseline, &[]), NONE);
        site.list(&["GET /c"]);
        assert_eq!(site.seen(&baseline, &[]), ["undeclared GET /a", "undeclared POST /b"], "{router:?}");
        assert_eq!(site.seen(&site.accept(), &[]), NONE);
        site.remove("GET /a");
        site.remove("POST /b");
        assert_eq!(site.seen(&baseline, &[]), NONE);
    }
}

#[test]
fn a_listed_route_that_does_not_answer_is_dead_but_one_behind_a_login_is_not() {
    for router in [Router::Strict, Router::Options] {
        let site = Site::new(router, &["GET /a", "POST /b", "GET /broken", "GET /private"]);
        site.remove("GET /a");
        site.remove("POST /b");
        site.answer("GET /broken", reply(502, "", ""));
        site.answer("GET /private", reply(401, "", ""));
        assert_eq!(
            site.seen(&site.accept(), &[]),
            ["dead GET /a", "dead GET /broken", "dead POST /b"],
            "{router:?}"
        );
    }
}

#[test]
fn what_safe_requests_cannot_show_is_unchecked_unless_the_log_shows_it() {
    let site = Site::new(Router::Silent, &["POST /b", "GET /users/{id}"]);
    site.serve("GET /users/42", "{}");
    let baseline = site.accept();
    assert_eq!(site.seen(&baseline, &[]), ["unchecked POST /b", "unchecked GET /users/{id}"]);
    site.list(&[]);
    let log = [
        logged("POST", "/b", 200, true),
        logged("GET", "/users/42", 200, true),
        logged("POST", "/b", 404, true),
    ];
    assert_eq!(site.seen(&baseline, &log[..2]), ["undeclared GET /users/{id}", "undeclared POST /b"]);
    assert_eq!(site.seen(&baseline, &log), ["undeclared GET /users/{id}", "unchecked POST /b"]);
}

#[test]
fn a_template_is_dead_when_the_route_goes_but_not_when_one_item_does() {
    let site = Site::new(Router::Silent, &["GET /users/1"]);
    site.list(&["GET /users/{id}"]);
    let baseline = site.accept();
    site.list(&["GET /users/{name}"]);
    assert_eq!(site.seen(&baseline, &[]), NONE);
    site.list(&["GET /users/{id}"]);
    site.answer("GET /users/1", reply(404, JSON, r#""no such user""#));
    assert_eq!(site.seen(&baseline, &[]), ["unchecked GET /users/{id}"]);
    site.remove("GET /users/1");
    assert_eq!(site.seen(&baseline, &[]), ["dead GET /users/{id}"]);
}

#[test]
fn a_catch_all_page_is_neither_a_manifest_nor_a_live_route() {
    let site = Site::new(Router::SinglePage, &["GET /a", "GET /b"]);
    let baseline = site.accept();
    assert_eq!(site.seen(&baseline, &[]), NONE);
    site.list(&["GET /b"]);
    site.remove("GET /a");
    site.remove("GET /b");
    assert_eq!(site.seen(&baseline, &[]), ["dead GET /b"]);
}

#[test]
fn the_log_shows_calls_that_no_manifest_lists() {
    let site = Site::new(Router::Strict, &["GET /a", "GET /items/7", "GET /items/8", "GET /logo.png"]);
    site.list(&["GET /a"]);
    let paths = ["/a", "/items/7", "/items/8", "/openapi.json", "/gone", "/logo.png"];
    let log = paths.map(|path| logged("GET", path, 200, path != "/logo.png"));
    assert_eq!(site.seen(&site.accept(), &log), ["undeclared GET /items/{id}"]);
    let accepted = site.try_check(&DriftBaseline::default(), &log).unwrap().accept();
    assert_eq!(site.seen(&accepted, &log), NONE);
}

#[test]
fn each_manifest_is_compared_with_its_own_baseline() {
    let site = Site::new(Router::Strict, &["POST /b"]);
    site.serve("GET /llms.txt", "# Site\n- [Format](/b)\n- [API](/spec/openapi.yaml)");
    site.serve("GET /spec/openapi.yaml", "openapi: 3.0.0\npaths: {}");
    let baseline = site.accept();
    assert_eq!(
        Vec::from_iter(baseline.manifests.keys()),
        ["/llms.txt", "/openapi.json", "/spec/openapi.yaml"]
    );
    site.serve("GET /llms.txt", "# Site\n- [API](/spec/openapi.yaml)");
    assert_eq!(site.seen(&baseline, &[]), ["undeclared /b"]);
}

#[test]
fn a_manifest_that_is_gone_or_broken_is_missing_but_an_outage_is_an_error() {
    let site = Site::new(Router::Strict, &[]);
    let baseline = site.accept();
    site.serve("GET /openapi.json", "{\"openapi\":");
    assert_eq!(site.seen(&baseline, &[]), ["manifest-missing /openapi.json"]);
    site.remove("GET /openapi.json");
    assert_eq!(site.seen(&baseline, &[]), ["manifest-missing /openapi.json"]);
    assert_eq!(site.seen(&DriftBaseline::default(), &[]), ["manifest-missing /"]);
    site.answer("GET /openapi.json", reply(503, "", ""));
    assert!(matches!(site.try_check(&baseline, &[]), Err(Error::Unreachable(..))));
}

#[test]
fn no_link_server_or_redirect_leads_to_another_origin() {
    let (site, other) = (Site::new(Router::Strict, &["GET /a"]), Site::new(Router::Strict, &[]));
    let (away, bare) = (&other.url, other.url.trim_start_matches("http:"));
    let redirect = |to: &str| reply(302, &format!("Location: {to}\r\n"), "");
    site.answer("GET /a", redirect(away));
    site.answer("GET /swagger.json", redirect(&format!("{away}/openapi.json")));
    site.answer("GET /llms.txt", redirect(&format!("{}/moved.txt", site.url)));
    site.serve("GET /moved.txt", &format!("# Site\n- [x]({away}/openapi.json)\n- [y]({bare}/y)"));
    site.serve(
        "GET /openapi.json",
        &json!({"servers": [{"url": away}], "paths": {"/a": {"get": {}}}}).to_string(),
    );
    let report = site.try_check(&DriftBaseline::default(), &[]).unwrap();
    assert_eq!((report.findings.len(), report.manifests.len(), report.elsewhere), (0, 2, 2));
    assert_eq!(other.state.lock().unwrap().asked, NONE);
}
