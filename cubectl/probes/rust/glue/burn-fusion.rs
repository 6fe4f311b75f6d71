use core::hash::{Hash, Hasher};

use burn_ir::{OperationIr, TensorIr};

/// Hashes an operation's kind and shapes. Tensor ids and scalars, which are 64 bits wide, are
/// passed over, so that each step meets the same keys.
struct Signature(u64);

impl Hasher for Signature {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.0 = mix(self.0, u64::from_le_bytes(word));
        }
    }

    fn write_usize(&mut self, word: usize) {
        self.0 = mix(self.0, word as u64);
    }

    fn write_u64(&mut self, _: u64) {}
}

fn list<'a>(tensors: impl Iterator<Item = &'a TensorIr>) -> String {
    let describe = |tensor: &TensorIr| format!("{}{:?}", tensor.dtype.name(), &tensor.shape[..]);
    tensors.map(describe).collect::<Vec<_>>().join(";")
}

pub fn operation(repr: &OperationIr) -> Option<Scope> {
    if !is_on() {
        return None;
    }
    if let OperationIr::Drop(tensor) = repr {
        return Some(scope(OPERATION, [tensor.id.value()]));
    }
    let mut signature = Signature(0);
    repr.hash(&mut signature);
    define(signature.0, || {
        let head: String = format!("{repr:?}").chars().take(96).collect();
        format!("{head}\t{}\t{}", list(repr.inputs()), list(repr.outputs()))
    });
    let first = first_output(repr).unwrap_or(u64::MAX);
    Some(scope(OPERATION, [first, signature.0, 1]))
}

fn first_output(repr: &OperationIr) -> Option<u64> {
    repr.outputs().next().map(|tensor| tensor.id.value())
}

pub fn block<'a>(operations: impl Iterator<Item = &'a OperationIr>) -> Option<Scope> {
    if !is_on() {
        return None;
    }
    let mut members = operations.filter_map(first_output);
    let scope = scope(BLOCK, [members.next()?]);
    for member in members {
        mark(MEMBER, [member]);
    }
    Some(scope)
}
