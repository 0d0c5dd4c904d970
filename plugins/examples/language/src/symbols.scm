; Write a pattern for each kind of definition, such as:
;
;   (function_declaration name: (identifier) @name) @definition.function
;
; `cargo run --example tree FILE` shows the grammar's names for the nodes of a file.
; docs/plugins.md in codeindex-sync's manual lists the captures and the kinds.
