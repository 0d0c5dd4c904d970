//! Reads one frame of a stack trace, in the formats of Python, the JVM, Node, Go, Rust, .NET, Ruby,
//! PHP, gdb and the sanitizers.

/// A call in a stack trace. Some formats print no path, no line or no function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// As the machine that printed the trace had it, but with `/` between its parts.
    pub path: Option<String>,
    pub line: Option<u32>,
    /// The function's name, after the names of its type and its modules.
    pub names: Vec<String>,
    /// The line's source, which Python prints below the frame.
    pub code: Option<String>,
}

impl Frame {
    pub fn function(&self) -> Option<&str> {
        self.names.last().map(String::as_str)
    }

    fn new(place: Option<(&str, u32)>, function: &str) -> Self {
        Self {
            path: place.map(|(path, _)| path.replace('\\', "/")),
            line: place.map(|(_, line)| line),
            names: split_function(function),
            code: None,
        }
    }
}

/// How the frames of a format relate to each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// The call that failed comes last.
    OutermostFirst,
    InnermostFirst,
    /// As in PHP, where a line has the place of a call, and the name of what was called there.
    NamesTheCallee,
}

/// Returns the frame on a line, and how many lines it takes. Go and Rust print its place on `next_line`.
pub fn parse(line: &str, next_line: &str) -> Option<(Frame, Format, usize)> {
    let line = line.trim();
    let next_line = next_line.trim();
    if let Some(frame) = python(line) {
        return Some((frame, Format::OutermostFirst, 1));
    }
    if let Some(frame) = php(line) {
        return Some((frame, Format::NamesTheCallee, 1));
    }
    if let Some(frame) = go(line, next_line).or_else(|| rust(line, next_line)) {
        return Some((frame, Format::InnermostFirst, 2));
    }
    let parsers = [ruby, after_at, numbered, native_symbol, failure_place];
    let frame = parsers.iter().find_map(|parse| parse(line))?;
    Some((frame, Format::InnermostFirst, 1))
}

/// Splits `src/a.c:12:5` or `src/a.c:12` into a path and a line.
pub fn split_place(text: &str) -> Option<(&str, u32)> {
    let (before, last) = text.trim_end_matches([':', ',', '.']).rsplit_once(':')?;
    let last = last.parse().ok()?;
    let (path, line) = match before.rsplit_once(':') {
        Some((path, line)) => line.parse().map_or((before, last), |line| (path, line)),
        None => (before, last),
    };
    if has_extension(path) {
        Some((path, line))
    } else {
        None
    }
}

/// Returns whether a path ends in a dot and a short word, as the names of source files do.
pub fn has_extension(path: &str) -> bool {
    let Some((stem, extension)) = path.rsplit_once('.') else {
        return false;
    };
    let is_word = extension.starts_with(|first: char| first.is_ascii_alphabetic())
        && extension.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_word && !stem.is_empty() && extension.len() <= 6
}

fn leading_number(text: &str) -> Option<u32> {
    let end = text.find(|character: char| !character.is_ascii_digit());
    text[..end.unwrap_or(text.len())].parse().ok()
}

/// Python's own `File "a.py", line 3, in f`, pytest's `a.py:3: in f`, and IPython's `File a.py:3, in f(x)`
/// and `/a.py in f(x)`.
fn python(line: &str) -> Option<Frame> {
    if let Some((_, after_file)) = line.split_once("File \"") {
        let (path, rest) = after_file.split_once("\", line ")?;
        let function = rest
            .split_once(", in ")
            .map_or("", |(_, function)| function);
        return Some(Frame::new(Some((path, leading_number(rest)?)), function));
    }

    let (place, function) = line.trim_start_matches("File ").split_once(" in ")?;
    if place.contains(' ') || !place.contains(".py") {
        return None;
    }
    if let Some(place) = split_place(place) {
        return Some(Frame::new(Some(place), function));
    }
    if !place.contains(['/', '\\']) || !function.ends_with(')') {
        return None;
    }
    let mut frame = Frame::new(None, function);
    frame.path = Some(place.replace('\\', "/"));
    Some(frame)
}

/// `#0 /app/Cart.php(12): Shop\Cart->total()`.
fn php(line: &str) -> Option<Frame> {
    let (_number, rest) = line.strip_prefix('#')?.split_once(' ')?;
    let (place, function) = rest.split_once("): ")?;
    let (path, line_number) = place.rsplit_once('(')?;
    Some(Frame::new(
        Some((path, line_number.parse().ok()?)),
        function,
    ))
}

/// `shop.(*Cart).Total(0x1)`, and then `/app/cart.go:12 +0x1d`.
fn go(line: &str, next_line: &str) -> Option<Frame> {
    let place = split_place(next_line.split(" +0x").next()?)?;
    if !place.0.ends_with(".go") || !(line.ends_with(')') || line.starts_with("created by ")) {
        return None;
    }
    let function = line
        .rsplit_once('(')
        .map_or(line, |(function, _arguments)| function);
    Some(Frame::new(
        Some(place),
        &function.replace(['(', ')', '*'], ""),
    ))
}

/// `3: shop::cart::total`, and then `at ./src/cart.rs:12:5`.
fn rust(line: &str, next_line: &str) -> Option<Frame> {
    let place = split_place(next_line.strip_prefix("at ")?)?;
    Some(Frame::new(Some(place), rust_function(line)?))
}

fn rust_function(line: &str) -> Option<&str> {
    let (number, function) = line.split_once(": ")?;
    number.parse::<u32>().ok()?;
    // A full backtrace has the address before the name.
    Some(function.rsplit(" - ").next().unwrap_or(function))
}

/// `from lib/cart.rb:12:in 'Cart#total'`. The first frame has the error's message after it.
fn ruby(line: &str) -> Option<Frame> {
    let (before, after) = line.split_once(":in ")?;
    let place = split_place(before.rsplit(' ').next()?)?;
    let function = after.strip_prefix(['`', '\''])?.split('\'').next()?;
    Some(Frame::new(Some(place), function.rsplit(" in ").next()?))
}

/// The frames of the JVM, .NET and Node, which all start with `at`.
fn after_at(line: &str) -> Option<Frame> {
    let rest = line
        .strip_prefix("at ")?
        .trim_start_matches("async ")
        .trim_start_matches("new ");
    // .NET: `Shop.Cart.Total(Int32 count) in C:\app\Cart.cs:line 12`.
    if let Some((call, place)) = rest.rsplit_once(") in ")
        && let Some((path, line_number)) = place.rsplit_once(":line ")
    {
        return Some(Frame::new(Some((path, leading_number(line_number)?)), call));
    }
    let Some((function, in_parentheses)) = rest.split_once('(') else {
        // Node, for a function without a name.
        return Some(Frame::new(Some(split_place(rest)?), ""));
    };
    let (in_parentheses, _) = in_parentheses.rsplit_once(')')?;
    let place = split_place(in_parentheses);
    // Node: `Cart.total [as sum] (/app/cart.js:12:5)`.
    if function.ends_with(' ') {
        return Some(Frame::new(Some(place?), function));
    }
    if function.contains(' ') || !function.contains('.') {
        return None;
    }

    // The JVM: `app//shop.Cart.total(Cart.java:12)`. The package gives the file's folders.
    let function = function.rsplit('/').next()?;
    let mut frame = Frame::new(place, function);
    if let Some((file_name, _)) = place {
        let package = function.rsplitn(3, '.').nth(2).unwrap_or_default();
        frame.path = Some(format!("{}/{file_name}", package.replace('.', "/")));
    }
    Some(frame)
}

/// gdb's `#1 0x55 in total (cart=0x0) at cart.c:12`, and a sanitizer's `#1 0x55 in total /app/cart.c:12:5`.
fn numbered(line: &str) -> Option<Frame> {
    let (number, mut rest) = line.strip_prefix('#')?.split_once(' ')?;
    number.parse::<u32>().ok()?;
    rest = rest.trim_start();
    if rest == "<signal handler called>" {
        return Some(Frame::new(None, "__restore_rt"));
    }
    let has_address = rest.starts_with("0x");
    if has_address {
        rest = rest.split_once(" in ").map_or("", |(_address, call)| call);
    }

    let place = rest.rsplit(' ').find_map(split_place);
    // Without an address or a place, this is more likely the number of an issue.
    if !has_address && place.is_none() && !rest.contains(" (") {
        return None;
    }
    let call = place
        .and_then(|(path, _)| rest.split(path).next())
        .unwrap_or(rest);
    Some(Frame::new(
        place,
        &call.replace("(anonymous namespace)::", ""),
    ))
}

/// A frame with only a symbol: glibc's `./shop(total+0x1a)[0x55]`, Linux's `total+0x1a/0x30`, macOS's
/// `3 shop 0x55 total + 26`, or Rust's `3: shop::total`.
fn native_symbol(line: &str) -> Option<Frame> {
    if let Some(function) = rust_function(line)
        && function.contains("::")
        && !function
            .trim_start_matches('<')
            .replace(" as ", "")
            .contains(' ')
    {
        return Some(Frame::new(None, function));
    }
    if let Some((before, _offset)) = line.split_once("+0x") {
        return Some(Frame::new(None, before.rsplit([' ', '(', ':']).next()?));
    }
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, address, function, "+", _] if address.starts_with("0x") => {
            Some(Frame::new(None, function))
        }
        _ => None,
    }
}

/// The place in Rust's `panicked at src/cart.rs:12:5:`, in PHP's `… in /app/Cart.php:12` or `… on line 12`,
/// and in pytest's `cart.py:12: KeyError`.
fn failure_place(line: &str) -> Option<Frame> {
    let place = if let Some((_, rest)) = line.split_once("panicked at ") {
        split_place(rest.rsplit(' ').next()?)?
    } else if let Some((before, line_number)) = line.rsplit_once(" on line ") {
        (before.rsplit(' ').next()?, leading_number(line_number)?)
    } else if line.contains("Uncaught ") {
        split_place(line.rsplit_once(" in ")?.1)?
    } else {
        split_place(line.strip_suffix("Error")?.split_once(": ")?.0)?
    };
    if !has_extension(place.0) || place.0.contains(' ') {
        return None;
    }
    Some(Frame::new(Some(place), ""))
}

/// Splits a function as a runtime prints it into the names that its source has, outermost first.
fn split_function(function: &str) -> Vec<String> {
    // In Node's `app.<anonymous>`, `app` is only the receiver.
    if function.contains(".<anonymous>") || function.contains(".<computed>") {
        return Vec::new();
    }
    let mut function = function.split('(').next().unwrap_or_default();
    // .NET names the class of a lambda or an async method after that method: `Cart.<Total>d__5.MoveNext`.
    if let Some((before, _)) = function
        .split_once(">d__")
        .or_else(|| function.split_once(">b__"))
    {
        return split_function(&before.replace('<', ""));
    }
    // Rust's `<Cart as Display>::fmt`.
    let without_trait;
    if let Some((own_type, rest)) = function.split_once(" as ")
        && let Some((_trait, method)) = rest.rsplit_once(">::")
    {
        without_trait = format!(
            "{}::{method}",
            without_brackets(own_type.trim_start_matches('<'))
        );
        function = &without_trait;
    }

    let plain = without_brackets(&function.replace("->", "."));
    let mut names = Vec::new();
    // C++ may have a return type before the name, and gdb the word `at` after it.
    let name = plain
        .trim_end()
        .trim_end_matches(" at")
        .rsplit(' ')
        .find(|word| !word.is_empty());
    for part in name
        .unwrap_or_default()
        .split(['.', ':', '#', '\\', '/', '$', '+'])
    {
        if !is_generated_name(part) {
            names.push(part.to_owned());
        }
    }
    names
}

/// Removes type arguments, and names such as `<anonymous>` and `{{closure}}`.
fn without_brackets(text: &str) -> String {
    let mut plain = String::new();
    let mut depth = 0_u32;
    for character in text.chars() {
        match character {
            '<' | '[' | '{' => depth += 1,
            '>' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(character),
            _ => {}
        }
    }
    plain
}

/// Returns whether a compiler has made up this part of a name, such as Go's `func1`.
fn is_generated_name(part: &str) -> bool {
    let without_digits = part.trim_end_matches(|character: char| character.is_ascii_digit());
    let is_rust_hash = part.len() == 17
        && part.starts_with('h')
        && part[1..].bytes().all(|byte| byte.is_ascii_hexdigit());
    is_rust_hash
        || ["", "??", "func", "lambda", "ctor", "default", "Companion"].contains(&without_digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the frame as `path:line type.function`, with at most the last two names.
    fn describe(text: &str) -> String {
        let (line, next_line) = text.split_once('\n').unwrap_or((text, ""));
        let Some((frame, ..)) = parse(line, next_line) else {
            return "none".into();
        };
        let names = &frame.names[frame.names.len().saturating_sub(2)..];
        format!(
            "{}:{} {}",
            frame.path.unwrap_or_default(),
            frame.line.unwrap_or(0),
            names.join(".")
        )
    }

    #[test]
    fn a_frame_of_each_runtime_gives_its_place_and_its_function() {
        for (text, expected) in [
            (
                r#"  File "C:\app\cart.py", line 3, in total"#,
                "C:/app/cart.py:3 total",
            ),
            (r#"  File "cart.py", line 3, in <module>"#, "cart.py:3 "),
            ("shop/cart.py:3: in total", "shop/cart.py:3 total"),
            (
                "File ~/cart.py:3, in Cart.total(self, x)",
                "~/cart.py:3 Cart.total",
            ),
            ("/app/cart.py in total(self)", "/app/cart.py:0 total"),
            (
                "\tat app//shop.Cart.total(Cart.java:12)",
                "shop/Cart.java:12 Cart.total",
            ),
            (
                "\tat shop.Cart$Line.lambda$total$0(Cart.kt:12) ~[a.jar]",
                "shop/Cart.kt:12 Line.total",
            ),
            (
                "\tat shop.Cart.<init>(Cart.java:12)",
                "shop/Cart.java:12 shop.Cart",
            ),
            (
                "    at async Cart.total [as sum] (file:///app/cart.js:12:5)",
                "file:///app/cart.js:12 Cart.total",
            ),
            ("    at /app/cart.js:12:5", "/app/cart.js:12 "),
            (
                "    at app.<anonymous> (/app/cart.js:12:5)",
                "/app/cart.js:12 ",
            ),
            (
                "example.com/shop.(*Cart).Total.func1(0x1, {0x2})\n\t/app/cart.go:12 +0x1d",
                "/app/cart.go:12 Cart.Total",
            ),
            (
                "   3: <shop::Cart<T> as core::fmt::Display>::fmt::{{closure}}\n at ./src/cart.rs:12:5",
                "./src/cart.rs:12 Cart.fmt",
            ),
            ("   4: shop::total::h0123456789abcdef", ":0 shop.total"),
            (
                "thread 'main' panicked at src/cart.rs:12:5:",
                "src/cart.rs:12 ",
            ),
            (
                r"   at Shop.Cart.Total[T](Int32 count) in C:\a b\Cart.cs:line 12",
                "C:/a b/Cart.cs:12 Cart.Total",
            ),
            ("   at Shop.Cart.<Total>d__5.MoveNext()", ":0 Cart.Total"),
            (
                "\tfrom /app/cart.rb:12:in `block (2 levels) in total'",
                "/app/cart.rb:12 total",
            ),
            (
                "cart.rb:12:in 'Cart#total': no price (KeyError)",
                "cart.rb:12 Cart.total",
            ),
            (
                r"#0 /app/Till.php(12): Shop\Cart->total('a', 1)",
                "/app/Till.php:12 Cart.total",
            ),
            (
                "PHP Fatal error:  Uncaught TypeError: no in /app/Cart.php:12",
                "/app/Cart.php:12 ",
            ),
            (
                "#1  0x000055 in total (cart=0x0) at cart.c:12",
                "cart.c:12 total",
            ),
            ("#0  total (cart=0x0) at cart.c:12", "cart.c:12 total"),
            (
                "    #1 0x55 in int shop::Cart<int>::total(int) /app/cart.cc:12:5",
                "/app/cart.cc:12 Cart.total",
            ),
            (
                "    #1 0x55 in total /app/cart.c:12",
                "/app/cart.c:12 total",
            ),
            ("./shop *:6379(total+0x1a)[0x55]", ":0 total"),
            (" total+0x1a/0x30 [shop]", ":0 total"),
        ] {
            assert_eq!(describe(text), expected, "{text}");
        }
    }

    #[test]
    fn prose_is_no_frame() {
        for text in [
            "at least (I think) it works",
            "#12 is the same bug",
            "1: run it",
            "see a.py in the folder",
            "at 10:30",
        ] {
            assert_eq!(describe(text), "none", "{text}");
        }
    }
}
