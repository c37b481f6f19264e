//! An axum service that signs its own replies.
//!
//! ```text
//! FOIL_NOTARY_SECRET=$(openssl rand -hex 32) cargo run -p counterfoil-http --example layer
//! curl -s -H 'Foil-Trial: t1' -d 'two words' http://127.0.0.1:8080/api/count
//! ```

use axum::extract::Request;
use axum::routing::post;
use axum::{Json, Router, ServiceExt};
use counterfoil_http::{Keyring, Notary, Options};
use serde_json::{Value, json};
use tower_layer::Layer;

async fn count(text: String) -> Json<Value> {
    Json(json!({"words": text.split_whitespace().count()}))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let secret = std::env::var("FOIL_NOTARY_SECRET").map_err(|_| "set FOIL_NOTARY_SECRET")?;
    let options = Options { sign: vec!["POST /api/*".parse()?], ..Options::default() };
    let notary = Notary::new(Keyring::parse(&secret)?, options)?;

    // Around the router rather than inside it, so that per-trial URLs are rewritten before routing.
    let app = notary.layer(Router::new().route("/api/count", post(count)));

    let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
    Ok(axum::serve(listener, ServiceExt::<Request>::into_make_service(app)).await?)
}
