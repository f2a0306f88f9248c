// Thread-locals of each model, aliases, weak symbols, sections, constructors and initialisers with addresses.

#include <pthread.h>
#include <stdio.h>

_Thread_local int general = 5;
static _Thread_local long zeroed[40];
static _Thread_local _Alignas(64) char aligned[3] = "ab";
__attribute__((tls_model("initial-exec"))) _Thread_local short initial = 7;
__attribute__((tls_model("local-exec"))) _Thread_local double local = 1.5;

static void *use_locals(void *argument) {
    long step = (long)argument;
    general += step; zeroed[step] += 3; aligned[1] += step; initial *= step; local += step;
    char *volatile address = aligned;
    printf("thread %d %ld %s %d %.1f %d\n", general, zeroed[1] + 2 * zeroed[2], aligned, initial, local,
           (int)((unsigned long)address % 64));
    return 0;
}

int counter = 10;
extern int counter_alias __attribute__((alias("counter")));
int next(void) { return ++*(volatile int *)&counter; }
int next_alias(void) __attribute__((alias("next")));
int next_weak_alias(void) __attribute__((weak, alias("next")));

__attribute__((weak)) int replaceable(void) { return 3; }
__attribute__((weak)) extern int missing_variable;
__attribute__((weak)) extern int missing_function(void);
__attribute__((visibility("hidden"))) int hidden = 4;
__attribute__((common)) int tentative[3];

static int chosen(void) { return 77; }
static int (*resolve(void))(void) { return chosen; }
int indirect(void) __attribute__((ifunc("resolve")));

__attribute__((section("entries"), used)) static const int first_entry = 20, second_entry = 22;
extern const int __start_entries[], __stop_entries[];

static const struct node {
    const struct node *next;
    const char *text;
    int (*function)(void);
    int *inside;
} nodes[] = {{&nodes[1], &"first"[2], next, &tentative[2]}, {0, "second", replaceable, &hidden}};

__attribute__((constructor)) static void unnumbered(void) { printf("constructor %d\n", next()); }
__attribute__((constructor(300))) static void later(void) { printf("constructor 300 %d\n", next()); }
__attribute__((constructor(200))) static void earlier(void) { printf("constructor 200 %d\n", next()); }
__attribute__((destructor(200))) static void last(void) { printf("destructor 200 %d\n", next()); }
__attribute__((destructor)) static void first(void) { printf("destructor %d\n", next()); }

int main(void) {
    use_locals((void *)1);
    pthread_t thread;
    pthread_create(&thread, 0, use_locals, (void *)2);
    pthread_join(thread, 0);
    use_locals((void *)2);
    next_alias();
    next_weak_alias();
    printf("alias %d\n", *(volatile int *)&counter_alias);
    printf("weak %d %d %d\n", replaceable(), &missing_variable != 0, missing_function ? missing_function() : -1);
    printf("indirect %d\n", indirect());
    int sum = 0;
    for (const int *entry = __start_entries; entry < __stop_entries; entry++) sum += *entry;
    printf("section %d\n", sum);
    for (const struct node *volatile node = nodes; node; node = node->next) {
        printf("node %s %d %d\n", node->text, node->function(), *node->inside);
    }
}
