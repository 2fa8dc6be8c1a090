"""Runs a language model from Hugging Face with every linear layer on Stiletto, in F32, BF16 and blockwise FP8.

    python examples/pretrained_model.py [--model NAME_OR_FOLDER] [--device cuda]

It needs `transformers`.
"""

import argparse
import copy
from typing import Any, NamedTuple

import stiletto.torch as stt
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# Written for this example, so that no model has learnt it by heart.
TEXT = """\
The ferry leaves the island at six in the morning, and in winter it is still dark when the passengers come down to \
the harbour. Most of them work on the mainland and make the same trip every day. They know which seats are warm, \
and they know that the coffee is better on the way back. The crossing takes forty minutes if the sea is calm. When \
the wind blows from the north, the captain follows the coast as far as the lighthouse before he turns, and then it \
can take an hour.

For many years the people of the island have argued about a bridge. Those who want one say that young families are \
moving away, that the school has only two classes left, and that a doctor cannot always arrive in time. Those who \
do not want one say that the roads are too narrow for summer traffic, and that nobody here has ever needed to lock \
a door. Engineers have come three times to measure the depth of the water and the strength of the current. Each \
time they wrote a long report, and each time the government decided that the money was needed somewhere else.

Last spring the old ferry was replaced by an electric one. It charges its batteries while the cars drive on and \
off, and it is so quiet that at first the passengers could not tell when it had started to move. The children like \
to stand at the front and watch for seals. Their parents read the news, answer messages, or sleep. Nobody has \
mentioned the bridge for several months, but there will be an election in the autumn, and everyone expects the \
question to come up again."""


class Outcome(NamedTuple):
    perplexity: float
    logit_error: float  # The largest, against PyTorch in F32.
    agreement: float  # The part of the tokens after which the likeliest next one is the same as there.


def load(name: str, device: str) -> tuple[Any, Tensor]:
    """The model in F32, and the text's tokens."""
    model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokens = AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids
    return model.to(device).eval(), tokens.to(device)


@torch.no_grad()
def compare(model: Any, tokens: Tensor, with_pytorch_bf16: bool = True) -> dict[str, Outcome]:
    """Leaves the model converted to FP8."""
    expected = model(tokens).logits[0]

    def judge(logits: Tensor) -> Outcome:
        return Outcome(
            float(functional.cross_entropy(logits[:-1].float(), tokens[0, 1:]).exp()),
            float((logits - expected).abs().max()),
            float((logits.argmax(-1) == expected.argmax(-1)).float().mean()),
        )

    def run(variant: Any) -> Outcome:
        return judge(variant(tokens).logits[0])

    outcomes = {"PyTorch, F32": judge(expected)}
    if with_pytorch_bf16:
        outcomes["PyTorch, BF16"] = run(copy.deepcopy(model).bfloat16())
    outcomes["Stiletto, F32"] = run(stt.convert(model))
    outcomes["Stiletto, BF16"] = run(model.bfloat16())
    outcomes["Stiletto, blockwise FP8"] = run(stt.convert(model, fp8="inference"))
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    model, tokens = load(arguments.model, arguments.device)
    print(f"{arguments.model}, {tokens.shape[1]} tokens")
    print(f"{'':24} perplexity  largest error of a logit  same next token")
    for name, outcome in compare(model, tokens).items():
        print(f"{name:24} {outcome.perplexity:10.3f}  {outcome.logit_error:24.2g}  {outcome.agreement:15.1%}")


if __name__ == "__main__":
    main()
