use alloc::{format, string::String, vec::Vec};

use burn_tensor::Tensor;

use crate::module::{Module, ModuleVisitor, Param, ParamId};

pub fn value<T: Clone>(id: ParamId, value: &T) -> T {
    let _scope = scope(PARAMETER, [id.val()]);
    value.clone()
}

struct Paths(Vec<String>);

impl ModuleVisitor for Paths {
    fn enter_module(&mut self, name: &str, container_type: &str) {
        self.0.push(format!("{container_type}={name}"));
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.0.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let path = self.0.join("/");
        mark(
            PATH,
            [param.id.val(), path.as_ptr() as u64, path.len() as u64],
        );
    }
}

pub fn name_parameters<M: Module>(module: &M) {
    if mark(WANTS_PATHS, []).kept[0] != 0 {
        module.visit(&mut Paths(Vec::new()));
    }
}
