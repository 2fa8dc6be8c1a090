"""One of two ranks that train a converted model under DDP and FSDP2. Takes a file to meet in, and the rank."""

import copy
import sys

import stiletto.torch as stt
import torch
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch_support import example

RANKS = 2


def run(rank: int) -> None:
    torch.manual_seed(0)
    llama = example("llama_layer")
    alone, inputs = stt.convert(llama["MLP"](llama["TINY"]), fp8="training"), torch.randn(RANKS, 8, llama["TINY"].width)
    distributed.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=RANKS)
    replicated = nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
    sharded = copy.deepcopy(alone)
    fully_shard(sharded, mesh=init_device_mesh("cpu", (RANKS,)))
    for _ in range(2):
        for model, batches in ((alone, inputs), (replicated, inputs[[rank]]), (sharded, inputs[[rank]])):
            for x in batches:
                (model(x).square().sum() / len(batches)).backward()
            with torch.no_grad():
                for weight in model.parameters():
                    weight -= 0.01 * weight.grad
            model.zero_grad()
    torch.testing.assert_close(replicated.module.state_dict(), alone.state_dict())
    torch.testing.assert_close(
        {key: each.full_tensor() for key, each in sharded.state_dict().items()}, alone.state_dict()
    )
    distributed.destroy_process_group()


if __name__ == "__main__":
    run(int(sys.argv[2]))
