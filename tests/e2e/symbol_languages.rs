//! What `symbols` finds in each language's awkward constructs.
//!
//! In each source, a comment of the form `<< kind Container.name` lists what its line defines, and one
//! with `>> container` marks a line that uses `needle`. The file must have exactly those.

use crate::support::*;

/// The marks are taken out of the file, with what follows them on their line.
#[track_caller]
fn check(path: &str, marked: &str) {
    let (mut text, mut symbols, mut uses) = (String::new(), Vec::new(), Vec::new());
    for (line, number) in marked.lines().zip(1..) {
        let (line, user) = line
            .split_once("  >>")
            .map_or((line, None), |(line, user)| (line, Some(user.trim())));
        let (code, defined) = line.split_once("  << ").unwrap_or((line, ""));
        symbols.extend(
            defined
                .split(", ")
                .filter(|symbol| !symbol.is_empty())
                .map(|symbol| format!("{number} {}", symbol.trim())),
        );
        uses.extend(user.map(|user| format!("{number} {user}")));
        text += &format!("{}\n", code.trim_end());
    }
    let world = World::new();
    let repo = world.empty_repo("r");
    let utf16 = Vec::from_iter(
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    let savings = [
        ("lf", text.clone().into()),
        (
            "crlf",
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        ),
        ("utf-16", utf16),
    ];
    savings
        .iter()
        .for_each(|(folder, bytes): &(_, Vec<u8>)| repo.write(format!("{folder}/{path}"), bytes));
    let text_of = |hit: &Value, field: &str| hit[field].as_str().unwrap_or_default().to_owned();
    let mut shown = Vec::new();
    for (folder, _) in savings {
        let outline = repo.run(&["outline", "--json", folder]).ok();
        let skipped_branch = text
            .contains("#if 0")
            .then(|| format!("partly-parsed: {folder}/{path}"));
        assert_eq!(outline.gaps(), Vec::from_iter(skipped_branch), "{folder}");
        let outline = outline.hits();
        let describe = |hit: &Value| {
            let name = format!("{}.{}", text_of(hit, "container"), text_of(hit, "name"));
            let mark = if hit["declaration"] == true { "?" } else { "" };
            format!(
                "{} {}{mark} {}",
                hit["line"],
                text_of(hit, "kind"),
                name.trim_start_matches('.')
            )
        };
        assert_eq!(
            Vec::from_iter(outline.iter().map(describe)),
            symbols,
            "{folder}"
        );
        let found = repo.run(&["refs", "--json", "needle", folder]).ok().hits();
        let describe = |hit: &Value| format!("{} {}", hit["line"], text_of(hit, "container"));
        assert_eq!(Vec::from_iter(found.iter().map(describe)), uses, "{folder}");
        shown.push(Vec::from_iter(
            outline
                .iter()
                .chain(&found)
                .map(|hit| json!([hit["text"], hit["column"], hit["endLine"]])),
        ));
    }
    assert_eq!([&shown[1], &shown[2]], [&shown[0]; 2]);
}

#[test]
fn c() {
    check(
        "a.h",
        r#"#define TWICE(x) (needle(x) + \  << macro TWICE  >> TWICE
    needle(x))  >> TWICE
#include <needle.h>
/* größe: needle() */ struct device {  << struct device
    struct class *class;  << field device.class
    int template, new;  << field device.template, field device.new
    void (*release)(int);  << field device.release
    __DECLARE_BITS(modes, 3);
    COMMON_FIELDS
};
typedef struct { int x; } point_t;  << type point_t, field point_t.x
typedef BOOL (WINAPI *callback)(int);  << type callback
enum colour { RED = needle, GREEN };  << enum colour, variant colour.RED, variant colour.GREEN  >> colour.RED
API int start(void) __attribute__((cold));  << function? start
extern int count;  << variable? count
static int limit __read_mostly = 5;  << variable limit
#error it's a needle
static struct device * __init
make(const char __user *name) __acquires(lock)  << function make
{
    int local = '"';
#ifdef OLD
    if (needle(1)) {  >> make
#else
    if (needle(2)) {  >> make
#endif
        puts("needle \" needle"); // needle
    }
    asm volatile("" ::: "memory");
}
#if 0
int never(void) {
#endif
TEST_IMPL(case_one) { needle(); }  << function TEST_IMPL  >> TEST_IMPL
int (*handler_for(int signal))(int) { return 0; }  << function handler_for"#,
    );
}

#[test]
fn cpp_in_a_header() {
    check(
        "a.h",
        r#"LIB_BEGIN_NAMESPACE
namespace shop::v2 {  << namespace shop.v2
template <typename T>
class LIB_API Cart final : public Base<T> {  << class shop.v2.Cart
 public:
  explicit Cart(int size) : size_{needle(size)} {}  << constructor shop.v2.Cart.Cart  >> shop.v2.Cart.Cart
  ~Cart();  << method? shop.v2.Cart.~Cart
  void add(int count);  << method? shop.v2.Cart.add
  void add(const char* name) LIB_NOEXCEPT { log(R"x(a )" needle)x"); }  << method shop.v2.Cart.add
  LIB_CONSTEXPR auto size() const -> int { return 1'000 + needle; }  << method shop.v2.Cart.size  >> shop.v2.Cart.size
  bool operator==(const Cart&) const = default;  << method shop.v2.Cart.operator==
  operator const char*() const { return ""; }  << method shop.v2.Cart.operator const char*
  using Item = T;  << type shop.v2.Cart.Item
 private:
  int size_ GUARDED_BY(mutex_);  << field shop.v2.Cart.size_
};
class URL {  << class shop.v2.URL
  Q_OBJECT
  Q_PROPERTY(int port READ port)
 public:
  URL(int port) {}  << constructor shop.v2.URL.URL
};
enum class Size : int { Small };  << enum shop.v2.Size, variant shop.v2.Size.Small
}
template <typename T>
void Cart<T>::add(int count) LOCKS_EXCLUDED(mutex_) {  << method Cart.add
  struct Helper { int run() { return 1; } };  << struct Cart.add.Helper, method Cart.add.Helper.run
  auto twice = [](int x) { return needle(x); };  >> Cart.add
}
LIB_END_NAMESPACE"#,
    );
}

#[test]
fn a_lone_class_makes_a_header_cpp() {
    check(
        "a.h",
        "class Cart {  << class Cart\n  int total() { return needle; }  << method Cart.total  >> Cart.total\n};",
    );
}

#[test]
fn c_sharp() {
    check(
        "A.cs",
        r#"namespace Shop.Core {  << namespace Shop.Core
    public record Line(string Name);  << class Shop.Core.Line, property Shop.Core.Line.Name
    public delegate void Changed();  << type Shop.Core.Changed
    interface IPriced { int Total(); }  << interface Shop.Core.IPriced, method? Shop.Core.IPriced.Total
    enum Size { Small }  << enum Shop.Core.Size, variant Shop.Core.Size.Small
    public partial struct Cart<T> {  << struct Shop.Core.Cart
        const string Größe = "größe needle", Other = @"""needle";  << field Shop.Core.Cart.Größe, field Shop.Core.Cart.Other
        public Cart(int size) { }  << constructor Shop.Core.Cart.Cart
        public int Count => needle;  << property Shop.Core.Cart.Count  >> Shop.Core.Cart.Count
        public int this[int at] => 0;  << property Shop.Core.Cart.this
#if NEW
        [Obsolete("needle")]
        public void Add(int count) { }  << method Shop.Core.Cart.Add
#endif
        public void Add(string name) {  << method Shop.Core.Cart.Add
            int Twice() => 2;  << function Shop.Core.Cart.Add.Twice
            var text = $"{needle} items"; // needle  >> Shop.Core.Cart.Add
        }
        public static Cart<T> operator +(Cart<T> a, int b) => a;  << method Shop.Core.Cart.operator +
    }
}"#,
    );
}

#[test]
fn go() {
    check(
        "a.go",
        r#"package shop
// größe needle
const (
	Small, Large = iota, 2  << constant Small, constant Large
)
var _ Priced = (*Cart)(nil)
var handler = func() { var local = needle }  << variable handler  >> handler
type List[K comparable, V any] struct {  << struct List
	items []V `json:"needle"`  << field List.items
}
type Priced interface { Total() int }  << interface Priced, method? Priced.Total
type ID = string  << type ID
func (l *List[K, V]) Push(v V) { l.needle(v) }  << method List.Push  >> List.Push
func (List[K, V]) Len() int { return len("needle") }  << method List.Len
func Map[T any](items []T) {}  << function Map"#,
    );
}

#[test]
fn java() {
    check(
        "A.java",
        r#"@interface Audited { String value(); }  << interface Audited, method? Audited.value
record Line(String name) {}  << class Line, field Line.name
enum Size { SMALL; int weight() { return 1; } }  << enum Size, variant Size.SMALL, method Size.weight
/** größe needle */
public class Cart<T> {  << class Cart
    private int a, b = needle();  << field Cart.a, field Cart.b  >> Cart.b
    Cart() {}  << constructor Cart.Cart
    @Override
    @Audited("needle")
    public void add(int count) { int local = 1; }  << method Cart.add
    <U> void add(U item) {  << method Cart.add
        new Thread() { public void run() { list.forEach(Cart::needle); } };  << method Cart.add.run  >> Cart.add.run
    }
}"#,
    );
}

#[test]
fn javascript_with_jsx() {
    check(
        "a.jsx",
        r#"const path = require("needle");
export const größe = "größe", LIMIT = 5;  << constant größe, constant LIMIT
export const total = async (items) => {  << function total
  const local = `needle ${needle(items)}`;  >> total
};
export const { left, right: other, ...rest } = pair;  << constant left, constant other, constant rest
export default class Cart extends Base {  << class Cart
  #secret = 1;  << field Cart.#secret
  onClick = () => <Button label="needle">needle</Button>;  << method Cart.onClick
  constructor() { this.onClick = null; this.size = needle; }  << constructor Cart.constructor, field Cart.size  >> Cart.constructor
  @logged
  static *items() { return <needle.Item />; }  << method Cart.items  >> Cart.items
}
Cart.prototype.clear = function clear() { /needle/.test(""); };  << method Cart.clear
exports.get = exports.fetch = function () { return { needle }; };  << function get, function fetch  >> fetch
const routes = { "/": () => 1, list() {}, plain: 2 };  << constant routes, method routes./, method routes.list
describe("x", () => { const local = needle; });  >>"#,
    );
}

#[test]
fn typescript() {
    check(
        "a.ts",
        r#"import { type Other } from "needle";
export const LIMIT = <number>5;  << constant LIMIT
export const parse = (<T>(text: T): needle => text) as Parser;  << function parse  >> parse
export type Line = { name: string };  << type Line, property Line.name
export interface Priced { total(): number }  << interface Priced, method? Priced.total
export const enum Size { Small, Large = 2 }  << enum Size, variant Size.Small, variant Size.Large
export namespace Util { export const one = 1; }  << namespace Util, constant Util.one
export function add(a: string): void;  << function? add
export function add(a: unknown) {}  << function add
declare function outside(options: { deep: boolean }): void;  << function? outside
@Component({ name: "größe" })
export abstract class Cart {  << class Cart
  @Input() size: number;  << field Cart.size
  constructor(private readonly store: Store, plain: number) {}  << constructor Cart.constructor, field Cart.store
  abstract clear(): void;  << method? Cart.clear
  @Get(needle)  >> Cart.list
  async list() {}  << method Cart.list
}"#,
    );
}

#[test]
fn tsx() {
    check(
        "a.tsx",
        r#"export const View: FC<Props> = ({ items }) => <ul>it's a needle {items.map(needle)}</ul>;  << function View  >> View
export function After<T,>() {}  << function After"#,
    );
}

#[test]
fn php() {
    check(
        "a.php",
        r#"<?php // größe needle
namespace App\Shop;  << namespace App.Shop
define('LIMIT', 5);  << constant App.Shop.LIMIT
interface Priced { function total(); }  << interface App.Shop.Priced, method? App.Shop.Priced.total
trait Counts { private static $count; }  << trait App.Shop.Counts, property App.Shop.Counts.count
enum Size: int { case Small = 1; }  << enum App.Shop.Size, variant App.Shop.Size.Small
final class Cart {  << class App.Shop.Cart
    const MAX = 3;  << constant App.Shop.Cart.MAX
    function __construct(private int $size) {}  << method App.Shop.Cart.__construct, property App.Shop.Cart.size
    #[Route('needle')]
    public function add() { # needle  << method App.Shop.Cart.add
        return "{$this->needle} needle";  >> App.Shop.Cart.add
    }
}
function helper() { Cart::needle(); }  << function App.Shop.helper  >> App.Shop.helper"#,
    );
}

#[test]
fn python() {
    check(
        "a.py",
        r#""""größe: needle"""
LIMIT = 5  << constant LIMIT
left, right = 1, 2  << variable left, variable right
type Pair[T] = tuple[T, T]  << type Pair
twice = lambda x: needle(x)  << function twice  >> twice
@dataclass
class Größe(Base):  << class Größe
    size: int = 0  << field Größe.size
    first = second = 0  << field Größe.first, field Größe.second
    def __init__(self):  << method Größe.__init__
        self.size = self.items = []  << field Größe.items
        needle()  >> Größe.__init__
    @property
    @cache(needle)  >> Größe.total
    async def total(self):  << method Größe.total
        local = f"needle {needle}"  # needle  >> Größe.total
        def inner(): pass  << function Größe.total.inner
    @typing.overload
    def add(self, a: int): ...  << method? Größe.add
    def add(self, a): return "needle"  << method Größe.add
if TYPE_CHECKING:
    def hidden(): pass  << function hidden"#,
    );
}

#[test]
fn ruby() {
    check(
        "a.rb",
        r##"# größe needle
module Shop  << module Shop
  LIMIT ||= 5  << constant Shop.LIMIT
  LOW, HIGH = 1, 2  << constant Shop.LOW, constant Shop.HIGH
  class Base::Cart < Record  << class Shop.Base.Cart
    attr_reader :size, :owner  << property Shop.Base.Cart.size, property Shop.Base.Cart.owner
    before_save :needle  >> Shop.Base.Cart
    def empty?; "needle #{needle}"; end  << method Shop.Base.Cart.empty?  >> Shop.Base.Cart.empty?
    alias blank? empty?  << method Shop.Base.Cart.blank?
    def size=(size) = nil  << method Shop.Base.Cart.size=
    def self.build; <<~TEXT; end  << method Shop.Base.Cart.build
      def needle
    TEXT
    class << self
      def [](at); end  << method Shop.Base.Cart.[]
    end
  end
end
def helper; end  << function helper"##,
    );
}

#[test]
fn rust() {
    check(
        "a.rs",
        r##"//! größe needle
mod other;  << module? other
pub const LIMIT: usize = 5;  << constant LIMIT
#[derive(Debug)]
pub struct Cart<T> { items: Vec<T> }  << struct Cart, field Cart.items
enum Size { Small, Custom { width: u8 } }  << enum Size, variant Size.Small, variant Size.Custom, field Size.Custom.width
trait Priced { type Unit; fn total(&self); }  << trait Priced, type? Priced.Unit, method? Priced.total
impl<'a, T> Priced for &'a shop::Cart<T> {  << impl Cart
    fn total(&self) {  << method Cart.total
        println!("needle {} {{needle}}", r#"" needle"#);
        let routes = vec!["/{needle}"];
        let texts = vec![format!("{{{needle:>5}")];  >> Cart.total
        assert_eq!(shop::needle(1), 2);  >> Cart.total
        fn inner() {}  << function Cart.total.inner
    }
}
macro_rules! twice { ($x:expr) => { needle($x) }; }  << macro twice  >> twice
cfg_if! { if #[cfg(unix)] { thread_local! {
    static DEPTH: u8 = needle();  << variable DEPTH  >> DEPTH
} } }
bitflags! { struct Mode: u8 {  << struct Mode
    const READ = 1;  << constant READ
} }
fn größer() {}  << function größer"##,
    );
}
