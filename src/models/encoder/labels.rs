//! What a classifier's or a tagger's numbers mean, as its `config.json` says.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Config;
use super::sentence_model::SETTINGS;
use crate::error::{Error, Result};
use crate::models::hub::files::ModelFiles;
use crate::models::spec::{ModelSpec, Role};
use crate::text::suggest;

/// How the names of the three labels start, in the order of a reply.
const NLI_LABELS: [&str; 3] = ["entail", "neutral", "contradict"];
/// A checker's label for a text that its source bears out.
const SUPPORT_LABELS: [&str; 5] = ["entail", "support", "consistent", "grounded", "faithful"];
const MAX_LABELS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Scale {
    /// One label is right.
    Softmax,
    /// Each label is right or not.
    Sigmoid,
    Logit,
}

#[derive(Clone)]
pub struct Labels {
    pub names: Vec<String>,
    scale: Scale,
    /// The index of each of `NLI_LABELS`, since models order them differently. A two-label checker has only the first.
    nli_order: Option<Vec<usize>>,
}

impl Labels {
    pub async fn read(spec: &ModelSpec, config: &Config, files: &mut ModelFiles) -> Result<Self> {
        let (role, names) = (spec.role, names_in(config)?);
        let (head, kind) = if role == Role::Tagger { ("Token", "tokens") } else { ("Sequence", "texts") };
        let classes = config.architectures.as_deref().unwrap_or_default();
        if !classes.is_empty() && !classes.iter().any(|class| class.ends_with(&format!("For{head}Classification"))) {
            let lack = if role == Role::Nli { "is not an NLI model, and has" } else { "has" };
            return Err(Error::item(format!(
                "it {lack} no head that classifies {kind}: it is a {}",
                classes.join(", ")
            )));
        }
        if role == Role::Nli {
            return Self::of_nli(names, spec);
        }
        let scale = match (role, config.problem_type.as_deref(), names.len()) {
            (Role::Reranker, _, 1) => {
                reranker_scale(config, &files.optional_json(SETTINGS).await?.unwrap_or_default())?
            }
            (Role::Reranker, _, count) => {
                return Err(Error::item(format!(
                    "a reranker gives one number, and it gives {count}; use models.classifier"
                )));
            }
            (Role::Tagger, ..) => Scale::Softmax,
            (_, Some("regression"), _) => Scale::Logit,
            (_, Some("multi_label_classification"), _) | (_, _, 1) => Scale::Sigmoid,
            _ => Scale::Softmax,
        };
        Ok(Self { names, scale, nli_order: None })
    }

    /// Of a head that is not the checkpoint's.
    pub fn of_new_head(names: Vec<String>, spec: &ModelSpec) -> Result<Self> {
        if BTreeSet::from_iter(&names).len() < names.len().max(2) || names.len() > MAX_LABELS {
            return Err(Error::item("a head needs two labels or more, each with a name of its own"));
        }
        match spec.role {
            Role::Nli => Self::of_nli(names, spec),
            _ => Ok(Self { names, scale: Scale::Softmax, nli_order: None }),
        }
    }

    pub fn has_one_right_label(&self) -> bool {
        self.scale == Scale::Softmax || self.nli_order.is_some()
    }

    /// What scripts call the labels whose probabilities `scores` gives.
    fn shown(&self) -> Vec<&str> {
        match self.nli_order {
            Some(_) => vec!["entailment", "neutral", "contradiction"],
            None => self.names.iter().map(String::as_str).collect(),
        }
    }

    pub fn by_name(&self, logits: &[f32]) -> BTreeMap<String, f32> {
        self.shown().into_iter().map(String::from).zip(self.scores(logits)).collect()
    }

    /// Of a label's logit. To a two-label checker, neutral and contradiction are both its other label.
    pub fn position(&self, name: &str) -> Result<usize> {
        let shown = self.shown();
        let Some(index) = shown.iter().position(|own| *own == name) else {
            return Err(Error::item(suggest::unknown("label", name, &shown)));
        };
        Ok(self.nli_order.as_ref().map_or(index, |order| order.get(index).copied().unwrap_or_else(|| 1 - order[0])))
    }

    fn of_nli(own: Vec<String>, spec: &ModelSpec) -> Result<Self> {
        let names = spec.labels.clone().unwrap_or_else(|| own.clone());
        if names.len() != own.len() {
            return Err(Error::item(format!("it has {} labels, and {} were given", own.len(), names.len())));
        }
        let Some(order) = nli_order(&names) else {
            let example = match names.len() {
                1 => format!("; if its one number is the chance of support, write {}:supported", spec.name),
                2 => {
                    format!("; if it is a checker, name them in their order, as in {}:unsupported,supported", spec.name)
                }
                3 => format!(
                    "; if it is one, name them in their order, as in {}:entailment,neutral,contradiction",
                    spec.name
                ),
                _ => String::new(),
            };
            return Err(Error::item(format!(
                "it is not an NLI model: its labels must be entailment, neutral and contradiction, or two of which one is \
                 \"supported\", and they are {}{example}",
                names[..names.len().min(8)].join(", ")
            )));
        };
        Ok(Self {
            scale: if names.len() == 1 { Scale::Sigmoid } else { Scale::Softmax },
            names,
            nli_order: Some(order),
        })
    }

    /// From one logit for each label.
    pub fn scores(&self, logits: &[f32]) -> Vec<f32> {
        let scores: Vec<f32> = match self.scale {
            Scale::Logit => logits.to_vec(),
            Scale::Sigmoid => logits.iter().map(|logit| (1.0 + (-logit).exp()).recip()).collect(),
            Scale::Softmax => {
                let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
                let weights = logits.iter().map(|logit| (logit - largest).exp());
                let sum: f32 = weights.clone().sum();
                weights.map(|weight| weight / sum).collect()
            }
        };
        match &self.nli_order {
            Some(order) => order.iter().map(|index| scores[*index]).collect(),
            None => scores,
        }
    }
}

/// transformers leaves out the labels of a model that has two with no names.
fn names_in(config: &Config) -> Result<Vec<String>> {
    if config.id2label.is_empty() {
        return Ok((0..config.num_labels.unwrap_or(2).clamp(1, MAX_LABELS))
            .map(|index| format!("LABEL_{index}"))
            .collect());
    }
    if !config.id2label.keys().copied().eq(0..config.id2label.len() as u32) {
        return Err(Error::item("config.json: id2label does not count from 0 without gaps"));
    }
    Ok(config.id2label.values().cloned().collect())
}

fn nli_order(names: &[String]) -> Option<Vec<usize>> {
    let only = |stems: &[&str]| {
        let fits = |index: &usize| stems.iter().any(|stem| names[*index].to_lowercase().starts_with(stem));
        <[usize; 1]>::try_from((0..names.len()).filter(fits).collect::<Vec<_>>()).ok().map(|[index]| index)
    };
    match names.len() {
        1 | 2 => Some(vec![only(&SUPPORT_LABELS)?]),
        3 => NLI_LABELS.iter().map(|stem| only(&[stem])).collect(),
        _ => None,
    }
}

/// As sentence-transformers chooses it.
fn reranker_scale(config: &Config, settings: &Value) -> Result<Scale> {
    if !settings["default_prompt_name"].is_null() {
        return Err(Error::item(format!("{SETTINGS}: a reranker's default prompt is not supported")));
    }
    let stated = (settings["activation_fn"].as_str())
        .or(config.sentence_transformers["activation_fn"].as_str())
        .or(config.sbert_ce_default_activation_function.as_deref());
    match stated.and_then(|class| class.rsplit('.').next()) {
        None | Some("Sigmoid") => Ok(Scale::Sigmoid),
        Some("Identity") => Ok(Scale::Logit),
        Some(other) => Err(Error::item(format!("its activation {other} is not supported"))),
    }
}
