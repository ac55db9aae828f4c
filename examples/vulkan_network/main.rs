//! Runs a network in compute shaders, with all of its activations in one planned arena.
//!
//! ```sh
//! cargo run --example vulkan_network --features vulkan
//! ```

mod network;
mod shaders;

use std::collections::{HashMap, HashSet};

use tensor_alloc::profiling::{Event, Plan, Planner, Replay};
use tensor_alloc::vulkan::ash::vk;
use tensor_alloc::vulkan::{BufferOptions, Context, Intent, VulkanAddress, VulkanAllocator};
use tensor_alloc::{Address, Allocator, DataType, TENSOR_ALIGNMENT, Tensor};

use network::{BATCH, Layer, Operation};
use shaders::{Kernel, Shaders};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A device may round sums differently. The outputs are of the order of 1.
const TOLERANCE: f32 = 1e-3;

/// Why a layer must wait for the dispatches since the last barrier.
#[derive(Clone, Copy, PartialEq)]
enum Hazard {
    /// One of them writes its input.
    Input,
    /// One of them uses the bytes that the plan gives to its output.
    Reuse,
}

fn main() -> Result<()> {
    let context = Context::open()?;
    let memory = VulkanAllocator::new(&context, BufferOptions::new(Intent::Device))?;
    let layers = network::build();
    let trace = network::trace(&layers)?;
    let alignment = memory.properties().min_alignment().max(TENSOR_ALIGNMENT);
    let plan = Planner::new().alignment(alignment).plan(&trace)?;
    let hazards = hazards(&layers, &plan);

    let output = run_on_device(&context, &memory, &layers, &plan, &hazards)?;
    let expected = network::run_on_cpu(&layers);
    let differences = output.iter().zip(&expected).map(|(a, b)| (a - b).abs());
    let difference = differences.max_by(f32::total_cmp).unwrap_or(f32::NAN);
    if difference.is_nan() || difference > TOLERANCE {
        return Err(format!("the device and the CPU differ by {difference}").into());
    }

    let separate: u64 = trace.allocations().iter().map(|buffer| buffer.size).sum();
    let saved = 100.0 * (1.0 - plan.height() as f64 / separate as f64);
    let count = |hazard| hazards.iter().filter(|&&it| it == Some(hazard)).count();
    println!("device       {}", context.name());
    println!(
        "result       {} layers, within {difference:.1e} of the CPU's",
        layers.len() - 1
    );
    println!(
        "barriers     {} for inputs, {} for reused bytes",
        count(Hazard::Input),
        count(Hazard::Reuse)
    );
    println!(
        "activations  {} KiB in one arena, {} KiB apart: {saved:.0}% saved",
        plan.height() >> 10,
        separate >> 10
    );
    Ok(())
}

/// For each layer, the reason for a barrier before it, if there is one.
fn hazards(layers: &[Layer], plan: &Plan) -> Vec<Option<Hazard>> {
    let overwrites = plan.overwrites();
    let (mut written, mut used) = (HashSet::new(), HashSet::new());
    let hazard = |(row, layer): (usize, &Layer)| {
        // The input is uploaded before the first dispatch.
        if let Operation::Input(_) = layer.operation {
            return None;
        }
        let hazard = if layer.inputs().iter().any(|input| written.contains(input)) {
            Some(Hazard::Input)
        } else if overwrites.of(row).iter().any(|old| used.contains(old)) {
            Some(Hazard::Reuse)
        } else {
            None
        };
        if hazard.is_some() {
            written.clear();
            used.clear();
        }
        written.insert(row);
        used.insert(row);
        used.extend(layer.inputs());
        hazard
    };
    layers.iter().enumerate().map(hazard).collect()
}

/// Runs all layers from one command buffer, and returns the last activation.
fn run_on_device(
    context: &Context,
    memory: &VulkanAllocator,
    layers: &[Layer],
    plan: &Plan,
    hazards: &[Option<Hazard>],
) -> Result<Vec<f32>> {
    let shaders = Shaders::new(context.device(), layers.len().try_into()?)?;
    let arena = Replay::new(memory, plan)?;
    // A fallback would be freed below, before the device has used it.
    arena.set_strict(true);
    let pass = arena.begin()?;

    let last = layers.len() - 1;
    let (mut live, mut parameters, mut dispatches) = (HashMap::new(), Vec::new(), Vec::new());
    for event in plan.trace().events() {
        let row = match event {
            Event::Allocate(row) => row,
            Event::Free(row) if row == last => continue,
            Event::Free(row) => {
                live.remove(&row);
                continue;
            }
        };
        let shape = [BATCH as u64, layers[row].width as u64];
        live.insert(row, Tensor::new(&arena, &shape, DataType::F32)?);
        let (kernel, left, right) = match &layers[row].operation {
            Operation::Input(values) => {
                context.upload(&live[&row], values)?;
                continue;
            }
            Operation::Dense { input, weights } => {
                let tensor = Tensor::new(memory, &[weights.len() as u64], DataType::F32)?;
                context.upload(&tensor, weights)?;
                let right = range(&tensor);
                parameters.push(tensor);
                (Kernel::Dense, range(&live[input]), right)
            }
            Operation::Subtract(left, right) => {
                (Kernel::Subtract, range(&live[left]), range(&live[right]))
            }
        };
        // SAFETY: these are live tensors, and a `VulkanAllocator`'s ranges are legal to bind.
        let dispatch = unsafe { shaders.bind(kernel, [left, right, range(&live[&row])]) }?;
        dispatches.push((hazards[row], dispatch));
    }

    // SAFETY: the arena and the weights outlive the wait, and barriers order every shared use.
    unsafe {
        context.submit(|commands| {
            for (hazard, dispatch) in &dispatches {
                if hazard.is_some() {
                    shaders.barrier(commands);
                }
                shaders.dispatch(commands, dispatch);
            }
        })
    }?;
    // SAFETY: the last dispatch has written every element.
    unsafe { live[&last].claim_exclusive()?.assume_init() };
    let output = context.download(&live[&last])?;
    drop(live);
    pass.finish();
    Ok(output)
}

fn range(tensor: &Tensor<impl Allocator<Address = VulkanAddress>>) -> vk::DescriptorBufferInfo {
    vk::DescriptorBufferInfo::default()
        .buffer(tensor.address().buffer())
        .offset(tensor.address().position())
        .range(tensor.size())
}

#[cfg(test)]
mod tests {
    use std::{env, process::Command};

    #[test]
    fn the_result_is_the_cpus() {
        super::main().unwrap();
    }

    #[test]
    fn the_validation_layer_is_silent() {
        let output = Command::new(env::current_exe().unwrap())
            .arg("the_result_is_the_cpus")
            .env("VK_LOADER_DEBUG", "layer")
            .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
            .env(
                "VK_LAYER_ENABLES",
                "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
            )
            .output()
            .unwrap();
        let [stdout, loader] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        let inserted = |line: &str| line.contains("Insert") && line.contains("KHRONOS_validation");
        assert!(
            loader.lines().any(inserted),
            "no validation layer: {loader}"
        );
        assert!(stdout.contains("1 passed"), "{stdout}");
        assert!(!stdout.contains("Validation Error"), "{stdout}");
    }
}
