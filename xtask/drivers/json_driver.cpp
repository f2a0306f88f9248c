// Builds, writes, parses, patches and sorts generated documents. Usage: json SIZE
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <unordered_map>

using nlohmann::json;

namespace {

std::minstd_rand random_number;

json generate(int depth) {
  static const char *const words[] = {"register", "frame", "variable", "größe", "a \"quoted\" line\n", "slot/~"};
  auto word = [] {
    std::string text = words[random_number() % 6];
    return text + std::to_string(random_number() % 50);
  };
  switch (random_number() % (depth ? 4 : 5) + (depth ? 4 : 0)) {
  case 0: return nullptr;
  case 1: return random_number() % 2 == 0;
  case 2: return static_cast<long>(random_number()) - (1 << 30);
  case 3: return random_number() / 1024.0;
  case 4: return word();
  case 5: {
    json array = json::array();
    for (int count = 3 + random_number() % 5; count--;) array.push_back(generate(depth - 1));
    return array;
  }
  default: {
    json object = json::object();
    for (int count = 3 + random_number() % 5; count--;) {
      std::string key = word();
      object[key] = generate(depth - 1);
    }
    return object;
  }
  }
}

template <class Bytes> unsigned checksum(const Bytes &bytes) {
  unsigned sum = 2166136261u;
  for (unsigned char byte : bytes) sum = (sum ^ byte) * 16777619u;
  return sum;
}

void one_round() {
  json document = json::array();
  while (document.size() < 6) document.push_back(generate(3));
  std::string text = document.dump(2);
  auto packed = json::to_cbor(document);
  bool survives = json::parse(text) == document && json::from_cbor(packed) == document;

  json changed = document;
  std::sort(changed.begin(), changed.end());
  bool patches = document.patch(json::diff(document, changed)) == changed;

  std::unordered_map<std::string, int> kinds;
  json flat = document.flatten();
  for (const auto &item : flat.items()) kinds[item.value().type_name()] += item.key().size();
  size_t failures = 0;
  for (size_t length = 10; length < 100; length += 10) {
    try {
      failures += json::parse(text.substr(0, length)).size();
    } catch (const json::parse_error &error) {
      failures += error.byte;
    }
  }
  std::printf("%08x %08x %d %d %zu %s\n", checksum(text), checksum(packed), survives, patches, failures,
              json(std::map<std::string, int>(kinds.begin(), kinds.end())).dump().c_str());
}

} // namespace

int main(int count, char **arguments) {
  for (int size = count > 1 ? std::atoi(arguments[1]) : 1; size--;) one_round();
}
