/* Runs a script in QuickJS, whose interpreter dispatches by computed gotos. Usage: quickjs SIZE */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "quickjs.h"

static const char script[] =
    "let seed = 1; const random = limit => (seed = seed * 48271 % 2147483647) % limit;\n"
    "const fibonacci = n => n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);\n"
    "class Tree {\n"
    "  constructor(key) { this.key = key; this.left = this.right = null; }\n"
    "  add(key) { const side = key < this.key ? 'left' : 'right'; this[side] ? this[side].add(key) : this[side] = new Tree(key); }\n"
    "  *keys() { if (this.left) yield* this.left.keys(); yield this.key; if (this.right) yield* this.right.keys(); }\n"
    "}\n"
    "function sieve(limit) {\n"
    "  const marks = new Uint8Array(limit); let count = 0;\n"
    "  for (let n = 2; n < limit; n++) if (!marks[n]) { count++; for (let m = n * 2; m < limit; m += n) marks[m] = 1; }\n"
    "  return count;\n"
    "}\n"
    "function escapes(steps) {\n"
    "  let total = 0;\n"
    "  for (let a = -2; a < 1; a += 3 / steps) for (let b = -1; b < 1; b += 2 / steps)\n"
    "    for (let x = 0, y = 0, n = 0; n < 40 && x * x + y * y < 4; n++, total++) { const t = x * x - y * y + a; y = 2 * x * y + b; x = t; }\n"
    "  return total;\n"
    "}\n"
    "function round() {\n"
    "  const tree = new Tree(5000), counts = new Map(); let caught = 0, big = 1n;\n"
    "  for (let n = 0; n < 800; n++) tree.add(random(10000));\n"
    "  const text = [...tree.keys()].map(key => `k${key.toString(36)}=${key / 8}`).join(' ');\n"
    "  for (const [, letter] of text.matchAll(/k(\\w)\\w*=\\d+\\.5/g)) counts.set(letter, (counts.get(letter) ?? 0) + 1);\n"
    "  for (let n = 1; n < 200; n++) try { big *= BigInt(n); if (n % 7 == 0) null.member; } catch { caught++; }\n"
    "  const sorted = JSON.parse(JSON.stringify([...counts])).sort((a, b) => b[1] - a[1]);\n"
    "  return [fibonacci(20), sieve(30000), escapes(40), text.length, caught, big % 1000003n, sorted.slice(0, 3)].join();\n"
    "}\n"
    "Array.from({length: size}, round).join('\\n')";

int main(int count, char **arguments) {
  JSRuntime *runtime = JS_NewRuntime();
  JSContext *context = JS_NewContext(runtime);
  JSValue global = JS_GetGlobalObject(context);
  JS_SetPropertyStr(context, global, "size", JS_NewInt32(context, count > 1 ? atoi(arguments[1]) : 1));
  JSValue result = JS_Eval(context, script, strlen(script), "driver", JS_EVAL_TYPE_GLOBAL);
  int has_failed = JS_IsException(result);
  puts(JS_ToCString(context, has_failed ? JS_GetException(context) : result));
  return has_failed;
}
