//! Private registries: Docker's config and credential helpers, and `plugin publish`.

use crate::support::*;

/// `me:s3same`, as Docker's config has it, and as the registry's password file does.
const LOGIN: &str = "bWU6czNzYW1l";
const PASSWORD_FILE: &str = "me:$2b$04$abcdefghijklmnopqrstuu0n0gH9IAGnmSJ5tKvVq5ayv2xIXCf56";

fn use_docker_config(world: &World, config: Value) {
    world.write(".docker/config.json", config.to_string());
}

/// A world whose helper `own` runs this script.
fn with_helper(script: &str) -> World {
    let mut world = World::new();
    world.script(
        "bin/docker-credential-own",
        &format!("cat > ~/asked; {script}"),
    );
    world.path.push(world.home.join("bin"));
    world
}

/// A registry whose token server gives `token` to those whom `admits` accepts, and whose blobs lie elsewhere.
fn token_registry(admits: fn(&HttpRequest) -> bool) -> [Http; 3] {
    let tokens = Http::serve(move |request| {
        if admits(request) {
            (200, r#"{"access_token": "token"}"#)
        } else {
            (401, "no")
        }
    });
    let wasm = std::fs::read(source(UNRULY)).unwrap();
    let layer = json!({"mediaType": "application/wasm", "size": wasm.len(), "digest": format!("sha256:{}", sha256(&wasm))});
    let store = Http::serve(move |_| (200, wasm.clone()));
    let (challenge, store_url) = (
        format!(r#"Bearer realm="{}/token",service="r""#, tokens.url()),
        store.url(),
    );
    let registry = Http::serve(move |request| match request.authorization.as_deref() {
        Some("Bearer token") if request.path.contains("/blobs/") => (302, store_url.clone()),
        Some("Bearer token") => (200, json!({"layers": [layer]}).to_string()),
        _ => (401, challenge.clone()),
    });
    [registry, tokens, store]
}

fn pull(world: &World, registry: &Http) -> Run {
    world.run(&[
        "plugin",
        "inspect",
        &format!("oci://{}/p:1", registry.address),
    ])
}

#[test]
fn a_helpers_login_buys_a_token_and_neither_follows_a_redirect() {
    let [registry, _tokens, store] = token_registry(|request| {
        request.authorization == Some(format!("Basic {LOGIN}"))
            || request.body.ends_with("refresh_token=s3same")
    });
    for user in ["me", "<token>"] {
        let world = with_helper(&format!(
            r#"echo '{{"Username": "{user}", "Secret": "s3same"}}'"#
        ));
        pull(&world, &registry)
            .exits(1)
            .complains(&format!("docker login {}", registry.address));
        use_docker_config(&world, json!({"credHelpers": {&registry.address: "own"}}));
        pull(&world, &registry).ok().says("unruly");
        assert_eq!(world.read("asked"), registry.address);
    }
    assert_eq!(
        Vec::from_iter(
            store
                .seen()
                .into_iter()
                .map(|request| request.authorization)
        ),
        [None, None]
    );
}

#[test]
fn no_fault_of_a_login_stops_a_public_pull_and_each_is_named_for_a_private_one() {
    let [public, _tokens, _store] = token_registry(|request| request.authorization.is_none());
    let [private, _tokens, _store] = token_registry(|_| false);
    let stale = json!({"auth": LOGIN});
    let world = with_helper("echo credentials not found in native keychain; exit 1");
    for (config, cause) in [
        (
            json!({"credsStore": "missing"}),
            "docker-credential-missing is not on PATH",
        ),
        (
            json!({"credsStore": "own"}),
            "docker-credential-own said: credentials not found",
        ),
        (
            json!({"auths": {&public.address: stale, &private.address: stale}}),
            "in Docker's config was not accepted",
        ),
        (json!("no config"), "config.json is not valid"),
    ] {
        use_docker_config(&world, config);
        pull(&world, &public).ok();
        pull(&world, &private).exits(1).complains(cause);
    }
}

#[test]
fn a_helper_wins_over_what_is_left_in_the_config_file() {
    let [registry, _tokens, _store] =
        token_registry(|request| request.authorization == Some(format!("Basic {LOGIN}")));
    let world = with_helper(r#"echo '{"Username": "me", "Secret": "s3same"}'"#);
    for left in [
        json!({"auth": "bWU6b2xk"}),
        json!({"auth": ""}),
        json!({"identitytoken": "old"}),
    ] {
        use_docker_config(
            &world,
            json!({"credsStore": "own", "auths": {&registry.address: left}}),
        );
        pull(&world, &registry).ok();
    }
    use_docker_config(
        &world,
        json!({"credsStore": "missing", "auths": {&registry.address: {"auth": LOGIN}}}),
    );
    pull(&world, &registry).ok();
}

#[test]
fn a_refusal_is_blamed_on_its_true_cause_and_each_request_names_us() {
    let world = World::new();
    for (status, remedy) in [
        (429, "limits how often"),
        (503, "the fault is the server's"),
    ] {
        let refusing = Http::serve(move |_| (status, ""));
        let challenge = format!(r#"Bearer realm="{}/token""#, refusing.url());
        let with_refusing_tokens = Http::serve(move |_| (401, challenge.clone()));
        pull(&world, &refusing).exits(1).complains(remedy);
        pull(&world, &with_refusing_tokens)
            .exits(1)
            .complains(remedy);
        world
            .run(&["plugin", "inspect", &refusing.url()])
            .exits(1)
            .complains(remedy);
        for request in refusing.seen() {
            assert_has(&request.user_agent.unwrap_or_default(), "codeindex-sync/");
        }
    }
}

#[test]
fn a_manifest_past_the_limit_is_refused() {
    let registry = Http::serve(|_| (200, vec![b' '; 5 << 20]));
    pull(&World::new(), &registry)
        .exits(1)
        .complains("more than 4194304 bytes");
}

#[test]
fn a_challenge_from_behind_a_redirect_gets_no_login() {
    let tokens = Http::serve(|_| (200, r#"{"token": "token"}"#));
    let challenge = format!(r#"Bearer realm="{}/token""#, tokens.url());
    let store = Http::serve(move |_| (401, challenge.clone()));
    let (world, store_url) = (World::new(), store.url());
    let registry = Http::serve(move |_| (302, store_url.clone()));
    use_docker_config(
        &world,
        json!({"auths": {&registry.address: {"auth": LOGIN}}}),
    );
    assert_snapshot!(pull(&world, &registry), @"
    [stderr]
    ✘ cannot fetch oci://127.0.0.1:$PORT/p:1: http://127.0.0.1:$PORT, to which the registry sent us, answered 401 Unauthorized
      → try again later, or tell whoever runs the registry
    [exit 1]
    ");
    assert_eq!(tokens.seen().len(), 0);
}

#[test]
fn publish_takes_only_a_plugin_and_a_registry() {
    let (world, file) = (World::new(), source(UNRULY));
    let registry = Http::serve(|_| (200, ""));
    let publish = |file: &str, to: &str| world.run(&["plugin", "publish", file, to]).exits(1);
    assert_snapshot!(publish(".gitconfig", &format!("oci://{}/p:1", registry.address)), @"
    [stderr]
    ✘ this is not a WebAssembly component
      → give the .wasm file that the plugin's build made
    [exit 1]
    ");
    assert_snapshot!(publish(file.to_str().unwrap(), &format!("{}/p", registry.url())), @"
    [stderr]
    ✘ cannot publish to http://127.0.0.1:$PORT/p: a plugin is published to a registry, not to a file or a URL
      → write oci://registry/name:tag
    [exit 1]
    ");
    assert_eq!(registry.seen().len(), 0);
}

#[test]
#[ignore = "needs docker-registry and curl"]
fn one_home_publishes_and_another_gets_it_from_the_config_alone() {
    let (author, teammate) = (
        World::new(),
        with_helper(r#"echo '{"Username": "me", "Secret": "s3same"}'"#),
    );
    let registry = Service::start(|port| {
        let auth = json!({"htpasswd": {"realm": "team", "path": author.write("passwords", PASSWORD_FILE)}});
        let config = json!({"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": format!("127.0.0.1:{port}")}, "auth": auth});
        let mut command = author.command("docker-registry", &author.home);
        command
            .arg("serve")
            .arg(author.write("registry.yml", config.to_string()));
        command
    });
    let (file, tag) = (
        source(UNRULY),
        format!("oci://{}/acme/unruly:1", registry.address),
    );
    let publish = |file: &str| author.run(&["plugin", "publish", file, &tag]);
    publish(file.to_str().unwrap())
        .exits(1)
        .complains("401")
        .complains("docker login");
    use_docker_config(
        &author,
        json!({"auths": {&registry.address: {"auth": LOGIN}}}),
    );
    let printed = publish(file.to_str().unwrap()).ok().stdout;
    let words = Vec::from_iter(
        printed
            .lines()
            .last()
            .unwrap()
            .split(' ')
            .skip(1)
            .chain(["--yes"]),
    );
    let digest = sha256(&std::fs::read(&file).unwrap());
    author.run(&words).ok().says(&digest);
    assert_eq!(
        author.config()["plugins"]["unruly"],
        json!({"source": tag, "sha256": digest})
    );

    let get = |path: &str| {
        let (accept, api) = (
            "accept: application/vnd.oci.image.manifest.v1+json",
            format!("{}/v2/acme/unruly", registry.address),
        );
        author
            .at("")
            .shell(&format!(
                "curl -sf -u me:s3same -H '{accept}' http://{api}/{path}"
            ))
            .ok()
            .json()
    };
    let manifest = get("manifests/1");
    let config = get(&format!(
        "blobs/{}",
        manifest["config"]["digest"].as_str().unwrap()
    ));
    assert_eq!(
        manifest["config"]["mediaType"],
        "application/vnd.wasm.config.v0+json"
    );
    assert_eq!(
        (&config["os"], &config["layerDigests"]),
        (&json!("wasip2"), &json!([format!("sha256:{digest}")]))
    );

    publish(&author.unruly_variant(" changes=", " build-2=")).ok();
    teammate.write(teammate.config_file(), author.read(author.config_file()));
    teammate
        .run(&["plugin", "install", "--yes"])
        .exits(1)
        .complains("docker login");
    use_docker_config(&teammate, json!({"credsStore": "own"}));
    teammate
        .run(&["plugin", "install", "--yes"])
        .ok()
        .says(&digest);
    let repo = teammate.repo("r");
    repo.run(&["status", "--check"]).exits(1);
    repo.sync().ok().says("changes=");
    repo.run(&["status", "--check"]).ok();
    assert_eq!(teammate.config(), author.config());

    teammate
        .run(&["plugin", "update", "unruly"])
        .ok()
        .says("Updated");
    assert_ne!(teammate.config()["plugins"]["unruly"]["sha256"], digest);
}
