use core::hash::{Hash, Hasher};

use burn_ir::{OperationIr, TensorIr};

/// Hashes an operation's kind and shapes. Tensor ids and scalars, which are 64 bits wide, go into
/// the second word, so that each step meets the same keys.
struct Signature(u64, u64);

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

    fn write_u64(&mut self, word: u64) {
        self.1 = self.1.wrapping_add(mix(0, word));
    }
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
    let mut signature = Signature(0, 0);
    repr.hash(&mut signature);
    define(signature.0, || {
        let head: String = format!("{repr:?}").chars().take(96).collect();
        format!("{head}\t{}\t{}", list(repr.inputs()), list(repr.outputs()))
    });
    let mut outputs = ids(repr.outputs());
    let first = outputs.next().unwrap_or(NO_TENSOR);
    let scope = scope(OPERATION, [first, signature.0, 1]);
    // Less the ids, the last mark has the scalars' hash.
    let mut scalars = signature.1.wrapping_sub(mix(0, first));
    let mut inputs = ids(repr.inputs()).peekable();
    loop {
        let pair = [inputs.next(), inputs.next()];
        scalars = (pair.iter().flatten()).fold(scalars, |sum, id| sum.wrapping_sub(mix(0, *id)));
        let [left, right] = pair.map(|id| id.unwrap_or(NO_TENSOR));
        mark(OPERANDS, [first, scalars, left, right]);
        if inputs.peek().is_none() {
            break;
        }
    }
    // A further output counts as made from the first. Its id stays in that one's hash.
    for output in outputs {
        mark(OPERANDS, [output, 0, first, NO_TENSOR]);
    }
    Some(scope)
}

fn ids<'a>(tensors: impl Iterator<Item = &'a TensorIr>) -> impl Iterator<Item = u64> {
    tensors.map(|tensor| tensor.id.value())
}

fn first_output(repr: &OperationIr) -> Option<u64> {
    ids(repr.outputs()).next()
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
