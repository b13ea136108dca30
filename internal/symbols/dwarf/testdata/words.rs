use std::collections::BTreeMap;

fn main() {
    let mut counts = BTreeMap::new();
    for word in std::env::args() {
        *counts.entry(word.to_lowercase()).or_insert(0u32) += 1;
    }
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_by_key(|row| row.1);
    println!("{rows:?}");
}
