//! The notary as a layer on an axum service.

use axum::extract::Request;
use axum::routing::post;
use axum::{Json, Router, ServiceExt};
use counterfoil_http::{Notary, Options};
use tower_layer::Layer;

use crate::support::*;

#[test]
fn a_layered_service_signs_and_verifies_by_itself() {
    let router = Router::new().route("/length", post(async |text: String| Json(text.len())));
    let app = Notary::new(keys(), Options::default()).unwrap().layer(router);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(axum::serve(listener, ServiceExt::<Request>::into_make_service(app)).into_future());

    let reply = call(address, "POST /foil-trial/t1/length", "", "four");
    assert_eq!(reply.json()["data"], 4);
    let answer = call(address, &format!("POST {VERIFY}"), "", reply.text()).json();
    assert!(answer["valid"] == true && answer["bound_trial"] == "t1", "{answer}");
    assert!(!call(address, "POST /missing", "", "").has_proof());
}
