//! Small model files, whose tensors have the sizes that a test asks for.

use serde_json::{Value, json};

pub fn safetensors(header: &Value, data_bytes: usize) -> Vec<u8> {
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; data_bytes]].concat()
}

/// Each tensor is a name, a type and a count of numbers.
pub fn tensors(all: &[(&str, &str, usize)]) -> Vec<u8> {
    let mut header = json!({});
    let mut end = 0;
    for (name, dtype, count) in all {
        let bytes = count * dtype[1..].trim_start_matches('F').parse::<usize>().unwrap() / 8;
        header[name] =
            json!({ "dtype": dtype, "shape": [count], "data_offsets": [end, end + bytes] });
        end += bytes;
    }
    safetensors(&header, end)
}

pub fn bytes_named(name: &str, count: usize) -> Vec<u8> {
    tensors(&[(name, "I8", count)])
}

/// GGUF's number for a type, with the numbers and the bytes in one of its blocks.
pub type GgufType = (u32, u64, u64);
pub const F16: GgufType = (1, 1, 2);
pub const Q4_0: GgufType = (2, 32, 18);
pub const Q8_0: GgufType = (8, 32, 34);

/// The count of numbers that sizes the embedding, the output layer, and each layer's attention
/// and experts.
pub const NUMBERS: u64 = 1 << 16;

/// A Llama of four layers that keep 256 bytes for a token each. Its experts are three times its attention.
pub fn gguf(kind: GgufType) -> Vec<u8> {
    gguf_of(kind, 4, 0)
}

/// Returns such a Llama with this many layers, tokens and merges. As in a real vocabulary, later
/// ones are longer.
pub fn gguf_of((kind, block_numbers, block_bytes): GgufType, layers: u32, tokens: u64) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let keys = [
        ("block_count", layers),
        ("context_length", 1 << 20),
        ("embedding_length", 128),
        ("attention.head_count", 2),
        ("attention.head_count_kv", 1),
        ("expert_count", 8),
        ("expert_used_count", 2),
    ];
    let mut all = vec![("token_embd".to_owned(), NUMBERS), ("output".to_owned(), NUMBERS)];
    for nth in 0..layers {
        all.push((format!("blk.{nth}.attn_q"), NUMBERS));
        all.push((format!("blk.{nth}.ffn_up_exps"), 3 * NUMBERS));
    }
    let mut file = b"GGUF\x03\0\0\0".to_vec();
    file.extend([all.len() as u64, keys.len() as u64 + 3].map(u64::to_le_bytes).concat());
    file.extend([text("general.architecture"), vec![8, 0, 0, 0], text("llama")].concat());
    for (key, value) in keys {
        file.extend(text(&format!("llama.{key}")));
        file.extend([4, value].map(u32::to_le_bytes).concat());
    }
    for list in ["tokens", "merges"] {
        file.extend(text(&format!("tokenizer.ggml.{list}")));
        file.extend([9u32, 8].map(u32::to_le_bytes).concat());
        file.extend(tokens.to_le_bytes());
        for nth in 0..tokens {
            file.extend(text(&"x".repeat((4 + nth % 7 + 5 * nth / tokens) as usize)));
        }
    }
    let mut end = 0u64;
    for (name, numbers) in all {
        file.extend(text(&format!("{name}.weight")));
        file.extend([&1u32.to_le_bytes()[..], &numbers.to_le_bytes()].concat());
        file.extend([&kind.to_le_bytes()[..], &end.to_le_bytes()].concat());
        end += numbers / block_numbers * block_bytes;
    }
    file.resize(file.len().next_multiple_of(32) + end as usize, 0);
    file
}
