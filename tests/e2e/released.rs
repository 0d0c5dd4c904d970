//! What was built against a release keeps working. The components in `tests/guests/frozen` are
//! never rebuilt; between them they have every export of the WIT that they are named after.

use crate::support::*;

fn test_frozen(name: &str, digest: &str, args: &[&str]) -> Run {
    let (world, file) = (World::new(), source("tests/guests/frozen").join(name));
    world.run(&["plugin", "inspect", file.to_str().unwrap()]).ok().says(digest);
    world.run(&[&["plugin", "test", file.to_str().unwrap()], args].concat()).ok()
}

#[test]
fn components_built_against_wit_1_0_0_still_run() {
    test_frozen("local-1.0.0.wasm", "0ee6b8901c048647", &[]).says("✔ status").says("✔ search").says("✔ verification");

    let world = World::new();
    let fake = Fake::new(&world, "fake", json!({}));
    let (tools, program) = (r#"tools={"update":"update","remove":"remove"}"#, Fake::program());
    let args = ["--setting", tools, "--", program.to_str().unwrap(), fake.dir.to_str().unwrap()];
    test_frozen("mcp-1.0.0.wasm", "5f6f0b983538b92b", &args).says("✔ health").says("✔ removal");
}
