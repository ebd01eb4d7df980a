"""An epoch of PyTorch, with a native library in the model and in the loader's workers."""

import contextlib
import sys

import rangemark
import torch
from native import call, script


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 64

    @script.instrument
    def __getitem__(self, index):
        call()
        return torch.full((16,), float(index))


def main(method, directory=None):
    model = torch.nn.Linear(16, 1)
    loader = torch.utils.data.DataLoader(
        Samples(), batch_size=8, num_workers=2, multiprocessing_context=method
    )
    with (
        rangemark.record(directory) if directory else contextlib.nullcontext(),
        script.range("epoch"),
    ):
        for batch in loader:
            with script.range("forward", flops=2 * batch.numel(), first=batch[0, 0]):
                call()
                loss = model(batch).square().mean()
            with script.range("backward"):
                loss.backward()


if __name__ == "__main__":
    main(*sys.argv[1:])
