//! How `ranked` reads text and paths.

use std::collections::BTreeSet;

use crate::purpose::{Purpose, folders_and_name};
use crate::terms::{Analyzer, Form, Term, whole};
use crate::{definitions, passages, postings};

fn stems(text: &str) -> BTreeSet<Term> {
    let mut stems = BTreeSet::new();
    Analyzer::new(2).for_each_term(text.as_bytes(), |term, form| stems.extend((form == Form::Stem).then_some(term)));
    stems
}

#[test]
fn a_name_has_the_same_terms_in_every_style() {
    for name in
        ["parseHttpHeader", "ParseHTTPHeaders", "parse_http_header", "PARSE_HTTP_HEADER", "__parse_HTTP_headers"]
    {
        assert_eq!(stems(name), stems("parsing HTTP-headers"), "{name}");
        assert_eq!(whole(name.as_bytes()), whole(b"parsehttpheader"), "{name}");
    }
    for (code, words) in
        [("validURLs", "valid urls"), ("utf8", "UTF-8"), ("Parser", "parse"), ("config", "configuration")]
    {
        assert!(stems(code).is_subset(&stems(words)), "{code}");
    }
    assert_ne!(stems("user"), stems("use"));
}

#[test]
fn text_in_any_script_is_found_by_a_word_of_it() {
    for (text, word) in [
        ("// 失敗したら再試行する", "再試行"),
        ("连接超时后retry三次", "超时"),
        ("连接超时后retry三次", "retries"),
        ("锁定", "锁"),
        ("연결을 다시 시도합니다", "연결"),
        ("ลองใหม่อีกครั้ง", "ใหม่"),
        ("Повторное СОЕДИНЕНИЕ", "соединения"),
        ("ΟΔΟΣ", "οδός"),
        ("إعادة المحاولة", "المحاولة"),
        ("पुनः प्रयास करें", "प्रयास"),
        ("maxGröße", "größe"),
        ("cafe\u{301}", "CAFÉ"),
        ("“ｒｅｔｒｙ”—twice", "retry"),
    ] {
        assert!(!stems(word).is_empty() && stems(word).is_subset(&stems(text)), "{word} in {text}");
    }
    assert!(stems("प्रयास").is_disjoint(&stems("प्रकाश")));
}

#[test]
fn a_definition_is_told_from_a_use() {
    let name_in = |line: &'static str| definitions::name_in(line.as_bytes()).map(|name| str::from_utf8(name).unwrap());
    for line in [
        "    async def Cart(self):",
        "  def self.Cart(a)",
        "pub(crate) const fn Cart<T>() {",
        "pub struct Cart<T>(T);",
        "macro_rules! Cart {",
        "func (s *Shop) Cart() int {",
        "type Cart struct {",
        "export default class Cart extends Base {",
        "export const Cart = () => {",
        "  Cart(items) {",
        "shop.Cart = function () {",
        "    public static List<Item> Cart<T>(int count)",
        "enum class Cart {",
        "static struct shop *Cart(struct shop *shop)",
        "int Shop::Cart(int count,",
        "#define Cart(a) (a)",
        "Cart: int = 5\r\n",
    ] {
        assert_eq!(name_in(line), Some("Cart"), "{line}");
    }
    for line in [
        "    struct Cart *cart = next();",
        "struct Cart;",
        "int Cart(void);",
        "    const cart = new Cart();",
        "var Cart = require('cart');",
        "    if (cart) {",
        "    Cart(items)",
        "describe('Cart', () => {",
        "    items.map(function () {",
        "// class Cart",
        "The cart (a list) is kept",
        "",
    ] {
        assert_eq!(name_in(line), None, "{line}");
    }
}

#[test]
fn a_path_tells_what_a_file_is_for() {
    for (purpose, paths) in [
        (Purpose::Source, "src/a.c Makefile CMakeLists.txt main/com/example/A.java lock.rs docker/run.sh"),
        (Purpose::Test, "tests/a.json a_test.go"),
        (Purpose::Example, "examples/a.rs example/a.rs"),
        (Purpose::Benchmark, "benches/a.rs db/db_bench.cc"),
        (Purpose::Prose, "README Documentation/a.c a.MD"),
        (Purpose::Settings, "package.json .gitignore"),
        (Purpose::Foreign, "vendor/a.go a.min.js Cargo.lock package-lock.json"),
    ] {
        paths.split(' ').for_each(|path| assert_eq!(Purpose::of(path), purpose, "{path}"));
    }
    let names = ["a/auth/mod.rs", "a/b.test.js", "index.js", ".env"].map(folders_and_name);
    assert_eq!(names, [("a", "auth"), ("a", "b.test"), ("", "index"), ("", ".env")]);
}

#[test]
fn passages_begin_at_functions_and_stay_few() {
    let function = format!("def f():\n    if a:\n{}\n", "        step()\n\n".repeat(40));
    let text = function.repeat(5);
    let starts = Vec::from_iter(passages::split(text.as_bytes()).into_iter().map(|passage| passage.start));
    assert_eq!(starts, [0, 2, 4].map(|functions| functions * function.len()));
    let huge = "a\n\n".repeat(1_000_000);
    let cut = passages::split(huge.as_bytes());
    assert!((200..=251).contains(&cut.len()) && cut.iter().map(|passage| passage.len()).sum::<usize>() == huge.len());
}

#[test]
fn postings_come_back_with_large_counts_rounded_down() {
    let (list, mut bytes) = ([(0, 1), (1, 3), (33, 4), (5000, 255), ((1 << 24) - 1, 2)], Vec::new());
    postings::encode(list.into_iter(), &mut bytes);
    let mut read = Vec::new();
    postings::decode(&bytes, |passage, count| read.push((passage, count)));
    assert_eq!(read, [(0, 1), (1, 3), (33, 4), (5000, 20), ((1 << 24) - 1, 2)]);
}
