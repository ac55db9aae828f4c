//! all-MiniLM-L6-v2 in tract, optimised once for requests of any shape.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use demo_harness::{Engine, Result, Shape};
use tract_onnx::prelude::*;

struct Tract(Arc<TypedRunnableModel>);

impl Engine for Tract {
    const NAME: &str = "tract";

    fn load(model: Option<PathBuf>) -> Result<Self> {
        let path = model.context("tract needs the path of an ONNX model")?;
        let reader = tract_onnx::onnx().with_ignore_output_shapes(true);
        let model = reader.model_for_path(path)?.into_optimized()?;
        Ok(Self(model.into_runnable()?))
    }

    fn infer(&self, shape: Shape, tokens: &[i64]) -> Result<Vec<f32>> {
        let input = |values: &[i64]| Tensor::from_shape(&[shape.batch, shape.length], values);
        let ids = input(tokens)?;
        let mask = input(&vec![1; tokens.len()])?;
        let segments = input(&vec![0; tokens.len()])?;
        let outputs = self
            .0
            .run(tvec![ids.into(), mask.into(), segments.into()])?;
        let state = outputs.first().context("the model has no output")?;
        Ok(state.try_as_plain_ram()?.as_slice()?.to_vec())
    }
}

fn main() -> Result<()> {
    demo_harness::run::<Tract>()
}
