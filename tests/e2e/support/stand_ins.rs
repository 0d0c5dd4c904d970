//! Just enough of Qdrant and Ollama, in memory. Neither real server has a package to test with.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Http, Value, json, merged};

/// Payloads by collection and point id.
type Collections = BTreeMap<String, BTreeMap<String, Value>>;

pub struct Qdrant {
    pub http: Http,
    collections: Arc<Mutex<Collections>>,
}

impl Qdrant {
    pub fn start() -> Self {
        let collections = Arc::<Mutex<Collections>>::default();
        let shared = collections.clone();
        let http = Http::serve(move |request| {
            let route: Vec<_> = request
                .path
                .split('?')
                .next()
                .unwrap()
                .split('/')
                .skip(1)
                .collect();
            match answer(
                &mut shared.lock().unwrap(),
                &request.method,
                &route,
                &request.body.parse().unwrap_or_default(),
            ) {
                Some(result) => (
                    200,
                    json!({"result": result, "status": "ok", "version": "1.17.0"}).to_string(),
                ),
                None => (
                    404,
                    json!({"status": {"error": "Not found: it doesn't exist!"}}).to_string(),
                ),
            }
        });
        Self { http, collections }
    }

    pub fn collections(&self) -> MutexGuard<'_, Collections> {
        self.collections.lock().unwrap()
    }
}

fn id_of(id: &Value) -> String {
    id.as_str().map_or(id.to_string(), Into::into)
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn passes(filter: &Value, payload: &Value) -> bool {
    each(&filter["must"])
        .all(|test| payload[test["key"].as_str().unwrap()] == test["match"]["value"])
}

fn answer(
    collections: &mut Collections,
    method: &str,
    route: &[&str],
    body: &Value,
) -> Option<Value> {
    let (name, rest) = match route {
        ["collections"] => {
            return Some(
                json!({"collections": Vec::from_iter(collections.keys().map(|name| json!({"name": name})))}),
            );
        }
        ["collections", name] if method == "DELETE" => {
            return Some(collections.remove(*name).is_some().into());
        }
        ["collections", name] if method == "PUT" => {
            return Some(
                collections
                    .insert((*name).into(), BTreeMap::new())
                    .is_none()
                    .into(),
            );
        }
        ["collections", name, rest @ ..] => (*name, rest),
        _ => return Some(true.into()),
    };
    let points = collections.get_mut(name)?;
    let point = |(id, payload): (&String, &Value)| json!({"id": id, "payload": payload, "score": 0.9, "version": 1});
    match (method, rest) {
        ("GET", []) => return Some(json!({"status": "green", "points_count": points.len()})),
        ("POST", ["points"]) => {
            return Some(
                each(&body["ids"])
                    .filter_map(|id| points.get_key_value(&id_of(id)))
                    .map(point)
                    .collect(),
            );
        }
        ("POST", ["points", "scroll" | "query"]) => {
            let from = body["offset"].as_str().unwrap_or_default().to_owned();
            let mut found = points
                .range(from..)
                .filter(|(_, payload)| passes(&body["filter"], payload));
            let page: Vec<_> = found
                .by_ref()
                .take(body["limit"].as_u64().unwrap_or(10) as usize)
                .map(point)
                .collect();
            return Some(
                json!({"points": page, "next_page_offset": found.next().map(|(id, _)| id)}),
            );
        }
        ("PUT", ["points"]) => points.extend(
            each(&body["points"]).map(|point| (id_of(&point["id"]), point["payload"].clone())),
        ),
        ("POST", ["points", "payload"]) => {
            let payload = points.get_mut(&id_of(&body["points"][0]))?;
            *payload = merged(payload.take(), body["payload"].clone());
        }
        ("POST", ["points", "delete"]) if body["filter"].is_object() => {
            points.retain(|_, payload| !passes(&body["filter"], payload))
        }
        ("POST", ["points", "delete"]) => {
            points.retain(|id, _| each(&body["points"]).all(|gone| id_of(gone) != *id))
        }
        ("PUT", ["index"]) => {}
        _ => panic!("the stand-in has no {method} {route:?}"),
    }
    Some(json!({"status": "completed", "operation_id": 1}))
}

/// It gives every text the same embedding.
pub fn ollama() -> Http {
    Http::serve(|request| {
        let texts = request.body.parse::<Value>().unwrap_or_default()["input"]
            .as_array()
            .map_or(1, Vec::len);
        let models =
            json!([{"name": "nomic-embed-text:latest", "model": "nomic-embed-text:latest"}]);
        (
            200,
            json!({"models": models, "embeddings": vec![vec![0.1; 768]; texts]}).to_string(),
        )
    })
}
