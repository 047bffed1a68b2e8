"""Compares LoRA adapters on a local model with PEFT."""

import json
from copy import deepcopy
from subprocess import CalledProcessError

import pytest
import torch
from checkpoints import FAMILIES, save, seeded
from decoder import Decoder, conversation
from lua import alone_and_batched, run_lua
from peft import LoraConfig, get_peft_model

NOTES = " ".join(f"Plot {n} gave {n * 7 % 23} sacks of maize." for n in range(1, 12))
ASKED = conversation(f"{NOTES} Which crop was grown?")
CONFIGS = {
    "everywhere": LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", init_lora_weights=False),
    "sparse": LoraConfig(
        r=3,
        target_modules=["v_proj", "up_proj", "gate_up_proj"],
        layers_to_transform=[1],
        use_rslora=True,
        init_lora_weights=False,
    ),
}


def adapted(base: str, config: LoraConfig, folder: str) -> Decoder:
    torch.manual_seed(0)
    decoder = Decoder(base)
    decoder.model = get_peft_model(decoder.model, deepcopy(config)).requires_grad_(False)
    decoder.model.save_pretrained(folder)
    return decoder


@pytest.mark.parametrize("family", FAMILIES)
def test_adapters_that_share_a_step_and_a_prompt_match_peft(family, kernels, tmp_path):
    base = save(seeded(family), tmp_path / family)
    items, expected = [{}], [Decoder(base).greedy(ASKED, 6)]
    for name, config in CONFIGS.items():
        items.append({"adapter": str(tmp_path / name)})
        expected.append(adapted(base, config, str(tmp_path / name)).greedy(ASKED, 6))
    assert len({tuple(row["logprobs"]) for row in expected}) == 3

    chat = json.dumps({"messages": ASKED, "max_tokens": 6, "temperature": 0, "logprobs": 0})
    call = f'model.open("local:{base}", item):chat(json.decode([==[{chat}]==]))'
    for way, replies in alone_and_batched('require("warrant.llm")', call, items).items():
        for reply, row in zip(replies, expected, strict=True):
            assert reply["raw"]["token_ids"] == row["token_ids"], way
            assert [token["logprob"] for token in reply["logprobs"]] == pytest.approx(row["logprobs"], abs=1e-3), way
        assert len({reply["key"] for reply in replies}) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"use_dora": True}, "it uses use_dora"),
        ({"rank_pattern": {"q_proj": 2}}, "it uses rank_pattern"),
        ({"modules_to_save": ["norm"]}, "only LoRA matrices"),
    ],
)
def test_an_adapter_that_is_more_than_plain_lora_is_refused(options, message, tmp_path, capfd):
    base = save(seeded("llama"), tmp_path / "llama")
    adapted(base, LoraConfig(target_modules=["q_proj"], **options), str(tmp_path / "adapter"))
    with pytest.raises(CalledProcessError):
        run_lua(
            f'require("warrant.llm").open("local:{base}", input):chat("Hi")', {"adapter": str(tmp_path / "adapter")}
        )
    assert message in capfd.readouterr().err
