//! The language server in real editors, each set up with the lines that the manual gives.

use crate::support::*;

/// A repository whose names stand after text beyond ASCII, with our program on `PATH`.
fn shop(world: &mut World) -> Repo<'_> {
    world.link_program("bin/codeindex-sync");
    world.path.insert(0, world.home.join("bin"));
    let repo = world.empty_repo("shop");
    repo.write("main.js", "import { größe } from './cart.js';\n");
    repo.commit("cart.js", "/* 😀 */ export function größe() {}\n");
    repo
}

/// The line that each editor adds to `main.js`, and does not save.
const UNSAVED_LINE: &str = "'😀é'; größe();";

/// The definition, and then the references, as `FILE:LINE:` and the rest of that line.
const EXPECTED: &str = "\
cart.js:1:größe() {}
--
cart.js:1:größe() {}
main.js:1:größe } from './cart.js';
main.js:2:größe();
";

#[test]
#[ignore = "needs Neovim 0.11 or later"]
fn neovim_finds_a_definition_and_references_from_an_unsaved_buffer() {
    let mut world = World::with(&["neovim"]);
    world.write(
        "init.lua",
        code_block("docs/agents.md", "## Editors", "lua"),
    );
    let steps = r#"
        vim.cmd.edit('main.js')
        assert(vim.wait(100000, function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end))
        vim.api.nvim_buf_set_lines(0, -1, -1, true, { vim.env.LINE })
        vim.fn.search('größe()')
        local function show(request)
          local items
          request({ on_list = function(list) items = list.items end })
          assert(vim.wait(100000, function() return items ~= nil end))
          for _, item in ipairs(items) do
            io.write(vim.fs.basename(item.filename), ':', item.lnum, ':', item.text:sub(item.col), '\n')
          end
        end
        show(vim.lsp.buf.definition)
        io.write('--\n')
        show(function(options) vim.lsp.buf.references(nil, options) end)
        vim.lsp.get_clients()[1]:stop()
        assert(vim.wait(100000, function() return #vim.lsp.get_clients() == 0 end))
    "#;
    let script = world.write("steps.lua", steps);
    let init_file = world.home.join("init.lua");

    let mut neovim = shop(&mut world).command("nvim");
    neovim.env("LINE", UNSAVED_LINE).arg("-u").arg(init_file);
    assert_eq!(Run::of(neovim.arg("-l").arg(script)).ok().stdout, EXPECTED);
}

#[test]
#[ignore = "needs Emacs and Eglot"]
fn emacs_finds_a_definition_and_references_from_an_unsaved_buffer() {
    let mut world = World::new();
    let init_file = world.write(
        "init.el",
        code_block("docs/agents.md", "## Editors", "elisp"),
    );
    let steps = r#"
        (find-file "main.js")
        (let ((eglot-sync-connect t)) (apply #'eglot--connect (eglot--guess-contact)))
        (goto-char (point-max))
        (insert (getenv "LINE") "\n")
        (search-backward "größe")
        ;; Eglot does this from an idle timer, and a batch run is never idle.
        (eglot--signal-textDocument/didChange)
        (defun show (items)
          (dolist (item items)
            (let ((place (xref-location-marker (xref-item-location item))))
              (with-current-buffer (marker-buffer place)
                (save-excursion
                  (goto-char place)
                  (princ (format "%s:%d:%s\n" (buffer-name) (line-number-at-pos)
                                 (buffer-substring (point) (line-end-position)))))))))
        (let ((name (xref-backend-identifier-at-point 'eglot)))
          (show (xref-backend-definitions 'eglot name))
          (princ "--\n")
          (show (xref-backend-references 'eglot name)))
        (eglot-shutdown (eglot-current-server))
    "#;
    let script = world.write("steps.el", steps);

    let repo = shop(&mut world);
    // Eglot waits only ten seconds for a response.
    repo.run(&["def", "größe"]).ok();
    let mut emacs = repo.command("emacs");
    emacs.env("LINE", UNSAVED_LINE).env("LANG", "C.UTF-8");
    emacs.args([
        "--batch",
        "--eval",
        "(progn (package-initialize) (require 'eglot))",
    ]);
    emacs.arg("--load").arg(init_file).arg("--load").arg(script);
    assert_eq!(Run::of(&mut emacs).ok().stdout, EXPECTED);
}
