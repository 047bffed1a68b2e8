"""PEFT's side of training.py: takes one step on each batch that it is given, and answers with the loss.

It has warrant's economies: no padding, one row's activations at a time, and logits only where there is a weight.
"""

import json
import sys

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

if __name__ == "__main__":
    name, threads, dtype = sys.argv[1:]
    torch.set_num_threads(int(threads))
    config = LoraConfig(r=16, lora_alpha=32, target_modules=["q_proj", "k_proj", "v_proj", "o_proj"])
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(name, dtype=dtype), config)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=2e-4, weight_decay=0, fused=True)
    for batch in map(json.loads, sys.stdin):
        total = 0.0
        for datum in batch:
            tokens, weights = torch.tensor(datum["tokens"]), torch.tensor(datum["weights"])
            places = weights.nonzero()[:, 0]
            logits = model(tokens[None, :-1], logits_to_keep=places - 1, use_cache=False).logits[0].float()
            loss = torch.nn.functional.cross_entropy(logits, tokens[places], reduction="none") @ weights[places]
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        print(json.dumps(total), flush=True)
