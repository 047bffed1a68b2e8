"""What transformers makes of a conversation, in float32."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


class Decoder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).requires_grad_(False)

    def ids(self, messages: list[dict], **options) -> list[int]:
        return self.tokenizer.apply_chat_template(messages, **options)["input_ids"]

    def prompt(self, messages: list[dict], **options) -> list[int]:
        return self.ids(messages, add_generation_prompt=True, **options)

    def greedy(self, messages: list[dict], max_tokens: int, **options) -> dict:
        prompt = torch.tensor([self.prompt(messages, **options)])
        wanted = {"return_dict_in_generate": True, "output_logits": True, "attention_mask": torch.ones_like(prompt)}
        output = self.model.generate(prompt, max_new_tokens=max_tokens, do_sample=False, **wanted)
        ids = output.sequences[0, prompt.shape[1] :].tolist()
        return {
            "messages": messages,
            "max_tokens": max_tokens,
            "text": self.tokenizer.decode(ids, skip_special_tokens=True),
            "token_ids": ids,
            "logprobs": [round(logits.log_softmax(-1).max().item(), 6) for logits in output.logits],
        }

    def forced(self, ids: list[int]) -> tuple[list[float], tuple[torch.Tensor, ...]]:
        """The log-probabilities of the tokens after the first, and every layer's hidden states."""
        output = self.model(torch.tensor([ids]), output_hidden_states=True)
        logprobs = output.logits[0, :-1].log_softmax(-1)[range(len(ids) - 1), ids[1:]]
        return logprobs.tolist(), tuple(states[0] for states in output.hidden_states)


def conversation(*texts: str, system: str | None = None) -> list[dict]:
    """Messages in which the user and the assistant take turns."""
    turns = [{"role": ["user", "assistant"][n % 2], "content": text} for n, text in enumerate(texts)]
    return [{"role": "system", "content": system}, *turns] if system else turns
