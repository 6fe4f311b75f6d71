//! The host side on CubeCL 0.10.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::tune::{LocalTuner, Tunable, TunableSet};

#[cfg(feature = "cuda")]
pub type Backend = cubecl::cuda::CudaRuntime;
#[cfg(not(feature = "cuda"))]
pub type Backend = cubecl::wgpu::WgpuRuntime;
pub type Buffer<T> = Array<T>;
pub type Index = usize;

macro_rules! launch {
    ($kernel:ident::<$element:ty>, $buffers:expr, $count:expr $(, $comptime:expr)*) => {
        kernels::$kernel::launch::<$element, host::Backend>(
            &$buffers.client,
            $count,
            CubeDim::new_1d(CUBE_SIZE),
            unsafe { ArrayArg::from_raw_parts($buffers.input.clone(), ELEMENTS) },
            unsafe { ArrayArg::from_raw_parts($buffers.output.clone(), ELEMENTS) },
            $($comptime),*
        )
    };
}

#[derive(Clone)]
pub struct Buffers {
    pub client: ComputeClient<Backend>,
    pub input: Handle,
    pub output: Handle,
}

impl Buffers {
    pub fn new(values: &[f32]) -> Self {
        let client = Backend::client(&Default::default());
        let input = client.create_from_slice(f32::as_bytes(values));
        let output = client.empty(size_of_val(values));
        Self { client, input, output }
    }

    pub fn tuned_blur(&self) {
        static TUNER: LocalTuner<String, String> = LocalTuner::new("blur");
        let candidates = TUNER.init(|| {
            let key = |_: &Buffers| format!("blur-f32, n={}", crate::ELEMENTS);
            let empty = TunableSet::<String, Buffers, ()>::new_cloning_inputs(key);
            [1, 4, 64].into_iter().fold(empty, |set, tile| {
                let run = move |buffers: Buffers| crate::blur(buffers, tile);
                set.with(Tunable::new(&format!("tile-{tile}"), run))
            })
        });
        TUNER.execute(&"device".to_string(), &self.client, candidates, self.clone())
    }

    pub fn sync(&self) {
        cubecl::future::block_on(self.client.sync()).unwrap();
    }

    pub fn read(&self) -> Vec<f32> {
        f32::from_bytes(&self.client.read_one_unchecked(self.output.clone())).to_vec()
    }
}
