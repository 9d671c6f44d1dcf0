//! Choosing the instruction that multiplies tiles on a device.
//!
//! NVIDIA's f64 matrix instructions are used only after a self-test: the kernels must build, and must get a
//! known product exactly right. Otherwise the portable kernels run.

use std::sync::LazyLock;

use clotilla_core::Precision;
use clotilla_core::data::{Dimensions, Layout};
use clotilla_core::task::key_of;
use clotilla_device_actors::opencl::{Need, Session, Source};
use clotilla_device_actors::{Capabilities, JobError};
use dashmap::DashMap;

use super::tiling::{self, Instruction};
use super::{GemmCall, GemmKernels, MatrixView};

/// The fastest instruction that passed the self-test, for each model of device and driver.
static VERIFIED: LazyLock<DashMap<u128, Instruction>> = LazyLock::new(DashMap::new);

fn device_model(device: &Capabilities) -> u128 {
    key_of((&device.name, &device.driver))
}

/// The instructions that may work on `device`, the fastest first.
fn candidates(device: &Capabilities, precision: Precision) -> Vec<Instruction> {
    if precision != Precision::F64 || !device.ptx {
        return vec![Instruction::Portable];
    }
    VERIFIED
        .get(&device_model(device))
        .map_or(vec![Instruction::Mma16, Instruction::Mma8, Instruction::Portable], |instruction| {
            vec![*instruction]
        })
}

impl<'a> GemmKernels<'a> {
    /// The source that `device` runs, or that it will try first.
    pub(crate) fn source(device: &Capabilities, precision: Precision, layouts: [Layout; 2]) -> Source {
        tiling::source(device, precision, layouts, candidates(device, precision)[0])
    }

    /// The kernels for matrices `A` and `B` in these layouts, built and tested if this is their first use.
    pub(crate) async fn new(
        session: &'a Session,
        precision: Precision,
        layouts: [Layout; 2],
    ) -> Result<Self, JobError> {
        let instructions = candidates(session.device(), precision);
        let (&fallback, unverified) = instructions.split_last().unwrap_or((&Instruction::Portable, &[]));
        for &instruction in unverified {
            let tested = async {
                let kernels = Self::build(session, precision, layouts, instruction).await?;
                Ok(kernels.passes_self_test().await?.then_some(kernels))
            };
            match tested.await {
                Ok(Some(kernels)) => {
                    VERIFIED.insert(device_model(session.device()), instruction);
                    return Ok(kernels);
                }
                Ok(None) | Err(JobError::Build(_) | JobError::Refused(_)) => {}
                // Running out of memory says nothing about the instruction, so the next product tests it
                // again.
                Err(JobError::OutOfMemory) => {
                    return Self::build(session, precision, layouts, fallback).await;
                }
                Err(error) => return Err(error),
            }
        }
        if !unverified.is_empty() {
            VERIFIED.insert(device_model(session.device()), fallback);
        }
        Self::build(session, precision, layouts, fallback).await
    }

    /// Whether every tiling gets a product of integers exactly right. The kernels must be those for f64.
    async fn passes_self_test(&self) -> Result<bool, JobError> {
        let ([m, n, k], session) = ([131, 133, 19], self.session);
        let values: Vec<f64> = (0..n * k).map(|index| (index * index % 1009) as f64 - 504.0).collect();
        let a_dimensions = Dimensions { rows: m, columns: k, layout: self.layouts[0] };
        let b_dimensions = Dimensions { rows: k, columns: n, layout: self.layouts[1] };
        let entry = |dimensions: Dimensions, row: usize, column: usize| {
            values[row * dimensions.strides()[0] + column * dimensions.strides()[1]]
        };
        let expected: Vec<f64> = (0..m * n)
            .map(|index| {
                (0..k)
                    .map(|inner| {
                        entry(a_dimensions, index / n, inner) * entry(b_dimensions, inner, index % n)
                    })
                    .sum()
            })
            .collect();

        let [inputs, output] = session
            .reserve([Need::Fresh(size_of_val(&*values)), Need::Fresh(size_of_val(&*expected))])
            .await?;
        session.write(&inputs, &[bytemuck::cast_slice(&values)]).await?;
        let c = MatrixView::new(&output, Dimensions { rows: m, columns: n, layout: Layout::RowMajor });
        let (a, b) = (MatrixView::new(&inputs, a_dimensions), MatrixView::new(&inputs, b_dimensions));
        let call =
            GemmCall { a, b, c, count: 1, sizes: [m, n, k], alpha: 1.0, beta: 0.0, first_diagonal: None };
        for &tiling in &self.tilings {
            session.zero(&output, 0..output.bytes())?;
            // SAFETY: `inputs` has n·k values, which is more than m·k, and the sizes are above any tile's.
            unsafe { self.launch_with(Some(tiling), &call, k)? };
            if session.download(&output, 0..output.bytes()).await?.as_slice::<f64>() != expected {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
