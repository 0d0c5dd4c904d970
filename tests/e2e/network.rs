//! Registries, proxies and certificates, for `plugin add` and for a plugin's own requests.

use std::collections::BTreeMap;

use crate::support::*;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

fn descriptor(kind: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": kind, "size": bytes.len(), "digest": format!("sha256:{}", sha256(bytes))})
}

/// What a registry holds for the repository `p`, by the last part of its path.
fn artifacts() -> BTreeMap<String, Vec<u8>> {
    let wasm = std::fs::read(source(UNRULY)).unwrap();
    let layer = descriptor("application/wasm", &wasm);
    let manifest = |layers: Value| {
        let config = descriptor("application/vnd.wasm.config.v0+json", b"{}");
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers})
            .to_string()
            .into_bytes()
    };
    let (one, two) = (
        manifest(json!([layer])),
        manifest(json!([layer, descriptor("application/wasm", b"{}")])),
    );
    let entry = |manifest, architecture| {
        merged(
            descriptor(MANIFEST, manifest),
            json!({"platform": {"architecture": architecture, "os": "wasip2"}}),
        )
    };
    let entries = [entry(&two, "amd64"), entry(&one, "wasm")];
    let index = json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": entries});
    let by_digest =
        [&wasm, &one, &two].map(|bytes| (format!("sha256:{}", sha256(bytes)), bytes.clone()));
    let by_tag = [
        ("one".into(), one),
        ("two".into(), two),
        ("index".into(), index.to_string().into()),
    ];
    by_digest.into_iter().chain(by_tag).collect()
}

/// `divert` may answer a request in the registry's place.
fn registry(divert: impl Fn(&str, Option<&str>) -> Option<(u16, String)> + Send + 'static) -> Http {
    let artifacts = artifacts();
    Http::serve(
        move |request| match divert(&request.path, request.authorization.as_deref()) {
            Some((status, body)) => (status, body.into_bytes()),
            None => artifacts
                .get(request.path.rsplit('/').next().unwrap())
                .map_or((404, Vec::new()), |bytes| (200, bytes.clone())),
        },
    )
}

fn inspect(world: &World, address: &str, tag: &str) -> std::process::Command {
    let mut command = world.command(PROGRAM, &world.home);
    command.args(["plugin", "inspect", &format!("oci://{address}/p{tag}")]);
    command
}

#[test]
fn an_index_gives_its_wasm_entry_and_two_layers_are_refused() {
    let (world, registry) = (World::new(), registry(|_, _| None));
    Run::of(&mut inspect(&world, &registry.address, ":index"))
        .ok()
        .says("unruly 0.1.0");
    assert_snapshot!(Run::of(&mut inspect(&world, &registry.address, ":two")), @"
    [stderr]
    ✘ cannot fetch oci://127.0.0.1:$PORT/p:two: it has 2 layers
      → publish the component as a Wasm OCI artifact, with one application/wasm layer
    [exit 1]
    ");
    assert_snapshot!(Run::of(&mut inspect(&world, &registry.address, ":absent")), @"
    [stderr]
    ✘ cannot fetch oci://127.0.0.1:$PORT/p:absent: the registry answered 404 Not Found
      → check the name and the tag
    [exit 1]
    ");
}

#[test]
fn what_does_not_match_its_digest_is_refused() {
    let world = World::new();
    let forger = registry(|path, _| path.contains("sha256:").then(|| (200, "{}".into())));
    for tag in [":one", ":index", &format!("@sha256:{}", "0".repeat(64))] {
        Run::of(&mut inspect(&world, &forger.address, tag))
            .exits(1)
            .complains("in place of sha256:");
    }
}

#[test]
fn a_repositorys_own_challenge_is_answered_and_its_token_follows_no_redirect() {
    let world = World::new();
    let (tokens, blobs) = (
        Http::serve(|_| (200, r#"{"token": "t"}"#)),
        registry(|_, _| None),
    );
    let (challenge, blobs_url) = (
        format!(r#"Bearer realm="{}/token",service="r""#, tokens.url()),
        blobs.url(),
    );
    let guarded = registry(move |path, authorization| match authorization {
        _ if path == "/v2/" => Some((200, "{}".into())),
        Some("Bearer t") => path
            .contains("/blobs/")
            .then(|| (302, format!("{blobs_url}{path}"))),
        _ => Some((401, challenge.clone())),
    });
    Run::of(&mut inspect(&world, &guarded.address, ":one")).ok();
    assert_eq!(
        tokens.seen()[0].path,
        "/token?service=r&scope=repository%3Ap%3Apull"
    );
    assert_eq!(blobs.seen()[0].authorization, None);
}

#[test]
fn a_pull_goes_to_loopback_directly_and_follows_no_redirect_to_plain_http() {
    let (world, proxy) = (World::new(), registry(|_, _| None));
    let direct = registry(|path, _| {
        path.ends_with("/moved")
            .then(|| (302, "http://registry.invalid/v2/p/manifests/one".into()))
    });
    Run::of(inspect(&world, &direct.address, ":one").env("http_proxy", proxy.url())).ok();
    let output = Run::of(inspect(&world, &direct.address, ":moved").env("http_proxy", proxy.url()));
    assert_snapshot!(output, @"
    [stderr]
    ✘ cannot fetch oci://127.0.0.1:$PORT/p:moved: http is not safe for code: anyone on the way could change it
      → use https; http works on loopback only
    [exit 1]
    ");
    assert_eq!(proxy.seen().len(), 0);
}

#[test]
fn a_plugins_requests_take_the_users_proxy_except_to_loopback() {
    let (world, near) = (World::new(), Http::serve(|_| (200, "")));
    let proxy = Http::serve(|request| {
        (
            if request.method == "CONNECT" {
                403
            } else {
                200
            },
            "",
        )
    });
    let repo = world.repo("r");
    world.add_unruly(json!({}));
    for url in [
        "http://service.invalid/a",
        "https://service.invalid/b",
        &format!("{}/c", near.url()),
    ] {
        world.use_unruly(json!({"do": "get", "url": url, "path": url}));
        let proxies = [("http_proxy", proxy.url()), ("https_proxy", proxy.url())];
        // Our stand-in opens no tunnel, so https gets no further than asking for one.
        Run::of(
            repo.command(PROGRAM)
                .args(["sync", "--provider", "unruly"])
                .envs(proxies),
        )
        .exits(url.starts_with("https").into());
    }
    let asked = Vec::from_iter(
        proxy
            .seen()
            .into_iter()
            .map(|request| format!("{} {}", request.method, request.path)),
    );
    assert_eq!(
        asked,
        [
            "GET http://service.invalid/a",
            "CONNECT service.invalid:443"
        ]
    );
    assert_eq!(near.seen().len(), 1);
}

/// Serves the files in HOME over https, under an authority whose certificate is `ca.pem`.
fn private_https(world: &World) -> Service {
    let new_key = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let script = format!(
        "{new_key} -x509 -keyout ca.key -out ca.pem -subj /CN=ca; {new_key} -keyout key.pem -out request -subj /CN=server
        echo subjectAltName=IP:127.0.0.1 > names
        openssl x509 -req -in request -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names -out cert.pem"
    );
    world.at("").shell(&script).ok();
    Service::start(|port| {
        let mut command = world.command("openssl", &world.home);
        command.args([
            "s_server",
            "-WWW",
            "-cert",
            "cert.pem",
            "-key",
            "key.pem",
            "-accept",
            &format!("127.0.0.1:{port}"),
        ]);
        command
    })
}

#[test]
#[ignore = "needs openssl"]
fn a_plugin_trusts_the_authorities_that_the_user_does() {
    let world = World::new();
    let (server, repo) = (private_https(&world), world.repo("r"));
    let url = format!("https://{}/names", server.address);
    world.add_unruly(json!({"do": "get", "url": url, "path": url}));
    repo.sync().exits(1).says("invalid peer certificate");
    Run::of(
        repo.command(PROGRAM)
            .arg("sync")
            .env("SSL_CERT_FILE", world.home.join("ca.pem")),
    )
    .ok();
}

#[test]
#[ignore = "needs openssl and docker-registry"]
fn a_registry_on_loopback_may_have_tls() {
    let world = World::new();
    drop(private_https(&world));
    let registry = Service::start(|port| {
        let http = json!({"addr": format!("127.0.0.1:{port}"), "tls": {"certificate": "cert.pem", "key": "key.pem"}});
        let config = json!({"version": "0.1", "storage": {"inmemory": {}}, "http": http});
        let mut command = world.command("docker-registry", &world.home);
        command
            .arg("serve")
            .arg(world.write("registry.yml", config.to_string()));
        command
    });
    let mut pull = inspect(&world, &registry.address, ":absent");
    Run::of(&mut pull)
        .exits(1)
        .complains("invalid peer certificate");
    Run::of(pull.env("SSL_CERT_FILE", world.home.join("ca.pem")))
        .exits(1)
        .complains("manifest unknown");
}
