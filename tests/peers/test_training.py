"""Compares training on a local model with PyTorch and PEFT."""

import random
from pathlib import Path

import pytest
import torch
from checkpoints import SMOL, TRAINABLE, save, seeded
from decoder import Decoder, conversation
from lua import run_lua
from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict
from safetensors.torch import load_file

# With a small eps, a step would magnify the rounding of the gradients that are near 0.
STEP = {"learning_rate": 3e-3, "beta1": 0.8, "beta2": 0.99, "eps": 1e-4, "weight_decay": 0.1, "clip": 0.5}
ONE_PASS = """
local trainer = require("warrant.train").open("local:" .. input.base, input.options)
trainer:load("start")
local pass = trainer:forward_backward(input.data)
trainer:save("ours", { optimizer = true })
return pass
"""


def adapted(base: str, targets: str | list[str]) -> PeftModel:
    """With B not zero, or A would get no gradient. It is saved as `start`."""
    torch.manual_seed(0)
    model = get_peft_model(Decoder(base).model, LoraConfig(r=5, lora_alpha=12, target_modules=targets))
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(std=0.02)
    model.save_pretrained("start")
    return model


def random_data(*lengths: int) -> list[dict]:
    """With gaps, negative weights, and a last datum that parts from the first in one unlikely token."""
    rng, data = random.Random(0), []
    for length in lengths:
        weights = [0.0] * (length // 2) + rng.choices([0.0, 1.0, 5.0, -0.5], k=length - length // 2 - 1) + [1.0]
        data.append({"tokens": rng.choices(range(49152), k=length), "weights": [weight / 64 for weight in weights]})
    start = data[0]["tokens"][: lengths[0] - 3]
    return [*data, {"tokens": [*start, 7], "weights": [0.0] * len(start) + [2.0], "unlikely": True}]


def backward(model: PeftModel, data: list[dict]) -> float:
    total = 0.0
    for datum in data:
        tokens = torch.tensor(datum["tokens"])
        logprobs = model(tokens[None]).logits[0, :-1].log_softmax(-1).gather(1, tokens[1:, None])[:, 0]
        terms = (-logprobs.expm1()).log() if datum.get("unlikely") else logprobs
        loss = -(terms * torch.tensor(datum["weights"][1:])).sum()
        loss.backward()
        total += loss.item()
    return total


def largest_error(ours: dict[str, torch.Tensor], theirs: dict[str, torch.Tensor]) -> float:
    """Of any number in any tensor, as a share of the largest in that tensor."""
    assert ours.keys() == theirs.keys()
    assert all(tensor.abs().max() > 0 for tensor in theirs.values())
    return max(((ours[name] - tensor).abs().max() / tensor.abs().max()).item() for name, tensor in theirs.items())


def gradient_error(model: PeftModel) -> float:
    trained = {name: own.grad for name, own in model.named_parameters() if own.requires_grad}
    theirs = {name.replace(".modules_to_save", "").replace(".default", ""): own for name, own in trained.items()}
    stored = load_file("ours/optimizer.safetensors")
    ours = {name.removeprefix("gradient."): own for name, own in stored.items() if name.startswith("gradient.")}
    return largest_error(ours, theirs)


@pytest.mark.parametrize("family", TRAINABLE)
def test_the_loss_and_every_gradient_match_peft(family, kernels, tmp_path):
    base = save(seeded(family), tmp_path / family)
    model, data = adapted(base, "all-linear"), random_data(*((23, 610, 2) if family == "qwen3" else (23, 75, 2)))
    ours = run_lua(ONE_PASS, {"base": base, "data": data, "options": {"checkpointing": family.startswith("qwen")}})
    assert ours["loss"] == pytest.approx(backward(model, data), rel=1e-4)
    assert gradient_error(model) < 1e-3


def test_a_real_model_matches_peft():
    model, text = adapted(SMOL, ["q_proj", "k_proj", "v_proj", "o_proj"]), "Clover cut the loss of nitrate by 41%. " * 8
    tokens = Decoder(SMOL).ids(conversation(f"{text} What was found?", "CLAIM[c1]: Clover keeps nitrate in the soil."))
    weights = [0.0] * (len(tokens) - 18) + [1 / 18] * 18
    # The model is nearly sure of the next word, so the unlikelihood of that is far from linear.
    sure = {"tokens": tokens[:60], "weights": [0.0] * 59 + [0.1], "unlikely": True}
    data = [{"tokens": tokens, "weights": weights}, sure]
    ours, theirs = run_lua(ONE_PASS, {"base": SMOL, "data": data})["loss"], backward(model, data)
    print(f"loss {ours} against {theirs}; gradients within {gradient_error(model):.1e}")
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert gradient_error(model) < 1e-3


def test_half_precision_keeps_gradients_that_are_too_small_for_it(tmp_path):
    base = save(seeded("llama"), tmp_path / "llama")
    data = [datum | {"weights": [weight * 1e-6 for weight in datum["weights"]]} for datum in random_data(40)]
    model = adapted(base, "all-linear")
    backward(model, data)
    run_lua(ONE_PASS, {"base": base, "data": data, "options": {"precision": "f16"}})
    assert gradient_error(model) < 0.05


def test_steps_match_adamw_and_the_adapter_has_the_same_logits_in_peft(tmp_path):
    base, data = save(seeded("qwen3"), tmp_path / "qwen3"), random_data(30, 41)
    asked = conversation("Which crop was grown?", "Maize, on plot 7.")
    ours = run_lua(
        """
        local options = { rank = 4, targets = { "q", "v", "down" } }
        local trainer = require("warrant.train").open("local:" .. input.base, options)
        trainer:save("start")
        local norms = {}
        for step = 1, 3 do
          for _, datum in ipairs(input.data) do trainer:forward_backward({ datum }) end
          norms[step] = trainer:step(input.step).gradient_norm
        end
        local model = require("warrant.llm").open("local:" .. input.base, { adapter = trainer:save("ours") })
        local first = model:chat({ messages = { input.asked[1] }, max_tokens = 1, logprobs = 20 }).logprobs[1]
        return { norms = norms, forced = model:score({ messages = input.asked }), likeliest = first.top }
        """,
        {"base": base, "data": data, "step": STEP, "asked": asked},
    )
    model = PeftModel.from_pretrained(Decoder(base).model, "start", is_trainable=True)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    betas = (STEP["beta1"], STEP["beta2"])
    optimizer = torch.optim.AdamW(trained, STEP["learning_rate"], betas, STEP["eps"], STEP["weight_decay"])
    for norm in ours["norms"]:
        backward(model, data)
        assert norm == pytest.approx(torch.nn.utils.clip_grad_norm_(trained, STEP["clip"]).item(), rel=1e-3)
        optimizer.step()
        optimizer.zero_grad()
    assert min(ours["norms"]) > STEP["clip"]
    assert largest_error(load_file(Path("ours/adapter_model.safetensors")), get_peft_model_state_dict(model)) < 1e-3

    decoder = Decoder(base)
    before = decoder.forced(ours["forced"]["token_ids"])[0]
    decoder.model = PeftModel.from_pretrained(decoder.model, "ours")
    after = decoder.forced(ours["forced"]["token_ids"])[0]
    assert ours["forced"]["logprobs"][1:] == pytest.approx(after, abs=1e-3)
    assert before != pytest.approx(after, abs=0.1)
    logprobs = decoder.model(torch.tensor([decoder.prompt(asked[:1])])).logits[0, -1].log_softmax(-1).topk(20)
    assert [token["id"] for token in ours["likeliest"]] == logprobs.indices.tolist()
    assert [token["logprob"] for token in ours["likeliest"]] == pytest.approx(logprobs.values.tolist(), abs=1e-3)
