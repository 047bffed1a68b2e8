"""Compares the training of classifiers with PyTorch and PEFT."""

import pytest
import torch
from lua import run_lua
from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict
from safetensors.torch import load_file
from test_training import STEP, gradient_error, largest_error
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

NLI = "cross-encoder/nli-deberta-v3-xsmall"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
LABELS = ["contradiction", "entailment", "neutral"]
SIZES = {"hidden_size": 48, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 56}
POSITIONS = {"relative_attention": True, "share_att_key": True, "position_biased_input": False, "position_buckets": 16}
FAMILIES = {
    "bert": SIZES | {"hidden_act": "gelu_new"},
    "roberta": SIZES | {"hidden_act": "relu", "pad_token_id": 0, "type_vocab_size": 1, "max_position_embeddings": 514},
    "distilbert": {"dim": 48, "n_layers": 2, "n_heads": 4, "hidden_dim": 56},
    "deberta-v2": SIZES
    | POSITIONS
    | {"pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm", "pooler_hidden_size": 48},
}
# The second is long enough for far tokens to share DeBERTa's positions.
DATA = [
    {"text": "Clover cut the loss of nitrate by 41%.", "pair": "Clover keeps nitrate.", "label": "entailment"},
    {
        "text": "The plots were sown in May. " * 24,
        "pair": "It rained.",
        "label": ["neutral", "contradiction"],
        "weight": 0.5,
    },
    {"text": "No.", "label": "contradiction", "weight": 2.0},
]


def seeded(family: str, folder) -> str:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(EMBEDDER)
    config = AutoConfig.for_model(
        family, **FAMILIES[family], vocab_size=len(tokenizer), id2label=dict(enumerate(LABELS))
    )
    model = AutoModelForSequenceClassification.from_config(config)
    for weight in model.parameters():
        weight.data += 0.15 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def base_model(name: str, **settings):
    return AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32, **settings).eval()


def adapted(base: str, **settings) -> PeftModel:
    """On every linear layer of the encoder, and with B not zero, or A would get no gradient. It is saved as `start`."""
    torch.manual_seed(0)
    model = base_model(base)
    linears = [name for name, own in model.named_modules() if isinstance(own, torch.nn.Linear) and ".layer." in name]
    model = get_peft_model(
        model, LoraConfig(task_type="SEQ_CLS", r=5, lora_alpha=12, target_modules=linears, **settings)
    )
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(std=0.02)
    model.save_pretrained("start")
    return model.eval()


def probabilities(model, base: str, datum: dict) -> torch.Tensor:
    tokens = AutoTokenizer.from_pretrained(base)(datum["text"], datum.get("pair"), return_tensors="pt")
    if model.config.model_type in ("distilbert", "roberta"):
        tokens.pop("token_type_ids", None)
    return model(**tokens).logits[0].softmax(-1)


def backward(model, base: str, data: list[dict], labels: list[str] = LABELS) -> float:
    total = 0.0
    for datum in data:
        right = [
            labels.index(name) for name in ([datum["label"]] if isinstance(datum["label"], str) else datum["label"])
        ]
        loss = -datum.get("weight", 1.0) * probabilities(model, base, datum)[right].sum().log()
        loss.backward()
        total += loss.item()
    return total


def one_pass(base: str, **options) -> dict:
    body = """
    local trainer = require("warrant.train").nli(input.base, input.options)
    trainer:load("start")
    local pass = trainer:forward_backward(input.data)
    trainer:save("ours", { optimizer = true })
    return pass
    """
    return run_lua(body, {"base": base, "data": DATA, "options": options})


@pytest.mark.parametrize("family", [*FAMILIES, NLI])
def test_the_loss_and_every_gradient_match_peft(family, kernels, tmp_path):
    base = seeded(family, tmp_path / "base") if family in FAMILIES else family
    model = adapted(base)
    assert one_pass(base)["loss"] == pytest.approx(backward(model, base, DATA), rel=1e-4)
    print(f"gradients within {gradient_error(model):.1e}")
    assert gradient_error(model) < 1e-3


def test_gradients_in_int8_point_the_same_way():
    model = adapted(NLI)
    backward(model, NLI, DATA)
    one_pass(NLI, precision="int8")
    stored = load_file("ours/optimizer.safetensors")
    theirs = {name: own.grad for name, own in model.named_parameters() if "lora_" in name}
    ours = torch.cat([stored["gradient." + name.replace(".default", "")].flatten() for name in theirs])
    cosine = torch.cosine_similarity(ours, torch.cat([own.flatten() for own in theirs.values()]), 0).item()
    print(f"cosine {cosine:.4f}")
    assert cosine > 0.98


TRAIN = """
local trainer = require("warrant.train")[input.role](input.base, input.options)
trainer:save("start")
for _ = 1, 3 do
  trainer:forward_backward(input.data)
  trainer:step(input.step)
end
local model = require("warrant.models").classifier(trainer:save("ours"))
local merged = task.map(input.data, function(datum) return model:classify(datum.text, datum.pair).scores end)
return { merged = merged, in_training = trainer:forward(input.data).scores }
"""


def assert_same_probabilities(ours: dict, model, base: str, labels: list[str], data: list[dict]) -> None:
    for way in ours.values():
        for scores, datum in zip(way, data, strict=True):
            expected = probabilities(model, base, datum).tolist()
            assert [scores[label] for label in labels] == pytest.approx(expected, abs=1e-4)


def test_steps_on_the_top_layers_match_adamw_and_the_adapter_has_the_same_probabilities_in_peft():
    ours = run_lua(TRAIN, {"role": "nli", "base": NLI, "options": {"layers": 4}, "data": DATA, "step": STEP})
    model = PeftModel.from_pretrained(base_model(NLI), "start", is_trainable=True).eval()
    before = probabilities(model, NLI, DATA[2])
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    assert len(trained) == 4 * 4 * 2 + 2
    betas = (STEP["beta1"], STEP["beta2"])
    optimizer = torch.optim.AdamW(trained, STEP["learning_rate"], betas, STEP["eps"], STEP["weight_decay"])
    for _ in range(3):
        backward(model, NLI, DATA)
        torch.nn.utils.clip_grad_norm_(trained, STEP["clip"])
        optimizer.step()
        optimizer.zero_grad()
    assert largest_error(load_file("ours/adapter_model.safetensors"), get_peft_model_state_dict(model)) < 1e-3
    loaded = PeftModel.from_pretrained(base_model(NLI), "ours")
    assert (probabilities(loaded, NLI, DATA[2]) - before).abs().max() > 0.05
    assert_same_probabilities(ours, loaded, NLI, LABELS, DATA)


def test_a_new_head_on_a_model_that_has_none_loads_in_peft():
    labels = ["crops", "weather"]
    data = [datum | {"label": labels[position % 2]} for position, datum in enumerate(DATA)]
    options = {"labels": labels, "layers": 2}
    ours = run_lua(TRAIN, {"role": "classifier", "base": EMBEDDER, "options": options, "data": data, "step": STEP})
    loaded = PeftModel.from_pretrained(base_model(EMBEDDER, num_labels=2), "ours")
    assert_same_probabilities(ours, loaded, EMBEDDER, labels, data)
