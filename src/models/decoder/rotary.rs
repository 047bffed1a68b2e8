//! A decoder's rotary positions, as its `config.json` states them.

use std::f32::consts::TAU;

use serde_json::Value;

use crate::error::{Error, Result};

pub struct Rotary {
    /// They may cover only the start of a head.
    pub frequencies: Vec<f32>,
    /// Multiplies what is rotated.
    pub scale: f32,
    /// A longer sequence would need other frequencies for all its tokens.
    pub max_tokens: Option<usize>,
}

impl Rotary {
    /// In 32 bits, as the models were trained. A setting that `rope` lacks may be in the config, `raw`.
    pub fn parse(rope: &Value, raw: &Value, head_size: usize) -> Result<Self> {
        let given = |name: &str| rope[name].as_f64().or(raw[name].as_f64());
        let number = |name| {
            given(name)
                .map(|number| number as f32)
                .ok_or_else(|| Error::item(format!("its rope scaling has no {name}")))
        };
        let size = (head_size as f64 * given("partial_rotary_factor").unwrap_or(1.0) + 1e-9) as usize;
        if size == 0 || size > head_size || !size.is_multiple_of(2) {
            return Err(Error::item("partial_rotary_factor does not give whole pairs of a head"));
        }
        let base = number("rope_theta").unwrap_or(10_000.0);
        let kind = rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default");
        let frequency = |index: usize| {
            let plain = base.powf((2 * index) as f32 / size as f32).recip();
            match kind {
                "default" => Ok(plain),
                "linear" => Ok(plain / number("factor")?),
                // Waves that fit the original length often stay as they are, those that hardly fit are stretched.
                "llama3" => {
                    let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
                    let waves = number("original_max_position_embeddings")? * plain / TAU;
                    let kept = ((waves - low) / (high - low)).clamp(0.0, 1.0);
                    Ok((1.0 - kept) * plain / number("factor")? + kept * plain)
                }
                "longrope" | "su" => {
                    let factor = rope["short_factor"][index].as_f64();
                    Ok(plain / factor.ok_or_else(|| Error::item("its rope scaling has too few factors"))? as f32)
                }
                other => Err(Error::item(format!("the rope scaling '{other}' is not supported"))),
            }
        };
        let frequencies = (0..size / 2).map(frequency).collect::<Result<_>>()?;
        if !matches!(kind, "longrope" | "su") {
            return Ok(Self { frequencies, scale: 1.0, max_tokens: None });
        }
        let original = number("original_max_position_embeddings")?;
        let stretch = number("factor").or(number("max_position_embeddings").map(|longest| longest / original))?;
        let scale = number("attention_factor").unwrap_or((1.0 + stretch.max(1.0).ln() / original.ln()).sqrt());
        Ok(Self { frequencies, scale, max_tokens: Some(original as usize) })
    }
}
