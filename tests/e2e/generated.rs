//! Files that are generated and committed must match their sources.

use std::process::Command;

use crate::support::*;

#[test]
fn the_prebuilt_components_were_built_from_these_sources() {
    let now = Run::of(Command::new("sh").arg(source("plugins/build")).arg("--fingerprint")).ok().stdout;
    let built_from = std::fs::read_to_string(source("plugins/prebuilt/fingerprint")).unwrap();
    assert_has(&now, "wit/provider.wit");
    assert_eq!(now, built_from, "rebuild them with plugins/build");
}
