// Coroutines of many shapes. The program prints tour.expected, and so does clang's own build, except that
// it misaligns the last two.
#include <coroutine>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <utility>

using Any = std::coroutine_handle<>;

struct Noisy {
  long id;
  explicit Noisy(long id) : id(id) { std::printf("+%ld ", id); }
  Noisy(const Noisy &other) : id(other.id + 100) { std::printf("=%ld ", id); }
  ~Noisy() { std::printf("-%ld ", id); }
};

// How a promise behaves at its start and end, and how it is allocated.
struct Lazy {
  std::suspend_always initial_suspend() { return {}; }
  std::exception_ptr error;
  void unhandled_exception() { error = std::current_exception(); }
};
struct Eager : Lazy {
  std::suspend_never initial_suspend() { return {}; }
};
struct Rethrowing : Lazy {
  void unhandled_exception() { throw; }
};
struct Counted : Lazy {
  static inline long live = 0;
  // Aligns only for a pointer, and scribbles over what is freed.
  template <class... Arguments> static void *operator new(std::size_t size, Arguments &...) {
    live += size;
    return static_cast<char *>(std::malloc(size + 8)) + 8;
  }
  static void operator delete(void *frame, std::size_t size) {
    live -= size;
    for (std::size_t i = 0; i < size; ++i) static_cast<volatile char *>(frame)[i] = 0x55;
    std::free(static_cast<char *>(frame) - 8);
  }
};

template <class T, class Policy = Lazy> struct Generator {
  struct promise_type : Policy {
    T current{};
    Generator get_return_object() { return Generator{Handle::from_promise(*this)}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(T value) { current = value; return {}; }
    void return_void() {}
  };
  using Handle = std::coroutine_handle<promise_type>;
  Handle handle;
  explicit Generator(Handle handle) : handle(handle) {}
  Generator(Generator &&other) : handle(std::exchange(other.handle, {})) {}
  ~Generator() { if (handle) handle.destroy(); }
  bool next() {
    handle.resume();
    if (handle.promise().error) std::rethrow_exception(handle.promise().error);
    return !handle.done();
  }
  T value() { return handle.promise().current; }
};

// Runs the generator to its end, and then anew to each of its suspends, where it is destroyed.
template <class Make> void exercise(const char *name, Make make) {
  for (int limit = -1, count = 0; limit <= count; ++limit) {
    std::printf("%s %d: ", name, limit);
    try {
      auto generator = make();
      for (int taken = 0; taken != limit && generator.next(); ++taken) {
        std::printf("%.17Lg ", static_cast<long double>(generator.value()));
        if (limit < 0) ++count;
      }
    } catch (long thrown) {
      std::printf("caught %ld", thrown);
    }
    std::puts("");
  }
}

Generator<long> loops(int n) {
  Noisy outer(1);
  for (int i = 0; i < n; ++i) {
    Noisy row(10 + i);
    int j = i;
    do {
      if (j == 1) continue;
      if (j == 3) break;
      co_yield i * 10 + j;
    } while (++j < n);
  }
  int again = 2;
back:
  co_yield again;
  if (again--) goto back;
}

Generator<long, Eager> switches(int n) {
  for (int i = 0; i < n; ++i) {
    switch (i) {
    case 0: { Noisy a(2); char text[40] = "left"; co_yield 1; std::printf("%s ", text); } [[fallthrough]];
    case 1: { Noisy b(3); short wide[9] = {7, 8, 9}; co_yield wide[i]; co_yield wide[2]; break; }
    case 2: continue;
    default: i % 2 ? (void)(Noisy(4), co_yield 5) : (void)(co_yield 6, Noisy(5));
    }
    co_yield -i;
  }
}

template <class Policy> Generator<long, Policy> throwing(long at) {
  Noisy outer(1);
  long caught = 0;
  for (long i = 0; i < 3; ++i) {
    try {
      Noisy inner(2);
      co_yield i;
      if (i == 1) throw 7.5;
      if (i == at) throw i;
      co_yield i + 10;
    } catch (double value) {
      caught = long(2 * value);
    }
    co_yield caught;
  }
}

typedef float Floats __attribute__((vector_size(16)));
struct Large { long words[7]; };

Generator<long double> numbers(float f, double d, long double e, __int128 wide, Floats lanes, bool flag) {
  for (int i = 0; i < 2; ++i) {
    co_yield f * d + e;
    wide = wide * 1000003 + i;
    lanes += lanes;
    // The left operands are temporaries that are computed before the suspend and used after it.
    d = (d + 1) * (co_yield double(wide >> 64), f + lanes[i]);
    wide = (wide + 1) ^ (co_yield flag, wide << 3);
    e = e / 3 + (co_yield double(wide % 1000), lanes[3]);
    flag = !flag;
  }
}

Generator<long, Counted> by_value(Large large, Noisy noisy, const long &reference, char last) {
  for (long word : large.words) if (word % 2) co_yield word + noisy.id;
  co_yield reference + last;
}

struct Object {
  long base;
  Generator<long> member(long step) { for (int i = 0; i < 2; ++i) co_yield base += step; }
};

Generator<long> recursive(int depth) {
  if (depth) for (auto inner = recursive(depth - 1); inner.next();) co_yield 2 * inner.value();
  co_yield depth;
}

// Each kind of await_suspend. They can also throw, or resume the coroutine before they return.
enum Kind { Void, Stay, Go, Self, Noop, Throw };
struct ByVoid : std::suspend_always {
  Kind kind;
  void await_suspend(Any) { if (kind == Throw) throw 1L; }
  int await_resume() { return 1; }
};
struct ByBool : std::suspend_always {
  Kind kind;
  bool await_suspend(Any) { if (kind == Throw) throw 2L; return kind == Stay; }
  int await_resume() { return 20; }
};
struct ByHandle : std::suspend_always {
  Kind kind;
  Any await_suspend(Any self) { if (kind == Throw) throw 3L; return kind == Self ? self : std::noop_coroutine(); }
  int await_resume() { return 300; }
};

template <class Policy> Generator<long, Policy> awaits() {
  long sum = co_await ByHandle{{}, Self};
  for (Kind kind : {Stay, Go, Self, Throw}) {
    try { sum += co_await ByVoid{{}, kind}; } catch (long thrown) { sum += 1000 * thrown; }
    try { sum += co_await ByBool{{}, kind}; } catch (long thrown) { sum += 1000 * thrown; }
    try { sum += co_await ByHandle{{}, kind}; } catch (long thrown) { sum += 1000 * thrown; }
    co_yield sum;
  }
}

struct Task {
  struct promise_type : Lazy {
    long result;
    Any waiter = std::noop_coroutine();
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    auto final_suspend() noexcept {
      struct Back : std::suspend_always {
        Any waiter;
        Any await_suspend(Any) noexcept { return waiter; }
      };
      return Back{{}, waiter};
    }
    void return_value(long value) { result = value; }
  };
  std::coroutine_handle<promise_type> handle;
  ~Task() { handle.destroy(); }
  bool await_ready() { return false; }
  Any await_suspend(Any waiter) { handle.promise().waiter = waiter; return handle; }
  long await_resume() {
    if (handle.promise().error) std::rethrow_exception(handle.promise().error);
    return handle.promise().result;
  }
};

Task leaf(long n) { if (n < 0) throw n; co_return n % 7; }
Task fibonacci(int n) { co_return n < 2 ? n : co_await fibonacci(n - 1) + co_await fibonacci(n - 2); }

// Overflows the stack unless every transfer is a tail call.
Task many(long count) {
  long sum = 0;
  for (long i = 0; i < count; ++i) sum += co_await leaf(i);
  try { co_await leaf(-5); } catch (long thrown) { sum += thrown; }
  co_return sum + co_await fibonacci(10);
}

// Frees its own frame, perhaps before the ramp has converted the return object.
struct Receipt {
  struct Draft {
    long number;
    operator Receipt() { return {number}; }
  };
  struct promise_type : Counted {
    long number;
    promise_type(long number, Any *) : number(number) {}
    Draft get_return_object() { return {number}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
  };
  long number;
};
struct Park : std::suspend_always {
  Any *place;
  void await_suspend(Any self) { if (place) *place = self; else self.resume(); }
};
Receipt detached(long number, Any *place) {
  Noisy guard(number);
  if (number % 2) co_await Park{{}, place};
  std::printf("ran %ld ", number);
}

struct Fallible {
  struct promise_type {
    static void *operator new(std::size_t size, bool fails) noexcept { return fails ? nullptr : std::malloc(size); }
    static void operator delete(void *frame) { std::free(frame); }
    static Fallible get_return_object_on_allocation_failure() { return {false}; }
    Fallible get_return_object() { return {true}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  bool has_run;
};
Fallible fallible(bool) { co_return; }

// clang aligns such frames only with -fcoro-aligned-allocation.
struct alignas(128) Padded : Lazy {};
template <class Policy> Generator<long, Policy> aligned(long seed) {
  alignas(64) long line[3] = {seed};
  char odd = 1;
  alignas(256) char page[5] = {2};
  co_yield line[0];
  long *volatile first = line;
  char *volatile second = page;
  co_yield std::uintptr_t(first) % 64 + std::uintptr_t(second) % 256 + *second + odd;
}

int main() {
  exercise("loops", [] { return loops(4); });
  exercise("switches", [] { return switches(5); });
  exercise("stored", [] { return throwing<Lazy>(2); });
  exercise("rethrown", [] { return throwing<Rethrowing>(2); });
  exercise("unthrown", [] { return throwing<Eager>(9); });
  exercise("numbers", [] { return numbers(1.5f, 2.25, 3.125L, __int128(5) << 70, Floats{1, 2, 3, 4}, true); });
  static const long reference = 40;
  exercise("by value", [] { return by_value({1, 2, 3, 4, 5, 6, 7}, Noisy(1), reference, 2); });
  static Object object{5};
  exercise("member", [] { return object.member(3); });
  static auto lambda = [captured = 9L](long step) -> Generator<long> { co_yield captured; co_yield captured + step; };
  exercise("lambda", [] { return lambda(4); });
  exercise("recursive", [] { return recursive(3); });
  exercise("awaits", awaits<Lazy>);
  exercise("eager awaits", awaits<Eager>);
  exercise("aligned", [] { return aligned<Lazy>(11); });
  exercise("aligned promise", [] { return aligned<Padded>(12); });
  auto padded = aligned<Padded>(0);
  std::printf("promise at %d\n", int(std::uintptr_t(&padded.handle.promise()) % 128));

  Task task = many(300000);
  task.handle.resume();
  std::printf("many %d %ld\n", task.handle.done(), task.await_resume());

  Any parked;
  for (long number : {2, 3}) std::printf("receipt %ld\n", detached(number, nullptr).number);
  std::printf("receipt %ld\n", detached(5, &parked).number);
  parked.resume();
  std::printf("live %ld, fallible %d %d\n", Counted::live, fallible(true).has_run, fallible(false).has_run);
}
