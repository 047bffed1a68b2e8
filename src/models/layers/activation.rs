//! An encoder's activation functions.

use candle_core::{Result, Tensor};
use serde::Deserialize;
use warrant_kernels::Kernels;

use super::{matrix, multiply, with_both, with_values};

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    #[default]
    Gelu,
    #[serde(alias = "gelu_pytorch_tanh")]
    GeluNew,
    Relu,
    Tanh,
}

impl Activation {
    pub fn forward(self, states: &Tensor, kernels: Option<Kernels>) -> Result<Tensor> {
        match (self, kernels) {
            (Self::Gelu, Some(kernels)) => matrix(with_values(states, |states| kernels.gelu(states))?, states.dim(1)?),
            (Self::Gelu, None) => states.gelu_erf(),
            (Self::GeluNew, _) => states.gelu(),
            (Self::Relu, _) => states.relu(),
            (Self::Tanh, _) => states.tanh(),
        }
    }

    pub fn backward(self, states: &Tensor, gradient: &Tensor, kernels: Option<Kernels>) -> Result<Tensor> {
        let slope = match (self, kernels) {
            (Self::Gelu, Some(kernels)) => {
                let own = with_both([states, gradient], |states, gradient| kernels.gelu_backward(states, gradient));
                return matrix(own?, states.dim(1)?);
            }
            (Self::Gelu, None) => {
                let density = ((states.sqr()? * -0.5)?.exp()? / std::f64::consts::TAU.sqrt())?;
                ((states * std::f64::consts::FRAC_1_SQRT_2)?.erf()?.affine(0.5, 0.5)? + (states * density)?)?
            }
            (Self::GeluNew, _) => {
                let (linear, cubic, square) = (1.595_769_121_6, 0.071_354_816_3, states.sqr()?);
                let sigmoid = candle_nn::ops::sigmoid(&(square.affine(cubic, linear)? * states)?)?;
                let inner = (square.affine(3.0 * cubic, linear)? * states)?;
                (((inner * (1.0 - &sigmoid)?)? + 1.0)? * sigmoid)?
            }
            (Self::Relu, _) => states.gt(0.0)?.to_dtype(states.dtype())?,
            (Self::Tanh, _) => (1.0 - states.tanh()?.sqr()?)?,
        };
        multiply(gradient, &slope)
    }
}
