//! candle's BERT in the shape of all-MiniLM-L6-v2, with seeded weights.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use candle_core::{DType, Device, Tensor};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};
use candle_transformers::models::bert::{BertModel, Config};
use demo_harness::{Engine, Result, Shape};

/// candle cannot seed its generator on the CPU, and every process needs the same weights.
struct SeededWeights;

impl SimpleBackend for SeededWeights {
    fn get(
        &self,
        shape: candle_core::Shape,
        name: &str,
        init: Init,
        _: DType,
        device: &Device,
    ) -> candle_core::Result<Tensor> {
        let seed = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        let mut random = fastrand::Rng::with_seed(seed);
        let values = (0..shape.elem_count()).map(|_| match init {
            Init::Const(value) => value as f32,
            _ => (random.f32() - 0.5) * 0.1,
        });
        Tensor::from_vec(values.collect(), shape, device)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> candle_core::Result<Tensor> {
        candle_core::bail!("cannot make up {name} without its shape")
    }

    fn contains_tensor(&self, _: &str) -> bool {
        false
    }
}

struct Candle(BertModel);

impl Engine for Candle {
    const NAME: &str = "candle";

    fn load(_: Option<PathBuf>) -> Result<Self> {
        let config = Config {
            hidden_size: 384,
            num_hidden_layers: 6,
            intermediate_size: 1536,
            ..Config::default()
        };
        let weights = VarBuilder::from_backend(Box::new(SeededWeights), DType::F32, Device::Cpu);
        Ok(Self(BertModel::load(weights, &config)?))
    }

    fn infer(&self, shape: Shape, tokens: &[i64]) -> Result<Vec<f32>> {
        let ids = Tensor::from_slice(tokens, (shape.batch, shape.length), &Device::Cpu)?;
        let state = self.0.forward(&ids, &ids.zeros_like()?, None)?;
        Ok(state.flatten_all()?.to_vec1()?)
    }
}

fn main() -> Result<()> {
    demo_harness::run::<Candle>()
}
