; Functions. One that is directly in a type becomes a method.
(function_declaration name: (identifier) @name) @definition.function

; Named tests, quotes and all, since an escape splits the text. In `test price {}`, price is a use.
(test_declaration (string) @name (block) @body) @definition.function

; A type is a constant's value. The first pattern wins, so these come before constants.
(variable_declaration "const" . (identifier) @name (struct_declaration)) @definition.struct
(variable_declaration "const" . (identifier) @name (union_declaration)) @definition.union
(variable_declaration "const" . (identifier) @name (enum_declaration)) @definition.enum
(variable_declaration "const" . (identifier) @name (error_set_declaration)) @definition.enum

; The members of enums and error sets. `_` only says that an enum may have more.
(enum_declaration
  (container_field name: (identifier) @name) @definition.variant
  (#not-eq? @name "_"))
(error_set_declaration (identifier) @name @definition.variant)

; The fields of structs and unions, and of a file, which is a struct too.
(container_field name: (identifier) @name type: (_)) @definition.field
(union_declaration (container_field name: (identifier) @name) @definition.field)

; Variables, and constants other than `@import("std")` and `@import("std").io`.
(variable_declaration "var" . (identifier) @name) @definition.variable
((variable_declaration "const" . (identifier) @name) @definition.constant
  (#not-match? @definition.constant "^[^=]*=\\s*@import\\("))

; What is declared in a block, as in `comptime {}` or a test without a name, is local.
(block) @local
