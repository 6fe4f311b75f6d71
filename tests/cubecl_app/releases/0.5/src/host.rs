//! The host side on CubeCL 0.5.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::tune::{AutotuneError, LocalTuner, Tunable, TunableSet};

pub type Backend = cubecl::wgpu::WgpuRuntime;
pub type Buffer<T> = Array<T>;
pub type Index = u32;

macro_rules! launch {
    ($kernel:ident::<$element:ty>, $buffers:expr, $count:expr $(, $comptime:expr)*) => {
        kernels::$kernel::launch::<$element, host::Backend>(
            &$buffers.client,
            $count,
            CubeDim::new_1d(CUBE_SIZE),
            unsafe { ArrayArg::from_raw_parts::<$element>(&$buffers.input, ELEMENTS, 1) },
            unsafe { ArrayArg::from_raw_parts::<$element>(&$buffers.output, ELEMENTS, 1) },
            $($comptime),*
        )
    };
}

#[derive(Clone)]
pub struct Buffers {
    pub client: ComputeClient<<Backend as Runtime>::Server, <Backend as Runtime>::Channel>,
    pub input: Handle,
    pub output: Handle,
}

struct Tile(u32, &'static str);

impl Tunable for Tile {
    type Inputs = Buffers;
    type Output = ();

    fn execute(&self, buffers: Buffers) -> Result<(), AutotuneError> {
        crate::blur(buffers, self.0).map_err(AutotuneError::Unknown)
    }

    fn name(&self) -> &str {
        self.1
    }
}

impl Buffers {
    pub fn new(values: &[f32]) -> Self {
        let client = Backend::client(&Default::default());
        let input = client.create(f32::as_bytes(values));
        let output = client.empty(size_of_val(values));
        Self { client, input, output }
    }

    pub fn tuned_blur(&self) {
        static TUNER: LocalTuner<String, String> = LocalTuner::new("blur");
        let key = |_: &Buffers| format!("blur-f32, n={}", crate::ELEMENTS);
        let candidates = TunableSet::new(key, |_: &String, buffers: &Buffers| buffers.clone())
            .with_tunable(Tile(1, "tile-1"))
            .with_tunable(Tile(4, "tile-4"))
            .with_tunable(Tile(64, "tile-64"));
        TUNER.execute(&"device".to_string(), &self.client, &candidates, self.clone())
    }

    pub fn sync(&self) {
        cubecl::future::block_on(self.client.sync());
    }

    pub fn read(&self) -> Vec<f32> {
        f32::from_bytes(&self.client.read_one(self.output.clone().binding())).to_vec()
    }
}
