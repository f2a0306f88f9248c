// At -Og, clang ends each variable's scope with a fake use. Without it, nothing would still hold these at `stop`.

#define OPAQUE __attribute__((weak))

OPAQUE long next(void) {
    static long count;
    return ++count;
}
OPAQUE void stop(void) {}

int main(void) {
    long word = next();
    double fraction = next() / 4.0;
    __int128 wide = (__int128)next() << 64;
    stop();
    return 0;
}
