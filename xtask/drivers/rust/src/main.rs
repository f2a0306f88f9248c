//! Writes, parses, searches and sorts generated records. Usage: rust SIZE

use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::hash::{BuildHasherDefault, DefaultHasher};

use regex_lite::Regex;
use serde_json::{Value, json};

const WORDS: [&str; 8] = ["register", "frame", "variable", "location", "slot", "spill", "größe", "a \"quoted\" line\n"];

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn record(&mut self, id: usize) -> Value {
        let text: Vec<_> = (0..4).map(|_| format!("{}-{}", WORDS[self.below(8)], self.below(500))).collect();
        let links: Vec<_> = (0..6).map(|_| self.below(400)).collect();
        json!({ "id": id, "text": text.join(" "), "weight": self.below(1 << 20) as f64 / 64.0, "links": links })
    }
}

fn checksum(text: &str) -> u32 {
    text.bytes().fold(2166136261, |sum, byte| (sum ^ u32::from(byte)).wrapping_mul(16777619))
}

/// The sum of the distances from the first record to all that it reaches.
fn distances(records: &[Value]) -> u64 {
    let mut settled = HashMap::<u64, u64, BuildHasherDefault<DefaultHasher>>::default();
    let mut waiting = BinaryHeap::from([std::cmp::Reverse((0, 0))]);
    while let Some(std::cmp::Reverse((distance, id))) = waiting.pop() {
        if *settled.entry(id).or_insert(distance) == distance {
            let record = &records[id as usize];
            let further = distance + record["weight"].as_f64().unwrap_or(0.0) as u64 + 1;
            let links = record["links"].as_array().into_iter().flatten().filter_map(Value::as_u64);
            waiting.extend(links.filter(|link| !settled.contains_key(link)).map(|id| std::cmp::Reverse((further, id))));
        }
    }
    settled.values().sum()
}

fn main() {
    let size: u64 = std::env::args().nth(1).and_then(|size| size.parse().ok()).unwrap_or(1);
    let pattern = Regex::new(r"\b(s\w+|frame)-(\d*[05])\b").unwrap();
    std::panic::set_hook(Box::new(|_| {}));
    for round in 0..size {
        let mut random = Random(round);
        let text = serde_json::to_string_pretty(&(0..400).map(|id| random.record(id)).collect::<Value>()).unwrap();
        let mut records: Vec<Value> = serde_json::from_str(&text).unwrap();
        let reach = distances(&records);
        let mut counts = BTreeMap::<String, u32>::new();
        for found in records.iter().filter_map(|record| record["text"].as_str()).flat_map(|text| pattern.captures_iter(text)) {
            *counts.entry(found[1].to_owned()).or_default() += found[2].parse::<u32>().unwrap();
        }
        records.sort_by(|left, right| left["text"].as_str().cmp(&right["text"].as_str()));
        let error = std::panic::catch_unwind(|| serde_json::from_str::<Value>(&text[..1000]).unwrap()).is_err();
        println!("{:08x} {:08x} {reach} {counts:?} {error}", checksum(&text), checksum(&Value::from(records).to_string()));
    }
}
