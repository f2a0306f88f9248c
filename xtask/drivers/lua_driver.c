/* Runs Lua scripts that work each part of the interpreter and its libraries. Usage: lua SIZE */
#include <stdio.h>
#include <stdlib.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

/* Each script receives the size and returns what is printed. */
static const struct {
  const char *name, *source;
} scripts[] = {
    {"closures",
     "local function counter(step) local n = 0 return function() n = n + step return n end end\n"
     "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end\n"
     "local function down(n, ...) if n == 0 then return select('#', ...) end return down(n - 1, n, ...) end\n"
     "local total = 0\n"
     "for round = 1, ... do\n"
     "  for i = 1, 500 do local tick = counter(i) tick() total = total + tick() end\n"
     "  total = total + fib(20) + down(60)\n"
     "end\n"
     "return total"},
    {"integers",
     "local hash, primes = 0, 0\n"
     "for round = 1, ... do\n"
     "  local composite = {}\n"
     "  for i = 2, 6000 do\n"
     "    if not composite[i] then primes = primes + 1 for j = i * i, 6000, i do composite[j] = true end end\n"
     "    hash = (hash << 5 | hash >> 59) ~ (i * 0x9e3779b97f4a7c15 // (i % 7 - 9)) ~ ~i & 0xff\n"
     "  end\n"
     "end\n"
     "return hash, primes, math.mininteger // -1, -7 % 3, math.ult(1, -1), math.tointeger(2^53)"},
    {"floats",
     "local inside, wave = 0, 0.0\n"
     "for round = 1, ... do\n"
     "  for y = -1, 1, 0.125 do for x = -2, 1, 0.125 do\n"
     "    local re, im, n = 0.0, 0.0, 0\n"
     "    while n < 40 and re * re + im * im < 4 do re, im, n = re * re - im * im + x, 2 * re * im + y, n + 1 end\n"
     "    inside = inside + n\n"
     "    wave = wave + math.sin(x) * math.exp(y) + math.sqrt(n) + math.log(n + 1, 2) + x % 0.3 + y // 0.25 + 2 ^ y\n"
     "  end end\n"
     "end\n"
     "math.randomseed(7)\n"
     "return inside, ('%.10g %a %5.2e'):format(wave, 0.1, -1234.5), 1 / 0, 0 / 0 ~= 0 / 0, math.floor(-2.5),\n"
     "  tonumber('0x1.8p3'), 2^63 == math.maxinteger, 1e15 < 1 << 50, math.random(1000), math.modf(-3.75)"},
    {"strings",
     "local result\n"
     "for round = 1, ... do\n"
     "  local parts = {}\n"
     "  for i = 1, 400 do\n"
     "    parts[i] = ('%03d:%s:%x:%q'):format(i, ('ab'):rep(i % 5, '-'):upper(), i * round, utf8.char(i * 9))\n"
     "      .. i / 4\n"
     "  end\n"
     "  local text = table.concat(parts, ' ')\n"
     "  local packed = string.pack('<i3>I8dzs2', -round, #text, 0.5, 'zero', text:sub(-20))\n"
     "  result = {#text, utf8.len(text), text:reverse():byte(77), string.unpack('<i3>I8dzs2', packed)}\n"
     "end\n"
     "return table.unpack(result)"},
    {"patterns",
     "local text = ('key = value_12, call(a, (b + 3)) at 2031-04-17; THE end. '):rep(60)\n"
     "local found, last = 0\n"
     "for round = 1, ... do\n"
     "  for name, value in text:gmatch('(%w+)%s*=%s*([%w_]+)') do found = found + #name + #value end\n"
     "  for group in text:gmatch('%b()') do found = found + #group end\n"
     "  last = text:gsub('(%d+)-(%d+)-(%d+)', '%3/%2/%1'):gsub('%f[%a]%u+', string.lower):gsub('%l+', {at = '@'})\n"
     "  found = found + last:find('e.-d%.%s$') + select(2, last:gsub('(.)%1', ''))\n"
     "end\n"
     "return found, last:sub(1, 60)"},
    {"tables",
     "local state, check = 1, 0\n"
     "for round = 1, ... do\n"
     "  local numbers, names, set = {}, {}, {}\n"
     "  for i = 1, 1200 do state = state * 48271 % 2147483647 numbers[i] = state set[state % 997 + 0.5] = i end\n"
     "  for i = 1, 300 do table.insert(names, (i + 1) // 2, 'n' .. numbers[i]) end\n"
     "  table.sort(numbers, function(left, right) return left > right end)\n"
     "  table.sort(names)\n"
     "  table.move(numbers, 1, 500, 200)\n"
     "  for key, value in pairs(set) do check = check + value set[key] = nil end\n"
     "  check = check + table.remove(numbers, 300) + tonumber(names[150]:sub(2))\n"
     "end\n"
     "return check"},
    {"collector",
     "local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end\n"
     "local function nodes(t) return t[1] and 1 + nodes(t[1]) + nodes(t[2]) or 1 end\n"
     "local weak, kept, finalised, total = setmetatable({}, {__mode = 'k'}), {}, 0, 0\n"
     "for _, mode in ipairs{'generational', 'incremental'} do\n"
     "  collectgarbage(mode)\n"
     "  for round = 1, ... do\n"
     "    total = total + nodes(tree(10))\n"
     "    for i = 1, 40 do weak[setmetatable({}, {__gc = function() finalised = finalised + 1 end})] = {i} end\n"
     "    weak[kept] = round\n"
     "  end\n"
     "end\n"
     "collectgarbage() collectgarbage()\n"
     "return total, finalised, next(weak) == kept, next(weak, kept)"},
    {"coroutines",
     "local function range(n) return coroutine.wrap(function() for i = 1, n do coroutine.yield(i) end end) end\n"
     "local function squares(source)\n"
     "  return coroutine.wrap(function() for i in source do pcall(coroutine.yield, i * i) end end)\n"
     "end\n"
     "local total = 0\n"
     "for round = 1, ... do for square in squares(range(1500)) do total = total + square end end\n"
     "local failing = coroutine.create(function(x) error('got ' .. coroutine.yield(x + 1)) end)\n"
     "return total, select(2, coroutine.resume(failing, 1)), select(2, coroutine.resume(failing, 'it')),\n"
     "  coroutine.status(failing), coroutine.close(failing)"},
    {"errors",
     "local caught, closed = 0, 0\n"
     "local function risky(i)\n"
     "  local guard <close> = setmetatable({}, {__close = function() closed = closed + 1 end})\n"
     "  if i % 3 == 0 then error({code = i}) elseif i % 3 == 1 then return i + {} end\n"
     "  return i\n"
     "end\n"
     "for i = 1, 500 * ... do\n"
     "  local ok, what = pcall(risky, i)\n"
     "  caught = caught + (ok and 0 or type(what) == 'table' and what.code or #what)\n"
     "end\n"
     "local function deep() return tostring(setmetatable({}, {__tostring = deep})) end\n"
     "return caught, closed, select(2, pcall(deep)), select(2, load('x = = 1')), select(2, pcall(string.rep)),\n"
     "  select(2, xpcall(risky, debug.traceback, 1))"},
    {"metatables",
     "local Vector = {}\n"
     "local function new(x, y) return setmetatable({x = x, y = y}, Vector) end\n"
     "Vector.__index = setmetatable({}, {__index = {norm = function(v) return v.x * v.x + v.y * v.y end}})\n"
     "Vector.__add = function(a, b) return new(a.x + b.x, a.y + b.y) end\n"
     "Vector.__unm = function(a) return new(-a.y, a.x) end\n"
     "Vector.__lt = function(a, b) return a:norm() < b:norm() end\n"
     "Vector.__eq = function(a, b) return a.x == b.x end\n"
     "Vector.__call = function(v, scale) return v.x * scale end\n"
     "Vector.__concat = function(text, v) return text .. v.x .. ',' .. v.y end\n"
     "Vector.__newindex = function(v, key, value) rawset(v, key, value * 2) end\n"
     "local sum, grew = new(0, 0), 0\n"
     "for i = 1, 800 * ... do\n"
     "  local moved = -sum + new(i % 11, 3)\n"
     "  if sum < moved and sum ~= moved then grew = grew + moved(2) end\n"
     "  sum = moved\n"
     "end\n"
     "sum.z = 21\n"
     "return 'at ' .. sum, grew, sum.z"},
    {"compiler",
     "local lines, total = {'local sum = ...'}, 0\n"
     "for i = 1, 100 do\n"
     "  lines[#lines + 1] = ([[do local t <const> = {%d, k = 'v\\t%d', 1.5e%d} -- comment\n"
     "    repeat if sum %% 2 == 0 and #t.k > 3 or not t then goto on end sum = sum + t[1] until true ::on:: end\n"
     "  ]]):format(i, i, i % 9)\n"
     "end\n"
     "local source = table.concat(lines, '\\n') .. 'return sum'\n"
     "for round = 1, ... do total = total + load(string.dump(assert(load(source)), round % 2 == 0))(round) end\n"
     "return total"},
};

int main(int count, char **arguments) {
  if (count != 2) return 2;
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  for (size_t index = 0; index < sizeof scripts / sizeof *scripts; index++) {
    int status = luaL_loadstring(lua, scripts[index].source);
    if (status == LUA_OK) {
      lua_pushinteger(lua, atoi(arguments[1]));
      status = lua_pcall(lua, 1, LUA_MULTRET, 0);
    }
    printf("%s:", scripts[index].name);
    for (int result = 1, results = lua_gettop(lua); result <= results; result++) {
      printf(" %s", luaL_tolstring(lua, result, NULL));
      lua_pop(lua, 1);
    }
    printf("\n");
    if (status != LUA_OK) return 1;
    lua_settop(lua, 0);
  }
  lua_close(lua);
  return 0;
}
