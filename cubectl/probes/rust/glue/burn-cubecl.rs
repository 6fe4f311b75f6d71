use burn_backend::{DType, Shape, TensorMetadata};

use crate::tensor::CubeTensor;

/// A matmul or convolution that is described if it runs without fusion.
pub struct Routine {
    scope: Scope,
    name: &'static str,
    inputs: Option<[(DType, Shape); 2]>,
}

pub fn routine(name: &'static str, inputs: [&CubeTensor; 2]) -> Routine {
    let scope = scope(ROUTINE, []);
    let inputs = (scope.call.kept[3] != 0).then(|| inputs.map(|each| (each.dtype, each.shape())));
    Routine {
        scope,
        name,
        inputs,
    }
}

impl Routine {
    pub fn gives(&mut self, output: &Shape) {
        let Some([left, right]) = &self.inputs else {
            return;
        };
        let tensors = [(left.0, &left.1), (right.0, &right.1), (left.0, output)];
        let mut key = self.name.as_ptr() as u64;
        for (dtype, shape) in tensors {
            key = mix(key, dtype.name().as_ptr() as u64);
            key = shape.iter().fold(key, |key, size| mix(key, *size as u64));
        }
        define(key, || {
            let [left, right, output] =
                tensors.map(|(dtype, shape)| format!("{}{:?}", dtype.name(), &shape[..]));
            format!("{}\t{left};{right}\t{output}", self.name)
        });
        self.scope.call.arguments[0] = key;
    }
}
