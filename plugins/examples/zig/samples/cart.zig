const std = @import("std");
const Writer = @import("std").io.Writer;

pub const max_items: usize = 16; // @defines constant max_items
var opened: u32 = 0; // @defines variable opened
extern var errno: c_int; // @defines variable errno

pub const CartError = error{ // @defines enum CartError
    Full, // @defines variant CartError.Full
};

const Size = enum(u8) { // @defines enum Size
    small, // @defines variant Size.small
    large = 2, // @defines variant Size.large
    _,
};

const Payment = union(enum) { // @defines union Payment
    card: u64, // @defines field Payment.card
    cash, // @defines field Payment.cash
};

/// What a customer is about to buy.
pub const Cart = struct { // @defines struct Cart
    count: u32 = 0, // @defines field Cart.count

    const empty: Cart = .{}; // @defines constant Cart.empty

    pub fn total(self: Cart) u32 { // @defines method Cart.total
        var sum = price(self.count); // @uses price
        sum += 1;
        return sum;
    }
};

fn price(count: u32) u32 { // @defines function price
    const each = 3;
    return count * each;
}

fn List(comptime T: type) type { // @defines function List
    return struct {
        items: []T,
        fn clear() void {} // @defines function List.clear
    };
}

comptime {
    const hidden = max_items; // @uses max_items
    _ = hidden;
}

test "an empty cart" { // @defines function "an empty cart"
    const cart = Cart.empty;
    _ = cart;
}

test price {} // @uses price

test {
    const unnamed = 1;
    _ = unnamed;
}
