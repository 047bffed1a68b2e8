"""The model behind the Tinker stand-in: a table of next-token logits for each bucket of the token before."""

import hashlib

import numpy as np
from scipy.special import log_softmax

BASE, VOCABULARY, END = "HuggingFaceTB/SmolLM2-135M-Instruct", 49152, 2
BUCKETS = 7
PRETRAINED = np.random.default_rng(0).normal(size=(BUCKETS, VOCABULARY))


class Learner:
    def __init__(self, rank: int = 0, logits: np.ndarray = PRETRAINED) -> None:
        self.rank, self.logits, self.steps = rank, logits, 0
        self.mean = self.variance = np.zeros_like(logits)
        # The weight of each pair since the last step, which is all that the gradient depends on.
        self.counts = np.zeros_like(logits)

    def copy(self, optimizer: bool) -> "Learner":
        twin = Learner(self.rank, self.logits)
        if optimizer:
            twin.steps, twin.mean, twin.variance = self.steps, self.mean, self.variance
        return twin

    def fingerprint(self) -> str:
        """Includes the moments, since Adam's first step hides the scale of its gradient."""
        return hashlib.sha256(np.stack([self.logits, self.mean, self.variance]).tobytes()).hexdigest()

    def score(self, tokens: list[int], targets: list[int]) -> np.ndarray:
        return log_softmax(self.logits, axis=1)[np.array(tokens, int) % BUCKETS, targets].astype("<f4")

    def accumulate(self, tokens: list[int], targets: list[int], weights: list[float]) -> None:
        np.add.at(self.counts, (np.array(tokens) % BUCKETS, targets), weights)

    def step(
        self, learning_rate: float, beta1: float, beta2: float, eps: float, weight_decay: float, grad_clip_norm: float
    ) -> float:
        """AdamW. Gives the gradient's norm before clipping."""
        gradient = self.counts.sum(axis=1, keepdims=True) * np.exp(log_softmax(self.logits, axis=1)) - self.counts
        norm = float(np.sqrt(np.square(gradient).sum()))
        if 0 < grad_clip_norm < norm:
            gradient *= grad_clip_norm / norm
        self.steps, self.counts = self.steps + 1, np.zeros_like(self.counts)
        self.mean = beta1 * self.mean + (1 - beta1) * gradient
        self.variance = beta2 * self.variance + (1 - beta2) * gradient**2
        update = self.mean / (1 - beta1**self.steps) / (np.sqrt(self.variance / (1 - beta2**self.steps)) + eps)
        self.logits = self.logits - learning_rate * (update + weight_decay * (self.logits - PRETRAINED))
        return norm

    def sample(self, last: int, limit: int, temperature: float, stop: list, random: np.random.Generator) -> list[int]:
        """Includes the token that stopped it."""
        tokens = []
        while len(tokens) < limit and not (tokens and last in stop):
            noise = temperature * random.gumbel(size=VOCABULARY) if temperature else 0
            last = int(np.argmax(self.logits[last % BUCKETS] + noise))
            tokens.append(last)
        return tokens
