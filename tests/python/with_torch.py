"""Markers under `torch.compile` and `torch.profiler`. It leaves `trace.json`, and prints PyTorch's own count of flops."""

import importlib
import json
import sys

# Either may be imported first.
for module in sys.argv[1:]:
    importlib.import_module(module)
    assert module != "rangemark" or "torch" in sys.argv[1] or "torch" not in sys.modules

import rangemark  # noqa: E402
import torch  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

domain = rangemark.Domain("model", "MODEL_ROCTX")


def unmarked(x):
    return (x.sin() + 1).cos()


@domain.instrument
def marked(x):
    y = x.sin()
    with domain.range("inner", flops=x.numel()):
        y = y + 1
    if domain.is_enabled():
        domain.mark("added")
    return y.cos()


def graphs(function):
    found = []

    def backend(module, _):
        found.append([str(node.target) for node in module.graph.nodes if "call" in node.op])
        return module.forward

    torch._dynamo.reset()
    torch.compile(function, backend=backend, fullgraph=True)(torch.ones(2))
    return found


for switch in (domain.disable, domain.enable):
    switch()
    assert graphs(marked) == graphs(unmarked) and len(graphs(marked)) == 1
# More than Dynamo would compile for one code object.
for power in range(12):
    step = domain.instrument(eval(f"lambda x: x ** {power}"))
    torch.compile(step, backend="eager", fullgraph=True)(torch.ones(2))


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.down = torch.nn.Conv2d(4, 8, 3, stride=2, padding=1, groups=2, bias=False)
        self.up = torch.nn.ConvTranspose2d(8, 4, 3, stride=2, output_padding=1, bias=False)
        self.linear = torch.nn.Linear(18, 16, bias=False)

    def forward(self, x):
        x = self.linear(self.up(self.down(x)))
        x = functional.scaled_dot_product_attention(x, x, x)
        return torch.bmm(x[0], x[1].transpose(1, 2)).sum()


model, batch = Block(), torch.ones(2, 4, 16, 16)


def train():
    with domain.range("forward"):
        loss = model(batch)
    loss.backward()


with torch.profiler.profile(record_shapes=True, profile_memory=True, with_stack=True) as profiler:
    train()
    marked(batch)
    domain.disable()
    marked(batch)
profiler.export_chrome_trace("trace.json")
with FlopCounterMode(display=False) as counter:
    train()
print(json.dumps({str(op): flops for op, flops in counter.get_flop_counts()["Global"].items()}))
