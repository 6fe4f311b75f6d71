//! The host side on CubeCL 0.12.

#[cfg(feature = "trace-log")]
#[path = "trace_log.rs"]
pub mod trace_log;

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::tune::{LocalTuner, Tunable, TunableSet};

pub type Buffer<T> = [T];
pub type Index = usize;

macro_rules! launch {
    ($kernel:ident::<$element:ty>, $buffers:expr, $count:expr $(, $comptime:expr)*) => {
        kernels::$kernel::launch::<$element>(
            &$buffers.client,
            $count,
            CubeDim::new_1d(CUBE_SIZE),
            unsafe { BufferArg::from_raw_parts($buffers.input.clone(), ELEMENTS) },
            unsafe { BufferArg::from_raw_parts($buffers.output.clone(), ELEMENTS) },
            $($comptime),*
        )
    };
}

#[derive(Clone)]
pub struct Buffers {
    pub client: Client,
    pub input: Handle,
    pub output: Handle,
}

impl Buffers {
    pub fn new(values: &[f32]) -> Self {
        let client = cubecl::Device::default().client();
        let input = client.create_from_slice(f32::as_bytes(values));
        let output = client.empty(size_of_val(values));
        Self { client, input, output }
    }

    pub fn tuned_blur(&self) {
        static TUNER: LocalTuner<String, String> = LocalTuner::new("blur");
        let candidates = TUNER.init(&"device".to_string(), || {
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
