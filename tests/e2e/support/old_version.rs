//! What codeindex-sync 0.5 leaves in a HOME, written from its documented behaviour.

use super::World;

const DISPATCHER: &str = r#"# codeindex-sync dispatcher
name=$(basename "$0")
own=$(git rev-parse --git-dir)/hooks/$name
if [ -x "$own" ]; then "$own" "$@" || exit; fi
if [ "$name" != post-index-change ] && command -v codeindex-sync >/dev/null; then
    codeindex-sync hook "$name" "$@" >/dev/null 2>&1
    (nohup codeindex-sync drain </dev/null >/dev/null 2>&1 &)
fi"#;

impl World {
    pub fn write_0_5_dispatchers(&self, dir: &std::path::Path) {
        for name in [
            "post-commit",
            "post-checkout",
            "post-merge",
            "post-rewrite",
            "post-applypatch",
            "post-index-change",
        ] {
            self.script(dir.join(name), DISPATCHER);
        }
    }

    pub fn install_0_5(&self) {
        let dir = self.home.join(".config/git/hooks");
        self.write_0_5_dispatchers(&dir);
        self.at("").git(&[
            "config",
            "--global",
            "core.hooksPath",
            dir.to_str().unwrap(),
        ]);
    }
}
