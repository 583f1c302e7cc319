//! Changes one field of a protobuf message and keeps the lengths around it right, as random bytes seldom do.

use fastrand::Rng;
use prost::encoding::{decode_varint, encode_varint};

const EDGES: &[i64] =
    &[0, 1, 2, 3, -1, -2, 1 << 16, i32::MAX as i64, i32::MIN as i64, 1 << 40, i64::MAX, i64::MIN];
const VARINT: u64 = 0;
const DELIMITED: u64 = 2;

/// The key and the contents of each field, if the bytes are a message.
fn fields(mut bytes: &[u8]) -> Option<Vec<(u64, Vec<u8>)>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = decode_varint(&mut bytes).ok().filter(|key| (1..32).contains(&(key >> 3)))?;
        let length = match key & 7 {
            VARINT => bytes.iter().position(|byte| byte & 0x80 == 0)? + 1,
            1 => 8,
            DELIMITED => decode_varint(&mut bytes).ok()? as usize,
            5 => 4,
            _ => return None,
        };
        fields.push((key, bytes.split_off(..length)?.to_vec()));
    }
    Some(fields).filter(|fields| !fields.is_empty())
}

/// `damage` changes the bytes of a field that is no message.
pub fn mutate(message: &[u8], rng: &mut Rng, damage: &dyn Fn(&mut Vec<u8>)) -> Vec<u8> {
    let Some(mut fields) = fields(message) else {
        let mut bytes = message.to_vec();
        damage(&mut bytes);
        return bytes;
    };
    let [at, other] = [(); 2].map(|()| rng.usize(..fields.len()));
    match (rng.usize(..24), fields[at].0 & 7) {
        (0, _) => drop(fields.remove(at)),
        (1, _) => fields.insert(at, fields[other].clone()),
        (2, _) => fields.swap(at, other),
        (_, DELIMITED) => fields[at].1 = mutate(&fields[at].1, rng, damage),
        (_, VARINT) => {
            fields[at].1.clear();
            let number = if rng.bool() { EDGES[rng.usize(..EDGES.len())] } else { rng.i64(0..24) };
            encode_varint(number as u64, &mut fields[at].1);
        }
        _ => rng.fill(&mut fields[at].1),
    }
    let mut bytes = Vec::new();
    for (key, contents) in fields {
        encode_varint(key, &mut bytes);
        if key & 7 == DELIMITED {
            encode_varint(contents.len() as u64, &mut bytes);
        }
        bytes.extend(contents);
    }
    bytes
}
