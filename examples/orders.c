// The source of orders.ll, which is clang's -O2 -g output without the lines that name a target.

int printf(const char *format, ...);

struct order {
    const char *item;
    int count, price;
};

static int cost(struct order order, int discount) {
    int full = order.count * order.price;
    int saved = full * discount / 100;
    printf("%d %s: %d\n", order.count, order.item, full - saved);
    return full - saved;
}

__attribute__((noinline)) int bill(const struct order *orders, int length, int discount) {
    int total = 0;
    for (int index = 0; index < length; index++)
        total += cost(orders[index], discount);
    return total;
}

int main(void) {
    static const struct order orders[] = {{"apples", 3, 40}, {"pears", 2, 55}, {"plums", 12, 15}};
    printf("total: %d\n", bill(orders, 3, 10));
}
