//! The order of a plan's steps, the layout of each value, and when it is freed.

use super::step::{Step, Views};
use crate::cpu::tuning::HUGE_ACTIVATION;
use crate::error::Result;
use crate::memory::empty_cache;
use crate::ops::copy::converted;
use crate::ops::nn::conv::channels_last::Order;
use crate::parallel::host;
use crate::tensor::View;
use std::sync::Arc;

/// Values are numbered as they come: the inputs, and then each step's outputs.
struct Scheduled {
    step: Arc<Step>,
    inputs: Vec<usize>,
    outputs: usize,
    order: Order,
}

/// It holds no activations, so threads may run it at once.
pub struct Plan {
    inputs: usize,
    steps: Vec<Scheduled>,
    outputs: Vec<usize>,
    /// For each value, the last step that reads it, or the number of steps if it is an output.
    last_readers: Vec<usize>,
}

impl Plan {
    /// Each step comes with the values that it reads, and the number that it makes.
    pub fn new(inputs: usize, steps: Vec<(Arc<Step>, Vec<usize>, usize)>, outputs: Vec<usize>) -> Result<Self> {
        let (mut last_readers, mut makers, mut scheduled) =
            (vec![0; inputs], vec![None; inputs], Vec::<Scheduled>::new());
        for (nth, (step, inputs, outputs)) in steps.into_iter().enumerate() {
            for &value in &inputs {
                ensure!(value < makers.len(), Value, "a step reads a value that is not made yet");
                last_readers[value] = nth;
                if let Some(maker) = makers[value].filter(|_| step.reads() == Order::ChannelsLast) {
                    let maker: &mut Scheduled = &mut scheduled[maker];
                    maker.order = Order::ChannelsLast;
                }
            }
            makers.resize(makers.len() + outputs, Some(nth));
            last_readers.resize(makers.len(), nth);
            scheduled.push(Scheduled { step, inputs, outputs, order: Order::Planar });
        }
        ensure!(outputs.iter().all(|&value| value < makers.len()), Value, "an output is never made");
        outputs.iter().for_each(|&value| last_readers[value] = scheduled.len());
        Ok(Self { inputs, steps: scheduled, outputs, last_readers })
    }

    /// The outputs are contiguous, and share no memory with anything.
    pub fn run(&self, inputs: &[View]) -> Result<Vec<View>> {
        ensure!(inputs.len() == self.inputs, Value, "the plan takes {} inputs, not {}", self.inputs, inputs.len());
        let mut values = Vec::with_capacity(self.last_readers.len());
        values.extend(inputs.iter().cloned().map(Some));
        let read = |values: &[Option<View>], which: &[usize]| -> Views {
            which.iter().map(|&value| values[value].clone().expect("kept until its last reader")).collect()
        };
        for (nth, Scheduled { step, inputs, outputs, order }) in self.steps.iter().enumerate() {
            host::check_interrupt()?;
            let given = read(&values, inputs);
            // The allocator hands out what was freed last, so the next result lands in memory that is still in the cache.
            inputs.iter().filter(|&&value| self.last_readers[value] == nth).for_each(|&value| values[value] = None);
            if given.iter().any(|x| x.buffer().byte_len() >= HUGE_ACTIVATION) {
                empty_cache();
            }
            let made = step.run(given, *order)?;
            ensure!(made.len() == *outputs, Value, "a step made {} values instead of {outputs}", made.len());
            values.extend(made.into_iter().map(Some));
        }
        let outputs = read(&values, &self.outputs);
        drop(values);
        let is_own = |y: &View| {
            y.buffer().is_unique() && y.is_contiguous() && y.count() * y.dtype().width() == y.buffer().byte_len()
        };
        outputs.into_iter().map(|y| if is_own(&y) { Ok(y) } else { converted(&y, y.dtype()) }).collect()
    }
}
